"""l5kit's generators of offsets for a perturbation. An offset is (lateral metres, longitudinal metres, radians)."""

from __future__ import annotations

import abc
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = [
    "GaussianRandomGenerator",
    "LambdaRandomGenerator",
    "RandomGenerator",
    "ReplayRandomGenerator",
    "UniformRandomGenerator",
]


class RandomGenerator(abc.ABC):
    """A DataLoader calls a generator once for each perturbed sample, in their order, a few batches in advance.

    For the Gaussian and uniform generators, the loader computes offsets from its seed, the epoch and the sample's
    position. So a resumed epoch repeats the offsets of those two, and of no others.
    """

    @abc.abstractmethod
    def _sample(self) -> NDArray[Any]:
        """One offset."""

    def __call__(self) -> NDArray[Any]:
        return self._sample()


class GaussianRandomGenerator(RandomGenerator):
    def __init__(self, mean: ArrayLike, std: ArrayLike, random_seed: int | None = 0) -> None:
        self.mean = np.array(mean)
        self.std = np.array(std)
        self.rng = np.random.default_rng(random_seed)
        self._seed = 0 if random_seed is None else int(np.random.default_rng(random_seed).integers(2**63))

    def _sample(self) -> NDArray[Any]:
        return np.asarray(self.rng.normal(self.mean, self.std))


class UniformRandomGenerator(RandomGenerator):
    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        self.low = np.array(low)
        self.high = np.array(high)

    def _sample(self) -> NDArray[Any]:
        return np.asarray(np.random.uniform(self.low, self.high))


class ReplayRandomGenerator(RandomGenerator):
    """Returns the rows of `values` in turn, and then raises IndexError."""

    def __init__(self, values: ArrayLike) -> None:
        self._values = np.asarray(values)
        self._taken = 0

    def _sample(self) -> NDArray[Any]:
        if self._taken >= len(self._values):
            raise IndexError(f"all {self._taken} replayed values are used up; give one for each perturbed sample")
        self._taken += 1
        return np.array(self._values[self._taken - 1])


class LambdaRandomGenerator(RandomGenerator):
    def __init__(self, sampling_function: Callable[[], NDArray[Any]]) -> None:
        self.sampling_function = sampling_function

    def _sample(self) -> NDArray[Any]:
        return self.sampling_function()
