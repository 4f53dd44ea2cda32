"""A scene's tracks and signals as the bytes that the store's writer takes."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..importers import _names, _wire
from .attributes import Attributes
from .fields import array_and_missing, choice_of, measured_array_of, members_of, name_of, require_measured
from .maps import EncodedMap, route_of
from .scene import Scene, Signal, Track

_SIGNAL_NUMBERS = {"none": -1, **{name: number for number, name in enumerate(_names.LANE_SIGNALS)}}


def encode_scene(scene: Scene, its_map: EncodedMap, attributes: Attributes) -> bytes:
    """Raises a ValueError that names the field whose type or shape is wrong. The map itself is left out."""
    times, no_time = array_and_missing("timestamps", scene.timestamps, "iu", "whole nanoseconds", (None,))
    if no_time.any():
        raise ValueError("timestamps has a masked or missing value, and needs all of them")
    if times.dtype == np.uint64 and times.max(initial=0) >= 2**63:
        raise ValueError(f"timestamps has {times.max()}, and must be below 2**63")
    frames = len(times)
    tracks = members_of("tracks", scene.tracks, Track)
    names = [name_of(f"tracks[{i}].id", track.id) for i, track in enumerate(tracks)]
    ego = None if scene.ego is None else name_of("ego", scene.ego)
    if ego is not None and ego not in names:
        raise ValueError(f"ego is {ego!r}, and must be the id of a track")
    present = scene.present_frame
    if present is not None and not (isinstance(present, numbers.Integral) and 0 <= present < frames):
        raise ValueError(f"present_frame is {present!r}, and must be one of the {frames} frames, counted from 0")

    attributes.add_single("attributes", "scene", scene.attributes, 0)
    encoded_tracks, states = [], 0
    for number, (name, track) in enumerate(zip(names, tracks)):
        field = f"track {name!r}:"
        encoded, kept = _track(field, name, track, frames, its_map)
        encoded_tracks.append(encoded)
        attributes.add_single(f"{field} attributes", "track", track.attributes, number)
        attributes.add_states(f"{field} state_attributes", track.state_attributes, states, frames, kept)
        states += len(kept)
    name, host = name_of("id", scene.id), name_of("host", scene.host)
    ego_track = None if ego is None else names.index(ego)
    lights, signals = _signals(scene, its_map, frames)
    blocks = attributes.encode(len(tracks), states)
    no_features = _wire.NOTHING
    return _wire.scenario(name, host, times, present, ego_track, encoded_tracks, lights, signals, blocks) + no_features


def _track(field: str, name: str, track: Track, frames: int, its_map: EncodedMap) -> tuple[bytes, NDArray[Any]]:
    """The encoded track, and its valid frames. A frame is invalid if any value of the track's box is missing."""
    kinds = "iuf", "numbers"
    positions, no_position = array_and_missing(f"{field} positions", track.positions, *kinds, (frames, 2), (frames, 3))
    yaws, no_yaw = array_and_missing(f"{field} yaws", track.yaws, *kinds, (frames,))
    extent, no_extent = array_and_missing(f"{field} extent", track.extent, *kinds, (3,), (frames, 3))
    if extent.ndim == 1 and no_extent.any():
        raise ValueError(f"{field} extent has a masked or missing value, which would leave the track no valid frame")
    invalid = no_position[:, 0] | no_position[:, 1] | no_yaw | no_extent.any(axis=-1)
    if track.valid is not None:
        valid, no_valid = array_and_missing(f"{field} valid", track.valid, "b", "bools", (frames,))
        invalid |= no_valid | ~valid.astype(bool)
    kept = np.flatnonzero(~invalid)
    states = np.empty((frames, 6))
    states[:, :2], states[:, 2], states[:, 3:] = positions[:, :2], yaws, extent
    z = velocities = None
    if positions.shape[1] == 3:
        z = np.where(no_position[kept, 2], np.nan, positions[kept, 2])
        require_measured(f"{field} the z of positions", z)
    if track.velocities is not None:
        velocities = measured_array_of(f"{field} velocities", track.velocities, (frames, 2))[kept]
        require_measured(f"{field} velocities", velocities)
    agent_class = choice_of(f"{field} agent_class", track.agent_class, _names.CLASSES)
    role = choice_of(f"{field} role", track.role, _names.ROLES)
    own_type = name_of(f"{field} type", track.type)
    route = None if track.route is None else route_of(f"{field} route", track.route)
    for lane in route or ():
        if lane not in its_map.lane_ids:
            raise ValueError(f"{field} route has {lane!r}, and must hold the ids of the map's lanes")
    return _wire.track(name, agent_class, role, kept, states[kept], z, velocities, own_type, route=route), kept


def _signals(scene: Scene, its_map: EncodedMap, frames: int) -> tuple[list[bytes], bytes]:
    nowhere = (math.nan,) * 3
    lights = {lane: _wire.light(lane, nowhere) for _, lane, _ in its_map.lights}
    states = [_states(field, "lights", given, frames) for field, _, given in its_map.lights]
    for i, signal in enumerate(members_of("signals", scene.signals, Signal)):
        field = f"signals[{i}]"
        lane = name_of(f"{field}.lane", signal.lane)
        if lane not in its_map.lane_ids or lane in lights:
            raise ValueError(
                f"{field}.lane is {lane!r}, and must be the id of a lane that has no other signal or lights"
            )
        given = nowhere if signal.stop_point is None else signal.stop_point
        stop_point = measured_array_of(f"{field}.stop_point", given, (2,), (3,))
        require_measured(f"{field}.stop_point", stop_point)
        lights[lane] = _wire.light(lane, [*stop_point.tolist(), math.nan][:3])
        states.append(_states(field, "states", signal.states, frames))
    return list(lights.values()), _wire.signals(np.array(states, np.int8).reshape(len(states), frames))


def _states(field: str, member: str, given: Any, frames: int) -> list[int]:
    array, missing = array_and_missing(f"{field}.{member}", given, "UO", "names of colours", (frames,))
    names = np.where(missing, "unknown", array.astype(object)).tolist()
    choices = tuple(_SIGNAL_NUMBERS)
    return [_SIGNAL_NUMBERS[choice_of(f"a light of {field}", name, choices)] for name in names]
