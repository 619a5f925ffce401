"""Tracing Inductor's FX passes, against `torch.compile` itself."""

import copy
import subprocess
from collections import Counter

import pytest

import explorer

pytestmark = [pytest.mark.framework("torch"), pytest.mark.filterwarnings("ignore::DeprecationWarning")]


def compiled_ops(torch, module, args):
    """Those that `torch.compile` has after its own passes."""
    found = Counter()

    def stop(graph):
        ops = (node.target for node in graph.nodes if isinstance(node.target, torch._ops.OpOverload))
        found.update(op.__name__.removesuffix(".default") for op in ops)
        raise KeyboardInterrupt

    options = {"post_grad_custom_post_pass": stop, "fx_graph_cache": False}
    with pytest.raises(KeyboardInterrupt), torch.no_grad():
        torch.compile(module, options=options)(*args)
    torch._dynamo.reset()
    return found


def test_it_ends_as_torch_compile_does_and_leaves_no_trace(torch, net, followed, tmp_path, monkeypatch):
    module, args = net
    compiles = []
    compiled = torch.compile(module, backend=lambda graph, _: compiles.append(graph) or graph.forward)
    compiled(*args)
    utils, config = torch._dynamo.utils, torch._inductor.config

    def state():
        return copy.deepcopy(utils.counters), config.get_config_copy(), torch.get_rng_state().tolist()

    before, weights = state(), copy.deepcopy(module.state_dict())
    with monkeypatch.context() as patches:
        patches.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
        patches.setattr(subprocess, "Popen", lambda *given, **_: pytest.fail(f"it ran {given}"))
        session = explorer.trace(module, "inductor", args=args)
    assert [step.name for step in session.steps][:3] == [
        "load",
        "aot_autograd",
        "joint_graph.remove_noop_ops",
    ]
    assert {"pre_grad", "joint_graph", "post_grad"} < {each.name.split(".")[0] for each in session.passes}
    assert followed(session, "conv2d") == ["conv2d", "convolution"]
    assert followed(session, "flatten") == ["flatten.using_ints", "view", "reshape"]
    assert state() == before
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    assert all(torch.equal(weights[name], each) for name, each in module.state_dict().items())
    compiled(*args)
    assert len(compiles) == 1
    assert session.verify().verdict == "equal"
    assert Counter(node.op for node in session.graph.nodes) == compiled_ops(torch, module, args)


def test_a_program_stays_as_it_was_and_a_wrong_custom_pass_is_blamed(torch, net):
    def careless(graph):
        for node in graph.find_nodes(op="call_function", target=torch.ops.aten.relu.default):
            node.target = torch.ops.aten.abs.default

    program = torch.export.export(*net, dynamic_shapes=({0: torch.export.Dim("batch")}, None))
    text = str(program)
    session = explorer.trace(program, "inductor", options={"post_grad_custom_post_pass": careless})
    assert str(program) == text
    assert session.steps[session.verify().first_bad_step].name == "post_grad.post_grad_custom_post_pass"


def test_a_failing_pass_keeps_the_steps_and_marks_the_node(torch, net):
    def failing(graph):
        for node in graph.nodes:
            if node.target is torch.ops.aten.relu.default:
                raise ValueError("no rule for it")

    with pytest.raises(explorer.ExplorerError, match=r"joint_custom_post_pass, at relu .*no rule") as caught:
        explorer.trace(net[0], "inductor", args=net[1], options={"joint_custom_post_pass": failing})
    graph = caught.value.session.graph
    assert [problem.node for problem in graph.problems] == [graph.node("relu").id]


def test_refusals(torch, net, monkeypatch):
    module, args = net
    for options, message in [
        ({"options": {"no_such": 1}}, "no option 'no_such'"),
        ({"options": {"freezing": True}}, "freezing cannot be traced"),
        ({"level": 1}, "no option 'level'"),
    ]:
        with pytest.raises(explorer.ExplorerError, match=message):
            explorer.trace(module, "inductor", args=args, **options)
    monkeypatch.delattr("torch._inductor.compile_fx._recursive_post_grad_passes")
    with pytest.raises(explorer.ExplorerError, match="cannot be traced with torch"):
        explorer.trace(module, "inductor", args=args)
