"""Where a model's time goes: a runtime's kernels, each with the nodes that it stands for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from explorer.ir.dtypes import is_float
from explorer.ir.graph import Graph
from explorer.ir.types import Shape
from explorer.ir.variables import variables
from explorer.plugins.backend import BACKENDS
from explorer.plugins.profiler import Timed
from explorer.runtime.continuing import next_token
from explorer.runtime.errors import InputError, RunError
from explorer.runtime.generate import RECIPES, Recipe, first_accepted, generate_inputs
from explorer.runtime.inputs import Feed, GivenInputs, input_sequence, make_feed
from explorer.runtime.profiling import Timing, time_models
from explorer.runtime.program import Settings
from explorer.runtime.slots import find_slots
from explorer.session.measurements.profiling.attribution import Names, Share, attribute, plain_names
from explorer.session.measurements.profiling.comparison import compare_times
from explorer.session.measurements.profiling.result import Kernel, Profile, quartiles
from explorer.session.measurements.profiling.tagging import tagged, tagged_names, untagged
from explorer.session.measurements.profiling.work import Work, fallback
from explorer.shapes.infer import inferred_aside
from explorer.support.arguments import whole_number
from explorer.support.errors import ArgumentError, ModelError

_SAME_MODEL = 0.5  # The least share of a profile's time that must be of kernels whose names the model has.


def measure_profile(
    graph: Graph,
    baseline: Graph | None,
    inputs: GivenInputs,
    settings: Settings,
    threads: int | None = None,
    repeats: int | None = None,
    seed: int = 0,
) -> Profile:
    """With a baseline, the two are timed in turns, on the same inputs."""
    for name, number in ("threads", threads), ("repeats", repeats):
        if number is not None and whole_number(number, name) < 1:
            raise ArgumentError(f"{name} is at least 1")
    graphs = [graph] if baseline is None else [graph, baseline]

    def measure(inferences: Sequence[Mapping[str, Any]]) -> Profile:
        phases = _phases(graph, inferences)
        feeds = [[make_feed(each, given) for given in phases.values()] for each in graphs]
        try:
            timings = time_models([*zip(map(tagged, graphs), feeds, strict=True)], settings, threads, repeats)
        except RunError as error:
            message = reduce(lambda text, each: untagged(each, text), graphs, str(error))
            raise type(error)(message) from error.__cause__
        profiles = [
            [_profile(each, settings, *parts) for parts in zip(phases, own_feeds, own, strict=True)]
            for each, own_feeds, own in zip(graphs, feeds, timings, strict=True)
        ]
        found = profiles[0]
        if baseline is not None:
            found = [
                replace(now, baseline=was, comparison=compare_times(was.runs, now.runs))
                for now, was in zip(*profiles, strict=True)
            ]
        return replace(found[0], later=found[1:])

    if (given := input_sequence(graph, inputs)) is not None:
        return replace(measure(given), inputs=given)
    random = np.random.default_rng(whole_number(seed, "seed"))
    recipes = default_recipe(graph), *RECIPES[1:]
    return first_accepted(
        recipes, lambda each: measure([generate_inputs(graph, random, each, find_slots(graph), {})])
    )[1]


def default_recipe(graph: Graph) -> Recipe:
    """A batch of one, at a usual size for an image or a text."""
    types = [graph.type(key) for key in graph.required_inputs]
    are_floats = all(each.dtype is not None and is_float(each.dtype) for each in types)
    return Recipe(1, 224 if are_floats and any(len(each.shape or ()) == 4 for each in types) else 64)


def read_profile(graph: Graph, path: Path, inputs: GivenInputs = None) -> Profile:
    """One that a runtime wrote elsewhere. The inputs only give sizes, for the kernels' FLOPs and bytes."""
    if not path.is_file():
        raise ModelError(f"{path}: no such file")
    for backend in BACKENDS.working():
        if backend.profiler and (kernels := backend.profiler.read_file(path)) is not None:
            break
    else:
        raise ModelError(f"{path}: not a profile; give a runtime's JSON events or its execution graph's XML")
    names, given = plain_names(graph), input_sequence(graph, inputs)
    own = [each for each in kernels if not (each.may_be_overhead or each.is_idle)]
    strangers = [each for each in own if not _is_of(inferred_aside(graph), names, each)]
    lost, total = (sum(sum(each.seconds) for each in part) for part in (strangers, own))
    if lost > _SAME_MODEL * total or len(strangers) == len(own):
        example = f", such as the {strangers[0].op} '{strangers[0].name}'" if strangers else ""
        raise InputError(
            f"{path} is a profile of another model: {graph.header.title} lacks its kernels' nodes{example}"
        )
    timing = Timing(f"{backend.name}, from {path.name}", (), kernels)
    feed = make_feed(graph, given[0]) if given else {}
    providers = {each.provider for each in kernels} - {"CPU", ""}
    return _built(graph, Settings(device=min(providers, default=None)), "", feed, timing, names, str)


def _is_of(graph: Graph, names: Names, kernel: Timed) -> bool:
    """Exporters number their nodes, so a name alone may be another model's. The sizes must fit too."""
    nodes = [graph.nodes[key] for name in (*kernel.origins, kernel.name) for key in names.nodes(name)]
    shapes = [graph.type(key).shape for node in nodes for key in node.results]
    if not kernel.shape or not shapes:
        return bool(nodes)

    def fits(shape: Shape | None) -> bool:
        fixed = [dim for dim in shape or () if isinstance(dim, int)]
        if shape is not None and len(fixed) == len(shape) and prod(fixed) == prod(kernel.shape):
            return True
        # Channels may be padded to whole blocks, and a matrix product may flatten all but the last axis.
        asked = fixed[-1:] if shape and len(kernel.shape) < len(shape) else fixed
        return all({dim, -(-dim // 8) * 8, -(-dim // 16) * 16} & {*kernel.shape} for dim in asked)

    return any(map(fits, shapes))


def _phases(graph: Graph, inferences: Sequence[Mapping[str, Any]]) -> dict[str, Mapping[str, Any]]:
    """The inferences by name. A stateful model that is given one also runs the next."""
    if not variables(graph):
        return {f"input {at + 1}" * (len(inferences) > 1): each for at, each in enumerate(inferences)}
    first = {graph.values[key].name: array for key, array in make_feed(graph, inferences[0]).items()}
    token = next_token(graph, first)
    if len(inferences) == 1:
        inferences = [first, token or first]
    names = ["prompt", "token"] if token else ["first inference", "next inference"]
    names += [f"{names[1]} {at}" for at in range(2, len(inferences))]
    return dict(zip(names, inferences, strict=False))


def _profile(graph: Graph, settings: Settings, phase: str, feed: Feed, timing: Timing) -> Profile:
    return _built(graph, settings, phase, feed, timing, tagged_names(graph), partial(untagged, graph))


def _built(
    graph: Graph,
    settings: Settings,
    phase: str,
    feed: Feed,
    timing: Timing,
    names: Names,
    spell: Callable[[str], str],
) -> Profile:
    shares = attribute(graph, timing.kernels, names)
    ran = [(each, share) for each, share in zip(timing.kernels, shares, strict=True) if not each.is_idle]
    shapes = {
        graph.values[key].name: np.shape(array)
        for key, array in feed.items()
        if isinstance(array, np.ndarray)
    }
    work = Work(graph, shapes, timing.states, [share for _, share in ran])

    def kernel(at: int, timed: Timed, share: Share) -> Kernel:
        low, middle, high = quartiles(timed.seconds)
        told = timed.implementation, timed.precision, timed.provider
        fell_back = "" if share.is_overhead else fallback(graph, settings, timed, share.nodes)
        return Kernel(
            spell(timed.name),
            timed.op,
            middle,
            (low, high),
            share.nodes,
            *told,
            share.is_overhead,
            fell_back,
            at,
            work,
        )

    kernels = sorted((kernel(at, *each) for at, each in enumerate(ran)), key=lambda each: -each.seconds)
    return Profile(graph, timing.runtime, phase, shapes, timing.seconds, kernels, work)
