"""Compiles CUDA source with the host's C++ compiler, and launches its kernels on NumPy arrays."""

import ctypes
import functools
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

COMPILER = shutil.which("c++")
HEADER = Path(__file__).with_suffix(".h")
DTYPES = {"double": np.float64, "bool": np.bool_, "long long": np.int64, "unsigned long long": np.uint64}
MOST_THREADS, MOST_BLOCKS = 1024, 2**31 - 1


@functools.cache
def kernels_in(source):
    """By name: each one's parameters as C declares them, and whether it has barriers."""
    found = re.findall(r'extern "C" __global__ void (\w+)\((.*?)\) \{(.*?)\n\}', source, re.DOTALL)
    return {
        name: ([" ".join(each.split()) for each in parameters.split(",")], "__syncthreads" in body)
        for name, parameters, body in found
    }


@functools.cache
def _library(source):
    lines = [f'#include "{HEADER}"', source]
    for name, (parameters, has_barriers) in kernels_in(source).items():
        call = f"{name}({', '.join(each.split()[-1] for each in parameters)})"
        lines.append(f'extern "C" void launch_{name}(unsigned blocks, unsigned threads, {", ".join(parameters)})')
        lines.append(f"{{ launch(blocks, threads, {int(has_barriers)}, [=] {{ {call}; }}); }}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "kernels.so"
        flags = ["-O1", "-ffp-contract=off", "-fno-strict-aliasing", "-D_XOPEN_SOURCE=700", "-shared", "-fPIC"]
        subprocess.run([COMPILER, *flags, "-o", path, "-x", "c++", "-"], input="\n".join(lines), text=True, check=True)
        return ctypes.PyDLL(str(path))  # it keeps the GIL, as the fibers are global


def launch(source, name, grid, block, arguments):
    """CuPy passes raw pointers and checks nothing, so what would be silent garbage there is refused here."""
    (blocks,), (threads,) = grid, block
    if not (0 < blocks <= MOST_BLOCKS and 0 < threads <= MOST_THREADS):
        raise ValueError(f"CUDA cannot launch {blocks} blocks of {threads} threads")
    passed = [_as_c(*pair) for pair in zip(kernels_in(source)[name][0], arguments, strict=True)]
    getattr(_library(source), f"launch_{name}")(blocks, threads, *passed)


def _as_c(parameter, argument):
    declared = parameter.removeprefix("const ").rpartition(" ")[0]
    kind = np.ndarray if declared.endswith("*") else np.generic
    if not isinstance(argument, kind) or argument.dtype != DTYPES[declared.removesuffix("*")]:
        raise TypeError(f"`{parameter}` got {argument!r}")
    if kind is np.generic:
        return np.ctypeslib.as_ctypes_type(argument.dtype)(argument.item())
    if not argument.flags.c_contiguous or not (argument.flags.writeable or parameter.startswith("const ")):
        raise TypeError(f"`{parameter}` got a view that is strided or read-only")
    return ctypes.c_void_p(argument.ctypes.data)
