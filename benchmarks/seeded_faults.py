"""How often a fault seeded in a quantised model is first in `errors().ranked`.

    pip install nncf  # Without it, only onnxruntime's quantiser is tried.
    python -m benchmarks.seeded_faults MODEL.onnx INPUTS.npz [INPUTS.npz ...] [--transformer] [--trials 20]

The model is quantised in several ways, calibrated on all the inputs, and measured on the last.
Each trial spoils one constant or attribute, with onnx's or OpenVINO's own API. It is a hit if a node of the
first layer reads what was spoilt. Exits with 1 if any way has fewer than 19 hits in 20.
"""

import logging
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper

import explorer
from benchmarks.timing import command_line

FAULTS = "small scale", "large scale", "zero point", "axis", "weight"
_FACTOR = 50
_AXES_SINCE = 13  # The opset.

Inputs = Sequence[dict[str, np.ndarray]]


class Seeded(NamedTuple):
    model: Any
    readers: set[str]  # The names of the nodes that compute with what was spoilt.


def damaged(codes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A quarter of them are noise."""
    limits = np.iinfo(codes.dtype)
    noise = random.integers(limits.min, limits.max, codes.shape, codes.dtype, endpoint=True)
    return np.where(random.random(codes.shape) < 0.25, noise, codes)


def seed_onnx(healthy: onnx.ModelProto, fault: str, random: np.random.Generator) -> Seeded | None:
    """None if the model has no place for that fault."""
    model = onnx.ModelProto()
    model.CopyFrom(healthy)
    nodes, constants = model.graph.node, {each.name: each for each in model.graph.initializer}
    constants |= {node.output[0]: node.attribute[0].t for node in nodes if node.op_type == "Constant"}

    def change(name: str, how: Callable[[np.ndarray], np.ndarray]) -> None:
        data = numpy_helper.to_array(constants[name])
        constants[name].CopyFrom(numpy_helper.from_array(np.asarray(how(data)).astype(data.dtype), name))

    def readers(name: str) -> set[str]:
        direct = [node for node in nodes if name in node.input]
        passing = (
            node for node in direct if node.op_type == "DequantizeLinear" and node.input[0] in constants
        )
        return {node.name for node in direct}.union(*(readers(node.output[0]) for node in passing))

    def is_codes(name: str) -> bool:
        tensor = constants.get(name)
        return tensor is not None and len(tensor.dims) > 1 and tensor.data_type in (tensor.INT8, tensor.UINT8)

    gathered = {node.input[0] for node in nodes if node.op_type == "Gather"}
    gathered |= {node.input[0] for node in nodes if gathered.intersection(node.output)}
    if fault == "weight":  # Few rows of an embedding are ever read.
        weights = {name for node in nodes for name in node.input[:4] if is_codes(name)}
        weights -= gathered | {
            node.input[3] for node in nodes if node.op_type == "MatMulNBits" and node.input[3:]
        }
        change(name := random.choice(sorted(weights)), lambda codes: damaged(codes, random))
        return Seeded(model, readers(name))
    if fault == "axis":
        square = [
            node
            for node in nodes
            if node.op_type == "DequantizeLinear" and is_codes(node.input[0]) and node.attribute
            if len({*constants[node.input[0]].dims[:2], *constants[node.input[1]].dims}) == 1
        ]
        if not square:
            return None
        node = square[random.integers(len(square))]
        axis = next(each for each in node.attribute if each.name == "axis")
        axis.i = 1 - axis.i % len(constants[node.input[0]].dims)
        return Seeded(model, readers(node.output[0]))
    ports = {"QuantizeLinear": 1, "QLinearConv": 6, "QLinearMatMul": 6}
    rounding = [node for node in nodes if node.op_type in ports and node.input[0] not in constants]
    grids = [node.input[ports[node.op_type] :][:2] for node in rounding]
    grids = [
        each for each in grids if numpy_helper.to_array(constants[each[0]]).max() != 1
    ]  # Of zeros alone.
    if not grids:  # Only weights are quantised.
        grids = [node.input[2:4] for node in nodes if node.op_type == "MatMulNBits"]
        products = [node for node in nodes if node.op_type in ("MatMulInteger", "ConvInteger")]
        grids += [(node.input[3].replace("zero_point", "scale"), node.input[3]) for node in products]
    scale, zero_point = grids[random.integers(len(grids))]
    if fault == "zero point":
        change(
            zero_point,
            lambda data: data.astype(int) + np.where(data > np.iinfo(data.dtype).max - 100, -100, 100),
        )
        return Seeded(model, readers(zero_point))
    change(scale, lambda data: data * (_FACTOR if fault == "large scale" else 1 / _FACTOR))
    return Seeded(model, readers(scale) | readers(zero_point))


def seed_openvino(healthy: Any, fault: str, random: np.random.Generator) -> Seeded | None:
    from openvino import opset13

    model = healthy.clone()
    ops = model.get_ordered_ops()

    def constant(op: Any, port: int) -> Any:
        return op.input_value(port).get_node()

    def change(op: Any, port: int, data: np.ndarray) -> None:
        op.input(port).replace_source_output(opset13.constant(np.array(data)).output(0))

    def later(op: Any) -> list[Any]:
        return [each.get_node() for each in op.output(0).get_target_inputs()]

    if fault in ("axis", "weight"):
        chains = [
            (convert, scaling, reader)
            for convert in ops
            if convert.get_type_name() == "Convert" and constant(convert, 0).get_type_name() == "Constant"
            for scaling in later(convert)
            for reader in later(scaling)
            if scaling.get_type_name() == "Multiply" and reader.get_type_name() in ("Convolution", "MatMul")
            if fault == "weight" or len(set(constant(convert, 0).data.shape[:2])) == 1
        ]
        convert, scaling, reader = chains[random.integers(len(chains))]
        if fault == "axis":
            change(scaling, 1, constant(scaling, 1).data.swapaxes(0, 1))
        else:
            change(convert, 0, damaged(constant(convert, 0).data, random))
        return Seeded(model, {reader.get_friendly_name()})
    quantizers = [op for op in ops if op.get_type_name() == "FakeQuantize"]
    op = quantizers[random.integers(len(quantizers))]
    limits = [constant(op, port).data.copy() for port in range(1, 5)]
    factor = {"small scale": 1 / _FACTOR, "large scale": _FACTOR}.get(fault, 1)
    # The limits of a FakeQuantize stand for its zero point. Here those of its input and output disagree.
    shift = (limits[3] - limits[2]) * 100 / 255 * (fault == "zero point")
    for port, limit in enumerate(limits, 1):
        change(op, port, (limit * factor + shift * (port > 2)).astype(limit.dtype))
    return Seeded(model, {op.get_friendly_name()})


def misses(reference: Any, healthy: Any, inputs: Any, trials: int, seed: int = 0) -> Iterator[str | None]:
    """For each trial, None or what went wrong."""
    random = np.random.default_rng(seed)
    seeder = seed_onnx if isinstance(healthy, onnx.ModelProto) else seed_openvino
    seeded = ((fault, found) for fault in cycle(FAULTS) if (found := seeder(healthy, fault, random)))
    for fault, (model, readers) in islice(seeded, trials):
        with explorer.compare(reference, model) as session:
            errors = session.errors(inputs)
        names = [{errors.graph.nodes[key].name for key in layer.parts} for layer in errors.ranked]
        place = next((at for at, each in enumerate(names) if each & readers), None)
        found = "nowhere" if place is None else f"{place + 1}: {errors.ranked[place]}"
        yield None if place == 0 else f"{fault} at {min(readers)} is {found}; first is {errors.ranked[0]}"


def by_onnxruntime(source: Path, inputs: Inputs, way: str) -> onnx.ModelProto:
    """The ways are "QDQ", "QOperator", "dynamic" and "MatMulNBits"."""
    from onnxruntime import quantization as q

    class Calibration(q.CalibrationDataReader):
        def __init__(self) -> None:
            self.left = iter(inputs)

        def get_next(self) -> Any:
            return next(self.left, None)

    if way == "MatMulNBits":
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32, is_symmetric=False)
        quantizer.process()
        return quantizer.model.model
    with tempfile.TemporaryDirectory() as folder:
        target, unsigned = Path(folder, "quantized.onnx"), q.QuantType.QUInt8
        if way == "dynamic":
            q.quantize_dynamic(source, target, weight_type=unsigned)
        else:
            form = q.QuantFormat[way]
            # Integer kernels saturate on processors without VNNI, unless the weights keep to 7 bits.
            options = {"per_channel": True, "reduce_range": way == "QOperator", "activation_type": unsigned}
            q.quantize_static(source, target, Calibration(), form, **options)
        return onnx.load(target)


def quantized(
    source: Path, inputs: Inputs, is_transformer: bool
) -> Iterator[tuple[str, Any, Callable[[], Any]]]:
    """Each way's name, its float model, and what quantises that."""
    for way in "QDQ", "QOperator", "dynamic", *["MatMulNBits"] * is_transformer:
        yield f"onnxruntime {way}", source, lambda way=way: by_onnxruntime(source, inputs, way)
    if find_spec("nncf"):
        import nncf
        import openvino

        def by_nncf(model: Any) -> Any:
            kind = nncf.ModelType.TRANSFORMER if is_transformer else None
            return nncf.quantize(model, nncf.Dataset(inputs), subset_size=len(inputs), model_type=kind)

        yield "NNCF ONNX", source, lambda: by_nncf(onnx.load(source))
        model = openvino.Core().read_model(source)
        yield "NNCF OpenVINO", explorer.load(model), lambda: by_nncf(model.clone())


def main() -> int:
    parser = command_line(__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("inputs", type=Path, nargs="+")
    parser.add_argument("--transformer", action="store_true")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--only", default="", help="the ways whose names have this in them")
    options = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    sys.modules["openvino_telemetry"] = None  # NNCF's too.
    logging.disable(logging.WARNING)
    inputs, is_short = [dict(np.load(path)) for path in options.inputs], False
    with tempfile.TemporaryDirectory() as folder:
        model, source = onnx.load(options.model), Path(folder, "float.onnx")
        is_old = any(not each.domain and each.version < _AXES_SINCE for each in model.opset_import)
        onnx.save(onnx.version_converter.convert_version(model, _AXES_SINCE) if is_old else model, source)
        for name, reference, quantize in quantized(source, inputs, options.transformer):
            if options.only in name:
                missed = list(filter(None, misses(reference, quantize(), inputs[-1], options.trials)))
                print(
                    f"{name}: {options.trials - len(missed)} of {options.trials}",
                    *missed,
                    sep="\n    ",
                    flush=True,
                )
                is_short |= 20 * len(missed) > options.trials
    return int(is_short)


if __name__ == "__main__":
    sys.exit(main())
