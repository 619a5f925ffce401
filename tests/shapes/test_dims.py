import copy
import itertools
import operator
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from explorer.ir import dims
from explorer.ir.types import UNKNOWN_TYPE, Shape, Type

n, m = dims.symbol("n"), dims.symbol("m")
NAMES = {"n": n, "m": m}
F32 = np.dtype("f4")


def stretch(a, b):
    if min(a, b) < 0 or (a != b and 1 not in (a, b)):
        raise ArithmeticError
    return b if a == 1 else a


OPERATIONS = {
    "+": (operator.add, operator.add),
    "-": (operator.sub, operator.sub),
    "*": (operator.mul, operator.mul),
    "//": (dims.floor_divide, operator.floordiv),
    "%": (dims.modulo, operator.mod),
    "ceil": (dims.ceil_divide, lambda a, b: -(-a // b)),
    "min": (dims.minimum, min),
    "max": (dims.maximum, max),
    "broadcast": (dims.broadcast, stretch),
    "or": (lambda a, b: dims.choose(a, a, b), lambda a, b: a if a > 0 else b),
}
trees = st.recursive(
    st.sampled_from(["n", "m", "n", "m", -2, 1, 2, 3, 4]),
    lambda inner: st.tuples(st.sampled_from(list(OPERATIONS)), inner, inner),
    max_leaves=9,
)


def build(tree, leaves, side):
    if not isinstance(tree, tuple):
        return leaves.get(tree, tree)
    result = OPERATIONS[tree[0]][side](build(tree[1], leaves, side), build(tree[2], leaves, side))
    if result is None:
        raise ArithmeticError
    return result


@given(trees)
@settings(max_examples=1200)
def test_simplifying_keeps_the_value_and_bounds_hold(tree):
    for sizes in itertools.product((0, 1, 2, 7), (0, 1, 2, 5)):
        try:
            truth = build(tree, dict(zip("nm", sizes, strict=True)), 1)
        except ArithmeticError:
            continue
        dim = build(tree, NAMES, 0)
        value = dims.substitute(
            dim,
            {
                part: size
                for name, size in zip((n, m), sizes, strict=True)
                for part in dims.symbol_atoms(name)
            },
        )
        for claim in dim, value:
            assert dims.lowest(claim) <= truth <= dims.highest(claim)
        assert value == truth or dims.is_anonymous(dim)
        if not dims.is_anonymous(dim):
            assert dims.parse(str(dim), dict(zip("nm", sizes, strict=True))) in (truth, None)


@pytest.mark.parametrize(
    ("text", "simplest"),
    [
        ("m + n - m", "n"),
        ("(n - 1) // 2 + 1", "(n + 1) // 2"),
        ("((n + 1) // 2 + 1) // 2", "(n + 3) // 4"),
        ("floor(n/2 + 1/2)", "(n + 1) // 2"),
        ("768*n*m // (64*n)", "12*m"),
        ("(n*n + n*m) // (n + m)", "n"),
        ("Min(n, n + m)", "n"),
        ("max(n - n // 2, 0) + n // 2", "n"),
        ("broadcast(n, min(n, 512))", "n"),
        ("broadcast(n, broadcast(m, n))", "broadcast(m, n)"),
        ("broadcast(n, 2*m)", "2*m"),
        ("broadcast(n, 5)", "5"),
        ("min(n, 1)", "min(n, 1)"),
    ],
)
def test_canonical_forms(text, simplest):
    assert str(dims.parse(text, NAMES)) == simplest


@pytest.mark.parametrize(
    "text", ["n + k", "n / 2", "n.real", "__import__('os')", "n ** 99", "n // 0", "(" * 300, "a\0", "1.5"]
)
def test_other_text_is_no_expression(text):
    assert dims.parse(text, NAMES) is None


def test_anonymous_dims_are_never_proven_equal():
    unknown = dims.UNKNOWN_DIM
    assert not dims.same(unknown, unknown)
    assert unknown - unknown != 0
    assert dims.interval(1, 3) * 2 + 1 == dims.interval(3, 7)


def test_evaluation_says_none_where_it_cannot_tell():
    shape = Shape([n + 1, m, 3, dims.UNKNOWN_DIM, dims.symbol("n + 2"), dims.broadcast(n, m)])
    assert shape.evaluate({"n": np.int64(4)}) == (5, None, 3, None, 6, 4)
    assert dims.evaluate(dims.broadcast(n, m), {"n": 2, "m": 3}) is None


def test_a_runaway_expression_gives_way_to_its_bounds():
    dim = n
    for _ in range(2000):
        dim = dims.floor_divide(dim * dim + m, 3) + 1
    assert dims.is_anonymous(dim)
    assert dims.lowest(dim) >= 1


def test_copies_are_equal():
    dim = dims.minimum(dims.floor_divide(n + 1, 2), m) * 3
    assert pickle.loads(pickle.dumps(dim)) == copy.deepcopy(dim) == dim


def test_types_merge_relax_and_join():
    wide, narrow = Type(None, Shape([dims.interval(1, 8), n])), Type(F32, Shape([dims.interval(4, 16), 3]))
    assert wide.merge(narrow) == Type(F32, Shape([dims.interval(4, 8), 3]))
    assert wide.join(narrow) == Type(None, Shape([dims.interval(1, 16), dims.UNKNOWN_DIM]))
    assert not wide.compatible(Type(F32, Shape([9, 1])))
    assert not narrow.compatible(Type(np.dtype("f8"), narrow.shape))
    assert not Type(F32, Shape()).compatible(narrow)
    assert Type(F32).relaxes(narrow)
    assert UNKNOWN_TYPE.relaxes(narrow)
    assert not narrow.relaxes(Type(F32))
    assert Type(F32, Shape([dims.interval(1, 8)])).relaxes(Type(F32, Shape([4])))


def test_a_choice_goes_where_its_arms_meet_at_zero():
    n = dims.symbol("n")
    assert dims.choose(n, 0, -n) == 0
    assert dims.choose(n, n, 3 * n) == n
    assert dims.evaluate(dims.choose(n, n, 8), {"n": 0}) == 8
