"""How a module's functions, regions, blocks, globals and types become a graph."""

import numpy as np
import pytest

import explorer
from explorer.dialects.mlir.types import read_type
from explorer.ir.presentation import presentation_of
from tests.dialects.mlir.modules import bytecode, flops, opened, ops, printed

parsed = pytest.mark.framework("mlir")

CALLS = """
func.func private @square(%v: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %r = arith.mulf %v, %v : tensor<?x4xf32>
  return %r : tensor<?x4xf32>
}
func.func @main(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %once = call @square(%x) : (tensor<?x4xf32>) -> tensor<?x4xf32>
  %twice = call @square(%once) : (tensor<?x4xf32>) -> tensor<?x4xf32>
  return %twice : tensor<?x4xf32>
}
func.func @unused() {
  %c = arith.constant 1 : i32
  return
}
"""


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("tensor<2x?x0xbf16>", "bf16[2, ?, 0]"),
        ("tensor<*xi1>", "bool[...]"),
        ("tensor<complex<f32>>", "c64[]"),
        ("tensor<4xf8E4M3FN, #my.layout<a = 1, b = 2>>", "f8e4m3fn[4]"),
        ("memref<4x4xui8, affine_map<(d0, d1) -> (d1, d0)>, 3>", "u8[4, 4]"),
        ("vector<2x[4]xindex>", "i64[2, ?]"),
        ("tensor<3x!quant.uniform<u4:f32, 0.5:3>>", "u4[3]"),
        ("!torch.vtensor<[?,3],si64>", "i64[?, 3]"),
        ("!torch.vtensor<[],unk>", "?[]"),
        ("!torch.vtensor", "?[...]"),
        ("tensor<64x!tt.ptr<f32, 1>>", "tt.ptr<f32, 1>[64]"),
        ("!iree_tensor_ext.dispatch.tensor<readonly:tensor<8xf16>>", "f16[8]"),
        ("i48", "i48[]"),
    ],
)
def test_a_type_is_a_shape(text, shown):
    assert repr(read_type(text)) == shown


@parsed
def test_functions_are_calls_and_the_rest_is_set_aside(tmp_path):
    graph = opened(tmp_path, CALLS)
    assert ops(graph) == ["square", "square", "func.func"] and graph.nodes[0].domain == "func.call"
    assert ops(graph.functions["square"]) == ["arith.mulf"]
    assert [value.name for value in (*graph.inputs, *graph.outputs)] == ["x", "twice"]
    aside = {graph.ir.nodes[key].op for key in presentation_of(graph.ir).aside}
    assert aside == {"func.func", "arith.constant"}
    assert graph.infer_shapes({"x": (5, 4)}).outputs[0].shape == (5, 4)
    (frame,) = graph.nodes[1].source
    assert (frame.file, frame.line, frame.code[:13]) == (str(tmp_path / "model.mlir"), 8, "%twice = call")


@parsed
@pytest.mark.parametrize("form", [lambda text: printed(text, print_generic_op_form=True), bytecode])
def test_other_forms_give_the_same_graph(tmp_path, form):
    step = explorer.compare(opened(tmp_path, printed(CALLS)), opened(tmp_path, form(CALLS), "other.mlir"))
    assert not step.steps[1].diff


@parsed
def test_without_an_entry_every_function_is_drawn_even_if_they_only_call_each_other(tmp_path):
    graph = opened(
        tmp_path,
        """module @outer { module @inner {
          func.func @ping() { call @pong() : () -> ()  return }
          func.func @pong() { call @ping() : () -> ()  return }
        } }""",
    )
    assert [node.name for node in graph.nodes] == ["@ping", "@pong"] and graph.name == "inner"
    assert [ops(node.bodies["body"]) for node in graph.nodes] == [["func.call"]] * 2


@parsed
def test_a_recursive_function_opens_and_has_no_known_cost(tmp_path):
    graph = opened(
        tmp_path,
        """func.func private @f(%v: f32) -> f32 {
          %a = arith.addf %v, %v : f32
          %r = call @f(%a) : (f32) -> f32
          return %r : f32 }
        func.func @main(%x: f32) -> f32 { %y = call @f(%x) : (f32) -> f32  return %y : f32 }""",
    )
    explorer.explore(graph).run().export(tmp_path / "picture.svg", depth=9)
    with pytest.raises(AssertionError):
        flops(graph)


@parsed
def test_a_dispatch_calls_the_function_in_its_executable(tmp_path):
    graph = opened(
        tmp_path,
        """flow.executable private @kernel {
          flow.executable.export public @run
          builtin.module { func.func @run(%a: f32) { %n = arith.negf %a : f32  return } }
        }
        util.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
          %y = flow.dispatch @kernel::@run(%x) : (tensor<4xf32>) -> tensor<4xf32>
          util.return %y : tensor<4xf32>
        }""",
    )
    assert ops(graph) == ["run", "flow.executable"] and ops(graph.functions["run"]) == ["arith.negf"]
    assert not graph.infer_shapes().problems


@parsed
def test_basic_blocks_are_scopes_joined_by_their_branches(tmp_path):
    graph = opened(
        tmp_path,
        """func.func @main(%n: i32, %early: i1) -> i32 {
          %one = arith.constant 1 : i32
          cf.cond_br %early, ^out(%one : i32), ^head(%one : i32)
        ^step:
          %next = arith.addi %i, %one : i32
          cf.br ^head(%next : i32)
        ^head(%i: i32):
          %go = arith.cmpi slt, %i, %n : i32
          cf.cond_br %go, ^step, ^done
        ^done:
          return %i : i32
        ^out(%r: i32):
          return %r : i32
        }""",
    )
    head = graph.value("i").producer
    assert (head.op, head.scope, graph.value("next").producer.scope) == ("block", ("^bb2",), ("^bb1",))
    assert [(node.op, node.attrs["successors"]) for node in head.controls] == [
        ("cf.cond_br", ("^bb4", "^bb2"))
    ]
    assert [node.op for node in graph.outputs[0].producer.controls] == ["func.return"] * 2
    assert str(graph.infer_shapes().outputs[0].type) == "i32[]"


@parsed
def test_a_fixed_global_is_a_weight_and_a_mutable_one_a_variable(tmp_path):
    graph = opened(
        tmp_path,
        """util.global private @fc.weight = dense<[1.0, 2.0]> : tensor<2xf32>
        util.global private @far = #flow.parameter.named<"model"::"far"> : tensor<2xf32>
        util.global private mutable @total = dense<0.0> : tensor<2xf32>
        util.func @main() -> tensor<2xf32> {
          %w = util.global.load @fc.weight : tensor<2xf32>
          %f = util.global.load @far : tensor<2xf32>
          %old = util.global.load @total : tensor<2xf32>
          %new = arith.addf %old, %w : tensor<2xf32>
          util.global.store %new, @total : tensor<2xf32>
          util.return %f : tensor<2xf32>
        }""",
    ).infer_shapes()
    assert graph.value("fc.weight").constant.tolist() == [1, 2] and graph.value("old").constant is None
    ((name, total),) = graph.variables.items()
    assert (name, total.shape, len(total.readers), len(total.writers)) == ("total", (2,), 1, 1)
    assert [problem.kind for problem in graph.problems] == ["weights"]


@parsed
def test_an_unknown_dialect_opens_in_the_generic_form_with_its_properties(tmp_path):
    graph = opened(
        tmp_path,
        """!codes = tensor<1x2x!quant.uniform<i8:f32, 0.5:-3>>
        !weights = tensor<2x3x!quant.uniform<i8<-127:127>:f32:0, {0.25, 2.0:1}>>
        func.func @main(%x: tensor<1x3xf32> {tf_saved_model.index_path = ["image"]}) -> !codes {
          %w = "tfl.pseudo_qconst"() <{value = dense<[[4, 8, 0], [1, 2, 3]]> : tensor<2x3xi8>}>
            : () -> !weights
          %y = "tfl.fully_connected"(%x, %w) <{fused = "a}b", n = 2 : i32}> {more = [1, 2]}
            : (tensor<1x3xf32>, !weights) -> !codes
            loc(fused["MatMul:", "net/dense/MatMul;net/dense/BiasAdd"])
          %m:2 = "my.pair"(%y) ({ ^bb0(%e: f32): "my.yield"(%e) : (f32) -> () })
            : (!codes) -> (f32, !my.token)
          return %y : !codes
        }""",
    ).infer_shapes()
    (y,) = graph.outputs
    layer = y.producer
    assert dict(layer.attrs) == {"fused": "a}b", "n": 2, "more": (1, 2)} and layer.scope == ("net", "dense")
    assert (y.quantization.scale, y.quantization.zero_point) == (0.5, -3)
    assert graph.value("w").quantization.axis == 0 and graph.value("w").quantization.limits == (-127, 127)
    np.testing.assert_array_equal(graph.value("w").weight, [[1, 2, 0], [0, 2, 4]])
    assert graph.inputs[0].name == "image" and str(graph.value("m#1").type) == "my.token[]"
    assert not graph.problems


@parsed
def test_an_inlined_op_lies_in_the_scope_of_its_call(tmp_path):
    (node,) = opened(
        tmp_path,
        """#call = loc("jit(f)/layer0/jit(relu)"(callsite("block"("m.py":7:1) at "f"("m.py":20:1))))
        func.func @main(%x: f32) -> f32 {
          %y = arith.negf %x : f32 loc(callsite("max"("nn.py":3:1) at #call))
          return %y : f32
        }""",
    ).nodes
    assert node.scope == ("layer0", "relu")
    assert [frame[:2] for frame in node.source] == [("m.py", 20), ("m.py", 7), ("nn.py", 3)]


def one_op(arguments, op, result):
    return f"func.func @main({arguments}) -> {result} {{\n %y = {op}\n return %y : {result}\n}}"


def structured(op, left, right, result):
    a, b, c = (f"tensor<{shape}xf32>" for shape in (left, right, result))
    return one_op(f"%a: {a}, %b: {b}, %c: {c}", f"{op} ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}", c)


@parsed
@pytest.mark.parametrize(
    "case",
    [
        ("linalg.matmul", "2x3", "3x5", "2x5"),
        ("linalg.batch_matmul", "7x2x3", "7x3x5", "7x2x5"),
        ("linalg.vecmat", "3", "3x5", "5"),
        ("linalg.mmt4d", "2x3x4x5", "6x3x7x5", "2x6x4x7"),
        ("linalg.conv_2d", "6x6", "3x2", "4x5"),
        ("linalg.conv_2d_nhwc_hwcf", "1x6x6x5", "3x3x5x7", "1x4x4x7"),
        ("linalg.conv_2d_nchw_fchw", "1x5x6x6", "7x5x3x3", "1x7x4x4"),
        ("linalg.conv_2d_ngchw_gfchw", "1x2x5x6x6", "2x7x5x3x3", "1x2x7x4x4"),
        ("linalg.depthwise_conv_2d_nhwc_hwcm", "1x6x6x5", "3x3x5x2", "1x4x4x5x2"),
        ("linalg.pooling_nhwc_max", "1x6x6x5", "3x3", "1x4x4x5"),
    ],
    ids=lambda case: case[0],
)
def test_a_named_linalg_op_costs_what_its_loops_do(tmp_path, case):
    from iree.compiler import ir, passmanager

    with ir.Context():
        module = ir.Module.parse(structured(*case))
        passmanager.PassManager.parse("any(func.func(linalg-generalize-named-ops))").run(module.operation)
    named, loops = opened(tmp_path, structured(*case)), opened(tmp_path, str(module))
    assert ops(loops) == ["linalg.generic"] and not named.nodes[0].bodies
    assert flops(named) == flops(loops) > 0


@parsed
def test_tosa_and_torch_have_costs(tmp_path):
    image, filters, result = "tensor<1x6x6x5xf32>", "tensor<7x3x3x5xf32>", "tensor<1x4x4x7xf32>"
    convolution = f"""tosa.conv2d %x, %w, %b, %z, %z {{acc_type = f32, dilation = array<i64: 1, 1>,
      pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>}}
      : ({image}, {filters}, tensor<7xf32>, tensor<1xf32>, tensor<1xf32>) -> {result}"""
    arguments = f"%x: {image}, %w: {filters}, %b: tensor<7xf32>, %z: tensor<1xf32>"
    graph = opened(tmp_path, one_op(arguments, convolution, result))  # In TOSA's earlier syntax.
    assert flops(graph) == 2 * 16 * 7 * 45 and not graph.problems
    limits = "max_val = 6.0 : f32, min_val = 0.0 : f32"
    clamp = f"tosa.clamp %x {{{limits}, nan_mode = IGNORE}} : ({image}) -> {image}"
    graph = opened(tmp_path, one_op(arguments, clamp, image))
    assert graph.nodes[0].attrs["nan_mode"] == "IGNORE" and not graph.problems

    graph = opened(
        tmp_path,
        """!x = !torch.vtensor<[2,3],f32>  !w = !torch.vtensor<[5,3],f32>
        !y = !torch.vtensor<[2,5],f32>  !flat = !torch.vtensor<[10,1],f32>
        func.func @main(%x: !x, %w: !w) -> !flat {
          %none = torch.constant.none
          %ten = torch.constant.int 10
          %rest = torch.constant.int -1
          %size = torch.prim.ListConstruct %ten, %rest : (!torch.int, !torch.int) -> !torch.list<int>
          %long = torch.prim.ListConstruct %ten, %ten, %ten
            : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
          %same = torch.aten.eq.int_list %size, %long : !torch.list<int>, !torch.list<int> -> !torch.bool
          %y = torch.aten.linear %x, %w, %none : !x, !w, !torch.none -> !y
          %z = torch.aten.view %y, %size : !y, !torch.list<int> -> !flat
          return %z : !flat
        }""",
    )
    assert flops(graph) == 2 * 10 * 3 and graph.value("size").constant.tolist() == [10, -1]
    assert not graph.infer_shapes().problems
