"""TOSA's upgrades, folds, validation and lowerings."""

from ...discovery import import_members

import_members(__name__, __path__)
