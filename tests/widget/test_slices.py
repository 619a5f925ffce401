import base64
import json

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import to_builtins

from explorer.ir.dtypes import opaque_dtype
from explorer.view.queries.slices import View, array_slice


def cells(found):
    json.dumps(to_builtins(found), allow_nan=False)
    numbers = np.frombuffer(base64.b64decode(found.data), "<f8" if found.wide else "<f4")
    return numbers.reshape(found.height, found.width)


@given(st.lists(st.integers(1, 4), min_size=2, max_size=5), st.randoms(use_true_random=False))
def test_any_two_axes_of_any_rank(shape, random):
    array = np.arange(np.prod(shape)).reshape(shape)
    rows, columns = random.sample(range(len(shape)), 2)
    at = [0 if axis in (rows, columns) else random.randrange(size) for axis, size in enumerate(shape)]
    found = cells(array_slice(array, View(rows, columns, at, None)))
    assert found.shape == (shape[rows], shape[columns])
    for (row, column), value in np.ndenumerate(found):
        index = list(at)
        index[rows], index[columns] = row, column
        assert value == array[tuple(index)]


def test_a_large_plane_keeps_its_outliers_and_can_be_zoomed():
    array = np.full((1000, 700), 0.5, np.float32)
    array[999, 699], array[17, 3], array[500, 350] = -9, np.nan, np.inf
    found = array_slice(array)
    (down, across), pooled = found.steps, cells(found)
    assert max(pooled.shape) <= 128
    assert pooled[-1, -1] == -9 and pooled[500 // down, 350 // across] == np.inf
    assert np.argwhere(np.isnan(pooled)).tolist() == [[17 // down, 0]]
    zoomed = array_slice(array, View(found.view.rows, found.view.columns, [990, 690], 32))
    assert np.array_equal(cells(zoomed), array[990:, 690:])


def test_the_difference_of_a_grown_cache_is_its_new_part():
    written = np.random.default_rng(0).normal(size=(1, 2, 5, 3)).astype(np.float32)
    expected = np.concatenate([np.zeros((4, 3)), written[0, 0, 4:]])
    assert np.array_equal(cells(array_slice(written, minus=written[:, :, :4])), expected)
    assert np.array_equal(cells(array_slice(written, minus=written[:, :, :0])), written[0, 0])


def test_unsigned_differences_do_not_wrap():
    assert cells(array_slice(np.array([1], np.uint8), minus=np.array([3], np.uint8))).tolist() == [[-2]]


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (np.array(3.5), [[3.5]]),
        (np.array([True, False]), [[1, 0]]),
        (np.array([2**24 + 1], np.int32), [[2**24 + 1]]),
        (np.array([[1.5], [2]], ml_dtypes.bfloat16), [[1.5], [2]]),
        (np.array([-3], ml_dtypes.int4), [[-3]]),
        (np.array([3 + 4j], np.complex64), [[5]]),
        (np.array([7], np.uint8).view(opaque_dtype("nf4")), [[7]]),
        (np.zeros((2, 0, 3)), []),
    ],
)
def test_every_kind_of_element(array, expected):
    assert cells(array_slice(array)).tolist() == expected


def test_strings_are_sent_as_text():
    assert array_slice(np.array(["<b>", "é"], object)).data == ["<b>", "é"]


def test_a_view_of_another_shape_is_made_to_fit():
    array, view = np.arange(12).reshape(2, 2, 3), View(1, 2, [9, 0, 0], None)
    assert np.array_equal(cells(array_slice(array, view)), array[1])
    assert np.array_equal(cells(array_slice(array[0], view)), array[0])
