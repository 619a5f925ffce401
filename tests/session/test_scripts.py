"""`to_python()` is tested by running it."""

import functools
import json
import random
import subprocess
import sys
import threading

import numpy as np
import onnx
import onnx.version_converter
import pytest

import explorer
from explorer import examples
from explorer.session.step import Step

PASSES = ["infer_shapes", "fold_constants", "fuse_pad_conv", "fuse_conv_batch_norm", "eliminate_dropout"]


def contents(graph):
    constants = {each.tensor.digest() for each in graph.ir.values if each.tensor}
    return str(graph), constants


def check_repeats(session, **names):
    source = session.to_python()
    exec(source, names)
    again = names["session"]
    assert again.index == session.index, source
    assert [contents(each.graph) for each in again.steps] == [
        contents(each.graph) for each in session.steps
    ], source
    assert [each.name for each in again.steps] == [each.name for each in session.steps], source


def define_rewrite(alpha):
    @explorer.rewrite("Relu(x)")
    def leaky(match, x, *, factor=1.0):
        return match.op("LeakyRelu", x, alpha=alpha * float(factor))


def scaling(factor):
    def scale_weights(model, sizes=(1,)):
        for tensor in model.graph.initializer:
            if tensor.data_type == onnx.TensorProto.FLOAT and isinstance(sizes, tuple):
                data = onnx.numpy_helper.to_array(tensor) * np.float32(factor * sizes[0])
                tensor.CopyFrom(onnx.numpy_helper.from_array(data, tensor.name))

    return scale_weights


def with_shapes(graph: explorer.Graph):
    return graph.infer_shapes()


def wander(session, rng, moves):
    def at():
        nodes = session.graph.nodes
        return rng.sample(nodes, min(len(nodes), 12))

    define_rewrite(0.5)
    choices = [
        *(session.step, session.undo, session.undo, session.redo),
        *[session.step_rewrite] * 4,
        lambda: session.apply(rng.choice(PASSES)),
        lambda: session.apply(rng.choice([*PASSES[1:], "leaky"]), at=at()),
        lambda: session.apply("fold_constants", max_growth=rng.choice([0, 10**6])),
        lambda: session.apply(explorer.get_pass("fuse_pad_conv").switched(False), at=at()),
        lambda: session.apply("leaky", factor=np.float32(rng.choice([2, 4]))),
        lambda: define_rewrite(rng.random()),
        lambda: session.apply(scaling(rng.random()), sizes=(2, 1)),
        lambda: session.apply(functools.partial(scaling(0.5), sizes=(3,))),
        lambda: session.apply(with_shapes),
        lambda: session.apply(lambda model: model),
        lambda: session.goto(rng.randrange(len(session.steps))),
        lambda: session.switch(rng.choice(session.branches)),
        lambda: setattr(session, "pipeline", rng.sample([*PASSES, "leaky"], rng.randrange(4))),
    ]
    for _ in range(moves):
        rng.choice(choices)()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, session = (
        tmp_path_factory.mktemp("dumps"),
        explorer.explore(examples.conv_net(), PASSES[2:]).run(),
    )
    for number, step in enumerate(session.steps):
        step.graph.save(folder / f"step_{number}.onnx")
    return sorted(folder.iterdir())


@pytest.mark.parametrize("seed", range(45))
def test_random_histories(seed, files):
    rng = random.Random(seed)
    session = [
        lambda: explorer.explore(files[0], rng.sample(PASSES, 4)),
        lambda: explorer.compare(*files[:3]),
        lambda: explorer.explore(files[0].parent),
    ][seed % 3]()
    for _ in range(2):
        wander(session, rng, 10)
        check_repeats(session)


@pytest.mark.parametrize("seed", range(3))
def test_random_branches_of_a_trace(seed, files):
    session, rng = explorer.trace(files[0], "onnxruntime", level="basic"), random.Random(seed)
    session.goto(seed)
    session.apply("eliminate_dropout")
    wander(session, rng, 3 * seed)
    check_repeats(session)


def test_the_untraced_branch_of_a_trace_is_switched_to(files, monkeypatch):
    def trace_with_another_end(*arguments, real=explorer.trace, **options):
        made = real(*arguments, **options)
        made.goto(0)
        made.ir.untraced = made.ir.record(Step("untraced", made.graph.infer_shapes().ir, made.ir.current))
        made.switch(0)
        return made

    monkeypatch.setattr(explorer, "trace", trace_with_another_end)
    session = explorer.trace(files[0], "onnxruntime", level="basic")
    session.switch(1)
    session.apply("fuse_pad_conv")
    check_repeats(session)


def test_a_trace_that_was_stopped_is_repeated_as_far_as_it_came(files):
    def interrupt(progress):
        if progress.done > 11:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as stopped:
        explorer.trace(files[0], "onnxruntime", progress=interrupt)
    session = stopped.value.session
    session.apply("infer_shapes")
    check_repeats(session)


def test_nodes_in_bodies_and_nodes_without_results_are_found_again():
    branch = "() => (float[4] a) { i = Identity(x) a = Neg(i) }"
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["": 17]> g (float[4] x, bool c) => (float[4] y)
        {{ y = If(c) <then_branch = t {branch}, else_branch = e {branch}> }}"""
    )
    for name in "then_branch", "else_branch":
        session = explorer.explore(model)
        assert session.apply("eliminate_identities", at=session.graph.nodes[0].bodies[name].nodes[0]).diff
        check_repeats(session, model=model)


def test_a_script_runs_in_another_process(files, tmp_path):
    session = explorer.explore(files[0], device="CPU")
    define_rewrite(0.25)
    session.apply("leaky", factor=2.0)
    session.apply(scaling(3.0), sizes=(2,))
    session.apply(onnx.version_converter.convert_version, target_version=21)
    assert "device='CPU'" in session.to_python()
    (tmp_path / "steps.py").write_text(session.to_python() + "session.graph.save('again.onnx')\n")
    subprocess.run([sys.executable, "steps.py"], cwd=tmp_path, check=True)
    session.graph.save(tmp_path / "first.onnx")
    assert not explorer.compare(tmp_path / "first.onnx", tmp_path / "again.onnx").diff()


def test_what_has_no_source_is_asked_for_by_name(files):
    class Tool:
        def __call__(self, model, lock):
            del model.graph.output[1:]
            model.graph.output[0].name = "block1/Relu"
            model.graph.output[0].ClearField("type")

    session, tool, lock = explorer.explore(files[0]), Tool(), threading.Lock()
    session.apply(tool, lock=lock)
    assert "# `Tool` is the Tool" in session.to_python()
    check_repeats(session, Tool=tool, lock=lock)


def test_a_function_is_not_taken_for_the_rewrite_of_its_name(files):
    def leaky(model):
        return model

    define_rewrite(0.5)
    assert not explorer.explore(files[0]).apply(leaky).diff


def test_the_replacements_that_a_config_calls_come_with_it(files, tmp_path):
    entry = {"id": "swap", "match_kind": "scope", "instances": ["block1/Relu"]}
    (tmp_path / "config.json").write_text(json.dumps([entry]))

    def define(op):
        explorer.replacement("swap")(lambda match: match.op(op, *match.inputs))

    define("Elu")
    session = explorer.explore(files[0], [], transformations_config=tmp_path / "config.json").run()
    define("Tanh")
    check_repeats(session)
    define("Tanh")
    session.undo()
    assert [node.op for node in session.step_rewrite().diff.added] == ["Tanh"]
