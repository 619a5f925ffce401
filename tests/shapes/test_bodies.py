import numpy as np

from explorer.dialects.files import read_model
from explorer.ops.apply import proven_fact
from explorer.shapes.infer import infer
from tests.helpers.shape_truth import exposing_runner, inferred, parsed, type_of, wrong_facts

IF = """g (float[n, 1] x, bool given) => (float[] y) <int64[1] one = {1}> {
    width = Shape<start=1>(x)  decided = Equal(width, one)
    y = If<then_branch = a () => (float[] t) { t = %s }, else_branch = b ()
        => (float[] e) { e = %s }>(%s) }"""


def test_a_decided_if_takes_its_branch_and_ignores_faults_in_the_other():
    graph = inferred(IF % ("Squeeze(x, one)", "Softmax<axis=7>(x)", "decided"))
    assert (type_of(graph, "y"), graph.problems) == ("f32[n]", ())


def test_an_open_if_keeps_what_its_branches_share():
    assert type_of(inferred(IF % ("Concat<axis=1>(x, x)", "Relu(x)", "given")), "y") == "f32[n, if_1]"
    assert type_of(inferred(IF % ("Squeeze(x, one)", "Relu(x)", "given")), "y") == "f32[...]"


def test_an_if_on_sizes_gives_an_expression():
    graph = inferred("""g (float[n] x) => (float[] y) <int64[1] four = {4}> {
        size = Shape(x)  short = Less(size, four)
        y = If<then_branch = a () => (float[] t) { t = Concat<axis=0>(x, x) },
               else_branch = b () => (float[] e) { e = Relu(x) }>(short) }""")
    shape = graph.type(graph.main.outputs[0]).shape
    assert [shape.evaluate({"n": n}) for n in (3, 4)] == [(6,), (4,)]


def test_a_loop_finds_what_holds_at_every_iteration():
    model = parsed("""g (float[n, 3] x) => (float[] grown) {
        sizes = Shape<end=1>(x)  count = Squeeze(sizes)
        grown, same, rows = Loop<body = b (int64 i, bool go, float[] a, float[] c)
        => (bool on, float[] a2, float[] c2, float[] row) {
            on = Identity(go)  a2 = Concat<axis=0>(a, x)  c2 = Add(c, x)  row = Gather(x, i)
        }>(count, , x, x) }""")
    graph = infer(read_model(model))
    assert [type_of(graph, name) for name in ("grown", "same", "rows")] == [
        "f32[loop_2, 3]",
        "f32[n, 3]",
        "f32[n, 3]",
    ]
    assert type_of(graph, "a2") == "f32[loop_1 + n, 3]"
    assert not wrong_facts(graph, exposing_runner(model)({"x": np.ones((4, 3), "f")}))


def test_a_carried_value_is_not_taken_for_its_first_one():
    graph = inferred("""g (int64 count) => (int64[] last) <int64[1] one = {1}> {
        last = Loop<body = b (int64 i, bool go, int64[1] k) => (bool on, int64[1] next) {
            on = Identity(go)  next = Add(k, one)  made = ConstantOfShape(k)
        }>(count, , one) }""")
    assert graph.facts[graph.find_value("last").id].content is None
    assert not graph.type(graph.find_value("made").id).shape.is_static


def test_a_stored_shape_in_a_body_proves_nothing_outside():
    graph = inferred("""g (float[n] x, bool c) => (float[] y) {
        y = If<then_branch = a () => (float[n] t) { t = vendor.Thing(x) }, else_branch = b ()
        => (float[] e) { e = Relu(x) }>(c) }""")
    assert type_of(graph, "y") == "f32[n]"
    assert proven_fact(graph, graph.main.outputs[0]).type.shape is None


def test_each_call_of_a_function_has_its_own_attributes_and_sizes():
    functions = """<domain: "local", opset_import: ["": 19]>
        Twice <axis: int = 0> (a) => (b) { b = Concat<axis: int = @axis>(a, a) }
        <domain: "local", opset_import: ["": 19]>
        Where (a) => (b) { b = NonZero(a) }"""
    graph = inferred(
        """g (float[n, 3] x, float[m, 3] z) => (float[] p) {
        p = local.Twice(x)  q = local.Twice<axis=1>(x)  r = local.Where(x)  s = local.Where(z)
        [bad] t = local.Twice<axis=4>(x) }""",
        functions=functions,
    )
    assert [type_of(graph, name) for name in "pqrs"] == [
        "f32[2*n, 3]",
        "f32[n, 6]",
        "i64[2, where_1]",
        "i64[2, where_2]",
    ]
    assert [graph.nodes[problem.node].name for problem in graph.problems] == ["bad"]


def test_functions_that_double_their_calls_at_each_level_stay_cheap():
    header = '<domain: "local", opset_import: ["": 19, "local": 1]>'
    functions = f"{header} F0 (a) => (b) {{ b = Relu(a) }}" + "".join(
        f"{header} F{at + 1} (a) => (b) {{ h = local.F{at}(a)  b = local.F{at}(h) }}" for at in range(19)
    )
    assert (
        type_of(inferred("g (float[n] x) => (float[] y) { y = local.F19(x) }", functions=functions), "y")
        == "f32[n]"
    )


def test_sequences_keep_the_shape_of_each_item():
    graph = inferred("""g (float[n, 5] x, int64 at) => (float[] y)
        <int64[2] parts = {2, 3}, int64 last = {-1}> {
        s = SplitToSequence<axis=1>(x, parts)  y = SequenceAt(s, last)  any = SequenceAt(s, at)
        all = ConcatFromSequence<axis=1>(s) }""")
    assert [type_of(graph, name) for name in ("y", "any", "all")] == [
        "f32[n, 3]",
        "f32[n, sequenceat_1]",
        "f32[n, 5]",
    ]
