import pytest

from irlens.ir.backends import cpu, find_backend
from support import cuda_on_host
from support.outside import missing, package


@pytest.fixture
def device(backend, monkeypatch):
    """A backend that uses its compiled kernels for arrays of any size."""
    if backend == "numpy":
        package("numba")
        monkeypatch.setattr(cpu, "SMALLEST_COMPILED_JOB", 1)
        monkeypatch.setattr(cpu, "WORK_BEFORE_COMPILING", 0)
    found = find_backend(backend)
    if cuda_on_host.COMPILER is None and found.kernels_for(1) is None:
        missing("a C++ compiler")
    return found
