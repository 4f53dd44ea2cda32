"""A DataLoader's `augment`."""

from __future__ import annotations

import difflib
import numbers
from collections.abc import Iterator, Mapping

_NAMES = ("mirror", "rotate", "shift", "scale", "drop_agents", "drop_history")


class FrozenAugment(Mapping[str, float]):
    """A read-only `loader.augment`. Changing a dict would have no effect, and a mappingproxy does not pickle."""

    def __init__(self, values: Mapping[str, float]) -> None:
        self._values = dict(values)

    def __getitem__(self, name: str) -> float:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


def as_augment(augment: Mapping[str, float] | None) -> tuple[float, ...]:
    """The values in the order of the C++ struct, which checks their ranges."""
    if augment is None:
        augment = {}
    if not isinstance(augment, Mapping):
        raise TypeError(f'augment is a {type(augment).__name__}; give a dict, such as {{"mirror": 0.5, "rotate": 10}}')
    for name, value in augment.items():
        if name not in _NAMES:
            meant = difflib.get_close_matches(str(name), _NAMES, 1)
            fix = f"did you mean {meant[0]}?" if meant else f"choose among {', '.join(_NAMES)}"
            raise ValueError(f"augment has {name!r}; {fix}")
        # A bool is refused because `mirror: True` would mirror every sample, and the user surely means half of them.
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise TypeError(f"augment's {name} is {value!r}; give a number, such as 0.5")
    return tuple(float(augment.get(name, 0)) for name in _NAMES)
