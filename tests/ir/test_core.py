"""Constants and locations."""

import pytest

import irlens
from irlens.ir.core.attributes import Elements
from irlens.ir.core.types import f32, tensor


@pytest.mark.parametrize(("values", "is_splat"), [([2, 2, 2], True), ([2, 1, 2], False), ([0.0, -0.0, 0.0], False)])
def test_elements_with_the_same_bits_make_a_splat(values, is_splat):
    elements = Elements.of(values, tensor([3], f32))
    assert (elements.is_splat, elements.array.tolist()) == (is_splat, values)


def test_an_inlined_op_is_named_after_its_callers():
    module = irlens.parse('"some.op"() : () -> () loc(callsite("div" at callsite("attn" at "h0"("model.py":1:2))))')
    assert [op.location.name for op in module.walk() if op.name == "some.op"] == ["h0/attn/div"]


def test_a_location_whose_aliases_double_is_read_in_linear_time():
    frames = "".join(f"#l{n + 1} = loc(callsite(#l{n} at #l{n}))\n" for n in range(60))
    module = irlens.parse(f'#l0 = loc("h0")\n{frames}"some.op"() : () -> () loc(#l60)')
    (location,) = [op.location for op in module.walk() if op.name == "some.op"]
    assert (set(location.name.split("/")), location.file_and_line) == ({"h0"}, None)
