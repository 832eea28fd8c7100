"""A wheel and a git URL install, and run outside the checkout beside modules that have our folders' names."""

import os
import subprocess
import sys
from importlib.metadata import version
from importlib.util import find_spec

import pytest

from support.outside import PROJECT, missing, package, program

USE = """
import ir, widgets, irlens, irlens.testing
from irlens.cli.lab import copy_lessons
from pathlib import Path
assert ir.MINE and widgets.MINE and Path(irlens.__file__).is_relative_to(Path("site").resolve())
module = irlens.parse('''func.func @main(%x: tensor<2xf16>) -> tensor<2xf16> {
  %y = "onnx.Softmax"(%x) : (tensor<2xf16>) -> tensor<2xf16>
  return %y : tensor<2xf16>
}''')
explorer = irlens.explore(module, [12, 12], passes="convert-onnx-to-stablehlo")
explorer.save_html("report.html")
print(explorer.analysis.findings[0].op, copy_lessons(Path("lessons"))[0].name)
"""


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def clone(tmp_path):
    """Of the last commit, so that building leaves nothing in the checkout."""
    package("build")
    if not find_spec("pip") or not find_spec("setuptools") or int(version("setuptools").partition(".")[0]) < 71:
        missing("pip, and setuptools 71 or later")
    if not (PROJECT / ".git").exists():
        pytest.skip("needs a git checkout")
    call(program("git"), "clone", "--quiet", PROJECT, tmp_path / "clone")
    return tmp_path / "clone"


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_an_install_runs_beside_the_users_own_modules(kind, clone, tmp_path):
    source = f"git+{clone.as_uri()}"
    if kind == "wheel":
        call(
            sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", clone
        )  # by way of the sdist
        (source,) = (tmp_path / "dist").glob("*.whl")
    home = tmp_path / "home"
    offline = ("--no-deps", "--no-index", "--no-build-isolation")
    call(sys.executable, "-m", "pip", "install", "--quiet", *offline, "--target", home / "site", source)
    for name in ("ir", "widgets", "explorer", "cli"):
        (home / f"{name}.py").write_text("MINE = True")
    assert {path.name.partition("-")[0] for path in (home / "site").iterdir()} == {"irlens", "bin"}
    options = {"cwd": home, "env": os.environ | {"PYTHONPATH": str(home / "site")}}
    assert call(sys.executable, "-c", USE, **options).split() == ["stablehlo.exponential", "01-tour.ipynb"]
    assert call(home / "site/bin/irlens", "--version", **options).startswith("irlens 0.")
