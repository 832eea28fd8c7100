"""StableHLO's ops that communicate: between processes, or with the host."""

from . import asynchronous, exchanges, reductions, tokens

__all__ = ["asynchronous", "exchanges", "reductions", "tokens"]
