import random
from contextlib import suppress

import pytest
from google.protobuf import text_format

import explorer
from explorer.dialects.tensorflow.attributes import FunctionName
from explorer.dialects.tensorflow.serializer import serialize
from explorer.ir.types import Shape
from explorer.ir.validate import validate
from explorer.passes.registry import default_pipeline
from explorer.passes.running import run_pass
from tests.dialects.tensorflow.models import F32, Net, branching, calling, counting, growing_loop


def cyclic(n):
    n.Relu(n.Neg("y"), name="y")


def cyclic_by_control(n):
    n.NoOp(f"^{n.NoOp('^a')}", name="a")


def doubling_calls(n):
    function = n.function("f0", "a", lambda a: a)
    for level in range(1, 40):
        function = n.function(
            f"f{level}", "a", lambda a, f=function: n.call(f, n.call(f, a) + ":output:0") + ":output:0"
        )
    n.call(function, n.input("x"))


def mutual_calls(n):
    names = [FunctionName(f"f{index}") for index in range(20)]
    for name in names:
        n.function(name, "a", lambda a: [n.call(other, a) for other in names][-1] + ":output:0")
    n.call(names[0], n.input("x"))


def deep_calls(n):
    function = n.function("f0", "a", lambda a: a)
    for level in range(1, 200):
        function = n.function(f"f{level}", "a", lambda a, f=function: n.call(f, a) + ":output:0")
    n.call(function, n.input("x"))


def short_tensor(n):
    n.constant([1.0, 2.0], name="c")
    n.nodes[0].attr[1].value.tensor.tensor_content = b"1234"


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda n: n.Relu("nowhere", name="r"), "Relu 'r' reads 'nowhere', which nothing produces"),
        (lambda n: n.Relu(n.input("x") + ":1"), "reads 'x:1'"),
        (lambda n: n.NoOp("^nowhere"), "'nowhere'"),
        (lambda n: (n.input("x"), n.input("x")), "'x' has the name of an earlier node"),
        (cyclic, "cycle"),
        (cyclic_by_control, "cycle"),
        (lambda n: n.Split(0, n.input("x"), num_split=10**9), "1,000,000,000 outputs"),
        (lambda n: n.Relu(n.Custom(name="c") + ":99999999"), "100,000,000 outputs"),
        (lambda n: n.Placeholder(shape=Shape([1] * 100)), "rank 100"),
        (lambda n: n.Const(name="c"), "Const 'c' has no tensor"),
        (short_tensor, "Const 'c' has 4 bytes for a tensor f32.2., which takes 8"),
        (lambda n: n.call(n.function("f", "a", lambda a: "b"), n.input("x")), "function 'f': it returns 'b'"),
        (deep_calls, "nested more than 48 deep"),
        (doubling_calls, "function 'f39': .* add over 500,000 values"),
        (mutual_calls, "add over"),
        (lambda n: [n.Split(0, 0, num_split=60_000) for _ in range(9)], "Split .* add over"),
    ],
)
def test_a_broken_graph_is_refused_with_its_file_node_and_cause(build, message, tmp_path):
    net = Net()
    build(net)
    (tmp_path / "m.pb").write_bytes(net.proto.SerializeToString())
    with pytest.raises(explorer.ExplorerError, match=f"m.pb.*{message}"):
        explorer.load(tmp_path / "m.pb")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("m.pb", b"", "empty"),
        ("m.pb", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("m.pb", branching().proto.SerializeToString()[:-9], "damaged"),
        ("m.meta", b"\x08\x07\x12\x04onnx", "not a TensorFlow"),
        ("m.pbtxt", b"node {\n  name: 'a'\n  opp: 'B'\n}", "3:3.*opp"),
        ("m.pbtxt", b"item { id: 1 name: 'cat' }", "not a GraphDef"),
        ("m.pbtxt", "node { }".encode("utf-16"), "UTF-8"),
        ("m.pbtxt", b"node { experimental_type { " + b"args { " * 5000, "nested too deeply"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_file_that_is_no_graph_is_refused(name, data, message, tmp_path):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(explorer.ExplorerError, match=f"{name}.*{message}"):
        explorer.load(tmp_path / name)


def test_calls_that_multiply_are_refused_before_any_body_is_made(monkeypatch):
    monkeypatch.delattr("explorer.dialects.tensorflow.blocks.BlockReader._add_body")
    net = Net()
    doubling_calls(net)
    with pytest.raises(explorer.ExplorerError, match="add over"):
        explorer.load(net.proto)


def test_a_recursive_or_absent_function_stays_a_name():
    net = Net()
    itself = net.function("f", "a", lambda a: net.call(FunctionName("f"), a) + ":output:0")
    net.Add(net.call(itself, net.input("x", 2)), net.call(FunctionName("absent"), "x"), name="y")
    session = explorer.explore(net.proto)
    session.run()
    assert (session.graph.value("y").dtype, session.graph.value("y").shape) == (F32, None)


def use(path, target):
    """All that a user may do with a file ends well or in an ExplorerError. A pass never fails."""
    try:
        graph = explorer.load(path).ir
    except explorer.ExplorerError:
        return False
    validate(graph, cycles=True)
    for each in default_pipeline(graph):
        graph = run_pass(each, graph).graph
    validate(graph, cycles=True)
    for suffix in ".pb", ".onnx":
        with suppress(explorer.ExplorerError):
            explorer.Graph(graph).save(target.with_suffix(suffix))
    return True


def samples():
    example = serialize(explorer.examples.tensorflow_net().ir).proto
    return [
        example,
        *(net.proto for net in (branching(), growing_loop(), calling(), counting(True), counting(False))),
    ]


def edit(graph_def, rng):
    """One change that leaves the file well formed."""
    nodes = rng.choice(
        [graph_def.node, graph_def.node, *(each.node_def for each in graph_def.library.function)]
    )
    node, other = rng.choice(nodes), rng.choice(nodes)
    match rng.randrange(7):
        case 0:
            node.op = other.op
        case 1 if node.input:
            node.input[rng.randrange(len(node.input))] = other.name
        case 2 if node.input:
            del node.input[rng.randrange(len(node.input))]
        case 3:
            node.input.append(rng.choice(["", "^"]) + other.name)
        case 4 if node.attr:
            del node.attr[rng.randrange(len(node.attr))]
        case 5 if node.attr and other.attr and node is not other:
            rng.choice(node.attr).value.CopyFrom(rng.choice(other.attr).value)
        case 6 if node.attr:
            rng.choice(node.attr).value.list.i[:] = rng.choices([-1, 0, 1, 2, 1 << 40], k=rng.randrange(6))


def mutant(graph_def, seed):
    rng, changed = random.Random(seed), type(graph_def)()
    changed.CopyFrom(graph_def)
    if seed % 4 < 2:
        for _ in range(rng.randint(1, 3)):
            edit(changed, rng)
        return changed.SerializeToString()
    data = bytearray(changed.SerializeToString() if seed % 4 == 2 else text_format.MessageToBytes(changed))
    at = rng.randrange(len(data))
    data[at : at + rng.choice([0, 1, 1, 9])] = rng.choice([b"", b"9", b"-", b"}", rng.randbytes(1)])
    return data


@pytest.mark.parametrize("sample", range(6))
def test_mutated_files(sample, tmp_path):
    graph_def, opened = samples()[sample], 0
    for seed in range(60):
        (tmp_path / "m.pb").write_bytes(mutant(graph_def, seed))
        opened += use(tmp_path / "m.pb", tmp_path / "out")
    assert 5 < opened < 60
