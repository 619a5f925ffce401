"""Time `explorer.compare` against loading the two models.

    python benchmarks/compare.py MODEL.onnx... [--against OTHER.onnx] [--repeat 3]

Each model is compared with its onnxslim output (or OTHER), and with a copy whose names are scrambled
and whose nodes are reordered. The time includes loading both and the diff.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import onnx

import explorer


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def scrambled(model: onnx.ModelProto, seed: int = 0, reuse_names: bool = False) -> onnx.ModelProto:
    """With `reuse_names` the names are dealt out again, which misleads more than new ones do."""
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
    names = renaming({name for node in nodes for name in node.output} | {each.name for each in entries})
    for entry in entries:
        entry.name = names[entry.name]
    for node in nodes:
        node.name = node_names[node.name]
        node.input[:], node.output[:] = [names[n] for n in node.input], [names[n] for n in node.output]
    for graph in graphs:
        graph.node.sort(key=lambda _: chance.random())
        graph.initializer.sort(key=lambda _: chance.random())
    return copy


def best_seconds(job: Callable[[], object], repeat: int) -> float:
    times = []
    for _ in range(repeat):
        start = time.process_time()
        result = job()
        times.append(time.process_time() - start)
        del result
    return min(times)


def measure(before: Path, after: Path, repeat: int) -> str:
    load = best_seconds(lambda: (explorer.load(before), explorer.load(after)), repeat)
    both = best_seconds(lambda: explorer.compare(before, after).diff(), repeat)
    summary = repr(explorer.compare(before, after).diff()).partition("\n")[0]
    return f"{load * 1e3:10,.0f}{both * 1e3:10,.0f}{both / load:7.1f}  {summary}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--against", type=Path)
    parser.add_argument("--repeat", type=int, default=3)
    options = parser.parse_args()
    print(f"{'CPU ms':36}{'load both':>10}{'compare':>10}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as folder:
        for path in options.models:
            slim, other = Path(folder, "onnxslim.onnx"), Path(folder, "scrambled.onnx")
            if not options.against:
                explorer.trace(path, "onnxslim").graph.save(slim)
            onnx.save(scrambled(onnx.load(path)), other)
            for after in options.against or slim, other:
                print(f"{path.name:18}{after.stem:18}{measure(path, after, options.repeat)}", flush=True)


if __name__ == "__main__":
    main()
