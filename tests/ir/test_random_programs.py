"""What holds for every well-typed program, tried on seeded ones. IRLENS_SEEDS asks for more."""

import functools
import os

import numpy as np
import pytest

import irlens
from support import mlir_runner, outside
from support.random_ops import STEPS
from support.random_programs import DTYPES, Program

SEEDS = range(int(os.environ.get("IRLENS_SEEDS", 15)))
EDGES = (np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -2.5, 0.1, 1e-7, 65504.0)
EXACT_PASSES = ["canonicalize", "cse", "dce", "inline", "infer-shapes", "fuse-elementwise"]
TOSA_TO_LINALG = "func.func(tosa-to-linalg-named, tosa-to-linalg, tosa-to-arith, tosa-to-tensor), canonicalize"
every_dialect = pytest.mark.parametrize("dialect", STEPS)


def programs(dialect, **options):
    return [Program(seed, STEPS[dialect], **options) for seed in SEEDS]


def bits(arrays):
    """All NaNs are alike."""
    return [(x.dtype, x.shape, np.where(x != x, np.zeros_like(x), x).tobytes(), (x != x).tobytes()) for x in arrays]


@every_dialect
@pytest.mark.parametrize("generic", [False, True])
def test_printing_and_parsing_is_the_identity(dialect, generic):
    for program in programs(dialect):
        module = irlens.parse(program.text())
        text = irlens.to_text(module, generic)
        again = irlens.parse(text)
        assert irlens.to_text(again, generic) == text
        assert [(op.name, op.attributes, op.operand_types, op.result_types) for op in again.walk()] == [
            (op.name, op.attributes, op.operand_types, op.result_types) for op in module.walk()
        ]


@every_dialect
def test_exact_passes_keep_every_bit(dialect, run):
    rewrites = 0
    for program in programs(dialect):
        module, inputs = irlens.parse(program.text(program.values[3::4])), program.inputs(EDGES)
        expected = bits(run(module, *inputs))
        for step in irlens.pipeline(module, program.sample(EXACT_PASSES, len(EXACT_PASSES)))[1:]:
            assert (step.error, irlens.verify(step.module)) == (None, []), module.text
            assert not step.changed or bits(run(step.module, *inputs)) == expected, f"{step.name}\n{module.text}"
            rewrites += len(step.rewrites)
    assert rewrites > len(SEEDS)


@every_dialect
def test_inferred_types_are_the_executed_ones(dialect, run):
    for program in programs(dialect, hide_sizes=True):
        module = irlens.parse(program.text())
        expected = [(each.shape, DTYPES[each.element]) for each in program.values]
        assert irlens.verify(module) == []
        assert [(x.shape, x.dtype) for x in run(module, *program.inputs())] == expected
        inferred = irlens.pipeline(module, "infer-shapes")[-1].module.functions["main"].attributes["function_type"]
        assert [(type.dims, type.element.dtype) for type in inferred.results] == expected, module.text


@functools.cache
def results_of_jax():
    jax = outside.package("jax")
    client = outside.package("jax.extend.backend").get_backend("cpu")
    options, found = outside.package("jaxlib.xla_client").CompileOptions(), []
    # XLA's simplifier changes the result of a dynamic_slice of another when a start must be clamped.
    options.executable_build_options.debug_options.xla_disable_hlo_passes = "algsimp"
    for program in programs("stablehlo", elements=("f32", "i32", "i8")):
        module, inputs = irlens.parse(program.text(program.values[3::4])), program.inputs()
        assert irlens.verify(module) == []  # invalid IR can crash jaxlib
        compiled = client.compile_and_load(irlens.to_text(module), client.devices()[:1], options)
        found.append((module, inputs, compiled.execute([jax.device_put(x, client.devices()[0]) for x in inputs])))
    return found


def test_stablehlo_gives_what_jax_gives(run):
    for module, inputs, expected in results_of_jax():
        for ours, theirs in zip(run(module, *inputs), expected, strict=True):
            np.testing.assert_array_equal(ours, np.asarray(theirs), module.text, strict=True)


@functools.cache
def results_of_mlir(dialect):
    """For each program: its text, that of its lowering to Linalg, its inputs and its result."""
    made = programs(dialect, elements=("f32", "i32"))
    texts = lowered = [program.text(program.values[-1:]) for program in made]
    if dialect == "tosa":
        flags = ["--split-input-file", f"--pass-pipeline=builtin.module({TOSA_TO_LINALG})", "--mlir-print-local-scope"]
        modules = outside.opt("mlir-opt-22", "\n// -----\n".join(texts), *flags).split("// -----")
        lowered = [text.strip().removeprefix("module {").removesuffix("}") for text in modules]
    inputs = [program.inputs() for program in made]
    results = mlir_runner.run_all(dict(enumerate(zip(lowered, inputs, strict=True))))
    return list(zip(texts, lowered, inputs, results.values(), strict=True))


@pytest.mark.parametrize("dialect", ["tosa", "linalg"])
def test_the_result_is_that_of_mlir(dialect, run):
    for text, lowered, inputs, expected in results_of_mlir(dialect):
        for each in {text, lowered}:
            np.testing.assert_array_equal(run(each, *inputs)[0], expected, each)


@pytest.mark.parametrize("dialect", ["tosa", "linalg"])
def test_mlir_finds_the_same_program_in_both_printed_forms(dialect):
    texts = {seed: (program.text(), ()) for seed, program in enumerate(programs(dialect))}
    mlir_runner.assert_both_forms_are_read_back(mlir_runner.one_module(texts))
