"""Copies of a model that differ only in names and order."""

import random
from collections.abc import Iterator

import onnx


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def scrambled(
    model: onnx.ModelProto, seed: int = 0, reuse_names: bool = False, ports: bool = False
) -> onnx.ModelProto:
    """With `reuse_names` the names are dealt out again, which misleads more than new ones do.

    The model's inputs and outputs keep theirs, unless `ports` is set.
    """
    chance, copy = random.Random(seed), onnx.ModelProto()
    copy.CopyFrom(model)
    graphs = list(graphs_in(copy.graph))
    nodes = [node for graph in graphs for node in graph.node]
    entries = [
        each for g in graphs for part in (g.input, g.output, g.value_info, g.initializer) for each in part
    ]

    def renaming(names: set[str]) -> dict[str, str]:
        old = sorted(names - {""})
        new = old.copy() if reuse_names else [f"{chance.getrandbits(64):x}" for _ in old]
        chance.shuffle(new)
        return {"": "", **dict(zip(old, new, strict=True))}

    node_names = renaming({node.name for node in nodes})
    kept = {} if ports else {each.name: each.name for each in (*copy.graph.input, *copy.graph.output)}
    every = {name for node in nodes for name in node.output} | {each.name for each in entries}
    names = renaming(every - kept.keys()) | kept
    for entry in entries:
        entry.name = names[entry.name]
    for node in nodes:
        node.name = node_names[node.name]
        node.input[:], node.output[:] = [names[n] for n in node.input], [names[n] for n in node.output]
    for graph in graphs:
        graph.node.sort(key=lambda _: chance.random())
        graph.initializer.sort(key=lambda _: chance.random())
    return copy
