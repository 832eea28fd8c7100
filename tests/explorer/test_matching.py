import irlens
from irlens.explorer.matching import matched, same_program


def function(*lines, result):
    """Each line is `name = op operands`, on f32 scalars."""
    body = [f"%{line.partition(' loc')[0]} : f32 {''.join(line.partition('loc')[1:])}" for line in lines]
    return irlens.parse("\n".join(["func.func @main(%x: f32, %y: f32) -> f32 {", *body, f"return {result} : f32", "}"]))


def by_name(module):
    return {op.results[0].name[1:]: op for op in module.walk() if op.results}


def pairs(before, after):
    names = {op.id: name for name, op in by_name(before).items()}
    ops = by_name(matched(before, after))
    return {name: names.get(op.id) or [names[origin] for origin in op.origins] for name, op in ops.items()}


def test_names_and_order_do_not_matter():
    before = function("a = math.exp %x", "b = math.exp %y", "c = arith.subf %a, %b", result="%c")
    after = function("0 = math.exp %y", "1 = math.exp %x", "2 = arith.subf %1, %0", result="%2")
    assert pairs(before, after) == {"0": "b", "1": "a", "2": "c"}


def test_ops_after_a_change_are_still_matched_and_the_change_has_an_origin():
    before = function("a = math.exp %x", "b = math.log %a", "c = math.exp %b", "d = math.exp %c", result="%d")
    after = function("0 = math.exp %x", "1 = math.sqrt %0", "2 = math.exp %1", "3 = math.exp %2", result="%3")
    assert pairs(before, after) == {"0": "a", "1": ["b"], "2": "c", "3": "d"}


def test_of_two_merged_ops_the_one_that_gives_the_value_survives():
    before = function("a = arith.addf %x, %y", "b = arith.addf %a, %y", result="%b")
    after = function("0 = arith.addf %y, %x", result="%0")
    assert pairs(before, after) == {"0": "b"}


def test_the_ops_of_a_lowering_come_from_the_op_whose_place_they_take():
    before = function("a = math.exp %x", "b = math.rsqrt %a", result="%b")
    after = function("0 = math.exp %x", "1 = math.sqrt %0", "2 = arith.divf %y, %1", result="%2")
    assert pairs(before, after) == {"0": "a", "1": ["b"], "2": ["b"]}


def test_locations_give_origins():
    before = function('a = math.exp %x loc("first")', 'b = math.log %a loc("second")', result="%b")
    after = function('0 = math.sin %x loc("first")', '1 = math.cos %0 loc(fused["first", "second"])', result="%1")
    assert pairs(before, after) == {"0": ["a"], "1": ["a", "b"]}


def test_an_op_with_no_location_is_at_its_line():
    before = function("a = math.exp %x", "b = math.log %a", result="%b")
    after = function('0 = math.sin %x loc("<text>":3:1)', '1 = math.cos %0 loc("<text>":2:1)', result="%1")
    assert pairs(before, after) == {"0": ["b"], "1": ["a"]}


def test_no_id_is_given_twice():
    before = function("a = math.exp %x", "b = arith.addf %a, %a", result="%b")
    after = function("0 = math.exp %x", "1 = math.exp %x", "2 = arith.addf %0, %1", result="%2")
    ids = [op.id for op in matched(before, after).walk()]
    assert len(set(ids)) == len(ids)


def test_modules_that_share_ids_are_left_alone():
    timeline = irlens.pipeline(function("a = math.exp %x", "b = math.exp %y", result="%b"), "dce")
    assert matched(timeline[0].module, timeline[1].module) is timeline[1].module


def test_programs_are_the_same_only_if_their_wiring_is():
    first = function("a = arith.subf %x, %y", result="%a")
    assert same_program(first, function('0 = arith.subf %x, %y loc("here")', result="%0"))
    assert not same_program(first, function("a = arith.subf %y, %x", result="%a"))
