"""Reads one of py123d's logs as a scenario. A log is a folder of Arrow tables, whose frames sync.arrow lists."""

from __future__ import annotations

import functools
import logging
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow
from numpy.typing import NDArray
from py123d.api.scene.arrow.arrow_scene_api import ArrowSceneAPI
from py123d.common.runtime.cache_settings import CacheSettings, setup_cache_settings

from . import _names, _wire
from ._channel import Failure, Kind, Message
from ._py123d_map import ImportedMap, read_map
from ._py123d_tracks import BOXES, EGO, States, encode_tracks, read_boxes, read_ego

_LIGHTS, _NUPLAN_SCENARIO, _WAYMO_SCENARIO = "traffic_light_detections", "custom.scenario", "custom.aux"
_SIGNALS = {"GREEN": "green", "YELLOW": "yellow", "RED": "red"}
_MOST_STATES = 4_000_000
_MOST_ROUTE_LANES = 4096


class Reader:
    def __init__(self, side_files: list[str]) -> None:
        self._city_maps = {os.path.basename(path): path for path in side_files}
        # py123d keeps thousands of tables open, and warns of each sensor's table that it cannot read.
        setup_cache_settings(CacheSettings(max_lru_cached_tables=16))
        logging.getLogger("py123d").setLevel(logging.ERROR)

    def read(self, folder: str, lossless: bool) -> Iterator[Message]:
        try:
            yield from self._read(folder)
        except (pyarrow.ArrowException, AssertionError, IndexError, KeyError) as error:
            if isinstance(error, MemoryError):
                raise
            raise ValueError(f"py123d cannot read it ({type(error).__name__}: {error})") from None

    def _read(self, folder: str) -> Iterator[Message]:
        sync = _read_sync(folder)
        log = ArrowSceneAPI(folder)
        for key in (EGO, BOXES, _LIGHTS, _NUPLAN_SCENARIO, _WAYMO_SCENARIO):
            # py123d passes over a table that is absent or cut, as if the log had recorded no such thing.
            if key in sync.column_names and key not in log.get_all_modality_metadatas():
                raise ValueError(f"{key}.arrow is missing or cut")
        about = log.get_log_metadata()
        if about.split.startswith("nuscenes-interpolated"):
            raise Failure(
                "its boxes are interpolated towards later key frames, which would leak the future into samples; "
                "convert nuScenes with py123d's dataset=nuscenes"
            )
        its_map = self._map_of(folder, about)
        yield Kind.MAP, its_map.features

        # Where the boxes were recorded less often than the frames, a frame without them is not an empty road.
        is_whole = np.ones(len(sync), bool)
        for key in {EGO, BOXES}.intersection(sync.column_names):
            is_whole &= sync[key].is_valid().to_numpy()
        (iterations,) = is_whole.nonzero()
        times = sync["sync.timestamp_us"].to_numpy()[iterations] * 1000
        ego, boxes = read_ego(log, iterations), read_boxes(log, folder, sync, iterations, times)
        present, scored = _prediction_task(log, iterations)
        stretches = _stretches(len(times), ego, boxes)
        for number, (start, stop) in enumerate(stretches):
            route = _route(log, iterations[start:stop], its_map)
            tracks, recorded = encode_tracks(ego.within(start, stop), boxes.within(start, stop), scored, route)
            lights, signals = _signals(log, iterations[start:stop])
            scenario = _wire.scenario(
                name=about.log_name if len(stretches) == 1 else f"{about.log_name}/{number}",
                host=(about.location or "").encode()[:70].decode(errors="ignore"),
                timestamps=times[start:stop],
                present=present if len(stretches) == 1 else None,
                ego_track=0 if len(ego.frames) else None,
                tracks=tracks,
                lights=lights,
                signals=signals,
                recorded_states=recorded,
            )
            yield Kind.SCENARIO, scenario + _wire.NOTHING

    def _map_of(self, folder: str, about: Any) -> ImportedMap:
        """py123d's own search would also try an environment variable, whose maps the store's name would not cover."""
        if os.path.exists(own := os.path.join(folder, "map.arrow")):
            return read_map(own)
        name = f"{about.dataset}_{about.location}.arrow"
        if name in self._city_maps:
            return _city_map(self._city_maps[name])
        if about.dataset == "wod-motion" or (about.map_metadata and about.map_metadata.map_is_per_log):
            raise ValueError("map.arrow is missing")
        if about.dataset == "nuscenes" or about.map_metadata:
            raise Failure(f"its map is missing; put it at maps/{about.dataset}/{name}, beside py123d's folder of logs")
        return ImportedMap(_wire.NOTHING, {})


@functools.lru_cache(maxsize=8)
def _city_map(path: str) -> ImportedMap:
    try:
        return read_map(path)
    except ValueError as error:
        raise Failure(f"{os.path.dirname(path)}/{error}; convert that map again") from None


def _read_sync(folder: str) -> Any:
    with open(os.path.join(folder, "sync.arrow"), "rb") as file:
        content = file.read()
    try:
        return pyarrow.ipc.open_file(content).read_all()
    except (pyarrow.ArrowInvalid, OSError) as error:
        raise ValueError(f"sync.arrow is cut or no Arrow file ({error})") from None


def _stretches(frames: int, ego: States, boxes: States) -> list[tuple[int, int]]:
    """A log is one scenario, unless it has more states than a scenario may. Then it is cut into the fewest."""
    totals = np.cumsum(np.bincount(np.concatenate([ego.frames, boxes.frames]), minlength=frames))
    cuts = [0]
    while cuts[-1] < frames:
        before = totals[cuts[-1] - 1] if cuts[-1] else 0
        cuts.append(max(int(np.searchsorted(totals, before + _MOST_STATES, "right")), cuts[-1] + 1))
    if frames == 0:
        raise ValueError("it has no frame with both the ego and the boxes")
    return list(zip(cuts, cuts[1:]))


def _prediction_task(log: Any, iterations: NDArray[Any]) -> tuple[int | None, set[str] | None]:
    """The present frame and the tracks to predict. Only Waymo's scenarios have them."""
    task = log.get_all_custom_modality_metadatas().get("aux") if log.dataset == "wod-motion" else None
    if task is None or task.metadata["current_time_index"] == 0:
        return None, None
    about = task.metadata
    places = [one["track_index"] for one in about["tracks_to_predict"]]
    tokens = {int(place): token for place, token in about["track_index_to_token"].items()}
    scored = {"ego" if place == about["sdc_track_index"] else tokens[place] for place in places}
    if about["current_time_index"] not in iterations:
        raise ValueError("the ego is missing at the present frame")
    return int(np.searchsorted(iterations, about["current_time_index"])), scored


def _route(log: Any, iterations: NDArray[Any], its_map: ImportedMap) -> list[str]:
    """The lanes of the roadblocks that nuPlan's frames name, in the order in which they are first named."""
    if log.dataset != "nuplan" or _NUPLAN_SCENARIO not in log.get_all_modality_metadatas():
        return []
    roadblocks: dict[str, None] = {}
    for iteration in iterations.tolist():
        if (scenario := log.get_custom_modality_at_iteration(iteration, "scenario")) is not None:
            roadblocks.update(dict.fromkeys(scenario.data["route_roadblock_ids"]))
    lanes = list(dict.fromkeys(lane for one in roadblocks for lane in its_map.lanes_by_group.get(one, ())))
    return lanes if len(lanes) <= _MOST_ROUTE_LANES else []


def _signals(log: Any, iterations: NDArray[Any]) -> tuple[list[bytes], bytes]:
    states: dict[str, NDArray[np.int8]] = {}
    for frame, iteration in enumerate(iterations.tolist()):
        for light in log.get_traffic_light_detections_at_iteration(iteration) or ():
            lane = str(light.lane_id)
            if lane not in states:
                states[lane] = np.full(len(iterations), -1, np.int8)
            states[lane][frame] = _names.LANE_SIGNALS.index(_SIGNALS.get(light.status.name, "unknown"))
    lights = [_wire.light(lane, (np.nan,) * 3) for lane in states]
    return lights, _wire.signals(np.array(list(states.values()), np.int8).reshape(len(states), len(iterations)))
