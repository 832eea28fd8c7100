"""The steps of random programs, by dialect. Each takes the program and a tensor, and gives a tensor."""

from .random_programs import array, replaced, tensor_type

STEPS = {"stablehlo": [], "tosa": [], "linalg": []}
LOWEST = {"f32": "0xFF800000", "f16": "0xFC00", "i32": -(2**31), "i8": -(2**7)}


def step(function):
    STEPS[function.__name__.partition("_")[0]].append(function)
    return function


def hlo_constant(p, shape, element):
    return p.op("stablehlo.constant", [], shape, element, f"value = {p.literal(shape, element)}", static=True)


@step
def stablehlo_unary(p, x):
    return p.op(f"stablehlo.{p.choice(['negate', 'abs', 'sign', 'floor' if x.is_float else 'not'])}", [x], x.shape)


@step
def stablehlo_binary(p, x):
    y = hlo_constant(p, x.shape, x.element) if p.random() < 0.4 else p.other(x.shape, x.element)
    names = ["add", "subtract", "multiply", "maximum", "minimum"]
    names += [] if x.is_float else ["divide", "remainder", "xor", "shift_left", "shift_right_arithmetic"]
    return p.op(f"stablehlo.{p.choice(names)}", p.sample([x, y], 2), x.shape)


@step
def stablehlo_select(p, x):
    y = p.other(x.shape, x.element)
    direction = f"comparison_direction = #stablehlo<comparison_direction {p.choice(['LT', 'GE', 'EQ', 'NE'])}>"
    return p.op("stablehlo.select", [p.op("stablehlo.compare", [x, y], x.shape, "i1", direction), x, y], x.shape)


@step
def stablehlo_convert(p, x):
    return p.op("stablehlo.convert", [x], x.shape, p.choice(p.elements))


@step
def stablehlo_reshape(p, x):
    return p.op("stablehlo.reshape", [x], p.regrouped(x.shape), static=True)


@step
def stablehlo_transpose(p, x):
    order = p.order(x.rank)
    return p.op("stablehlo.transpose", [x], [x.shape[axis] for axis in order], None, f"permutation = {array(order)}")


@step
def stablehlo_broadcast(p, x):
    shape = [p.randint(1, 2) for _ in range(min(4, x.rank + p.randint(0, 1)))]
    axes = p.sample(range(len(shape)), x.rank)
    for axis, size in zip(axes, x.shape, strict=True):
        shape[axis] = shape[axis] if size == 1 else size
    return p.op("stablehlo.broadcast_in_dim", [x], shape, None, f"broadcast_dimensions = {array(axes)}", static=True)


@step
def stablehlo_slice(p, x):
    (starts, sizes), stride = p.window(x.shape), p.choice([1, 1, 2])
    limits = [start + size for start, size in zip(starts, sizes, strict=True)]
    bounds = f"start_indices = {array(starts)}, limit_indices = {array(limits)}, strides = {array([stride] * x.rank)}"
    return p.op("stablehlo.slice", [x], [-(-size // stride) for size in sizes], None, bounds)


@step
def stablehlo_dynamic_slice(p, x):
    starts, sizes = [p.argument((), "i32") for _ in x.shape], p.window(x.shape)[1]
    return p.op("stablehlo.dynamic_slice", [x, *starts], sizes, x.element, f"slice_sizes = {array(sizes)}")


@step
def stablehlo_pad(p, x):
    low, high, between = p.choice([(0, 0, 0), (1, 0, 0), (-1, 2, 0), (1, -1, 1)])
    amounts = {"edge_padding_low": low, "edge_padding_high": high, "interior_padding": between}
    attributes = ", ".join(f"{name} = {array([amount] * x.rank)}" for name, amount in amounts.items())
    shape = [low + high + size + (size - 1) * between for size in x.shape]
    return p.op("stablehlo.pad", [x, hlo_constant(p, (), x.element)], shape, None, attributes)


@step
def stablehlo_concatenate(p, x):
    axis, parts = p.randrange(x.rank), [x, p.other(x.shape, x.element)][: p.randint(1, 2)]
    shape = replaced(x.shape, axis, x.shape[axis] * len(parts))
    return p.op("stablehlo.concatenate", parts, shape, None, f"dimension = {axis} : i64")


@step
def stablehlo_reduce(p, x):
    if x.rank == 1:
        return p.op("stablehlo.reverse", [x], x.shape, None, "dimensions = array<i64: 0>")
    axis, scalar = p.randrange(x.rank), tensor_type((), x.element)
    # A reduction may use its start any number of times, so that must be the identity.
    name, identity = p.choice([("add", "0.0" if x.is_float else "0"), ("maximum", LOWEST[x.element])])
    start = p.line(f"stablehlo.constant dense<{identity}> : {scalar}", (), x.element)
    body = f"%c = stablehlo.{name} %l, %r : {scalar}\nstablehlo.return %c : {scalar}"
    region = f"({{ ^bb0(%l: {scalar}, %r: {scalar}):\n{body} }})"
    return p.op("stablehlo.reduce", [x, start], replaced(x.shape, axis), None, f"dimensions = {array([axis])}", region)


@step
def stablehlo_dot(p, x):
    axis, columns = p.randrange(x.rank), p.randint(1, 3)
    numbers = f"#stablehlo.dot<lhs_contracting_dimensions = [{axis}], rhs_contracting_dimensions = [0]>"
    operands, shape = [x, p.other((x.shape[axis], columns), x.element)], (*replaced(x.shape, axis), columns)
    return p.op("stablehlo.dot_general", operands, shape, None, f"dot_dimension_numbers = {numbers}")


def tosa_constant(p, shape, element, values=None):
    literal = p.literal(shape, element) if values is None else f"dense<{values}> : {tensor_type(shape, element)}"
    return p.op("tosa.const", [], shape, element, f"values = {literal}", static=True)


def tosa_shape(p, sizes):
    type, values = f"!tosa.shape<{len(sizes)}>", f"dense<{list(sizes)}> : tensor<{len(sizes)}xindex>"
    return p.line(f"tosa.const_shape {{values = {values}}} : () -> {type}", type=type)


def nan_mode(p):
    return f"nan_mode = #tosa.nan_mode<{p.choice(['PROPAGATE', 'IGNORE'])}>"


@step
def tosa_binary(p, x):
    shape = [p.choice([size, size, 1]) for size in x.shape]
    y = tosa_constant(p, shape, x.element) if p.random() < 0.4 else p.other(shape, x.element)
    name = p.choice(["add", "sub", "mul", "maximum", "minimum"])
    operands = p.sample([x, y], 2) + ([tosa_constant(p, [1], "i8", 0)] if name == "mul" else [])
    if x.element == "i8":
        return p.op("tosa.bitwise_xor", operands[:2], x.shape)
    return p.op(f"tosa.{name}", operands, x.shape, x.element, nan_mode(p) if name.endswith("mum") else "")


@step
def tosa_clamp(p, x):
    bounds = [float(bound) if x.is_float else bound for bound in sorted(p.choices(range(-3, 4), k=2))]
    attributes = f"min_val = {bounds[0]} : {x.element}, max_val = {bounds[1]} : {x.element}, {nan_mode(p)}"
    return p.op("tosa.clamp", [x], x.shape, None, attributes)


@step
def tosa_select(p, x):
    y = p.choice([x, p.other(x.shape, x.element)])
    where = tosa_constant(p, x.shape, "i1") if p.random() < 0.4 else p.other(x.shape, "i1")
    where = p.op("tosa.logical_not", [where], x.shape) if p.random() < 0.4 else where
    return p.op("tosa.select", [where, *p.sample([x, y], 2)], x.shape)


@step
def tosa_cast(p, x):
    return p.op("tosa.cast", [x], x.shape, p.choice(p.elements))


@step
def tosa_reshape(p, x):
    shape = p.regrouped(x.shape)
    return p.op("tosa.reshape", [x, tosa_shape(p, shape)], shape, x.element)


@step
def tosa_transpose(p, x):
    order = p.order(x.rank)
    perms = array(order).replace("i64", "i32")
    return p.op("tosa.transpose", [x], [x.shape[axis] for axis in order], None, f"perms = {perms}")


@step
def tosa_slice(p, x):
    starts, sizes = p.window(x.shape)
    return p.op("tosa.slice", [x, tosa_shape(p, starts), tosa_shape(p, sizes)], sizes, x.element)


@step
def tosa_pad(p, x):
    low, high = p.randint(0, 1), p.randint(0, 1)
    operands = [x, tosa_shape(p, [low, high] * x.rank), tosa_constant(p, [1], x.element)]
    return p.op("tosa.pad", operands, [low + size + high for size in x.shape])


@step
def tosa_tile(p, x):
    counts = [p.randint(1, 2) for _ in x.shape]
    shape = [count * size for count, size in zip(counts, x.shape, strict=True)]
    return p.op("tosa.tile", [x, tosa_shape(p, counts)], shape, x.element)


@step
def tosa_concat(p, x):
    axis, parts = p.randrange(x.rank), [x, p.other(x.shape, x.element)][: p.randint(1, 2)]
    return p.op("tosa.concat", parts, replaced(x.shape, axis, x.shape[axis] * len(parts)), None, f"axis = {axis} : i32")


@step
def tosa_along_an_axis(p, x):
    axis = p.randrange(x.rank)
    name = p.choice(["reverse", "reduce_max", "reduce_min", *["reduce_sum"] * (x.element != "i8")])
    shape = x.shape if name == "reverse" else replaced(x.shape, axis, 1)
    return p.op(f"tosa.{name}", [x], shape, None, f"axis = {axis} : i32")


def structured(p, name, inputs, output, after=""):
    names, types = (", ".join(getattr(each, part) for each in inputs) for part in ("name", "type"))
    text = f"linalg.{name} ins({names} : {types}) outs({output.name} : {output.type}) {after}"
    return p.line(text, output.shape, output.element)


def empty(p, shape, element):
    return p.line(f"tensor.empty() : {tensor_type(shape, element)}", shape, element)


def generic(p, inputs, output, axes, iterators):
    """Combines its first two block arguments. `axes` says which loops index each operand."""
    loops = ", ".join(f"d{loop}" for loop in range(len(iterators)))
    maps = ", ".join(f"affine_map<({loops}) -> ({', '.join(f'd{loop}' for loop in each)})>" for each in axes)
    traits = f"{{indexing_maps = [{maps}], iterator_types = {iterators}}}".replace("'", '"')
    arguments = ", ".join(f"%e{place}: {output.element}" for place in range(len(axes)))
    names = ["addf", "subf", "maximumf", "minimumf"] if output.is_float else ["addi", "subi", "maxsi", "xori"]
    names += ["mulf" if output.is_float else "muli"] * ("reduction" not in iterators)
    body = f"%c = arith.{p.choice(names)} %e1, %e0 : {output.element}\nlinalg.yield %c : {output.element}"
    return structured(p, f"generic {traits}", inputs, output, f"{{ ^bb0({arguments}):\n{body} }} -> {output.type}")


@step
def linalg_elementwise(p, x):
    first, second = p.order(x.rank), p.order(x.rank)[: p.randint(1, x.rank)]
    shape = [x.shape[first.index(loop)] for loop in range(x.rank)]
    y = p.other([shape[loop] for loop in second], x.element)
    return generic(p, [x, y], empty(p, shape, x.element), [first, second, range(x.rank)], ["parallel"] * x.rank)


@step
def linalg_reduction(p, x):
    if x.rank == 1:
        return structured(p, "broadcast", [x], empty(p, (2, *x.shape), x.element), "dimensions = [0]")
    axis, loops = p.randrange(x.rank), tuple(range(x.rank))
    iterators = ["reduction" if loop == axis else "parallel" for loop in loops]
    return generic(p, [x], p.other(replaced(x.shape, axis), x.element), [loops, replaced(loops, axis)], iterators)


@step
def linalg_transpose(p, x):
    order = p.order(x.rank)
    output = empty(p, [x.shape[axis] for axis in order], x.element)
    return structured(p, "transpose", [x], output, f"permutation = {order}")


@step
def linalg_product(p, x):
    columns, name = p.randint(1, 3), ["vecmat", "matmul", "batch_matmul"][x.rank - 1]
    y = p.other((*x.shape[:-2], x.shape[-1], columns), x.element)
    output = p.other((*x.shape[:-1], columns), x.element)
    return structured(p, name, [x, y], output, f"-> {output.type}")


@step
def linalg_slice(p, x):
    starts, sizes = p.window(x.shape)
    window = f"{x.name}{starts} {sizes} {[1] * x.rank}"
    return p.line(f"tensor.extract_slice {window} : {x.type} to {tensor_type(sizes, x.element)}", sizes, x.element)


@step
def linalg_casts(p, x):
    loose = tensor_type(["?"] * x.rank, x.element)
    cast = p.line(f"tensor.cast {x.name} : {x.type} to {loose}")
    return p.line(f"tensor.cast {cast.name} : {loose} to {x.type}", x.shape, x.element)
