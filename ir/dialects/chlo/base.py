"""What CHLO's ops share."""

from ..base import Dialect

chlo = Dialect("chlo")
