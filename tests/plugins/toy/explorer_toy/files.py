"""A .toy file is JSON: f32 inputs and constants by name, and nodes as [op, inputs, output] in order."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from explorer import sdk

F32 = np.dtype(np.float32)


def read(path: Path) -> sdk.Graph:
    try:
        return from_document(json.loads(path.read_bytes()), path)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise sdk.ModelError(f"{path}: not a toy model: {error!r}") from error


def write(graph: sdk.Graph, path: Path) -> None:
    with sdk.replacing(path) as (file,):
        file.write(json.dumps(to_document(graph)).encode())


def from_document(document: dict[str, Any], path: Path) -> sdk.Graph:
    values: dict[str, sdk.Value] = {}
    nodes: list[sdk.Node] = []

    def define(name: str, **fields: Any) -> int:
        if not isinstance(name, str) or name in values:
            raise ValueError(f"{name!r} is not a new name")
        values[name] = sdk.Value(len(values), name, **fields)
        return values[name].id

    inputs = []
    for name, sizes in document["inputs"].items():
        shape = sdk.Shape(sdk.dims.symbol(each) if isinstance(each, str) else int(each) for each in sizes)
        inputs.append(define(name, declared=sdk.Type(F32, shape)))
    for name, data in document["constants"].items():
        tensor = sdk.Tensor.of(data, F32)
        define(name, declared=tensor.type, tensor=tensor)
    for key, (op, operands, result) in enumerate(document["nodes"]):
        reads = tuple(values[name].id for name in operands)
        kind = sdk.OpKind("toy", str(op))
        nodes.append(sdk.Node(key, result, kind, reads, (define(result, producer=key),), position=key))
    outputs = tuple(values[name].id for name in document["outputs"])
    main = sdk.Block(sdk.MAIN, inputs=tuple(inputs), outputs=outputs)
    return sdk.Graph.build(sdk.Header("toy", path.stem, path), nodes, list(values.values()), [main])


def to_document(graph: sdk.Graph) -> dict[str, Any]:
    def names(keys: tuple[int | None, ...]) -> list[str]:
        return [graph.values[key].name for key in keys if key is not None]

    return {
        "inputs": {
            graph.values[key].name: [
                dim if isinstance(dim, int) else str(dim) for dim in graph.type(key).shape or ()
            ]
            for key in graph.main.inputs
        },
        "constants": {each.name: each.tensor.array().tolist() for each in graph.values if each.tensor},
        "nodes": [[node.op, names(node.inputs), *names(node.outputs)] for node in graph.order()],
        "outputs": names(graph.main.outputs),
    }
