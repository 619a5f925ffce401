"""Opening torch's objects, and what the backend refuses to run."""

import os

import numpy as np
import pytest

import explorer
from explorer import ExplorerError
from tests.dialects.pytorch.archives import Archive, Ref

pytestmark = pytest.mark.framework("torch")


@pytest.fixture(scope="module")
def torch():
    import torch

    return torch


@pytest.fixture
def module(torch):
    class Counting(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.linear, self.norm = torch.nn.Linear(3, 3), torch.nn.BatchNorm1d(3)
            self.calls, self.log, self.fails, self.plain = 0, [], False, torch.zeros(1)

        def forward(self, x, pair=(), *, scale=1.0):
            self.calls += 1
            self.plain.add_(1)
            self.log.append("called")
            if self.fails and x.sum() > 0:
                return x
            return self.norm(self.linear(self.linear(x))) * scale + sum(each.sum() for each in pair)

    return Counting()


def test_a_module_is_captured_with_the_users_names_for_its_sizes(module, torch):
    rows = torch.export.Dim("rows", max=50)
    graph = explorer.load(
        module,
        args=(torch.ones(4, 3), [torch.ones(5), torch.ones(8)]),
        kwargs={"scale": 2.0},
        dynamic_shapes={"x": {0: rows}, "pair": [{0: "first"}, {0: 2 * rows}], "scale": None},
    ).infer_shapes()
    assert [str(each.shape) for each in (*graph.inputs, *graph.outputs)] == [
        "rows×3",
        "first",
        "2*rows",
        "rows×3",
    ]
    calls = [node.modules[-1] for node in graph.nodes if node.op == "linear"]
    assert [(each.path, each.call) for each in calls] == [("linear", 0), ("linear", 1)]
    assert graph.node("linear").source[0].file == __file__


@pytest.mark.parametrize("fails", [False, True])
def test_opening_a_module_does_not_change_it(module, torch, fails):
    module.fails, x = fails, torch.ones(4, 3)
    before, random_state = (
        {key: each.clone() for key, each in module.state_dict().items()},
        torch.get_rng_state(),
    )
    if fails:
        with pytest.raises(
            ExplorerError, match=r"(?s)Counting cannot be captured.*data-dependent.*x\.sum\(\) > 0"
        ):
            explorer.explore(module, args=(x,))
    else:
        runner = explorer.explore(module, args=(x,)).run().runner
        runner.infer()
        assert runner.state["plain"] == 1
    assert (module.calls, module.log, module.training, module.plain.item()) == (0, [], True, 0)
    assert all(torch.equal(each, before[key]) for key, each in module.state_dict().items())
    assert torch.equal(random_state, torch.get_rng_state())


def test_a_graph_keeps_the_weights_that_it_was_opened_with(torch):
    module, x = torch.nn.Linear(64, 64), torch.ones(64)
    session, wanted = explorer.explore(module, args=x), module(x).detach().numpy()
    module.weight.data.zero_()
    np.testing.assert_allclose(*session.runner.infer({"input": x.numpy()}).values(), wanted, atol=1e-6)
    again = {"model": module, "model_args": x}
    exec(session.run().to_python(), again)
    assert again["session"].graph.nodes[0].op == "linear"


@pytest.mark.parametrize("dtype", ["bool", "bfloat16", "complex64", "uint8"])
def test_a_buffer_of_any_type_is_a_variable(torch, dtype):
    class Keeping(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("last", torch.zeros(2, dtype=getattr(torch, dtype)))

        def forward(self, x):
            before = self.last.clone()
            self.last.copy_(x)
            return before

    runner, feed = explorer.Runner(explorer.load(Keeping(), args=torch.ones(2))), {"x": np.ones(2, "f4")}
    first, second = (runner.infer(feed)["clone"] for _ in range(2))
    assert (first.tolist(), second.tolist(), second.dtype.name) == ([0, 0], [1, 1], dtype)


def test_a_module_without_data_opens_without_weights(torch):
    with torch.device("meta"):
        graph = explorer.load(torch.nn.Linear(3, 5), args=(torch.ones(3),)).infer_shapes()
    assert graph.outputs[0].shape == (5,) and "meta device" in str(graph.problems[0])


def test_an_onnx_program_opens_as_onnx(torch):
    program = torch.onnx.export(torch.nn.Sequential(torch.nn.ReLU()).eval(), (torch.ones(2),), verbose=False)
    graph = explorer.load(program)
    assert (graph.dialect, [node.op for node in graph.nodes]) == ("onnx", ["Relu"])
    with pytest.raises(ExplorerError, match="captured already"):
        explorer.load(program, args=(torch.ones(2),))


def test_what_cannot_be_captured_says_why(module, torch):
    with pytest.raises(ExplorerError, match=r"Counting is a module.*args="):
        explorer.explore(module)
    with pytest.raises(ExplorerError, match=r"(?s)cannot be captured.*self\.linear"):
        explorer.explore(module, args=(torch.ones(4, 7),))
    with pytest.raises(ExplorerError, match="cannot read a Tensor"):
        explorer.explore(torch.ones(2))


def test_a_librarys_op_that_writes_to_a_buffer_makes_it_a_variable(torch):
    @torch.library.custom_op("explorer_tests::bump", mutates_args=["total"])
    def bump(total: torch.Tensor, by: torch.Tensor) -> None:
        total += by

    class Bumping(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(2))

        def forward(self, x):
            bump(self.total, x)
            return self.total * 2

    graph = explorer.load(Bumping(), args=(torch.ones(2),))
    assert list(graph.variables) == ["total"] and graph.outputs[0].producer.inputs[0].producer.op == "bump"
    with pytest.raises(ExplorerError, match=r"bump.*only the tensor operators"):
        explorer.Runner(graph).infer()


def test_a_wrong_rewrite_is_caught(torch):
    @explorer.rewrite("relu(x)")
    def careless(match, x):
        return match.op("abs", x)

    layers = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU())
    session = explorer.explore(layers, args=(torch.ones(2, 4),))
    session.apply(careless)
    assert session.verify().verdict == "different"


def test_large_weights_are_mapped_and_a_replaced_file_is_noticed(tmp_path):
    a, weight = Archive(), np.arange(4096, dtype="u1")
    path = a.output(
        a.op("add.Tensor", "y", [4096], self=a.input("x", 4096), other=a.weight("w", np.tile(weight, (2, 1))))
    )
    runner = explorer.Runner(path := path.save(tmp_path / "a.pt2"))
    np.testing.assert_array_equal(runner.infer({"x": np.ones(4096, "f4")})["y"][1], weight + 1.0)
    with path.open("ab") as file:
        file.write(b"more")
    with pytest.raises(ExplorerError, match="has changed"):
        runner.infer({"x": np.ones(4096, "f4")})


@pytest.mark.parametrize(
    ("target", "arguments"),
    [
        ("posix.mkdir", {"path": "PATH"}),
        ("_operator.attrgetter", {"a": "__class__"}),
        ("_operator.mul", {"a": "text", "b": 2}),
        ("torch.serialization.save", {"obj": Ref("x"), "f": "PATH"}),
        ("torch.ops.load_library.default", {"path": "PATH"}),
        ("torch.ops.aten.__class__.__init__", {}),
        ("torch.ops.aten.from_file.default", {"filename": "PATH", "shared": True, "size": 4}),
        ("torch.ops.aten.from_file.out", {"filename": "PATH", "shared": True, "size": 4, "out": Ref("x")}),
        ("torch.ops.aten.save.default", {"item": Ref("x"), "filename": "PATH"}),
        ("torch.ops.aten._print.default", {"s": "text"}),
        ("torch.ops.aten.manual_seed.default", {"seed": 1}),
        ("torch.ops.debugprims.load_tensor.default", {"name": "PATH"}),
        ("torch.ops.higher_order.print", {"format_str": "text"}),
    ],
)
def test_a_file_can_call_nothing_but_tensor_operators(tmp_path, target, arguments):
    a = Archive()
    a.input("x", 2)
    given = {key: str(tmp_path / "sprung") if each == "PATH" else each for key, each in arguments.items()}
    a.output(a.op(target, "y", [2], **given))
    a.graph["nodes"][0]["target"] = target
    session = explorer.explore(a.save(tmp_path / "a.pt2")).run()
    with pytest.raises(ExplorerError, match=r"a\.pt2 cannot be run: .*'y': .*(run|no such operator)"):
        session.runner.infer()
    assert os.listdir(tmp_path) == ["a.pt2"]


def test_no_operator_that_may_run_takes_a_path(torch):
    """A new version of torch must not bring one in unnoticed."""
    from explorer.backends.pytorch.operators import overloads

    texts = set()
    for schema in torch._C._jit_get_all_schemas():
        space, _, name = schema.name.partition("::")
        try:
            allowed = overloads(space, f"{name}.{schema.overload_name}".rstrip("."))
        except NotImplementedError:
            continue
        texts |= {
            each.name for one in allowed for each in one._schema.arguments if "str" in str(each.real_type)
        }
    assert texts <= {
        "UPLO", "activation", "api_name", "approximate", "assert_msg", "driver", "equation", "indexing",
        "interpolation", "mode", "norm", "ord", "p", "pad_mode", "padding", "padding_side", "reduce",
        "rounding_mode", "side",
    }  # fmt: skip
