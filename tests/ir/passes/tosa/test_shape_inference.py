import irlens
from irlens.ir.core.editing import substitute
from irlens.ir.core.ops import Value
from irlens.ir.core.types import TensorType
from support import outside
from support.tosa import names_in


def forgetting_shapes(module):
    """Only the arguments and constants keep theirs."""
    for op in list(module.walk()):
        if op.dialect == "tosa" and op.operands and not op.regions:
            forgotten = {
                result: Value(result.type.with_shape(None), result.name)
                for result in op.results
                if isinstance(result.type, TensorType)
            }
            module = module.with_op(substitute(module.op, forgotten))
    return module


def result_types(module):
    return [op.result_types for op in module.walk() if op.dialect == "tosa"]


def test_every_ops_shape_follows_from_its_operands():
    modules = map(irlens.load, sorted(outside.corpus("run/tosa").glob("*.mlir")))
    one_of_each = {frozenset(names_in(module)): module for module in modules}
    assert len(one_of_each) > 60
    for names, module in one_of_each.items():
        unranked = forgetting_shapes(module)
        assert irlens.verify(unranked) == [], names
        inferred = irlens.pipeline(unranked, ["infer-shapes"])[-1].module
        assert result_types(inferred) == result_types(module), names
