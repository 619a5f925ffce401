"""Time reading and inferring the stateful SmolLM2, and check every inferred type against OpenVINO.

    python -m benchmarks.openvino_shapes MODELS_FOLDER [--repeat 5]

The check exposes every intermediate and runs several sequences of inferences, so that the caches grow.
"""

import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.models import present
from benchmarks.timing import best_seconds, command_line
from explorer.dialects.files import read_model
from explorer.ir.variables import variable_type, variables
from explorer.shapes.infer import infer
from explorer.shapes.report import resolved_share
from tests.dialects.openvino.models import CORE
from tests.dialects.openvino.truth import by_rules_alone, exposing_runner, name_tensors
from tests.helpers.shape_truth import wrong_facts

# Each is a sequence of (batch, new tokens).
_SEQUENCES = [[(1, 1), (1, 1), (1, 3)], [(2, 5), (2, 1), (3, 2), (1, 1)]]


def measure(path: Path, repeat: int) -> None:
    graph, model = read_model(path), CORE.read_model(path)
    for name, job in {
        "read": lambda: read_model(path),
        "infer": lambda: infer(graph),
        "OpenVINO read_model": lambda: CORE.read_model(path),
        "OpenVINO validate_nodes_and_infer_types": model.validate_nodes_and_infer_types,
    }.items():
        print(f"{name}: {best_seconds(job, repeat, time.perf_counter):.3f} s")


def check(path: Path) -> bool:
    model = CORE.read_model(path)
    # The weights' own conversions would be 540 MB of outputs, with nothing dynamic about them.
    ports = {
        name: port
        for name, port in name_tensors(model).items()
        if not any(key.startswith("decompression") for key in port.get_node().get_rt_info())
    }
    graph = by_rules_alone(read_model(model))
    print("resolved: {} of {}".format(*resolved_share(graph)))
    print("variables:", dict(Counter(variable_type(graph, each) for each in variables(graph).values())))
    wrong = []
    for sequence in _SEQUENCES:
        run, seen = exposing_runner(model, ports), 0
        for batch, tokens in sequence:
            feed = {
                "input_ids": np.ones((batch, tokens), np.int64),
                "attention_mask": np.ones((batch, seen + tokens), np.int64),
                "position_ids": np.tile(np.arange(seen, seen + tokens), (batch, 1)),
                "beam_idx": np.zeros(batch, np.int32),
            }
            wrong += wrong_facts(graph, run(feed))
            seen += tokens
    print(
        f"wrong: {len(wrong)} of {len(ports)} tensors in {sum(map(len, _SEQUENCES))} inferences",
        *wrong[:10],
        sep="\n",
    )
    return not wrong


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("--repeat", type=int, default=5)
    options = parser.parse_args()
    for _, path in present(options.models, ["smollm2"]):
        measure(path, options.repeat)
        sys.exit(not check(path))


if __name__ == "__main__":
    main()
