"""A small valid program for each op that has a region or communicates, for tests to run or to break."""


def body(op, type="f32"):
    return (
        f"{{ ^bb0(%l: tensor<{type}>, %r: tensor<{type}>):\n"
        f"%v = stablehlo.{op} %l, %r : tensor<{type}>\n stablehlo.return %v : tensor<{type}> }}"
    )


def comparator(direction, type="f32", kind=""):
    return (
        f"{{ ^bb0(%p: tensor<{type}>, %q: tensor<{type}>):\n"
        f"%b = stablehlo.compare {direction}, %p, %q{kind} : (tensor<{type}>, tensor<{type}>) -> tensor<i1>\n"
        "stablehlo.return %b : tensor<i1> }"
    )


def program(op, operands, results, regions=(), attributes="", name="main"):
    """A function of one generic op. `operands` and `results` are types, where `4xf32` is short for a tensor's."""
    operands, results = (
        [type if type.startswith(("!", "tuple")) else f"tensor<{type}>" for type in types.split()]
        for types in (operands, results)
    )
    names = [f"%a{position}" for position in range(len(operands))]
    outputs, returned = ", ".join(f"%o{position}" for position in range(len(results))), ", ".join(results)
    bodies = f"({', '.join(regions)})" if regions else ""
    return f"""func.func @{name}({", ".join(map("{}: {}".format, names, operands))}) -> ({returned}) {{
      {outputs}{" = " * bool(results)}"stablehlo.{op}"({", ".join(names)}) {bodies}
        {{{attributes}}} : ({", ".join(operands)}) -> ({returned})
      return {outputs}{" : " * bool(results)}{returned}
    }}"""


def table(name, rows):
    return f"{name} = dense<{rows}> : tensor<{len(rows)}x{len(rows[0])}xi64>"


ADD, TOKEN = body("add"), "!stablehlo.token"
GROUPS = table("replica_groups", [[0, 1]])
GLOBAL = f"{GROUPS}, use_global_device_ids, channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>"
_BRANCHES = [f"{{ stablehlo.return %a{position} : tensor<2xf32> }}" for position in (1, 2)]


def _branching(op, selector):
    return f"""func.func @main(%a0: tensor<{selector}>, %a1: tensor<2xf32>, %a2: tensor<2xf32>, %a3: tensor<3xf32>)
        -> tensor<2xf32> {{
      %o0 = "stablehlo.{op}"(%a0) ({", ".join(_BRANCHES)}) : (tensor<{selector}>) -> (tensor<2xf32>)
      return %o0 : tensor<2xf32>
    }}"""


VALID = {
    "reduce": program("reduce", "4x6xf32 f32", "4xf32", [ADD], "dimensions = array<i64: 1>"),
    "reduce_window": program(
        "reduce_window",
        "4x6xf32 f32",
        "3x5xf32",
        [ADD],
        "window_dimensions = array<i64: 2, 3>, window_strides = array<i64: 1, 2>, base_dilations = array<i64: 1, 2>, "
        f"window_dilations = array<i64: 1, 1>, {table('padding', [[0, 0], [1, 0]])}",
    ),
    "select_and_scatter": program(
        "select_and_scatter",
        "4x6xf32 2x3xf32 f32",
        "4x6xf32",
        [comparator("GE"), ADD],
        "window_dimensions = array<i64: 2, 3>, window_strides = array<i64: 2, 2>, "
        + table("padding", [[0, 0], [1, 0]]),
    ),
    "scatter": program(
        "scatter",
        "2x3x5x6x7xf32 2x3x4x2xi32 2x3x4x7xf32",
        "2x3x5x6x7xf32",
        [ADD],
        "scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [3], inserted_window_dims = [2, 3], "
        "input_batching_dims = [0, 1], scatter_indices_batching_dims = [0, 1], scatter_dims_to_operand_dims = [3, 2], "
        "index_vector_dim = 3>",
    ),
    "sort": program("sort", "4x6xf32", "4x6xf32", [comparator("LT")], "dimension = 1 : i64"),
    "map": program("map", "4x6xf32 4x6xf32", "4x6xf32", [ADD], "dimensions = array<i64: 0, 1>"),
    "while": program("while", "f32 f32", "f32 f32", [comparator("LT"), ADD.replace("%v : ", "%v, %r : tensor<f32>, ")]),
    "if": _branching("if", "i1"),
    "case": _branching("case", "i32"),
    "tuple": program("tuple", "2xf32", "tuple<tensor<2xf32>>"),
    "get_tuple_element": program("get_tuple_element", "tuple<tensor<2xf32>>", "2xf32", (), "index = 0 : i32"),
    "optimization_barrier": program("optimization_barrier", "2xf32 3xi32", "2xf32 3xi32"),
    "composite": program("composite", "2xf32", "3xf32", (), 'name = "my.op", decomposition = @inner')
    + "func.func private @inner(tensor<2xf32>) -> tensor<3xf32>",
    "after_all": program("after_all", f"{TOKEN} {TOKEN}", TOKEN),
    "create_token": program("create_token", "", TOKEN),
    "infeed": program("infeed", TOKEN, f"2xf32 {TOKEN}", (), "layout = [[0]]"),
    "outfeed": program("outfeed", f"2xf32 {TOKEN}", TOKEN),
    "send": program(
        "send", f"2xf32 {TOKEN}", TOKEN, (), "channel_handle = #stablehlo.channel_handle<handle = 5, type = 1>"
    ),
    "recv": program(
        "recv", TOKEN, f"2xf32 {TOKEN}", (), "channel_handle = #stablehlo.channel_handle<handle = 5, type = 1>"
    ),
    "replica_id": program("replica_id", "", "ui32"),
    "partition_id": program("partition_id", "", "ui32"),
    "all_reduce": program("all_reduce", "4xf32", "4xf32", [ADD], GLOBAL),
    "all_gather": program("all_gather", "4x6xf32", "8x6xf32", (), f"{GLOBAL}, all_gather_dim = 0"),
    "reduce_scatter": program("reduce_scatter", "4x5xf32", "2x5xf32", [ADD], f"{GLOBAL}, scatter_dimension = 0"),
    "all_to_all": program(
        "all_to_all", "4x5xf32", "2x10xf32", (), f"{GROUPS}, split_dimension = 0, concat_dimension = 1, split_count = 2"
    ),
    "collective_broadcast": program("collective_broadcast", "4xf32", "4xf32", (), GROUPS),
    "collective_permute": program(
        "collective_permute", "4xf32", "4xf32", (), table("source_target_pairs", [[0, 1], [1, 2]])
    ),
    "cross-replica-sum": program("cross-replica-sum", "4xf32", "4xf32", (), GROUPS),
}
