"""Comparisons with TensorFlow itself."""

import itertools

import numpy as np
import pytest

import explorer
from explorer.dialects.tensorflow.containers import parse_file
from explorer.dialects.tensorflow.ops.table import OPS
from explorer.ir import dims
from explorer.ops.op import is_symbolic
from tests.dialects.tensorflow.models import branching, counting, growing_loop
from tests.dialects.tensorflow.registry import TABLE, registry_lines
from tests.dialects.tensorflow.test_files import CORPUS

tf = pytest.importorskip("tensorflow")
pytestmark = pytest.mark.framework("tensorflow")
raw = tf.raw_ops


def test_the_signatures_are_tensorflows():
    def ports(lines):
        return {name: rest[:2] for name, *rest in (line.split("\t") for line in lines)}

    ours, theirs = ports(TABLE.read_text().splitlines()), ports(registry_lines())
    assert OPS.keys() <= ours.keys()
    assert {op: ours[op] for op in OPS if op in theirs} == {op: theirs[op] for op in OPS if op in theirs}


@pytest.mark.parametrize("path", CORPUS)
def test_no_shape_in_a_public_file_contradicts_tensorflow(path):
    graph_def = tf.compat.v1.GraphDef.FromString(parse_file(path).graph_def.SerializeToString())
    for node in graph_def.node:
        if node.op in ("_Send", "new_custom_op"):  # It imports neither.
            node.CopyFrom(
                tf.compat.v1.NodeDef(
                    name=node.name.lstrip("_"), op="Placeholder", attr={"dtype": node.attr["T"]}
                )
            )
    with tf.Graph().as_default() as theirs:
        tf.import_graph_def(graph_def, name="")
    graph = explorer.load(path).infer_shapes()
    for tensor in (
        tensor for op in theirs.get_operations() for tensor in op.outputs if "send_" not in op.name
    ):
        shape = graph.value(tensor.name).shape
        assert tensor.shape.is_compatible_with(None if shape is None else shape.evaluate({})), tensor.name
        if tensor.shape.is_fully_defined() and not tensor.op.type.startswith("FusedBatchNorm"):
            assert shape == tuple(tensor.shape), tensor.name


def vision(x):
    w = tf.ones([3, 2, 4, 6])
    for padding, stride in itertools.product(["SAME", "VALID"], [1, 2]):
        yield (
            tf.nn.conv2d(x, w, stride, padding),
            tf.nn.depthwise_conv2d(x, w, [1, stride, stride, 1], padding),
        )
        yield tf.nn.max_pool2d(x, 3, stride, padding), tf.nn.avg_pool2d(x, [2, 3], stride, padding)
        yield tf.nn.conv3d(x[:, None], w[:1, None], [1, 1, stride, stride, 1], padding)
        yield tf.nn.conv2d_transpose(tf.nn.conv2d(x, w, stride, padding), w, tf.shape(x), stride, padding)
    yield tf.nn.atrous_conv2d(x, w, 2, "SAME"), tf.nn.conv2d(x, w, 1, [[0, 0], [1, 2], [0, 3], [0, 0]])
    yield raw.MaxPoolV2(input=x, ksize=[1, 2, 2, 1], strides=[1, 2, 1, 1], padding="VALID")
    yield tf.nn.max_pool_with_argmax(x, 2, 2, "SAME"), tf.nn.lrn(x), tf.nn.bias_add(x, tf.ones(4))
    yield tf.compat.v1.nn.fused_batch_norm(x, *[tf.ones(4)] * 4, is_training=False)[0]
    yield tf.image.resize(x, tf.shape(x)[1:3] * 2), tf.image.resize(x, [5, 3], "nearest")
    yield tf.nn.space_to_depth(tf.nn.depth_to_space(x, 2), 2)
    boxes = tf.reshape(x, [-1, 4])[:9]
    yield tf.image.crop_and_resize(x, boxes, tf.zeros_like(boxes[:, 0], tf.int32), [2, 3])
    yield tf.image.non_max_suppression_with_scores(boxes, boxes[:, 0], 4)
    yield tf.image.combined_non_max_suppression(boxes[None, :, None], boxes[None], 2, 5)
    yield tf.quantization.fake_quant_with_min_max_args(x)


def indexing(x):
    size = tf.shape(x)
    yield x[1:, ::-2], x[..., None, -1], x[None, 0, :-1, 1:100:3], x[:, size[1] // 2 :], size[::-1], size[-1]
    yield tf.slice(x, [0, 1, 2, 0], [-1, 3, -1, 2]), tf.slice(size, [1], [2]), tf.reverse(x, [1])
    yield tf.split(x, 2, -1), tf.split(x, [1, -1], 1), tf.unstack(x, axis=3), tf.stack([x, x], -2)
    yield (
        tf.unstack(size),
        tf.concat([x, x], 1),
        tf.tile(x, [1, 2, 1, 3]),
        tf.transpose(x),
        tf.shape_n([x, x[0]]),
    )
    yield (
        tf.reshape(x, [size[0], -1]),
        tf.reshape(x[:0], [0, 3]),
        tf.squeeze(x[:, :1], 1),
        tf.expand_dims(x, -2),
    )
    yield (
        tf.pad(x, [[0, 0], [1, 2], [3, 0], [0, 1]], constant_values=2),
        tf.pad(x[0, 0], [[1, 0], [0, 2]], "REFLECT"),
    )
    yield (
        tf.gather(x, [[0, 1]], axis=2),
        tf.gather_nd(x, [[0, 1]]),
        tf.gather(x, tf.zeros([size[0], 3], tf.int32), batch_dims=1),
    )
    yield tf.fill(size[:2], 1.0), tf.range(size[1]), tf.broadcast_to(1.0, size), tf.linspace(0.0, 1.0, 4)
    yield (
        tf.size(x),
        raw.Rank(input=x),
        raw.ZerosLike(x=size),
        raw.OnesLike(x=x),
        tf.scatter_nd([[0]], x[:1], size),
    )
    yield (
        -7 // size,
        -7 % size,
        tf.truncatemod(-7, size),
        tf.constant(-7.5) // 2.0,
        tf.cast(size, tf.float32) / 2,
    )
    yield tf.where(x > 0), tf.where(x > 0, x, 0.0), raw.Select(condition=x[:, 0, 0, 0] > 0, x=x, y=x)
    yield tf.unique(size), tf.one_hot(size, 5, axis=0), tf.math.top_k(x, 2), tf.random.uniform(size)


def arithmetic(x):
    for axes, keep in itertools.product([[], [1], [-1, 0], None], [False, True]):
        yield tf.reduce_mean(x, axes, keep), tf.reduce_any(x > 0, axes, keep)
    yield (
        tf.reduce_prod(tf.shape(x)),
        tf.argmax(x, 1),
        tf.argmin(x, -1, tf.int32),
        tf.cumsum(x, 1),
        tf.nn.l2_loss(x),
    )
    yield (
        tf.matmul(x, x, transpose_b=True),
        tf.matmul(x[0, 0], x[0, 0], transpose_a=True),
        tf.einsum("bhwc,bhwd->bcd", x, x),
    )
    yield (
        tf.nn.softmax(x),
        tf.nn.log_softmax(x),
        tf.nn.gelu(x),
        tf.nn.silu(x),
        tf.nn.moments(x, [-1]),
        tf.add_n([x, x]),
    )
    yield (
        tf.math.rsqrt(tf.constant([4.0])),
        tf.math.squared_difference([1, 2], 5),
        tf.clip_by_value(x, 0.0, 1.0),
    )
    yield (
        tf.nn.softmax_cross_entropy_with_logits(x, x),
        tf.math.unsorted_segment_sum(x, tf.zeros_like(x[..., 0], tf.int32), 3),
    )


def speech_and_text(x):
    wave = tf.reshape(x, [-1, 2])
    spectrum = raw.AudioSpectrogram(input=wave, window_size=20, stride=7, magnitude_squared=True)
    yield raw.Mfcc(spectrogram=spectrum, sample_rate=16000), tf.signal.irfft(tf.signal.rfft(x, [8]))
    yield (
        tf.abs(tf.signal.stft(wave[:, 0], 16, 8)),
        raw.CTCGreedyDecoder(inputs=x[0], sequence_length=tf.ones_like(x[0, 0, :, 0], tf.int32)),
    )
    state, peephole = tf.zeros([tf.shape(x)[2], 3]), dict.fromkeys(["wci", "wcf", "wco"], tf.ones(3))
    yield raw.BlockLSTM(
        seq_len_max=tf.constant(2, tf.int64),
        x=x[0],
        cs_prev=state,
        h_prev=state,
        w=tf.ones([7, 12]),
        b=tf.ones(12),
        **peephole,
    )
    words = tf.strings.as_string(wave[:3, 0])
    yield tf.strings.to_hash_bucket_fast(words, 9), raw.StringSplitV2(input=words, sep=".")


def control(x):
    yield (
        tf.cond(x[0, 0, 0, 0] > 0, lambda: x, lambda: x[:, 1:]),
        tf.switch_case(tf.shape(x)[0], [lambda: x, lambda: -x]),
    )
    yield (
        tf.scan(lambda total, row: total + row, x),
        tf.map_fn(lambda row: row[0], x),
        tf.function(tf.nn.relu)(x),
    )
    loose = [tf.TensorShape([]), tf.TensorShape([None, None, None, 4])]
    yield tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.concat([y, x], 1)), [0, x], loose)


@pytest.mark.parametrize("sizes", [(2, 8, 7, 4), ("n", "h", "w", 4)])
@pytest.mark.parametrize("build", [vision, indexing, arithmetic, speech_and_text, control])
def test_inferred_types_and_elements_are_those_of_a_run(build, sizes):
    data, bound = np.random.default_rng(0).normal(size=(2, 8, 7, 4)).astype("f4"), {"n": 2, "h": 8, "w": 7}
    with tf.Graph().as_default() as theirs, tf.compat.v1.Session() as session:
        x = tf.compat.v1.placeholder(tf.float32, [None, None, None, 4], "x")
        results = tf.nest.flatten(list(build(x)))
        graph = explorer.load(theirs).infer_shapes(inputs={"x": sizes})
        arrays = session.run(results, {x: data})
    assert not graph.problems
    unknown = []
    for tensor, array in zip(results, map(np.asarray, arrays), strict=True):
        fact = graph.ir.facts[graph.ir.find_value(tensor.name).id]
        assert fact.type.dtype == tensor.dtype.as_numpy_dtype, tensor.name
        assert fact.type.shape is not None, tensor.name
        for dim, size in zip(fact.type.shape, array.shape, strict=True):
            low, high = dims.bounds(dim)
            assert low <= size <= (size if high is None else high), tensor.name
            assert dims.evaluate(dim, bound) in (size, None), tensor.name
        if fact.content is not None and not is_symbolic(fact):
            np.testing.assert_allclose(
                fact.content.astype(float), array.astype(float), 1e-6, err_msg=tensor.name
            )
        unknown += [tensor.name] * (None in fact.type.shape.evaluate(bound))
    assert len(unknown) <= 4, unknown  # Those whose size depends on the data.


class Dense(tf.Module):
    def __init__(self):
        random = np.random.default_rng(0)
        self.table, self.w = (tf.Variable(random.normal(size=(4, 3)).astype("f4")) for _ in range(2))
        self.calls = tf.Variable(10.0, name="calls")

    @tf.function(input_signature=[tf.TensorSpec([None, 4])])
    def apply(self, x):
        return {"y": tf.nn.relu(x @ self.w) + tf.gather(self.table, [2])}

    @tf.function(input_signature=[tf.TensorSpec([4, 3])])
    def repeat(self, x):
        return {"y": tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * self.w), [0, x])[1]}

    @tf.function(input_signature=[tf.TensorSpec([4, 3])])
    def train(self, x):
        raw.ResourceApplyMomentum(var=self.w.handle, accum=self.table.handle, lr=0.1, grad=x, momentum=0.5)
        return {"y": self.table + 0}

    @tf.function(input_signature=[tf.TensorSpec([])])
    def count(self, x):
        return {"y": self.calls.assign_add(x) * 2}


def test_a_saved_model_runs_with_its_checkpoint_and_freezes_to_onnx(tmp_path):
    model, x = Dense(), np.float32([[1, 2, 3, 4], [0, -1, 1, 0]])
    tf.saved_model.save(model, tmp_path, {"serving_default": model.apply})
    session, expected = explorer.explore(tmp_path), model.apply(x)["y"]
    assert sorted(each.shape for each in session.graph.variables.values()) == [(), (4, 3), (4, 3)]
    assert session.graph.infer_shapes().value("y").shape.evaluate({}) == (None, 3)
    session.apply("freeze_graph")
    session.run()
    assert not session.graph.variables
    assert session.graph.ir.header.dialect == "canonical"
    assert session.verify().verdict == "equal"
    for step in session.steps[0], session.steps[-1]:
        with explorer.Runner(step.graph) as runner:
            np.testing.assert_allclose(*runner.infer({"x": x}).values(), expected, 1e-5)


def test_freezing_reaches_into_a_loop(tmp_path):
    model, x = Dense(), np.ones((4, 3), "f4")
    tf.saved_model.save(model, tmp_path, {"serving_default": model.repeat})
    explorer.explore(tmp_path).apply("freeze_graph").graph.save(tmp_path / "frozen.pb")
    with explorer.Runner(explorer.load(tmp_path / "frozen.pb")) as runner:
        np.testing.assert_allclose(
            *runner.infer({"serving_default_x": x}).values(), model.repeat(x)["y"], 1e-5
        )


def test_freezing_keeps_every_variable_that_an_optimiser_writes(tmp_path):
    model, x = Dense(), np.ones((4, 3), "f4")
    tf.saved_model.save(model, tmp_path, {"serving_default": model.train})
    with explorer.Runner(explorer.explore(tmp_path).apply("freeze_graph").graph) as runner:
        for _ in range(2):
            np.testing.assert_allclose(*runner.infer({"x": x}).values(), model.train(x)["y"], 1e-5)


def test_a_saved_model_goes_back_into_its_folder(tmp_path):
    model, x = Dense(), np.ones((1, 4), "f4")
    tf.saved_model.save(model, tmp_path, {"serving_default": model.apply})
    session = explorer.explore(tmp_path)
    session.run()
    session.graph.save(tmp_path / "saved_model.pb")
    with tf.Graph().as_default(), tf.compat.v1.Session() as theirs:
        signature = tf.compat.v1.saved_model.load(theirs, ["serve"], str(tmp_path)).signature_def[
            "serving_default"
        ]
        result = theirs.run(signature.outputs["y"].name, {signature.inputs["x"].name: x})
    np.testing.assert_allclose(result, model.apply(x)["y"], 1e-5)


def test_a_variable_written_in_a_function_is_the_runners_state(tmp_path):
    model = Dense()
    tf.saved_model.save(model, tmp_path, {"serving_default": model.count})
    with explorer.Runner(explorer.load(tmp_path)) as runner:
        assert [runner.infer({"x": np.float32(1)}).popitem()[1] for _ in range(2)] == [22, 24]
        assert runner.state["calls"] == 12


def test_saving_elsewhere_never_drops_the_checkpoint(tmp_path):
    model, x = Dense(), np.ones((1, 4), "f4")
    tf.saved_model.save(model, tmp_path / "old", {"serving_default": model.apply})
    graph = explorer.load(tmp_path / "old")
    with pytest.raises(explorer.ExplorerError, match="freeze_graph"):
        graph.save(tmp_path / "plain.pb")
    (tmp_path / "new").mkdir()
    graph.save(tmp_path / "new" / "saved_model.pb")
    reloaded = tf.saved_model.load(tmp_path / "new").signatures["serving_default"]
    np.testing.assert_allclose(reloaded(x=x)["y"], model.apply(x)["y"], 1e-5)


def test_a_damaged_or_missing_checkpoint_is_a_problem_and_never_zeros(tmp_path):
    model = Dense()
    tf.saved_model.save(model, tmp_path, {"serving_default": model.apply})
    index = tmp_path / "variables" / "variables.index"
    whole = index.read_bytes()
    for at in range(0, len(whole), 3):
        index.write_bytes(whole[:at] + b"\xff" + whole[at + 1 :])
        assert len(explorer.load(tmp_path).variables) == 3
    index.unlink()
    graph = explorer.load(tmp_path)
    assert "variables.index is missing" in str(graph.problems[0])
    with explorer.Runner(graph) as runner, pytest.raises(explorer.ExplorerError, match="no initial value"):
        runner.infer()


@pytest.mark.parametrize("resource", [False, True])
def test_state_advances_and_resets(resource):
    session = explorer.explore(counting(resource).proto)
    session.run()
    assert session.verify().verdict == "equal"
    with explorer.Runner(session.graph) as runner:
        assert [runner.infer({"x": np.float32([1, 2])})["y"].tolist() for _ in range(2)] == [
            [12, 14],
            [14, 18],
        ]
        exchange = runner.history[-1].variables["total"]
        assert (exchange.read.array.tolist(), exchange.written.array.tolist()) == ([6, 7], [7, 9])
        runner.reset()
        assert runner.infer({"x": np.float32([0, 0])})["y"].tolist() == [10, 10]


def test_both_branches_survive_the_pipeline():
    session = explorer.explore(branching().proto)
    session.run()
    with explorer.Runner(session.graph) as runner:
        results = [runner.infer({"p": p, "x": np.float32([0, 1])})["y"].tolist() for p in (True, False)]
    assert results == [[6, 7], [9, 10]]


def test_a_loop_survives_the_pipeline():
    session = explorer.explore(tf.compat.v1.GraphDef.FromString(growing_loop().proto.SerializeToString()))
    session.run()
    assert session.verify().verdict == "equal"
    with explorer.Runner(session.graph) as runner:
        assert runner.infer()["y"].shape == (4, 4)


def test_the_source_lines_of_a_saved_model_outlive_inlining_but_stay_out_of_a_saved_graph(tmp_path):
    module = tf.Module()
    module.f = tf.function(lambda x: tf.sin(x), input_signature=[tf.TensorSpec([2])], autograph=False)
    line = module.f.python_function.__code__.co_firstlineno
    options = tf.saved_model.SaveOptions(save_debug_info=True)
    tf.saved_model.save(module, tmp_path / "model", signatures=module.f, options=options)
    session = explorer.explore(tmp_path / "model").run()
    session.graph.save(tmp_path / "out.pb")
    assert __file__.encode() not in (tmp_path / "out.pb").read_bytes()
    for graph in session.steps[0].graph, session.graph:
        (node,) = graph.search("op:Sin")
        assert node.source[-1][:2] == (__file__, line)
