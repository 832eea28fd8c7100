"""The counter-based generators Threefry and Philox (Salmon et al., 2011), laid out over a tensor as XLA does."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from ..numerics import Array

_WORD = 0xFFFFFFFF
_THREEFRY_PARITY = 0x1BD11BDA
_THREEFRY_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PHILOX_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_PHILOX_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)

# Here a 32-bit word travels in a uint64, so that products and carries are exact.


def threefry(xp: Any, key: int, counter: int, shape: Sequence[int], bits: int) -> tuple[Array, int]:
    """Random uint64 with at least `bits` bits each, and how many counters that used."""
    if bits > 32:
        low, high = _threefry_blocks(xp, key, counter, prod(shape))
        return (low | high << 32).reshape(shape), prod(shape)
    # A block's two words are neighbours along the first even axis, or else along the longest.
    sizes = list(shape) or [1]
    axis = next((axis for axis, size in enumerate(sizes) if size % 2 == 0), sizes.index(max(sizes)))
    before, pairs, after = prod(sizes[:axis]), (sizes[axis] + 1) // 2, prod(sizes[axis + 1 :])
    words = [word.reshape(before, pairs, after) for word in _threefry_blocks(xp, key, counter, before * pairs * after)]
    joined = xp.stack(words, axis=2).reshape(before, 2 * pairs, after)
    return joined[:, : sizes[axis]].reshape(shape), before * pairs * after


def _threefry_blocks(xp: Any, key: int, counter: int, count: int) -> tuple[Array, Array]:
    """Threefry-2x32 with 20 rounds."""
    counters = xp.arange(count, dtype=np.uint64) + np.uint64(counter)
    keys = (key & _WORD, key >> 32, (key ^ key >> 32 ^ _THREEFRY_PARITY) & _WORD)
    a, b = (counters + keys[0]) & _WORD, ((counters >> 32) + keys[1]) & _WORD
    for group in range(1, 6):
        for rotation in _THREEFRY_ROTATIONS[(group - 1) % 2]:
            a = (a + b) & _WORD
            b = ((b << rotation | b >> 32 - rotation) & _WORD) ^ a
        a, b = (a + keys[group % 3]) & _WORD, (b + keys[(group + 1) % 3] + group) & _WORD
    return a, b


def philox(xp: Any, key: int, counter: int, shape: Sequence[int], bits: int) -> tuple[Array, int]:
    """The same from Philox-4x32 with 10 rounds, whose counter has 128 bits."""
    size = prod(shape)
    count = -(-size // (2 if bits > 32 else 4))
    first = np.uint64(counter % 2**64)
    low = xp.arange(count, dtype=np.uint64) + first
    high = (low < first).astype(np.uint64) + np.uint64(counter >> 64)
    a, b, c, d = low & _WORD, low >> 32, high & _WORD, high >> 32
    for round in range(10):
        keys = [(word + round * step) & _WORD for word, step in zip((key, key >> 32), _PHILOX_KEY_STEPS, strict=True)]
        left, right = a * _PHILOX_MULTIPLIERS[0], c * _PHILOX_MULTIPLIERS[1]
        a, b, c, d = right >> 32 ^ b ^ keys[0], right & _WORD, left >> 32 ^ d ^ keys[1], left & _WORD
    words = [a | b << 32, c | d << 32] if bits > 32 else [a, b, c, d]
    return xp.stack(words, axis=1).reshape(-1)[:size].reshape(shape), count
