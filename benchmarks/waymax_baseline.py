"""Agent steps a second of Waymax on one of Waymo's scenarios, to set beside driving.py's. It needs Waymax installed.

Waymax gets the scenario from rasterfeed's tables, cut to the 32 agents that are nearest to the ego. It moves the
vehicles by its bicycle model with its expert's actions, tests overlap and off-road, and makes each agent's observation.
All of that is one compiled function. Agent steps count only the vehicles that move, as DrivingEnv controls only those.
"""

from __future__ import annotations

import argparse
import time
from typing import Any

import jax
import numpy as np
from waymax import config, datatypes, dynamics, metrics

from rasterfeed.tables import SceneTables

PRESENT, AGENTS = 10, 32


def map_of(tables: SceneTables, scene: int, origin: np.ndarray) -> Any:
    kinds = {"lane": "LANE_SURFACE_STREET", "road_edge": "ROAD_EDGE_BOUNDARY", "crosswalk": "CROSSWALK"}
    features = [feature for feature in tables.map(scene) if feature.kind in kinds]
    lines = [feature.outline if feature.line is None else feature.line for feature in features]
    steps = np.vstack([np.gradient(line, axis=0) if len(line) > 1 else 0 * line for line in lines])
    directions = steps / np.maximum(np.linalg.norm(steps, axis=1, keepdims=True), 1e-9)
    counts, points = [len(line) for line in lines], np.vstack(lines) - origin
    return datatypes.RoadgraphPoints(
        **dict(zip(("x", "y", "z", "dir_x", "dir_y", "dir_z"), np.hstack([points, directions]).T.astype(np.float32))),
        types=np.repeat([datatypes.MapElementIds[kinds[one.kind]] for one in features], counts).astype(np.int32),
        ids=np.arange(len(lines), dtype=np.int32).repeat(counts),
        valid=np.ones(len(points), bool),
    )


def state_of(tables: SceneTables, scene: int) -> Any:
    states, origin = tables.states(scene), np.append(tables.frames(scene)["ego_position"][PRESENT], 0)
    shape = states["track"].max() + 1, states["frame"].max() + 1
    values, valid = np.zeros((*shape, 9), np.float32), np.zeros(shape, bool)
    places = np.column_stack([states["position"], states["z"]]) - origin
    values[states["track"], states["frame"]] = np.column_stack(
        [places, states["velocity"], states["yaw"], states["extent"]]
    )
    valid[states["track"], states["frame"]] = True
    tracks = np.argsort(np.where(valid[:, PRESENT], np.linalg.norm(values[:, PRESENT, :2], axis=1), np.inf))[:AGENTS]
    values, valid = values[tracks], valid[tracks]
    ends = values[np.arange(len(tracks)), shape[1] - 1 - valid[:, ::-1].argmax(axis=1), :2]
    moves = (np.linalg.norm(ends - values[:, PRESENT, :2], axis=1) > 5) & (values[:, PRESENT, 6] > 2.5)

    names = "x", "y", "z", "vel_x", "vel_y", "yaw", "length", "width", "height"
    times = np.broadcast_to(np.arange(shape[1], dtype=np.int32) * 100_000, valid.shape)
    log = datatypes.Trajectory(**dict(zip(names, np.moveaxis(values, 2, 0))), valid=valid, timestamp_micros=times)
    numbers, dark = np.arange(len(tracks), dtype=np.int32), np.zeros((16, shape[1]), np.int32)
    flags = dict.fromkeys(("is_modeled", "is_controlled", "objects_of_interest"), moves)
    return datatypes.SimulatorState(
        sim_trajectory=log,
        log_trajectory=log,
        log_traffic_light=datatypes.TrafficLights(
            **dict.fromkeys("xyz", dark.astype(np.float32)), state=dark, lane_ids=dark, valid=dark > 0
        ),
        object_metadata=datatypes.ObjectMetadata(
            ids=numbers, object_types=0 * numbers + 1, is_sdc=numbers == 0, is_valid=valid[:, PRESENT], **flags
        ),
        timestep=np.int32(PRESENT),
        roadgraph_points=map_of(tables, scene, origin),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("--scene", type=int, default=0)
    parser.add_argument("--envs", type=int, default=1)
    parser.add_argument("--points", type=int, default=128 * 20, help="of the map, in an observation")
    parser.add_argument("--steps", type=int, default=20)
    args = parser.parse_args()

    first = state_of(SceneTables(args.source), args.scene)
    moving, model = int(first.object_metadata.is_controlled.sum()), dynamics.InvertibleBicycleModel()
    print(f"{moving} of {AGENTS} agents move, on a map of {len(first.roadgraph_points.x):,} points")
    first = jax.tree.map(lambda values: jax.numpy.stack([values] * args.envs), first)

    def step(state: Any) -> Any:
        action = model.inverse(state.log_trajectory, state.object_metadata, state.timestep)
        moved = model.forward(
            action, state.sim_trajectory, state.log_trajectory, state.object_metadata.is_controlled, state.timestep
        )
        state = state.replace(sim_trajectory=moved, timestep=state.timestep + 1)
        return state, (metrics.OverlapMetric().compute(state).value, metrics.OffroadMetric().compute(state).value)

    def step_and_observe(state: Any) -> Any:
        state, rules = step(state)
        return state, (rules, datatypes.observation_from_state(state, 11, args.points, config.CoordinateFrame.OBJECT))

    for name, function in {"without observations": step, "with observations": step_and_observe}.items():
        compiled = jax.jit(jax.vmap(function))
        state, _ = jax.block_until_ready(compiled(first))
        start, used = time.perf_counter(), time.process_time()
        for _ in range(args.steps):
            state, _ = jax.block_until_ready(compiled(state))
        steps = args.steps * args.envs * moving
        elapsed, used = time.perf_counter() - start, time.process_time() - used
        print(f"{name}: {steps / elapsed:,.0f} agent steps/s, {1e6 * used / steps:,.0f} us of CPU each")


if __name__ == "__main__":
    main()
