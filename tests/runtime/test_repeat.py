"""Running once more makes an inference that fits the state."""

import numpy as np
import onnx
import onnxruntime
import pytest

import explorer
from explorer import ExplorerError, GraphBuilder, Runner

# The cache stores token + 100 * position, and `y` is the sum of what the mask lets through.
DECODER = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["" : 21]>
    g (int64[b,n] ids, int64[b,total] attention_mask, int64[b,n] position_ids, int64[b] beam_idx,
       int64[b,past] past_key) => (int64[b,1] y, int64[b,total] present_key)
    <int64 hundred = {100}, int64[1] one = {1}> {
        places = Mul(position_ids, hundred)
        new = Add(ids, places)
        chosen = Gather(past_key, beam_idx)
        present_key = Concat<axis=1>(chosen, new)
        seen = Mul(present_key, attention_mask)
        y = ReduceSum(seen, one)
    }""")


def feed(ids, mask, positions, beams=(0,)):
    arrays = map(np.int64, (ids, mask, positions, beams))
    return dict(zip(("ids", "attention_mask", "position_ids", "beam_idx"), arrays, strict=True))


PROMPT = feed([[7, 8, 9]], [[1, 1, 1]], [[0, 1, 2]])


@pytest.fixture
def session():
    session = explorer.explore(DECODER)
    session.apply("make_stateful")
    return session


def cache(runner):
    return next(iter(runner.state.values()))


def assert_repeats_as(runner, expected):
    rows = len(expected["ids"])
    past = np.zeros((rows, 0), np.int64) if cache(runner) is None else cache(runner)
    y, present = onnxruntime.InferenceSession(DECODER.SerializeToString()).run(
        None, expected | {"past_key": past}
    )
    assert runner.repeat()["y"].tolist() == y.tolist() and cache(runner).tolist() == present.tolist()
    given = {name: each.array.tolist() for name, each in runner.history[-1].inputs.items()}
    assert given == {name: each.tolist() for name, each in expected.items()}


def test_mask_and_positions_follow_runs_rewinds_resets_and_snapshots(session):
    runner = session.runner
    runner.infer(PROMPT)
    after_prompt = runner.snapshot()
    runner.infer(feed([[5]], [[1] * 4], [[3]]))
    assert_repeats_as(runner, feed([[5]], [[1] * 5], [[4]]))
    runner.infer(feed([[6]], [[1] * 6], [[5]]))
    runner.rewind(2)
    assert_repeats_as(runner, feed([[5]], [[1] * 5], [[4]]))
    runner.restore(after_prompt)
    assert_repeats_as(runner, feed([[5]], [[1] * 4], [[3]]))
    runner.reset()
    assert_repeats_as(runner, feed([[5]], [[1]], [[0]]))
    runner.rewind(len(runner.history) - 1)
    assert_repeats_as(runner, feed([[7, 8, 9]], [[1] * 6], [[3, 4, 5]]))


def test_padding_is_kept_and_beams_are_not_shuffled_again(session):
    runner = session.runner
    runner.infer(feed([[0, 0, 9], [7, 8, 9]], [[0, 0, 1], [1, 1, 1]], [[0, 0, 0], [0, 1, 2]], [0, 1]))
    runner.infer(feed([[4], [5]], [[1, 1, 1, 1], [0, 0, 1, 1]], [[3], [1]], [1, 0]))
    assert_repeats_as(runner, feed([[4], [5]], [[1] * 5, [0, 0, 1, 1, 1]], [[4], [2]], [0, 1]))
    runner.reset()
    assert_repeats_as(runner, feed([[4], [5]], [[1], [1]], [[0], [0]], [0, 1]))


def test_generated_inputs_go_on_too_and_rewound_ones_are_gone(session):
    runner = session.runner
    runner.infer(feed([[70, 80]], [[1, 1]], [[0, 1]]))
    runner.rewind()
    for _ in range(3):
        runner.repeat()
    assert (cache(runner) // 100 == np.arange(cache(runner).shape[1])).all() and cache(runner)[0, 0] != 70
    tokens = [each.inputs["ids"].array.tolist() for each in runner.history]
    assert tokens[0] != tokens[1] != tokens[2]


def test_a_run_of_another_step_is_passed_over(session):
    session.runner.infer(PROMPT)
    session.undo()
    session.runner.infer(PROMPT | {"past_key": np.zeros((1, 0), np.int64)})
    session.redo()
    assert_repeats_as(session.runner, feed([[7, 8, 9]], [[1] * 6], [[3, 4, 5]]))


def echo(mask_shape, update):
    """It returns its mask and position. `update` gives what is stored."""
    b = GraphBuilder()
    x = b.input("x", "f32", [1, "n"])
    b.output(b.op("Identity", b.input("mask", "f32", mask_shape)), "mask_seen")
    b.output(b.op("Identity", b.input("cache_position", "i64", ["n"])), "position_seen")
    b.assign("memory", update(b, x))
    return Runner(b.build())


def grow(b, x):
    return b.op("Concat", b.read_value("memory", np.zeros((1, 0), np.float32), shape=[1, None]), x, axis=1)


def repeated(runner):
    results = runner.repeat()
    return results["mask_seen"].squeeze().tolist(), results["position_seen"].tolist()


def test_a_causal_mask_gains_columns():
    runner = echo([1, 1, "n", None], grow)
    runner.infer({"x": [[1, 2]], "mask": [[[[0, -9], [0, 0]]]], "cache_position": [0, 1]})
    assert repeated(runner) == ([[0, 0, 0, -9], [0, 0, 0, 0]], [2, 3])


def test_a_window_slides():
    runner = echo([1, None], lambda b, x: b.op("Slice", grow(b, x), *np.int64([[-2], [9], [1]])))
    runner.infer({"x": [[1]], "mask": [[1]], "cache_position": [0]})
    assert [repeated(runner) for _ in range(4)][1:] == [([1, 1, 1], [at]) for at in (2, 3, 4)]
    runner.reset()
    assert repeated(runner) == (1, [0])


def test_a_cache_of_fixed_size_fills_up():
    runner = echo([1, 3], lambda b, x: b.op("Add", b.read_value("memory", np.zeros((1, 3), np.float32)), x))
    runner.infer({"x": [[1]], "mask": [[1, 0, 0]], "cache_position": [0]})
    assert [repeated(runner) for _ in range(2)] == [([1, 1, 0], [1]), ([1, 1, 1], [2])]
    with pytest.raises(ExplorerError, match="'mask' has room for 3 tokens"):
        runner.repeat()
    runner.reset()
    assert repeated(runner) == ([1, 0, 0], [0])
