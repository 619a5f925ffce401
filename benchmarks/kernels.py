"""What the runtimes make of a model, before and after the default passes.

    pip install torch  # The transformer optimiser imports it.
    python -m benchmarks.kernels MODELS [FILE ...]

A pipeline is good if no fusion is lost and no more kernels are left. Each cell gives the kernels before and
after: the nodes of onnxruntime's fully optimised model, those that its transformer optimiser leaves, and the
ops that OpenVINO's CPU plugin executes. Exits with 1 if any model came off worse.
"""

import logging
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import onnx

import explorer
from benchmarks.models import DOWNLOADED, EXPORTED, present
from benchmarks.timing import command_line

Kernels = Counter[str]

# Ops that stand for several. Those of a runtime's own domain are counted as such too.
_FUSED = {
    "LayerNormalization", "SimplifiedLayerNormalization", "RMSNormalization", "Gelu", "QLinearConv",
    "QLinearMatMul", "FullyConnected", "MVN", "RMS", "RoPE", "ScaledDotProductAttention",
}  # fmt: skip
_IDLE = {"Constant", "Input", "Output", "Parameter", "Result"}


def _ops(model: onnx.ModelProto) -> Kernels:
    return Counter(f"{node.domain}.{node.op_type}".lstrip(".") for node in model.graph.node)


def on_onnxruntime(path: Path) -> Kernels:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = f"{folder}/optimised.onnx"
        onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        return _ops(onnx.load(options.optimized_model_filepath, load_external_data=False))


def on_transformer_optimiser(path: Path, model_type: str = "bert", level: int | None = None) -> Kernels:
    from onnxruntime.transformers.optimizer import optimize_model

    return _ops(optimize_model(str(path), model_type, opt_level=level).model)


def on_openvino(path: Path) -> Kernels:
    import openvino

    compiled = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    kernels, constant = Kernels(), set()
    for op in compiled.get_runtime_model().get_ordered_ops():
        layer, sources = op.get_rt_info()["layerType"].astype(str), op.input_values()
        # What reads only constants is run once, when the model is compiled.
        if layer == "Const" or (sources and all(each.get_node().name in constant for each in sources)):
            constant.add(op.name)
        else:
            kernels[layer] += 1
    return kernels


def _is_fusion(op: str) -> bool:
    return op in _FUSED or ("." in op and "Reorder" not in op)


def total(kernels: Kernels) -> int:
    return sum(count for op, count in kernels.items() if op not in _IDLE)


def losses(before: Kernels, after: Kernels) -> list[str]:
    """The fused ops that there are fewer of, and the kernels if there are more.

    One that went into a larger fusion, as Gelu does into BiasGelu, is not lost.
    """

    def holding(kernels: Kernels, op: str) -> int:
        return sum(count for other, count in kernels.items() if op.rpartition(".")[2] in other)

    fewer = {op: holding(before, op) - holding(after, op) for op in before if _is_fusion(op)}
    more = total(after) - total(before)
    return [f"{count} {op} lost" for op, count in fewer.items() if count > 0] + [f"{more} more"] * (more > 0)


def _judges(path: Path) -> Iterator[tuple[str, Callable[[Path], Kernels]]]:
    if path.suffix == ".onnx":
        yield "onnxruntime", on_onnxruntime
        model_type = "gpt2" if "gpt2" in str(path) else "bert"
        yield "transformers", lambda each: on_transformer_optimiser(each, model_type)
    yield "OpenVINO", on_openvino


def main() -> int:
    parser = command_line(__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("files", type=Path, nargs="*")
    options = parser.parse_args()
    logging.disable(logging.CRITICAL)
    is_worse = False
    listed = [(path.name, path) for path in options.files]
    for name, path in listed or present(options.models, [*DOWNLOADED, *EXPORTED]):
        with tempfile.TemporaryDirectory() as folder:
            explorer.explore(path).run().graph.save(ours := Path(folder, path.name))
            for runtime, judge in _judges(path):
                try:
                    before = judge(path)
                except Exception:
                    print(f"{name:12} {runtime:13} cannot take the original")
                    continue
                after = judge(ours)
                is_worse |= bool(lost := losses(before, after))
                print(
                    f"{name:12} {runtime:13} {total(before):6,} → {total(after):6,}  {', '.join(lost)}",
                    flush=True,
                )
    return int(is_worse)


if __name__ == "__main__":
    raise SystemExit(main())
