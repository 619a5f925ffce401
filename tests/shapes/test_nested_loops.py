"""An inner loop starts from what it lost in the outer one's last round. That must cost no knowledge."""

import random
from itertools import count

import numpy as np
import pytest

from benchmarks.graphs import nested
from explorer.dialects.files import read_model
from explorer.ir import dims
from explorer.ops import control
from explorer.shapes.infer import infer
from explorer.shapes.walker import Walker
from tests.helpers.shape_truth import exposing_runner, inferred, type_of, wrong_facts


@pytest.fixture
def rounds(monkeypatch):
    done, run = [], Walker._run_block
    monkeypatch.setattr(Walker, "_run_block", lambda *given: done.append(1) or run(*given))
    return done


def test_twenty_levels_take_few_rounds_and_lose_no_shape(rounds):
    graph = infer(read_model(nested(1, depth=20)))
    assert len(rounds) < 20**2
    assert type_of(graph, "layers0__level20__out") == type_of(graph, "x1") == "f32[batch, length, 8]"


def test_the_facts_of_a_nest_hold_in_a_run():
    model = nested(1, depth=4)
    assert not wrong_facts(infer(read_model(model)), exposing_runner(model)({"x0": np.ones((2, 3, 8), "f")}))


def test_loops_nested_through_functions_that_each_fill_a_list(rounds):
    function = """<domain: "local", opset_import: ["": 19, "local": 1]> F{0} (x, around) => (y) {{
        one = Constant<value = int64 {{1}}>()  empty = SequenceEmpty()
        counted, list = Loop<body = b (int64 i, bool go, int64 k, seq(float[]) held)
        => (bool on, int64 next, seq(float[]) more) {{
            on = Identity(go)  next = Add(k, one)  sum = Add(k, around)
            inner = {1}  more = SequenceInsert(held, inner)
        }}>(around, , one, empty)
        y = SequenceAt(list, one) }}"""
    calls = [*(f"local.F{level + 1}(x, sum)" for level in range(15)), "Relu(x)"]
    graph = inferred(
        "g (float[n, 3] x) => (float[] y) <int64 two = {2}> { y = local.F0(x, two) }",
        functions="\n".join(function.format(*each) for each in enumerate(calls)),
    )
    assert type_of(graph, "y") == "f32[n, 3]"
    assert len(rounds) < 5 * 16**2


def random_nest(chance):
    """Loops and Ifs over matrices that are kept, grown, turned, cut, swapped and put in lists."""
    serial = count()
    ops = ["Relu({0})", "Concat<axis=0>({0}, {0})", "Transpose({0})", "Slice({0}, zero, two, zero)"]
    ops += ["Tile({0}, wider)", "Identity({0})"]

    def lines(known, depth):
        text = ""
        for _ in range(chance.randint(1, 3)):
            at, (a, b), roll = (
                f"v{next(serial)}",
                chance.choices(known[-4:] + known[:2], k=2),
                chance.random(),
            )
            if depth and roll < 0.55:
                inner = [*known, f"{at}p", f"{at}q"]
                body = lines(inner, depth - 1)
                p, q, put = (chance.choice([own, *inner[-3:]]) for own in (f"{at}p", f"{at}q", a))
                text += f"""{at}e = SequenceEmpty()  {at}, {at}b, {at}l = Loop<body = b (
                    int64 {at}i, bool {at}g, float[] {at}p, float[] {at}q, seq(float[]) {at}h) => (
                    bool {at}o, float[] {at}r, float[] {at}s, seq(float[]) {at}m) {{ {body}
                    {at}o = Identity({at}g)  {at}r = Relu({p})  {at}s = Relu({q})
                    {at}m = SequenceInsert({at}h, {put}) }}>(trips, , {a}, {b}, {at}e)
                    {at}t = SequenceAt({at}l, trips) """
                known += [f"{at}t", f"{at}b"]
            elif roll < 0.7:
                text += f"""{at}z = Size({a})  {at}c = Less({at}z, seven)  {at} = If<
                    then_branch = t () => (float[] {at}t) {{ {at}t = Relu({a}) }},
                    else_branch = e () => (float[] {at}e) {{ {at}e = Relu({b}) }}>({at}c) """
            else:
                text += f"{at} = {chance.choice(ops).format(a)} "
            known.append(at)
        return text

    known = ["x", "w"]
    return f"""g (float[n, 3] x, float[2, 3] w, int64 trips) => (float[] y)
        <int64[1] zero = {{0}}, int64[1] two = {{2}}, int64[2] wider = {{1, 2}}, int64 seven = {{7}}>
        {{ {lines(known, 3)} y = Relu({known[-1]}) }}"""


def knowledge(graph):
    """Each value's sizes at one choice of the symbols, which go by their origins since names may differ."""

    def size(dim):
        atoms = dims.symbol_atoms(dim)
        return "?" if dims.is_anonymous(dim) else sorted((each.origin or 0) for each in atoms) or dim

    return {each.name: [*map(size, graph.type(each.id).shape or ())] for each in graph.values}


@pytest.mark.parametrize("seed", range(40))
def test_as_much_is_known_as_when_each_loop_starts_afresh(seed, monkeypatch):
    text = random_nest(random.Random(seed))
    found = knowledge(inferred(text))
    monkeypatch.setattr(control, "settle_loop", lambda _, *given: control.settle(*given))
    monkeypatch.setattr(Walker, "_through_bodies", Walker._run_bodies)
    assert found == knowledge(inferred(text))
