"""Carrying the declared outputs of our own ops through formats that would lose them.

Some formats have no symbols or no domains, and all prefer an inferred type to a declared one. So the
declarations are saved once more, in an attribute that loading takes away again.
"""

import json
from typing import Any

import numpy as np

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.draft import Draft
from explorer.ir.graph import Graph
from explorer.ir.types import Shape, Type
from explorer.ops.op import MAX_RANK
from explorer.ops.passthrough import DOMAIN, is_passthrough
from explorer.support.errors import ModelError

ATTRIBUTE = "explorer_outputs"


def with_declarations(graph: Graph) -> Graph:
    ours = [node for node in graph.nodes if node.kind.domain == DOMAIN]
    if not ours:
        return graph
    draft = Draft(graph)
    for node in ours:
        types = [
            Type() if key is None else graph.values[key].declared if is_passthrough(node) else graph.type(key)
            for key in node.outputs
        ]
        text = json.dumps([_write_type(each) for each in types])
        draft.put_node(node.id, node._replace(attrs={**node.attrs, ATTRIBUTE: text}))
    return draft.freeze()


def restore_declarations(graph: Graph) -> Graph:
    ours = [node for node in graph.nodes if ATTRIBUTE in node.attrs]
    if not ours:
        return graph
    draft = Draft(graph)
    for node in ours:
        try:
            for key, fields in zip(node.outputs, json.loads(node.attrs[ATTRIBUTE]), strict=True):
                if key is not None:
                    draft.put_value(key, graph.values[key]._replace(declared=_read_type(**fields)))
        except (ValueError, TypeError, SyntaxError, OverflowError, RecursionError) as error:
            raise ModelError(
                f"{graph.header.title}: {node.label}: '{ATTRIBUTE}' does not describe its outputs ({error})"
            ) from None
        attrs = {name: each for name, each in node.attrs.items() if name != ATTRIBUTE}
        draft.put_node(node.id, node._replace(kind=node.kind._replace(domain=DOMAIN), attrs=attrs))
    return draft.freeze()


def _write_type(type_: Type) -> dict[str, Any]:
    return {
        "dtype": None if type_.dtype is None else type_.dtype.name,
        "shape": None if type_.shape is None else list(map(_write_dim, type_.shape)),
        "containers": type_.containers,
    }


def _write_dim(dim: Dim) -> object:
    return dim if isinstance(dim, int) else dims.bounds(dim) if dims.is_anonymous(dim) else str(dim)


def _read_type(dtype: str | None, shape: list[Any] | None, containers: list[str]) -> Type:
    if shape is not None and len(shape) > MAX_RANK:
        raise ValueError(f"rank {len(shape)}")
    return Type(
        None if dtype is None else np.dtype(str(dtype)),
        None if shape is None else Shape(map(_read_dim, shape)),
        tuple(map(str, containers)),
    )


def _read_dim(dim: Any) -> Dim:
    if isinstance(dim, str):
        return dims.symbol(dim)
    lower, upper = (dim, dim) if isinstance(dim, int) else dim
    if lower < 0 or (upper is not None and upper < lower):
        raise ValueError(f"{dim} is no size")
    return dims.interval(int(lower), None if upper is None else int(upper))
