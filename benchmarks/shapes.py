"""Time shape inference beside its peers, and check it against real runs.

    python -m benchmarks.shapes MODELS_FOLDER [--repeat 3] [--check]

Stored shapes are stripped first, and each tool starts from its own form of the model in memory. The share
is that of the non-constant node outputs whose every dim is an integer or an expression of the input symbols.
The peers need `pip install onnxruntime sympy onnx-shape-inference`; one that is absent is left out.
`--check` runs each model in onnxruntime at several sizes, with every intermediate exposed.
"""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import onnx

from benchmarks.models import GENERATED, REAL_ONNX, present
from benchmarks.timing import command_line, timed
from explorer.dialects.files import read_model
from explorer.ir.draft import Draft
from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph
from explorer.shapes.infer import infer
from explorer.shapes.report import computed_values, is_resolved, ranked_origins, resolved_share
from tests.helpers.shape_truth import exposing_runner, wrong_facts

SIZES = ((1, 1, 0), (1, 2, 1), (2, 7, 3), (3, 12, 5))  # Batch, length, cached length.
FUNCTIONS = {"floor", "ceiling", "Min", "Max", "min", "max", "Mod", "Abs"}


class Tool(NamedTuple):
    name: str
    prepare: Callable[[onnx.ModelProto], Any]
    run: Callable[[Any], Any]
    share: Callable[[Any], float]


def tools() -> Iterator[Tool]:
    yield Tool("ours", read_model, infer, lambda graph: float(np.divide(*resolved_share(graph))))
    yield Tool(
        "onnx",
        lambda model: model,
        lambda m: onnx.shape_inference.infer_shapes(m, data_prop=True),
        proto_share,
    )
    if find_spec("sympy") and find_spec("onnxruntime"):
        from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

        def run_symbolic(model: onnx.ModelProto) -> Any:
            with TemporaryDirectory() as folder, chdir(folder):  # When it fails it saves the model here.
                return SymbolicShapeInference.infer_shapes(model, auto_merge=True)

        yield Tool("onnxruntime symbolic", lambda model: model, run_symbolic, proto_share)
    if find_spec("onnx_shape_inference"):
        import onnx_ir
        from onnx_shape_inference import infer_symbolic_shapes

        yield Tool(
            "onnx-shape-inference",
            onnx_ir.from_proto,
            infer_symbolic_shapes,
            lambda model: proto_share(onnx_ir.to_proto(model)),
        )


def proto_share(model: onnx.ModelProto) -> float:
    def words(value: onnx.ValueInfoProto) -> set[str]:
        spelt = [
            str(dim.dim_value) if dim.HasField("dim_value") else dim.dim_param or "unknown"
            for dim in value.type.tensor_type.shape.dim
        ]
        return set(re.findall(r"[A-Za-z_]\w*", " ".join(spelt)))

    graph = model.graph
    known = FUNCTIONS.union(*map(words, graph.input))
    shaped = (
        value for value in (*graph.value_info, *graph.output) if value.type.tensor_type.HasField("shape")
    )
    resolved = {value.name for value in shaped if words(value) <= known}
    names = [name for node in graph.node if node.op_type != "Constant" for name in node.output if name]
    return sum(name in resolved for name in names) / len(names)


def stripped(path: Path) -> onnx.ModelProto:
    model = onnx.load(path)
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    return model


def measure(tool: Tool, model: onnx.ModelProto, repeat: int) -> str:
    times = []
    for _ in range(repeat):
        job = partial(tool.run, tool.prepare(model))
        try:
            seconds, result = timed(job)
        except Exception as error:
            return f"fails with {type(error).__name__}"
        times.append(seconds)
    return f"{tool.share(result):7.1%} {min(times) * 1e3:9,.1f} ms, first run {times[0] * 1e3:,.0f} ms"


def feed_for(graph: Graph, batch: int, length: int, past: int) -> dict[str, Array]:
    sizes = {"batch_size": batch, "sequence_length": length, "phonemes": length, "past_sequence_length": past}
    numbers, feed = np.random.default_rng(length), {}
    for value in graph.required_inputs:
        name, type_ = graph.values[value].name, graph.type(value)
        assert type_.shape is not None
        assert type_.dtype is not None
        shape: Any = type_.shape.evaluate(sizes)
        fixed = {
            "scales": [0.6, 1, 0.8],
            "input_lengths": length,
            "speed": 1,
            "attention_mask": 1,
            "token_type_ids": 0,
        }
        drawn = numbers.integers(1, 50, shape) if type_.dtype.kind == "i" else numbers.normal(0, 0.1, shape)
        feed[name] = np.full(shape, fixed.get(name, drawn), type_.dtype)
    return feed


def check(path: Path) -> bool:
    graph, run = infer(read_model(path)), exposing_runner(onnx.load(path))
    faults, tensors = [problem.message for problem in graph.problems], 0
    for sizes in SIZES:
        feed = feed_for(graph, *sizes)
        arrays = run(feed)
        tensors += len(arrays)
        faults += wrong_facts(graph, arrays)
        faults += wrong_facts(infer(graph, {name: array.shape for name, array in feed.items()}), arrays)
    explained = {
        value for unknown in ranked_origins(graph) if unknown.kind != "input" for value in unknown.affected
    }
    unexplained = [
        value
        for value in computed_values(graph)
        if not (is_resolved(graph.type(value)) or value in explained)
    ]
    print(
        f"  checked {tensors:,} tensors: {len(faults)} wrong, {len(unexplained)} with no origin",
        *faults[:5],
        sep="\n    ",
    )
    return not (faults or unexplained)


def scaling(path: Path) -> str:
    whole, graph = timed(partial(infer, read_model(path)))
    draft, nodes = Draft(graph), graph.order()
    for node in nodes[:: len(nodes) // 50]:
        draft.put_node(node.id, node._replace(name=f"{node.name}_edited"))
    again, _ = timed(partial(infer, draft.freeze()))
    return f"{whole * 1e3:,.0f} ms; {again * 1e3:.1f} ms after 50 edits"


def main() -> int:
    parser = command_line(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--check", action="store_true")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    is_right = True
    for name, path in present(options.folder, REAL_ONNX):
        print(name)
        if options.check:
            is_right &= check(path)
            continue
        model = stripped(path)
        for tool in tools():
            print(f"  {tool.name:22}{measure(tool, model, options.repeat)}", flush=True)
    for name, path in present(options.folder, () if options.check else GENERATED):
        print(f"{name}: {scaling(path)}")
    return int(not is_right)


if __name__ == "__main__":
    raise SystemExit(main())
