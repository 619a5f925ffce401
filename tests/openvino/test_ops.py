"""Each row of the op table against OpenVINO, on dynamic inputs of several sizes."""

import re
from pathlib import Path

import numpy as np
import openvino as ov
import pytest

from explorer.dialects.files import read_model
from explorer.dialects.openvino.records import op_kind
from explorer.ops.meaning import UNKNOWN_OP, Trait, meaning
from explorer.shapes.infer import infer
from tests.openvino.models import (
    model_of,
    parameter,
)
from tests.openvino.op_cases import RESOLVED, SIZED_AT_RUN_TIME
from tests.openvino.truth import by_rules_alone, exposing_runner, name_tensors, random_array, unresolved
from tests.support.shape_truth import wrong_facts


def checked(build):
    x = parameter("x", [-1, 4, -1, -1])
    made = build(x)
    model = model_of(
        [port for each in made for port in ([each] if isinstance(each, ov.Output) else each.outputs())], [x]
    )
    ports = name_tensors(model)
    graph, run = read_model(model), exposing_runner(model, ports)
    inferred, rng = by_rules_alone(graph), np.random.default_rng(0)
    assert not inferred.problems
    assert not infer(graph).problems
    for n, h, w in (1, 1, 1), (2, 5, 3), (3, 2, 8), (1, 7, 6), (2, 6, 1):
        assert not wrong_facts(inferred, run({"x": random_array(rng, (n, 4, h, w), np.float32)}))
    return inferred


@pytest.mark.parametrize("name", RESOLVED)
def test_types_are_right_and_resolved(name):
    assert not unresolved(checked(RESOLVED[name]))


@pytest.mark.parametrize("name", SIZED_AT_RUN_TIME)
def test_sizes_known_only_at_run_time_are_not_guessed(name):
    assert all(type_.shape is not None for type_ in unresolved(checked(SIZED_AT_RUN_TIME[name])).values())


def test_every_op_of_the_standard_opsets_has_a_row():
    tables = list(Path(ov.__file__).parent.glob("include/openvino/opsets/opset*_tbl.hpp"))
    if not tables:
        pytest.skip("this build of OpenVINO ships no headers")
    kinds = [
        op_kind({"Constant": "Const"}.get(name, name), table.name.removesuffix("_tbl.hpp"))
        for table in tables
        for name in re.findall(r"^_OPENVINO_OP_REG\((\w+),", table.read_text(), re.MULTILINE)
    ]
    assert {kind.name for kind in kinds if kind.version <= 16 and meaning(kind) is UNKNOWN_OP} == set()


def test_traits():
    traits = {
        name: meaning(op_kind(name, "opset13")).traits for name in ("Assign", "ReadValue", "Multinomial")
    }
    assert traits == {"Assign": Trait.SINK, "ReadValue": Trait.NONE, "Multinomial": Trait.RANDOM}
    assert meaning(op_kind("Add", "extension")) is UNKNOWN_OP
