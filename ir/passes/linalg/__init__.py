"""Passes on Linalg."""

from . import decompose_softmax, folds, fuse_elementwise, online_softmax, tile_softmax

__all__ = ["decompose_softmax", "folds", "fuse_elementwise", "online_softmax", "tile_softmax"]
