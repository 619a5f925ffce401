"""Seeded weights."""

import numpy as np

from explorer.ir.dtypes import Array


class Weights:
    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def normal(self, *shape: int, scale: float = 0.3) -> Array:
        return (self._random.standard_normal(shape) * scale).astype(np.float32)

    def positive(self, *shape: int) -> Array:
        return self._random.uniform(0.5, 1.5, shape).astype(np.float32)
