"""What Keras 3 and `tf.saved_model.save` write reads as its layers, and is saved whole."""

import numpy as np
import pytest

import explorer
from explorer.view.frame import Frame
from explorer.view.layout.scenes import all_groups, build_scene, first_scenes

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
pytestmark = pytest.mark.framework("tensorflow")

X = np.random.default_rng(0).normal(size=(2, 6, 6, 3)).astype("f4")


@pytest.fixture(scope="module")
def model():
    x = image = keras.Input(X.shape[1:])
    x = keras.layers.Conv2D(4, 3, name="stem", use_bias=False)(x)
    for block in range(1, 7):
        x = keras.layers.Conv2D(4, 1, name=f"block_{block}_expand", use_bias=False)(x)
        x = keras.layers.BatchNormalization(name=f"block_{block}_expand_BN")(x)
        x = keras.layers.ReLU(name=f"block_{block}_relu")(x)
    return keras.Model(image, keras.layers.Dense(3, name="head")(x))


@pytest.fixture(scope="module", params=["export", "saved_model.save"])
def folder(request, model, tmp_path_factory):
    path = tmp_path_factory.mktemp("keras")
    model.export(path, verbose=False) if request.param == "export" else tf.saved_model.save(model, path)
    return path


def test_it_opens_on_its_layers_with_weights_before_and_after_its_passes(folder):
    session = explorer.explore(folder).run()
    for graph in session.steps[0].graph, session.graph:
        frame = Frame(graph.ir)
        first = [box for scene in first_scenes(frame).values() for box in scene.boxes]
        assert {"block ×6", "head", "outside serving_default"} <= {box.title for box in first}
        assert not {"save", "restore", "VarHandleOp", "ReadVariableOp"} & {box.title for box in first}
        groups = list(all_groups(frame))
        needed = [box for group in groups if not group.is_aside for box in build_scene(frame, group).boxes]
        rows = [row for box in needed for row in box.rows]
        assert {row.kind for row in rows} == {"constant"}
        (kernel,) = [row for row in rows if row.text == "3×3×3×4"]
        assert graph.ir.values[kernel.value].name == "stem/kernel/saved"
        boxes = [box for group in groups for box in build_scene(frame, group).boxes if box.item is not None]
        shown = sorted(node for box in boxes for node in (box.item, *box.hosted) if node >= 0)
        assert shown == sorted(node.id for node in graph.ir.nodes)


def test_the_step_that_inlines_it_shows_its_layers(folder):
    session = explorer.explore(folder)
    frame = Frame(session.apply("inline_calls").graph.ir, session.steps[0].graph.ir)
    boxes = {box.title: box for box in first_scenes(frame)[""].boxes}
    assert boxes["serving_default"].mark == "removed"
    assert boxes["serving_default"].count > boxes["block ×6"].count > 0


def test_what_a_pass_replaces_stays_in_its_layer(folder):
    steps = explorer.explore(folder).run().steps
    at = [step.name for step in steps].index("canonicalize_add")
    frame = Frame(steps[at].graph.ir, steps[at - 1].graph.ir)
    assert frame.diff.changed
    assert frame.outline.wiring.presentation.aside.keys().isdisjoint(
        key
        for key in frame.diff.changed
        if any(frame.before.users(v) for v in frame.before.nodes[key].results)
    )


def test_a_picture_of_a_layer_is_that_of_the_serving_signature(folder, tmp_path):
    session = explorer.explore(folder)
    session.export(tmp_path / "a.svg", group="block_2")
    session.export(tmp_path / "all.svg")
    assert "Conv2D" in (tmp_path / "a.svg").read_text()
    whole = (tmp_path / "all.svg").read_text()
    assert whole.count(">Conv2D<") == 7
    assert "RestoreV2" not in whole


@pytest.mark.parametrize("passes", [False, True])
def test_every_signature_still_runs_after_saving(folder, model, passes, tmp_path):
    session = explorer.explore(folder)
    (session.run() if passes else session).graph.save(tmp_path / "saved_model.pb")
    names = list(tf.saved_model.load(folder).signatures)
    assert sorted(tf.saved_model.load(tmp_path).signatures) == sorted(names)
    for signature in (loaded := tf.saved_model.load(tmp_path)).signatures.values():
        np.testing.assert_allclose(*signature(tf.constant(X)).values(), model(X), atol=1e-5)
    if "serve" not in loaded.signatures:
        return  # A session cannot run what `tf.saved_model.save` writes of a Keras model, even as it was.
    with tf.compat.v1.Session(graph=tf.Graph()) as theirs:
        signatures = tf.compat.v1.saved_model.load(theirs, ["serve"], str(tmp_path)).signature_def
        got = [
            theirs.run(output.name, {fed.name: X for fed in signatures[name].inputs.values()})
            for name in names
            for output in signatures[name].outputs.values()
        ]
    np.testing.assert_allclose(got, [model(X)] * len(names), atol=1e-5)


def test_it_runs_with_its_saved_weights(folder, model):
    session = explorer.explore(folder)
    for graph in session.graph, session.apply("freeze_graph").graph:
        (got,) = explorer.Runner(graph).infer({graph.inputs[0].name: X}).values()
        np.testing.assert_allclose(got, model(X), atol=1e-5)


def test_a_variable_that_the_signature_writes_is_no_weight(tmp_path):
    module = tf.Module()
    module.scale, module.calls = tf.Variable([2.0] * 5, name="scale"), tf.Variable(0.0, name="calls")
    count = tf.function(lambda x: x * module.scale + module.calls.assign_add(1.0))
    tf.saved_model.save(module, tmp_path, count.get_concrete_function(tf.TensorSpec([5])))
    frame = Frame(explorer.load(tmp_path).ir)
    boxes = [
        box for group in all_groups(frame) if not group.is_aside for box in build_scene(frame, group).boxes
    ]
    assert {box.variable[0] for box in boxes if box.variable} == {"calls"}
    assert [row.text for box in boxes if box.title == "Mul" for row in box.rows] == ["f32[5]"]
