"""How far a loader has come. Its state is a stored format: docs/python.md specifies it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

_VERSION = 1


class Progress:
    """It lives in Python, and not in the C++ loader, so that it outlasts a fork or a pickle."""

    def __init__(self, order: str, samples: int) -> None:
        self.state: dict[str, Any] = {
            "version": _VERSION,
            "order": order,
            "samples": samples,
            "epoch": 0,
            "position": 0,
        }
        self.epoch_was_set = False
        self._begun = False

    def begin(self) -> tuple[dict[str, Any], bool]:
        """The new epoch's state, for it to keep up to date, and whether the user chose that epoch."""
        self.state = self.at_start_of(self.state["epoch"] + 1) if self._begun else dict(self.state)
        chosen, self.epoch_was_set, self._begun = self.epoch_was_set, False, True
        return self.state, chosen

    def at_start_of(self, epoch: int) -> dict[str, Any]:
        return {**self.state, "epoch": epoch, "position": 0}

    def set_epoch(self, epoch: int) -> None:
        if self._begun or epoch != self.state["epoch"]:
            self.state = self.at_start_of(epoch)
        self.epoch_was_set, self._begun = True, False

    def load(self, saved: Any) -> None:
        _require_count(saved, "version")
        if saved["version"] != _VERSION:
            raise ValueError(
                f"the resume state has version {saved['version']}, and this rasterfeed reads {_VERSION}; upgrade it"
            )
        theirs, ours = ((state.get("samples"), state.get("order")) for state in (saved, self.state))
        if theirs != ours:
            raise ValueError(
                "the resume state is for {} samples, {}, but this loader has {}, {}; ".format(*theirs, *ours)
                + "use the same dataset and order"
            )
        _require_count(saved, "epoch")
        if saved["order"] != "sampler":
            _require_count(saved, "seed")
            _require_count(saved, "position", saved["samples"])
        else:
            _require_count(saved, "position", 2**63 - 1)
            if "seed" in saved:
                _require_count(saved, "seed")
            if saved["position"] > 0:
                for key in ("rank", "world_size", "checksum"):
                    _require_count(saved, key)
        self.state, self.epoch_was_set, self._begun = dict(saved), False, False


def _require_count(saved: Any, key: str, most: int = 2**64 - 1) -> None:
    if not isinstance(saved, Mapping) or type(saved.get(key)) is not int or not 0 <= saved[key] <= most:
        raise ValueError(f"the resume state has no sound '{key}'; pass what a DataLoader's state_dict gave, unchanged")
