"""Seeded Waymo and Argoverse 2 scenarios of the benchmarks' own length, with predictions for them.

They use RandomState, whose numbers never change, because official-scores.json holds the scores that Waymo's C++ metrics
(commit 99a4cb3) and av2 0.3.6 gave for them.
"""

import numpy as np
from scenario_files import START_NS, message_class, parquet, pyarrow, write_argoverse


def drive(random, frames, present, origin):
    """Positions, yaws and velocities of an agent that stands, goes straight, changes lane, turns or turns round."""
    speed = random.choice([0, 0.3, 1.4, 3, 7, 11, 16]) + np.linspace(0, random.choice([0, 0, 2.5]), frames)
    turn = random.choice([0, 0, 0.3, 1.5, 3, 4]) * random.choice([-1, 1])
    progress = np.clip((np.arange(frames) - present) / 30, 0, 1)
    yaws = random.uniform(-np.pi, np.pi) + turn * progress
    velocities = speed[:, None] * np.stack([np.cos(yaws), np.sin(yaws)], axis=1)
    path = velocities.cumsum(axis=0) / 10
    return origin + random.uniform(-12, 12, 2) + path - path[present], (yaws + np.pi) % (2 * np.pi) - np.pi, velocities


def guesses(random, future, modes):
    """Modes that drift away from the true future, some by little and some by much."""
    drift = random.normal(size=(modes, 1, 2)) * random.choice([0.3, 2, 6], (modes, 1, 1)) * random.choice([1, 1, 4])
    return future + drift * np.linspace(0.2, 1, len(future))[:, None] + random.normal(0, 0.1, (modes, *future.shape))


def waymo_case(seed, count, joint, awkward=True):
    """Scenarios, and a submission for them.

    With `awkward`, tracks to predict may be absent at the present, modes number 1 to 8, confidences tie or are
    negative, and a joint mode may name its tracks in either order.
    """
    random = np.random.RandomState(seed)
    scenarios, submission = [], message_class("Submission")(submission_type=2 if joint else 1)
    for number in range(count):
        scenario = message_class("Scenario")(
            scenario_id=f"{seed}-{number}", timestamps_seconds=np.arange(91) / 10, current_time_index=10
        )
        origin, tracks = random.uniform(-9000, 9000, 2), random.randint(3, 9)
        wanted = random.permutation(tracks)[: 2 if joint else random.randint(1, 4)].tolist()
        paths = [
            _add_waymo_track(random, scenario, origin, is_present=index in wanted and not awkward)
            for index in range(tracks)
        ]
        for index in wanted:
            scenario.tracks_to_predict.add(track_index=index)
        scenarios.append(scenario)

        entry = submission.scenario_predictions.add(scenario_id=scenario.scenario_id)
        for group in [wanted] if joint else [[index] for index in wanted]:
            modes = random.choice([1, 3, 6, 6, 6, 8]) if awkward else 6
            confidences = random.uniform(size=modes)
            if awkward:
                confidences = confidences.round(1) * random.choice([1, 1, 1, 1, 0, -1])
            futures = {scenario.tracks[index].id: guesses(random, paths[index][15::5], modes) for index in group}
            if awkward and random.uniform() < 0.1:
                futures = {name: points[:, :1].repeat(16, axis=1) for name, points in futures.items()}
            _add_waymo_prediction(entry, futures, confidences, joint, turns_round=awkward)
    return scenarios, submission


def negate_sides(scenarios):
    """Gives two tracks in three a box with one negative side."""
    for scenario in scenarios:
        for side, first in ("length", 0), ("width", 1):
            for state in (state for track in scenario.tracks[first::3] for state in track.states):
                setattr(state, side, -getattr(state, side))
    return scenarios


def _add_waymo_track(random, scenario, origin, is_present):
    track = scenario.tracks.add(id=100 + 7 * len(scenario.tracks), object_type=random.choice([1, 1, 1, 2, 2, 3, 4, 0]))
    positions, yaws, velocities = drive(random, 91, 10, origin)
    valid = random.uniform(size=91) < random.choice([1, 1, 0.9, 0.3])
    valid[random.choice([91, 91, 91, 70, 38, 13, 11]) :] = False
    valid |= random.uniform() < 0.5
    valid[10] |= is_present
    sizes = (random.uniform([1, 0.5], [6, 2.5]) + random.uniform(0, 0.3, (91, 2))) * random.choice([1] * 9 + [-1])
    keeps_values = random.uniform() < 0.3  # Some of the dataset's states have values although they are not valid.
    for (x, y), yaw, (vx, vy), (length, width), is_valid in zip(positions, yaws, velocities, sizes, valid.tolist()):
        values = dict(center_x=x, center_y=y, heading=yaw, velocity_x=vx, velocity_y=vy, length=length, width=width)
        track.states.add(valid=is_valid, **(values if is_valid or keeps_values else {}))
    return positions


def _add_waymo_prediction(entry, futures, confidences, joint, turns_round):
    def trajectory(name, mode):
        return {"center_x": futures[name][mode, :, 0].tolist(), "center_y": futures[name][mode, :, 1].tolist()}

    names = list(futures)
    if not joint:
        modes = [{"trajectory": trajectory(names[0], mode), "confidence": c} for mode, c in enumerate(confidences)]
        entry.single_predictions.predictions.add(object_id=names[0], trajectories=modes)
        return
    for mode, confidence in enumerate(confidences):
        order = names[::-1] if turns_round and mode % 2 else names
        pair = [{"object_id": name, "trajectory": trajectory(name, mode)} for name in order]
        entry.joint_prediction.joint_trajectories.add(trajectories=pair, confidence=confidence)


def argoverse_case(split, seed, count, frames=110):
    """Writes the scenarios. For each, returns its worlds' probabilities and its scored tracks' modes, focal first."""
    random = np.random.RandomState(seed)
    predictions = {}
    for number in range(count):
        origin, name = random.uniform(-9000, 9000, 2), f"scenario-{number}"
        categories = {"90": 3, "AV": 1, **{str(track): 2 for track in range(98, 98 + random.randint(4))}}
        paths = {track: drive(random, 110, 49, origin) for track in categories}
        if "99" in paths:  # These two go side by side, so that some worlds have a collision.
            paths["99"] = (paths["98"][0] + 1.5, *paths["98"][1:])
        shared = {"scenario_id": name, "city": "austin", "num_timestamps": 110, "object_type": "vehicle"}
        shared.update(start_timestamp=float(START_NS), end_timestamp=float(START_NS + 10_900_000_000))
        rows = [
            {
                **shared,
                **dict(track_id=track, object_category=categories[track], timestep=step, observed=step < 50),
                **dict(position_x=positions[step, 0], position_y=positions[step, 1], heading=yaws[step]),
                **dict(velocity_x=velocities[step, 0], velocity_y=velocities[step, 1]),
            }
            for track, (positions, yaws, velocities) in paths.items()
            for step in range(frames)
        ]
        write_argoverse(split, number, rows)
        modes = {track: guesses(random, paths[track][0][50:], 6) for track in paths if categories[track] > 1}
        predictions[name] = random.dirichlet(np.ones(6)), modes
    return predictions


def argoverse_submission(predictions, only_focal=False):
    """The rows of its file."""
    return [
        {
            "scenario_id": scenario,
            "track_id": track,
            "probability": probability,
            "predicted_trajectory_x": points[:, 0].tolist(),
            "predicted_trajectory_y": points[:, 1].tolist(),
        }
        for scenario, (probabilities, tracks) in predictions.items()
        for track in list(tracks)[: 1 if only_focal else None]
        for probability, points in zip(probabilities, tracks[track])
    ]


def write_parquet(path, rows):
    parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    return path


def in_sample_frames(dataset, batch, world_modes):
    """What a model would give for the batch. `world_modes` has (modes, confidences) by scenario id and track id."""
    sources = batch["source"].tolist() if "source" in batch else [0] * len(batch["track_id"])
    places = zip(sources, batch["scene_index"].tolist(), batch["track_id"].tolist())
    names = [
        (dataset.scenario_id(scene, source=s), dataset.original_track_id(scene, t, source=s)) for s, scene, t in places
    ]
    points, confidences = (np.array(column) for column in zip(*(world_modes[name] for name in names)))
    matrices = np.asarray(batch["agent_from_world"])
    return np.einsum("bij,bktj->bkti", matrices[:, :2, :2], points) + matrices[:, None, None, :2, 2], confidences
