"""Each row of the op table against OpenVINO, on dynamic inputs of several sizes."""

import re
from pathlib import Path

import numpy as np
import openvino as ov
import pytest

import explorer
from explorer.dialects.files import read_model
from explorer.dialects.openvino.records import op_kind
from explorer.ops.meaning import UNKNOWN_OP, Trait, meaning
from explorer.shapes.infer import infer
from tests.dialects.openvino.models import ints, model_of, parameter, run
from tests.dialects.openvino.op_cases import NOT_RUN, RESOLVED, SIZED_AT_RUN_TIME
from tests.dialects.openvino.op_parts import floats, make, resized
from tests.dialects.openvino.truth import (
    by_rules_alone,
    exposing_runner,
    name_tensors,
    random_array,
    unresolved,
)
from tests.helpers.shape_truth import wrong_facts


def built(build, shape):
    x = parameter("x", shape)
    ports = [
        port for each in build(x) for port in ([each] if isinstance(each, ov.Output) else each.outputs())
    ]
    return model_of(ports, [x])


def checked(build):
    model = built(build, [-1, 4, -1, -1])
    ports = name_tensors(model)
    graph, exposed = read_model(model), exposing_runner(model, ports)
    inferred, rng = by_rules_alone(graph), np.random.default_rng(0)
    assert not inferred.problems
    assert not infer(graph).problems
    for n, h, w in (1, 1, 1), (2, 5, 3), (3, 2, 8), (1, 7, 6), (2, 6, 1):
        assert not wrong_facts(inferred, exposed({"x": random_array(rng, (n, 4, h, w), np.float32)}))
    return inferred


@pytest.mark.parametrize("name", RESOLVED)
def test_types_are_right_and_resolved(name):
    assert not unresolved(checked(RESOLVED[name]))


@pytest.mark.parametrize("name", SIZED_AT_RUN_TIME)
def test_sizes_known_only_at_run_time_are_not_guessed(name):
    assert all(type_.shape is not None for type_ in unresolved(checked(SIZED_AT_RUN_TIME[name])).values())


@pytest.mark.parametrize("name", [*RESOLVED, *NOT_RUN])
def test_static_types_are_those_of_the_core(name):
    graph = read_model(built((RESOLVED | NOT_RUN)[name], [2, 4, 5, 3]))
    assert not infer(graph).problems
    assert not unresolved(by_rules_alone(graph))


def test_pads_of_the_first_interpolate_are_left_open():
    def build(x):
        return [make("Interpolate", x, ints(5), opset=1, axes=[3], mode="nearest", pads_begin=[0, 0, 1, 0])]

    checked(build)
    assert not infer(read_model(built(build, [2, 4, 5, 3]))).problems


@pytest.mark.parametrize(("length", "is_told"), [(100_001, True), (600_001, False)])
def test_a_scale_that_drifts_on_a_long_axis(length, is_told):
    x = parameter("x", [1, 1, 1, -1])
    model = model_of([resized(x, floats(1, 0.5), "scales", 11)], [x])
    (true,) = run(model, np.zeros((1, 1, 1, length), np.float32))
    told = explorer.load(model).infer_shapes().outputs[0].shape.evaluate({"x_3": length})
    assert (true.shape[3] == length // 2) == is_told
    assert told[3] == (true.shape[3] if is_told else None)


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
