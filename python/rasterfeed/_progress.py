"""Pickles of the first release name this module."""

from __future__ import annotations

from typing import Any


class Progress:
    state: dict[str, Any]
    _begun: bool

    def next_place(self) -> dict[str, Any]:
        """The resume state, of version 1, at which the pickled loader's next pass would have begun."""
        return {**self.state, "epoch": self.state["epoch"] + 1, "position": 0} if self._begun else self.state
