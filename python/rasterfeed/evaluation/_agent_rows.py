"""Batches of whole scenes, in which a model predicts each agent row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._batches import key_of, on_host
from ._checks import as_array


class AgentRows:
    """Picks rows out of such a batch, and out of the model's output, as if each row were a sample of its own.

    `track_ids` is (batch, agents) if it is padded, and (rows,) if it is ragged. The other identity keys have a value
    for each sample. If the batch has no `agent_ptr` to tell ragged rows apart, they have a value for each row.
    """

    def __init__(self, keys: Mapping[str, Any]) -> None:
        track_ids = on_host("track_ids", key_of(keys, "track_ids"))
        self._keys, self._track_ids, self._shape = keys, track_ids.ravel(), track_ids.shape
        self._samples = len(self._track_ids)
        self._owners = np.arange(self._samples)
        if track_ids.ndim == 2:
            self._samples, self._owners = len(track_ids), self._owners // max(track_ids.shape[1], 1)
        elif track_ids.ndim != 1:
            raise ValueError(f"track_ids has shape {track_ids.shape}; pass a whole batch, as the loader gave it")
        elif "agent_ptr" in keys:
            counts = np.diff(on_host("agent_ptr", keys["agent_ptr"]))
            if counts.ndim != 1 or (counts < 0).any() or counts.sum() != len(track_ids):
                raise ValueError(
                    f"agent_ptr does not fit the {len(track_ids)} track_ids; keep both as the loader gave them"
                )
            self._samples, self._owners = len(counts), np.repeat(np.arange(len(counts)), counts)

    def real(self) -> NDArray[np.int64]:
        """The rows that are tracks. Padding has a negative id, and so has an ego that is no track."""
        return np.flatnonzero(self._track_ids >= 0)

    def keys_of(self, rows: NDArray[np.int64]) -> dict[str, Any]:
        keys = {"track_id": self._track_ids[rows]}
        for key in self._keys.keys() & {"source", "scene_index", "frame_index", "world_from_agent"}:
            values = _indexable(key, self._keys[key])
            if tuple(values.shape[:1]) != (self._samples,):
                each = "row, or keep agent_ptr" if len(self._shape) == 1 and "agent_ptr" not in self._keys else "sample"
                raise ValueError(
                    f"{key} has shape {tuple(values.shape)}, and track_ids {self._shape}; give one for each {each}"
                )
            keys[key] = values[self._owners[rows]]
        return keys

    def outputs_of(self, rows: NDArray[np.int64], coords: Any, confidences: Any) -> tuple[Any, Any]:
        """The rows are picked where the tensors are, so that the others need not leave the GPU, or be finite."""
        coords, places, lead = _indexable("coords", coords), np.unravel_index(rows, self._shape), len(self._shape)
        if tuple(coords.shape[:lead]) != self._shape or coords.ndim - lead not in (2, 3):
            raise ValueError(
                f"coords has shape {tuple(coords.shape)}, and these samples are whole scenes; predict each row of "
                f"track_ids, with the shape ({', '.join(map(str, self._shape))}, modes, steps, 2)"
            )
        if confidences is None:
            return coords[places], None
        confidences = _indexable("confidences", confidences)
        if tuple(confidences.shape[:-1]) == self._shape:
            return coords[places], confidences[places]
        if tuple(confidences.shape[:-1]) == (self._samples,):  # A joint model has one confidence for a scene's mode.
            return coords[places], confidences[self._owners[rows]]
        raise ValueError(
            f"confidences has shape {tuple(confidences.shape)}; pass ({', '.join(map(str, self._shape))}, modes), or "
            "(batch, modes) for whole scenes' outcomes"
        )


def _indexable(name: str, values: Any) -> Any:
    """Arrays and tensors stay as they are, since later checks look at their dtype."""
    return values if hasattr(values, "shape") else as_array(name, values)
