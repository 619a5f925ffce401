"""Reading OpenVINO's execution graph, in which each layer is a kernel."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lxml import etree

from explorer.plugins.profiler import Timed
from explorer.support.errors import ModelError
from explorer.support.grouping import grouped

_PORTS = {"const", "constant", "data", "input", "input_layout", "parameter"}
_INSERTED = {"reorder", "convert", "permute"}


def kernels(report: Any, runs: int) -> list[Timed]:
    layers = [each for each in report["layers"] if each.get("layerType", "").lower() not in _PORTS]
    layers.sort(key=lambda each: int(order) if (order := each.get("execOrder", "")).isdecimal() else 0)
    return [_timed(each, each["seconds"][-runs:], report["device"]) for each in layers]


def read_file(path: Path) -> list[Timed] | None:
    """As `benchmark_app -exec_graph_path` saves it. It has one time for each kernel: the mean."""
    if path.suffix.lower() != ".xml":
        return None
    try:
        net = etree.parse(path, etree.XMLParser(resolve_entities=False)).getroot()
    except etree.XMLSyntaxError as error:
        raise ModelError(f"{path}: not an execution graph of OpenVINO ({error})") from error
    layers: dict[str | None, dict[str, Any]] = {}
    for layer in net.iterfind("layers/layer"):
        told = {str(key): each for data in layer.iterfind("data") for key, each in data.items()}
        time = str(told.get("execTimeMcs", ""))
        seconds = [int(time) / 1e6 if time.isdecimal() else 0.0]
        layers[layer.get("id")] = {
            **told,
            "layerType": layer.get("type", ""),
            "name": layer.get("name", ""),
            "seconds": seconds,
            "sizes": [each.text or "" for each in layer.iterfind("output/port[1]/dim")],
        }
    if not any(each["seconds"][0] for each in layers.values()):
        raise ModelError(f"{path} has no times; save the execution graph after running with PERF_COUNT on")
    edges = grouped((edge.get("to-layer"), edge.get("from-layer")) for edge in net.iterfind("edges/edge"))
    for key, each in layers.items():
        each["sources"] = [layers[source]["name"] for source in edges.get(key, ()) if source in layers]
    return kernels({"layers": [*layers.values()], "device": ""}, 1)


def _timed(layer: Mapping[str, Any], seconds: list[float], device: str) -> Timed:
    op, computed = layer.get("layerType", ""), layer.get("primitiveType", "").rpartition("_")[2].lower()
    return Timed(
        layer["name"],
        op,
        seconds,
        origins=[name for name in layer.get("originalLayersNames", "").split(",") if name],
        # Its edges have no names. These are no model's, so they only join the kernels.
        inputs=[f"\0{name}" for name in layer["sources"]],
        outputs=[f"\0{layer['name']}"],
        implementation=layer.get("primitiveType", ""),
        # The other is that of its narrowest input, which may be a compressed weight.
        precision=computed if computed in ("f32", "f16", "bf16") else layer.get("runtimePrecision", ""),
        shape=[*map(int, sizes)] if all(map(str.isdecimal, sizes := layer.get("sizes", ()))) else (),
        is_idle=not any(layer["seconds"]),
        provider=device,
        may_be_overhead=op.lower() in _INSERTED,
    )
