"""Converting real models to f16: time, nodes left in f32, size, and the error with every tensor rounded.

    optimum-cli export onnx -m openai/whisper-tiny MODELS/whisper_onnx
    python -m benchmarks.half_precision MODELS

`torch/t5_encoder.onnx` is the encoder of google/flan-t5-small, with its inputs in `torch/t5_encoder.npz`. A
saved ONNX file is judged by onnxruntime alone, and an OpenVINO file by our simulation, since its CPU cannot
round. Exits with 1 if a model misses the tolerance or the size, or T5 its time or its count.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import explorer
from benchmarks.timing import command_line

Feed = dict[str, Any]

TOLERANCE = 1e-2


def truly_rounded(path: Path, feeds: list[Feed]) -> list[Any]:
    """The outputs of a saved ONNX model for each feed, with nothing of ours in between."""
    import onnxruntime

    model = onnx.shape_inference.infer_shapes(onnx.load(path))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(0, np.int64), "first_item"))
    _hold_narrow_results(model.graph)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return [session.run(None, feed) for feed in feeds]


def _hold_narrow_results(graph: onnx.GraphProto) -> None:
    """Each passes through a sequence of one, which onnxruntime cannot widen. That works in bodies too."""
    described = *graph.value_info, *graph.output
    narrow = {each.name for each in described if each.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16}
    nodes = []
    for node in graph.node:
        for attribute in (each for each in node.attribute if each.HasField("g")):
            _hold_narrow_results(attribute.g)
        nodes.append(copy := onnx.NodeProto.FromString(node.SerializeToString()))
        for port, name in enumerate(node.output):
            if name in narrow and node.op_type != "Constant":
                copy.output[port] = f"{name}/raw"
                nodes.append(onnx.helper.make_node("SequenceConstruct", [f"{name}/raw"], [f"{name}/held"]))
                nodes.append(onnx.helper.make_node("SequenceAt", [f"{name}/held", "first_item"], [name]))
    del graph.node[:]
    graph.node.extend(nodes)


def worst_error(got: list[Any], expected: list[Any]) -> float:
    """Over the outputs of each inference."""
    errors = [
        np.linalg.norm(np.asarray(ours, float) - theirs) / np.linalg.norm(np.asarray(theirs, float))
        for turn in zip(got, expected, strict=True)
        for ours, theirs in zip(*turn, strict=True)
        if np.any(theirs)
    ]
    return float(np.max(errors, initial=0))


def _speech(_: Path) -> list[Feed]:
    tones = 0.4 * np.sin(np.linspace(0, 60, 3000) * np.arange(1, 81)[:, None] / 9)
    return [{"input_features": (tones + np.random.default_rng(0).normal(0, 0.2, (1, 80, 3000))).astype("f4")}]


def _decoding(path: Path, prompt: list[int], heads: int = 0, **fixed: Any) -> list[Feed]:
    """A prompt, and then one more token with the cache that it left."""
    graph = explorer.load(path)
    names = [each.name for each in graph.inputs]
    past = {name: np.zeros((1, heads, 0, 64), np.float32) for name in names if name.startswith("past")}
    feeds = []
    for start, tokens in (0, prompt), (len(prompt), prompt[-1:]):
        places = np.arange(start, start + len(tokens))
        offered = {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, start + len(tokens)), np.int64),
            "position_ids": places[None],
            "cache_position": places,
            "beam_idx": np.zeros(1, np.int32),
            "use_cache_branch": np.array([start > 0]),
        }
        feeds.append({name: (offered | past | fixed)[name] for name in names})
        if past and not start:
            outputs = explorer.Runner(graph).infer(feeds[0])
            past = {name: outputs[name.replace("past_key_values", "present")] for name in past}
    return feeds


def _transcribing(path: Path) -> list[Feed]:
    (heard,) = explorer.Runner(path.with_name("encoder_model.onnx")).infer(_speech(path)[0]).values()
    return _decoding(path, [50258, 50259, 50359, 50363], 6, encoder_hidden_states=heard)


CASES: dict[str, Callable[[Path], list[Feed]]] = {
    "torch/t5_encoder.onnx": lambda path: [dict(np.load(path.with_suffix(".npz")))],
    "whisper_onnx/encoder_model.onnx": _speech,
    "whisper_onnx/decoder_model_merged.onnx": _transcribing,
    "distilgpt2_onnx/model.onnx": lambda path: _decoding(path, [464, 3139, 286, 4881, 318], 12),
    "smollm2_ov/openvino_model.xml": lambda path: _decoding(path, [504, 3575, 282, 4649, 314]),
}


def _outputs(model: object, feeds: list[Feed]) -> list[Any]:
    with explorer.Runner(model) as runner:
        return [list(runner.infer(feed).values()) for feed in feeds]


def measure(path: Path, feeds: list[Feed]) -> bool:
    start = time.perf_counter()
    with explorer.explore(path, pipeline=[]) as session, tempfile.TemporaryDirectory() as folder:
        step = session.apply("convert_precision", dtype="f16", inputs=feeds, tolerance=TOLERANCE)
        seconds, kept = (
            time.perf_counter() - start,
            sum("stays in f32" in each.reason for each in step.rewrites),
        )
        session.graph.save(saved := Path(folder, path.name))
        if is_onnx := path.suffix == ".onnx":
            onnx.checker.check_model(saved, full_check=True)
        error = worst_error((truly_rounded if is_onnx else _outputs)(saved, feeds), _outputs(path, feeds))
        old, new = (each.with_suffix(".onnx" if is_onnx else ".bin").stat().st_size for each in (path, saved))
    print(
        f"| {path.parent.name}/{path.name} | {seconds:.1f} | {kept} | {new / old:.0%} | {error:.2g} |",
        flush=True,
    )
    # The OpenVINO export has its weights in f16 already.
    return (
        error < TOLERANCE
        and (not is_onnx or new < 0.6 * old)
        and ("t5" not in path.name or (seconds < 20 and kept <= 49))
    )


def main() -> int:
    parser = command_line(__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("only", nargs="*", help="parts of the models' paths")
    options = parser.parse_args()
    print("| Model | Seconds | Nodes in f32 | Size | Error |\n|---|--:|--:|--:|--:|")
    chosen = [name for name in CASES if not options.only or any(part in name for part in options.only)]
    paths = {name: options.models / name for name in chosen}
    met = [measure(path, CASES[name](path)) for name, path in paths.items() if path.exists()]
    return int(not all(met))


if __name__ == "__main__":
    raise SystemExit(main())
