"""Arrays in `.npy` and `.npz` files. Pickles are never read.

NumPy's format has no name for bfloat16 or FP8, so an `.npz` holds their raw bits under a key such as `arg0.bfloat16`.
"""

import io
import os
import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .errors import Error

_NUMBERED = re.compile(r"(?:arg|arr_)([0-9]+)")


def inputs_in(path: str | os.PathLike[str]) -> list[Any]:
    """What a file gives to `run`: an `.npy`'s array, an `.npz`'s `arg0`, `arg1`… in order, or its arrays by name."""
    name = os.fspath(path)
    try:
        loaded = np.load(name, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return [_usable(loaded, name)]
        with loaded:
            arrays = dict(_typed(key, _usable(loaded[key], name)) for key in loaded.files)
    except OSError as error:
        raise Error(f"cannot read {name[:200]}: {error.strerror or error}") from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        raise Error(f"{name} is not an .npy or .npz file of numbers; irlens never reads pickles") from None
    numbered = sorted((int(found[1]), key) for key in arrays if (found := _NUMBERED.fullmatch(key)))
    if [number for number, _ in numbered] != list(range(len(numbered))):
        raise Error(f"{name} has {', '.join(key for _, key in numbered)}, which do not count up from 0")
    return [arrays[key] for _, key in numbered] or [arrays]


def _usable(array: object, name: str) -> np.ndarray:
    if not isinstance(array, np.ndarray) or array.dtype.kind == "V":
        raise Error(f"{name} holds bytes of an unknown type; save bfloat16 or FP8 values as float32")
    return array


def _typed(key: str, array: np.ndarray) -> tuple[str, np.ndarray]:
    import ml_dtypes  # slow to import

    stem, _, suffix = key.rpartition(".")
    narrow = getattr(ml_dtypes, suffix, None)
    if (
        stem
        and isinstance(narrow, type)
        and issubclass(narrow, np.generic)
        and np.dtype(narrow).itemsize == array.itemsize
    ):
        return stem, array.astype(array.dtype.newbyteorder("=")).view(narrow)
    return key, array


def expand_files(inputs: Sequence[Any]) -> list[Any]:
    return [
        each for given in inputs for each in (inputs_in(given) if isinstance(given, str | os.PathLike) else [given])
    ]


def npz_bytes(arrays: Mapping[str, np.ndarray]) -> bytes:
    stored: dict[str, Any] = {}
    for key, array in arrays.items():
        is_narrow = array.dtype.type.__module__ == "ml_dtypes"
        stored[f"{key}.{array.dtype.name}" if is_narrow else key] = (
            array.view(f"u{array.itemsize}") if is_narrow else array
        )
    np.savez(buffer := io.BytesIO(), **stored)
    return buffer.getvalue()
