import gzip
import importlib.util
import os
import re
import subprocess
import sys

import numpy as np
import pytest

import irlens
from irlens.ir import frontends
from irlens.ir.frontends import bytecode, registry
from irlens.ir.frontends.file import File
from support.outside import corpus, package, recorded

TEXT = """// CHECK-LABEL: café
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %c = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %y = stablehlo.add %x, %c : tensor<2xf32>
  return %y : tensor<2xf32>
}
"""
LOG = "".join(f"// -----// IR Dump After P (p{n}) //----- //\n{TEXT.replace('2.0', f'{n}.0')}\n" for n in range(2))


def prefixed(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(keepends=True)).encode()


AS_PEOPLE_HAVE_THEM = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-be"),
    "utf-16-le with no mark": lambda text: text.encode("utf-16-le"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-32-be": lambda text: ("\ufeff" + text).encode("utf-32-be"),
    "stray bytes": lambda text: text.encode().replace(b"CHECK", b"\x81\xff\xfe"),
    "shift-jis": lambda text: text.replace("café", "日本語").encode("shift_jis"),
    "highlighted": lambda text: re.sub(r"\w+", "\x1b[34m\\g<0>\x1b[39;49;00m", text).encode(),
    "highlighted utf-16-le": lambda text: re.sub(r"\w+", "\x1b[34m\\g<0>\x1b[0m", text).encode("utf-16-le"),
    "highlighted utf-16-be": lambda text: re.sub(r"\w+", "\x1b[34m\\g<0>\x1b[0m", text).encode("utf-16-be"),
    "utf-16 cut in a comment": lambda text: f"{text}// end".encode("utf-16")[:-1],
    "utf-32 cut in a comment": lambda text: f"{text}// end".encode("utf-32")[:-1],
    "utf-32": lambda text: text.encode("utf-32"),
    "latin-1": lambda text: text.encode("latin-1"),
    "no-break spaces": lambda text: text.replace(" ", "\u00a0").encode(),
    "markdown": lambda text: f"Look:\n```mlir\n{text}```\nThanks!\n".encode(),
    "colours": lambda text: text.replace("func.func", "\x1b[1;32mfunc.func\x1b[0m").encode(),
    "timestamps": prefixed("2025-03-01T10:20:30.1234567Z "),
    "bracketed times": prefixed("[10:20:30] "),
    "gzip": lambda text: gzip.compress(text.encode()),
    "trailing spaces": lambda text: text.replace("\n", " \n").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("saved", AS_PEOPLE_HAVE_THEM.values(), ids=AS_PEOPLE_HAVE_THEM)
def test_a_file_as_people_have_it_gives_the_same_module(saved, tmp_path):
    (path := tmp_path / "mon modèle.MLIR").write_bytes(saved(TEXT))
    assert irlens.to_text(irlens.load(path)) == irlens.to_text(irlens.parse(TEXT))
    path.write_bytes(saved(LOG))
    steps = [(step.name, irlens.run(step.module, [0, 0])[0].tolist()) for step in irlens.load_log(path)]
    assert steps == [("p0", [1, 0]), ("p1", [1, 1])]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("end", ["", "\n"], ids=["even", "odd"])
def test_a_string_is_read_as_it_was_typed(encoding, end):
    typed = "café, 5 µs ± 2 €"
    module = irlens.load(f'"my.op"() {{name = "{typed}"}} : () -> (){end}'.encode(encoding))
    assert next(module.walk()).attributes["name"] == typed


@pytest.mark.parametrize("typed", ["ŷ→", "€ŷ", "행렬é", "│Über ≤_ñ"])
def test_utf_8_is_read_as_such_however_unlike_prose_it_is(typed):
    module = irlens.load(f'"my.op"() {{name = "{typed}"}} : () -> ()'.encode())
    assert next(module.walk()).attributes["name"] == typed


@pytest.mark.parametrize("encoding", ["gbk", "big5", "shift_jis", "euc_jp"])
@pytest.mark.parametrize("comment", ["行列", "日本語 ", "計算行列乘法"])
def test_a_short_file_opens_whatever_its_comment_s_encoding(encoding, comment):
    module = irlens.load(f'// {comment}\n%0 = "my.op"() : () -> i32\n'.encode(encoding))
    assert next(module.walk()).name == "my.op"


def test_a_front_end_is_one_function(monkeypatch, tmp_path):
    monkeypatch.setattr(registry, "FRONT_ENDS", registry.FRONT_ENDS.copy())
    monkeypatch.setattr(frontends, "FRONT_ENDS", registry.FRONT_ENDS)

    @registry.front_end("a toy program", lambda source: isinstance(source, File) and source.text.startswith("toy "))
    def read_toy(file):
        return irlens.parse(f"func.func private @{file.text.split()[1]}()")

    (path := tmp_path / "program.gz").write_bytes(gzip.compress("toy story".encode("utf-16")))
    assert list(irlens.load(path).symbols) == ["story"]
    with pytest.raises(irlens.Error, match="a toy program, but not a float"):
        irlens.load(1.5)


def test_importing_irlens_imports_no_front_ends_library():
    code = "import sys, irlens; print(*{'chardet', 'jax', 'jaxlib', 'onnx', 'xdsl'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "\n"


def test_strings_keep_their_odd_characters_and_errors_their_lines():
    assert next(irlens.parse('"my.op"()\u00a0{a = "x\u00a0y"} : () -> ()').walk()).attributes["a"] == "x\u00a0y"
    with pytest.raises(irlens.ParseError) as caught:
        irlens.parse("Some prose.\r\n\r\n```\r\noops\r\n```")
    assert caught.value.line == 4


@pytest.mark.parametrize(
    ("contents", "advice"),
    [
        (b"", "is empty"),
        (LOG.encode(), "irlens.load_log"),
        (b"\0" + LOG.encode(), "irlens.load_log"),
        (b"HloModule jit_f, entry_computation_layout={()->f32[]}\n\nENTRY main {\n}", "XLA's HLO"),
        (b"; ModuleID = 'a.c'\ndefine i32 @main() {\n  ret i32 0\n}", "LLVM IR"),
        (b"{ lambda ; a:f32[2]. let b:f32[2] = sin a in (b,) }", "a jaxpr"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        (b"\x7fELF\x02\x01\x01" + bytes(200), "a binary file"),
        (gzip.compress(TEXT.encode())[:-20], "damaged gzip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_file_is_recognised(contents, advice, tmp_path):
    (path := tmp_path / "model.mlir").write_bytes(contents)
    with pytest.raises(irlens.Error, match=advice):
        irlens.load(path)


@pytest.mark.parametrize(
    ("read", "given", "advice"),
    [
        (irlens.load, TEXT, r"irlens\.parse"),
        (irlens.parse, "models/net.mlir", r"irlens\.load"),
        (irlens.parse, b"bytes", "takes MLIR text"),
        (irlens.load, "no such file.mlir", "cannot read no such file"),
        (irlens.load, "nul\0.mlir", "cannot read"),
        (irlens.load, ".", "is a folder"),
        (irlens.load, 3, "load takes a path"),
        (irlens.load_log, LOG, "takes a path"),
        (irlens.load_log, None, "must be a string or a path"),
    ],
)
def test_a_wrong_argument_gets_advice(read, given, advice):
    with pytest.raises(irlens.Error, match=advice):
        read(given)


def test_unpacking_is_limited(tmp_path):
    (path := tmp_path / "big.gz").write_bytes(gzip.compress(bytes(100_000)))
    with irlens.limits(tensor_bytes=1000), pytest.raises(irlens.LimitExceeded):
        irlens.load(path)


@pytest.mark.parametrize("name", ["attention_bytecode", "attention_vhlo"])
def test_bytecode_gives_what_jax_computed(name, run):
    package("jaxlib"), package("iree.compiler")
    values = corpus(f"run/bytecode/{name}.npz")
    (result,) = run(irlens.load(values.with_suffix(".mlirbc")), *recorded(values, "arg"))
    np.testing.assert_allclose(result, recorded(values, "out")[0], atol=1e-5)


@pytest.mark.parametrize("producer", [b"\x0dMLIR22", b"\x0dStableHLO_v1.0.0"])
def test_damaged_bytecode_is_an_error(producer):
    package("jaxlib"), package("iree.compiler")
    with pytest.raises(irlens.Error, match="may be damaged"):
        irlens.load(b"ML\xefR" + producer + bytes(9))


def test_bytecode_without_its_reader_says_what_to_install(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    with pytest.raises(irlens.Error, match=r"irlens\[mlir\]"):
        irlens.load(bytecode.MAGIC + b"\x0dMLIR22")
    with pytest.raises(irlens.Error, match="pip install jaxlib"):
        irlens.load(bytecode.MAGIC + b"\x0dStableHLO_v1.0.0")


def test_jax_objects_load_with_their_scopes_and_constants(run):
    jax = package("jax")
    weights = np.arange(300, dtype=np.float32)
    function = jax.jit(jax.named_scope("layer")(lambda x: x * weights))
    lowered = function.lower(weights)
    bare = jax.jit(jax.named_scope("layer")(lambda x: x * x)).lower(weights).compiler_ir()
    for source in (lowered, jax.export.export(function)(weights), bare):
        module = irlens.load(source)
        assert run(module, weights)[0].tolist() == (weights**2).tolist()
        assert any("layer" in (op.location.name or "") for op in module.walk() if op.location)
    with pytest.raises(irlens.Error, match="lower"):
        irlens.load(function)


def test_an_xdsl_module_loads(run):
    arith, builtin, func = (package(f"xdsl.dialects.{name}") for name in ("arith", "builtin", "func"))
    function = func.FuncOp("main", ([builtin.f32], [builtin.f32]))
    square = arith.MulfOp(*function.args * 2)
    function.body.block.add_ops([square, func.ReturnOp(square)])
    assert run(irlens.load(builtin.ModuleOp([function])), 3)[0] == 9


HOISTING = """
import jax, numpy as np, irlens
a, b, unused = (np.arange(300, dtype=np.float32) + start for start in (0, 5, 9))
key, small = jax.random.split(jax.random.key(1), 50), jax.numpy.asarray(a, "bfloat16")
inner = jax.jit(lambda x: x - b)
function = jax.jit(lambda p: [p["x"] * unused, inner(p["x"] * a) + small + jax.random.key_data(key)[7, 0] % 9][1])
lowered = function.lower({"x": a})
assert "jax.const" in lowered.as_text()
module = irlens.load(lowered)
assert irlens.verify(module) == []
for each in (module, irlens.parse(irlens.to_text(module))):
    np.testing.assert_array_equal(irlens.run(each, {"x": b})[0], function({"x": b}))
"""


def test_constants_that_jax_hoists_are_put_back():
    """jax 0.12 does so by default. Older ones read the setting as they are imported, hence the process."""
    package("jax")
    environment = os.environ | {"JAX_USE_SIMPLIFIED_JAXPR_CONSTANTS": "1"}
    done = subprocess.run([sys.executable, "-c", HOISTING], capture_output=True, env=environment)
    assert done.returncode == 0, done.stderr.decode()
