"""Measuring a graph against arrays that any framework gave, named after its tensors or its modules."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph
from explorer.ir.provenance import Scope, path_scope
from explorer.ir.records import MAIN, ValueId
from explorer.ops.places import place_of
from explorer.runtime.distance import Distance, are_comparable
from explorer.runtime.errors import InputError
from explorer.runtime.executor import Executor
from explorer.runtime.inputs import input_names, listing, make_feed, read_arrays
from explorer.session.measurements.capture import varying_values
from explorer.session.measurements.errors import LayerError
from explorer.session.measurements.reference.result import ReferenceErrors
from explorer.support.arguments import user_path
from explorer.support.errors import ArgumentError


def measure_arrays(
    executor: Executor, reference: object, inferences: Sequence[Mapping[str, Any]] | None
) -> ReferenceErrors:
    """A list of references goes with a list of inputs. Without inputs, the references must hold them."""
    graph, state, fed = executor.graph, dict[str, Array](), input_names(executor.graph)
    references = reference if isinstance(reference, list | tuple) else [reference]
    if not references or (inferences is not None and len(references) != len(inferences)):
        raise InputError(
            "give as many references as inputs: a dict of arrays, or an .npz, for each inference"
        )
    names = _Names(graph)
    local, total = defaultdict[ValueId, Distance](Distance), defaultdict[ValueId, Distance](Distance)
    unmatched, notes = dict[str, None](), dict[ValueId, str]()
    for at, given in enumerate(map(_arrays, references)):
        feed = make_feed(
            graph, inferences[at] if inferences else {key: given[key] for key in given if key in fed}
        )
        options = {name: names.values(name) for name in given if name not in fed}
        if not any(options.values()):
            raise InputError(f"{graph.header.title} has no tensor or module like {names.hint(list(options))}")
        turn = executor.infer(feed, state, {key for keys in options.values() for key in keys})
        state, right = {**state, **turn.written}, dict[ValueId, Array]()
        for name, keys in options.items():
            array = given[name]
            if alike := [key for key in keys if are_comparable(array, turn.values[key])]:
                key = min(alike, key=lambda key: Distance().add(array, turn.values[key]).error)
                total[key].add(array, turn.values[key])
                right[key] = array.astype(turn.values[key].dtype, copy=False)
            elif len(keys) == 1 and np.size(turn.values[keys[0]]) != array.size:
                local[keys[0]].is_broken = total[keys[0]].is_broken = True
                notes[keys[0]] = (
                    f"its shape is {list(np.shape(turn.values[keys[0]]))}, not {list(array.shape)}"
                )
            else:
                unmatched[name] = None
        reads = {key: turn.values[key] for slot in executor.slots.values() for key in slot.reads}
        known = {**feed, **reads, **right}
        for key, array in right.items():
            if (node := graph.producer(key)) is not None and key not in reads:
                before = {each: known[each] for each in graph.stops(graph.reads(node), known)}
                local[key].add(array, executor.compute(before, [key])[key])
    layers = [
        LayerError.of(graph, node, key, local[key], total[key], note=notes.get(key, ""))
        for node in graph.order()
        for key in node.results
        if key in local
    ]
    if not layers:
        raise InputError(
            f"{graph.header.title}: no array has its tensor's shape and kind: {listing(unmatched)}"
        )
    return ReferenceErrors(
        graph, {key: each.error for key, each in total.items()}, layers, unmatched=[*unmatched]
    )


def _arrays(given: object) -> dict[str, Array]:
    if isinstance(given, str | os.PathLike):
        given = read_arrays(user_path(given))
    if not isinstance(given, Mapping):
        raise ArgumentError(
            f"a reference is a module, a dict of arrays by name, or an .npz, not a {type(given).__name__}"
        )
    arrays = {}
    for name, data in given.items():
        try:
            arrays[str(name)] = np.asarray(data.detach() if hasattr(data, "detach") else data)
        except (ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"the reference '{name}' cannot be read as an array: {error}") from error
    return arrays


class _Names:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._tensors = graph.by_name(value.id for value in graph.values if value.block == MAIN)
        self._results = defaultdict[Scope, list[ValueId]](list)  # What leaves each scope.
        scopes = {node.id: place_of(graph, node).scope for node in graph.order()}
        for key in varying_values(graph):
            scope = scopes[node.id] if (node := graph.producer(key)) else ()
            readers = [scopes[graph.lifted(each).id] for each in graph.readers(key)] + [()] * graph.is_output(
                key
            )
            for depth in range(1, len(scope) + 1):
                if any(each[:depth] != scope[:depth] for each in readers):
                    self._results[scope[:depth]].append(key)

    def values(self, name: str) -> Sequence[ValueId]:
        """The tensor of this name, or else the results of the module."""
        return [self._tensors[name]] if name in self._tensors else self._results.get(path_scope(name), ())

    def hint(self, names: Sequence[str]) -> str:
        known = [*self._tensors, *map(".".join, self._results)]
        close = get_close_matches(names[0], known, 1) if names else []
        return (listing([repr(each) for each in names], most=3) or "the reference's") + "".join(
            f"; did you mean '{each}'?" for each in close
        )
