"""Hands a dataset's AckermanPerturbation to the native loader."""

from __future__ import annotations

import numbers
import weakref
from typing import Any

from .. import _native
from .._arguments import as_offset
from ..kinematic import AckermanPerturbation
from ..random import GaussianRandomGenerator, UniformRandomGenerator

_by_number: weakref.WeakValueDictionary[int, SharedPerturbation] = weakref.WeakValueDictionary()


class SharedPerturbation:
    """The native perturbation that a dataset's samples refer to. It has no effect until `update` is called."""

    def __init__(self) -> None:
        self._native = _native.Perturbation()
        self.generators: dict[int, Any] = {}  # By id(). A running epoch may still use a replaced generator.
        _by_number[id(self)] = self

    def apply(self, samples: _native.Dataset) -> _native.Dataset:
        return self._native.apply(samples)

    def update(self, perturbation: AckermanPerturbation | None) -> None:
        if checked_perturbation(perturbation) is None or perturbation is None:
            self._native.set_chance(0, 0)
            return
        generator = perturbation.random_offset_generator
        if type(generator) is GaussianRandomGenerator:
            mean, std = as_offset("mean", generator.mean), as_offset("std", generator.std)
            self._native.set_gaussian(mean, std, generator._seed)
        elif type(generator) is UniformRandomGenerator:
            self._native.set_uniform(as_offset("low", generator.low), as_offset("high", generator.high))
        else:
            self._native.set_generator(id(self), id(generator))
            self.generators[id(generator)] = generator
        for number in set(self.generators).difference(self._native.generators_in_use()):
            self.generators.pop(number, None)
        self._native.set_chance(float(perturbation.perturb_prob), float(perturbation.min_displacement))


def own_generator_of(perturbation: AckermanPerturbation | None) -> Any:
    """The Python generator that the loader must call, or None. C++ implements two classes, but no subclasses."""
    if perturbation is None or perturbation.perturb_prob == 0:
        return None
    generator = perturbation.random_offset_generator
    return None if type(generator) in (GaussianRandomGenerator, UniformRandomGenerator) else generator


def offset_from(owner: int, number: int) -> list[float]:
    """The native loader calls this for each sample whose offset comes from a Python generator."""
    return as_offset("its offset", _by_number[owner].generators[number]())


def checked_perturbation(perturbation: Any) -> AckermanPerturbation | None:
    if perturbation is None:
        return None
    if (
        not isinstance(perturbation, AckermanPerturbation)
        or type(perturbation).perturb is not AckermanPerturbation.perturb
    ):
        raise TypeError(
            f"perturbation is a {type(perturbation).__module__}.{type(perturbation).__name__}, and renderers run no "
            "Python; give a rasterfeed.kinematic.AckermanPerturbation, whose offsets may come from any function"
        )
    chance, least = perturbation.perturb_prob, perturbation.min_displacement
    generator = perturbation.random_offset_generator
    if not isinstance(chance, numbers.Real) or not 0 <= float(chance) <= 1:
        raise ValueError(f"perturb_prob is {chance!r}; give a chance from 0 to 1")
    if not isinstance(least, numbers.Real) or not float(least) >= 0:
        raise ValueError(f"min_displacement is {least!r}; give metres from 0")
    if not callable(generator):
        raise TypeError(f"random_offset_generator is a {type(generator).__name__}; give one from rasterfeed.random")
    if type(generator) is GaussianRandomGenerator and min(as_offset("std", generator.std)) < 0:
        raise ValueError(f"std is {generator.std}; give values from 0")
    return perturbation
