import ml_dtypes
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import irlens
from support.tosa import chain, names_in, same_bits

INF = np.inf
DTYPES = {
    "i8": np.int8,
    "i16": np.int16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
}


def bits_of(values):
    return values.view(f"u{values.itemsize}")


def clamps(element, *steps):
    """Steps are (low, high, mode), innermost first."""

    def bound(value):
        text = int(value) if element[0] == "i" else hex(bits_of(np.array(value, DTYPES[element])))
        return f"{text} : {element}"

    attributes = (f"min_val({bound(low)}) max_val({bound(high)}) nan_mode<{mode}>" for low, high, mode in steps)
    return irlens.parse(chain(f"?x{element}", *(("clamp", each, f"?x{element}") for each in attributes)))


def folded(module, name="fold-clamps"):
    return irlens.pipeline(module, [name])[-1]


def landmarks(element):
    """Few enough that ranges often touch, nest or coincide."""
    if element[0] == "i":
        limits = np.iinfo(DTYPES[element])
        return [limits.min, limits.min + 1, -4, -1, 0, 1, 6, limits.max - 1, limits.max]
    limits = ml_dtypes.finfo(DTYPES[element])
    sizes = [0.0, float(limits.smallest_subnormal), 1.0, 6.0, float(limits.max)] + [INF] * (element != "f8E4M3FN")
    return [sign * size for size in sizes for sign in (1, -1)]


@st.composite
def chains(draw):
    element = draw(st.sampled_from(list(DTYPES)))
    bounds = st.lists(st.sampled_from(landmarks(element)), min_size=2, max_size=2).map(sorted)
    steps = st.lists(st.tuples(bounds, st.sampled_from(["PROPAGATE", "IGNORE"])), min_size=1, max_size=4)
    return element, [(*pair, mode) for pair, mode in draw(steps)]


def edge_inputs(element):
    """Every value of an 8-bit type; else NaN, and each possible bound with the codes on both sides of it."""
    dtype = np.dtype(DTYPES[element])
    if dtype.itemsize == 1:
        return np.arange(256, dtype=np.uint8).view(dtype)
    codes = bits_of(np.array(landmarks(element) + [np.nan] * (element[0] != "i"), dtype))
    return np.concatenate([codes - 1, codes, codes + 1]).view(dtype)


@settings(max_examples=250, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(chains())
def test_folding_changes_no_value(run, case):
    element, steps = case
    module, x = clamps(element, *steps), edge_inputs(element)
    assert same_bits(run(folded(module).module, x)[0], run(module, x)[0])


@pytest.mark.parametrize("name", ["fold-clamps", "canonicalize"])
@pytest.mark.parametrize(
    ("outer", "inner", "merged"),
    [("PROPAGATE", "PROPAGATE", "PROPAGATE"), ("PROPAGATE", "IGNORE", "IGNORE"), ("IGNORE", "IGNORE", "IGNORE")],
)
def test_overlapping_clamps_merge(name, outer, inner, merged):
    module = folded(clamps("f32", (-2, 4, inner), (-3, 3, outer)), name).module
    (clamp,) = (op for op in module.walk() if op.name == "tosa.clamp")
    assert (clamp.attributes["min_val"].value, clamp.attributes["max_val"].value) == (-2, 3)
    assert ("IGNORE" in irlens.to_text(module)) == (merged == "IGNORE")


@pytest.mark.parametrize(
    ("element", "low", "high", "mode"),
    [("f32", -INF, INF, "PROPAGATE"), ("f8E4M3FN", -448, 448, "PROPAGATE"), ("i8", -128, 127, "IGNORE")],
)
def test_a_clamp_over_the_whole_range_is_removed(element, low, high, mode):
    assert names_in(folded(clamps(element, (low, high, mode))).module) == []


@pytest.mark.parametrize(
    ("steps", "reason", "witness"),
    [
        ([(0, 1, "PROPAGATE"), (2, 3, "PROPAGATE")], "[0, 1] and [2, 3] do not overlap", 0),
        ([(0, 6, "PROPAGATE"), (-1, 3, "IGNORE")], "a NaN passes the inner clamp and becomes -1", np.nan),
        ([(-INF, INF, "IGNORE")], "a NaN becomes -inf", np.nan),
        ([(-65504, 65504, "PROPAGATE")], "makes an infinity finite", INF),
    ],
)
def test_a_refusal_gives_its_reason_and_forcing_it_changes_a_value(run, steps, reason, witness):
    module, x = clamps("f16", *steps), np.array([witness], np.float16)
    careful, forced = folded(module), folded(module, "fold-clamps{force=true}")
    (refusal,) = careful.declined
    assert reason in refusal.reason
    assert (len(names_in(careful.module)), len(names_in(forced.module))) == (len(steps), len(steps) - 1)
    assert not any(rewrite.exact for rewrite in forced.rewrites)
    assert not same_bits(run(forced.module, x)[0], run(module, x)[0])


def test_ranges_that_only_touch_do_not_merge():
    assert len(names_in(folded(clamps("i8", (-4, 1, "PROPAGATE"), (1, 6, "PROPAGATE"))).module)) == 2


def test_an_invalid_inner_clamp_is_not_folded_away():
    step = folded(clamps("f32", (3, 1, "PROPAGATE"), (0, 6, "PROPAGATE")))
    assert len(irlens.verify(step.module)) == 1
    assert not step.rewrites
