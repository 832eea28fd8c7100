"""Things outside the project. A test that needs one skips on a user's machine, and fails in CI, if it is missing."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

PROJECT = Path(__file__).resolve().parents[2]
SHARED = PROJECT.parent / "shared"


def missing(what):
    if os.environ.get("IRLENS_REQUIRE_ALL"):
        pytest.fail(f"CI must have {what}")
    pytest.skip(f"needs {what}", allow_module_level=True)


def package(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        return missing(f"the package {name}")


def program(name):
    search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    return shutil.which(name, path=search_path) or missing(f"the program {name}")


def corpus(relative=""):
    path = SHARED / "corpus"
    return path / relative if path.is_dir() else missing("the corpus in ../shared")


def recorded(path, prefix):
    """`arg0`… or `out0`… of a corpus `.npz`, where a key such as `arg0.bfloat16` holds raw bits."""
    with np.load(path) as data:
        keys = sorted((int(key.partition(".")[0][len(prefix) :]), key) for key in data.files if key.startswith(prefix))
        return [
            data[key].view(getattr(ml_dtypes, key.partition(".")[2])) if "." in key else data[key] for _, key in keys
        ]


def opt(tool, text, *flags):
    """What a real MLIR prints for `text`."""
    done = subprocess.run([program(tool), *flags], input=text, capture_output=True, encoding="utf-8", timeout=120)
    assert done.returncode == 0, f"{tool} refuses it:\n{done.stderr[:2000]}\n{text[:4000]}"
    return done.stdout
