"""The running distance agrees with numpy on the whole."""

import math

import numpy as np
import pytest

from explorer.runtime.distance import Distance


@pytest.mark.parametrize("scale", [1, 1e-30, 1e25])
def test_parts_add_up_to_the_whole(scale):
    random = np.random.default_rng(0)
    was = (random.standard_normal((3, 100_000)) * scale).astype("f4")
    now = (was + random.standard_normal(was.shape) * scale / 10).astype("f4")
    distance = Distance()
    for pair in zip(was, now, strict=True):
        distance.add(*pair)
    a, b = was.astype("f8").ravel(), now.astype("f8").ravel()
    error = np.linalg.norm(b - a) / np.linalg.norm(a)
    assert distance.error == pytest.approx(error, rel=1e-5)
    assert distance.sqnr_db == pytest.approx(-20 * np.log10(error), rel=1e-5)
    assert distance.cosine == pytest.approx(a @ b / np.linalg.norm(a) / np.linalg.norm(b), rel=1e-5)


def test_masks_and_shared_nans_are_left_out_and_a_new_nan_is_infinite():
    was = np.float32([-3e38, np.nan, 2])
    assert Distance().add(was, np.float16([-65504, np.nan, 3])).error == 0.5
    assert Distance().add(was, np.float32([-3e38, np.nan, np.nan])).error == math.inf
    assert not Distance().add(was, was[:2]).is_comparable
