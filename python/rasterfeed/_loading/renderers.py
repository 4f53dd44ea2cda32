"""A DataLoader's running processes."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

from .. import _native


class Renderers:
    """The native loader, and the passes that use it. A copy or a pickle has neither, and starts its own."""

    def __init__(self) -> None:
        self.running: _native.Loader | None = None
        self.passes: weakref.WeakSet[_native.Pass] = weakref.WeakSet()
        self._setting: object = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Renderers, ()

    def for_setting(self, setting: object, start: Callable[[], _native.Loader]) -> _native.Loader:
        """The renderers stay from epoch to epoch, for as long as `setting` is the same."""
        running = self.running
        if running is None or self._setting != setting:
            running = start()
            self.running, self._setting = running, setting
        return running

    def close(self) -> None:
        for live in list(self.passes):
            live._close()
        self.running = None


class AutomaticWorkers(int):
    """What `num_workers=None` reads as. Frameworks need a number there, and hand it back when they copy a loader."""
