"""Reading onnxruntime's profile: a JSON list of events, and the optimised model that they speak of."""

from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import onnx

from explorer.plugins.profiler import Timed
from explorer.support.errors import ModelError

_KERNEL = "_kernel_time"
_INSERTED = {"ReorderInput", "ReorderOutput", "Transpose", "Cast", "MemcpyFromHost", "MemcpyToHost"}
_TYPES = {"float": "f32", "float16": "f16", "bfloat16": "bf16", "double": "f64"}


class _Arguments(msgspec.Struct):
    op_name: str = ""
    provider: str = ""
    input_type_shape: list[dict[str, msgspec.Raw]] = []
    output_type_shape: list[dict[str, list[int]]] = []


class _Event(msgspec.Struct):
    name: str
    cat: str = ""
    ts: float = 0
    dur: float = 0
    tid: int = 0
    args: _Arguments = msgspec.field(default_factory=_Arguments)


def kernels(report: Any, runs: int) -> list[Timed]:
    found = _timed(_events(Path(report["events"])), runs)
    if report["graph"] is None:
        return found
    nodes = {node.name: node for node in _nodes(onnx.load(report["graph"], load_external_data=False).graph)}
    return [
        each._replace(inputs=[*node.input], outputs=[*node.output])
        if (node := nodes.get(each.name))
        else each
        for each in found
    ]


def read_file(path: Path) -> list[Timed] | None:
    """The first of several runs is left out, as it warms up."""
    if path.suffix.lower() != ".json":
        return None
    events = _events(path)
    if not any(each.name.endswith(_KERNEL) for each in events):
        raise ModelError(f"{path}: this profile has no kernels; run the model before `end_profiling()`")
    return _timed(events, max(sum(each.name == "model_run" for each in events) - 1, 1))


def _events(path: Path) -> list[_Event]:
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig", "replace"), type=list[_Event])
    except msgspec.DecodeError as error:
        raise ModelError(f"{path}: not a whole profile of onnxruntime ({error})") from error


def _timed(events: list[_Event], runs: int) -> list[Timed]:
    starts = sorted(each.ts for each in events if each.name == "model_run")[-runs:] or [0.0]
    ran = [
        each for each in events if each.cat == "Node" and each.name.endswith(_KERNEL) and each.ts >= starts[0]
    ]
    ran.sort(key=lambda each: (each.ts, -each.dur))
    first, times = dict[str, _Event](), dict[str, list[float]]()
    running: dict[int, list[_Event]] = {}  # By thread. An If's or a Loop's time includes that of its body.
    for event in ran:
        run, around = bisect_right(starts, event.ts) - 1, running.setdefault(event.tid, [])
        while around and around[-1].ts + around[-1].dur < event.ts + max(event.dur, 0.5):
            around.pop()
        first.setdefault(event.name, event)
        times.setdefault(event.name, [0.0] * len(starts))[run] += event.dur / 1e6
        if around:
            times[around[-1].name][run] -= event.dur / 1e6
        around.append(event)
    return [
        Timed(
            name.removesuffix(_KERNEL),
            event.args.op_name,
            [max(each, 0.0) for each in times[name]],
            implementation=_implementation(name.removesuffix(_KERNEL), event.args.op_name),
            precision=_precision(event.args),
            provider=event.args.provider.removesuffix("ExecutionProvider"),
            shape=next((sizes for each in event.args.output_type_shape for sizes in each.values()), ()),
            may_be_overhead=event.args.op_name in _INSERTED,
        )
        for name, event in first.items()
    ]


def _implementation(name: str, op: str) -> str:
    """It tells no more than the op, and whether that works on blocks of channels."""
    return f"{op} (NCHWc)" if name.endswith("_nchwc") else op


def _precision(arguments: _Arguments) -> str:
    """That of the first input; but a lookup's or a mask's tells less than the result's."""
    first, result = (
        next((name for each in side for name in each), "")
        for side in (arguments.input_type_shape, arguments.output_type_shape)
    )
    name = result if first in ("", "bool", "int32", "int64") else first
    if arguments.op_name.startswith("DynamicQuantize"):  # It is given floats, and computes with their codes.
        name = "uint8"
    return _TYPES.get(name, name.replace("uint", "u").replace("int", "i"))


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    graphs = [graph]
    for each in graphs:
        for node in each.node:
            graphs += [attribute.g for attribute in node.attribute if attribute.HasField("g")]
            yield node
