"""SceneDataset's samples, against the tables and against drives whose right answers are known."""

import pickle
import re
import runpy

import numpy as np
import pytest
from drives import origin_of, random_drive, write_drive
from scene_support import (
    LINKS,
    MILLIMETRE,
    RAGGED,
    assert_agents_equal_tables,
    assert_map_equals_tables,
    assert_sample_equals_tables,
    distances_to_line,
    headings,
    links_between_lanes,
    links_of_map,
    open_scenes,
    polylines_of,
    states_by_track,
    to_world,
)
from sources import random_scene, write_logs
from support import ROOT, ZARR, assert_same, run_python, small_config

from rasterfeed import AgentDataset, DataLoader, EgoDataset, Rollout, SceneDataset, collate
from rasterfeed.evaluation import Predictions
from rasterfeed.kinematic import AckermanPerturbation
from rasterfeed.live import EGO, Frame, LiveSampler
from rasterfeed.logs import Lane, Scene, Shape, Signal, Track
from rasterfeed.random import UniformRandomGenerator
from rasterfeed.tables import SceneTables

ALL_KINDS = list(SceneDataset.names["map_kinds"])
WHOLE_LINES = {"count": None, "points": None, "resample": None, "order": "source"}
FAR_AWAY = np.array([664_000.0, 3_997_000.0])  # Such as nuPlan's coordinates, where a float32 has steps of 25 cm.
REAL = [
    "waymo",
    "av2",
    "lyft/scenes/sample.zarr",
    *(f"scenarionet/{name}" for name in ("waymo", "nuscenes-prediction", "nuscenes-scenes")),
]


def straight_drive(hertz, seconds=4, present=2.0, jitter=0, name="s", **changes):
    """The ego goes 10 m/s along x, and passes 0 at the present. A second car follows in the next lane at 5 m/s."""
    times = np.arange(round(seconds * hertz) + 1) / hertz - present
    times += np.random.default_rng(0).uniform(-jitter, jitter, len(times)) * (times != 0)

    def car(id, speed, start):
        return Track(id, "car", FAR_AWAY + start + np.outer(times, [speed, 0]), times * 0, (4, 2, 1.5))

    def lane(id, first, last, y, **links):
        return Shape("lane_centre", FAR_AWAY + [(first, y), (last, y)], id=id, speed_limit=14, **links)

    fields = {
        "id": name,
        "timestamps": np.rint((times + 10) * 1e9).astype(np.int64),
        "tracks": [car(1, 10, (0, 0)), car(2, 5, (-8, 4))],
        "shapes": [
            lane("a", -30, 10, 0, successors=["b"], left_neighbours=["c"]),
            lane("b", 10, 120, 0, predecessors=["a"]),
            lane("c", -30, 10, 4, right_neighbours=["a"]),
        ],
        "signals": [Signal("b", np.where(times < -0.45, "green", "red").tolist())],
        "ego": 1,
        "present_frame": round(present * hertz),
    }
    return Scene(**{**fields, **changes})


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    return write_logs(tmp_path_factory.mktemp("drive") / "logs", straight_drive(10))


def one_batch(dataset, size=None, **options):
    with DataLoader(dataset, size or len(dataset), numpy=True, num_workers=1, **options) as loader:
        return next(iter(loader))


@pytest.mark.parametrize("subjects, frame", [("scored", "subject"), ("all", "ego"), ("scene", "world"), ("ego", "ego")])
def test_a_sample_taken_back_to_the_world_equals_the_tables(source, subjects, frame):
    spec = {
        "subjects": subjects,
        "frame": frame,
        "time": {"future": 1},
        "map": {"kinds": ALL_KINDS, "parts": ["centre", "left", "right"], "count": 64},
    }
    dataset = open_scenes(source, spec)
    for index in 0, len(dataset) // 2:
        sample = assert_sample_equals_tables(dataset, index)
        assert sample["map_valid"].any() and sample["past_valid"][0, -1]
        np.testing.assert_allclose(to_world(sample, sample["past_positions"][0, -1]), sample["centroid"], 0, MILLIMETRE)


@pytest.mark.parametrize("path", REAL)
def test_real_samples_equal_the_tables_and_have_all_links_of_the_map(shared, path):
    path = shared / "data" / path
    dataset = SceneDataset(path, {"map": {"kinds": ALL_KINDS, "parts": ["centre", "left", "right"]}})
    at_key_frames = (
        np.flatnonzero(dataset.sample_info()["frame_index"] % 5 == 0) if "scenes" in path.name else range(len(dataset))
    )
    for index in at_key_frames[0], at_key_frames[-1]:
        assert_sample_equals_tables(dataset, index)

    near = {"radius": 150} if "lyft" in str(path) else {"radius": None}
    for lines in WHOLE_LINES, {"count": None, "order": "source"}:
        sample = SceneDataset(
            path,
            {
                "frame": "world",
                "map": {**lines, "radius": near["radius"] if lines is WHOLE_LINES else None, "kinds": "lane"},
            },
        )[0]
        wanted = links_of_map(SceneTables(path).map(sample["scene_index"]), sorted(set(sample["map_features"])))
        got = links_between_lanes(sample)
        assert got == wanted if lines is WHOLE_LINES else set(got) == set(wanted)
        assert wanted or "scenes" in path.name  # That conversion has no links.


def test_whole_lines_are_the_very_points_of_the_source(source):
    dataset = open_scenes(
        source, {"frame": "world", "map": {**WHOLE_LINES, "kinds": ALL_KINDS, "parts": ["centre", "left", "right"]}}
    )
    sample = dataset[0]
    features = SceneTables.of(dataset).map(sample["scene_index"])
    lines = polylines_of(sample)
    assert lines and sample["point_ptr"].tolist() == [0, len(sample["map_points"])]
    for row, points in lines.items():
        part = SceneDataset.names["map_parts"][sample["map_parts"][row]]
        if getattr(features[sample["map_features"][row]], part, None) is not None:
            np.testing.assert_array_equal(points[:, :2], getattr(features[sample["map_features"][row]], part)[:, :2])


@pytest.mark.parametrize("seed", range(4))
def test_the_nearest_polylines_are_chosen_from_all_pieces_of_the_map(town, seed):
    random = np.random.default_rng(seed)
    cutting = {
        "resample": [0.5, None, 3.0, 1.1][seed],
        "points": int(random.integers(2, 30)),
        "parts": ["centre", "left"],
    }
    count, radius = int(random.integers(5, 90)), float(random.uniform(15, 70))
    whole, near = (
        SceneDataset(ZARR, {"map": {**cutting, **choice}}, town)
        for choice in ({"count": None, "radius": 150, "order": "source"}, {"count": count, "radius": radius})
    )
    index = int(random.integers(len(whole)))

    def distance_of(line, centre):
        is_dense = cutting["resample"] == 0.5
        return np.linalg.norm(line - centre, axis=1).min() if is_dense else distances_to_line(centre[None], line)[0]

    def distances(sample):
        return np.array([distance_of(line[:, :2], sample["centroid"]) for line in polylines_of(sample).values()])

    wanted = np.sort(distances(whole[index]))
    np.testing.assert_allclose(distances(near[index]), wanted[wanted <= radius][:count], 0, MILLIMETRE)


def test_the_nearest_agents_are_chosen_and_those_that_are_gone_come_last(town):
    dataset = SceneDataset(ZARR, {"agents": {"count": 6, "radius": 60}, "map": False}, town)
    for index in range(0, len(dataset), len(dataset) // 3):
        sample = dataset[index]
        truth, now = states_by_track(SceneTables.of(dataset), sample["scene_index"]), sample["frame_index"]
        latest = {
            id: (now - frame, state[0]) for (id, frame), state in sorted(truth.items()) if now - 10 <= frame <= now
        }
        ranked = sorted((age > 0, np.linalg.norm(at - sample["centroid"]), id) for id, (age, at) in latest.items())
        assert sample["track_ids"][sample["agent_valid"]].tolist() == [id for _, far, id in ranked if far <= 60][:6]


def test_lanes_are_cut_into_pieces_that_share_points_and_are_linked(drive):
    sample = SceneDataset(drive, {"map": {"count": None, "order": "source", "resample": 2, "points": 11}})[0]
    ends = [line[[0, -1], 0] - FAR_AWAY[0] for line in polylines_of(sample).values()]
    wanted = [(-30, -10), (-10, 10), (10, 30), (30, 50), (50, 70), (70, 90), (90, 110), (-30, -10), (-10, 10)]
    np.testing.assert_allclose(ends, wanted, 0, MILLIMETRE)
    links = {
        (start, LINKS[kind], end)
        for (start, end), kind in zip(sample["map_links"].T.tolist(), sample["map_link_kinds"])
    }
    assert links == {
        *((row, "next_piece", row + 1) for row in (0, 2, 3, 4, 5, 7)),
        *((1, "successor", 2), (2, "predecessor", 1)),
        *((0, "left_neighbour", 7), (1, "left_neighbour", 8), (7, "right_neighbour", 0), (8, "right_neighbour", 1)),
    }
    lights = [SceneDataset.names["map_lights"][light] for light in sample["map_lights"][2]]
    assert lights == ["green"] * 6 + ["red"] * 5 and not sample["map_lights"][[0, 1, 7, 8]].any()


@pytest.mark.parametrize("resample", [0.3, 0.5, 2.0])
@pytest.mark.parametrize("steps", [(0.42, 0.5), (0.1, 0.2), (0.4, 3)])
def test_no_step_is_longer_than_the_spec_allows_and_a_line_with_such_steps_keeps_them(tmp_path, resample, steps):
    along = np.random.default_rng(0).uniform(*steps, 150).cumsum()
    line = np.c_[50 * np.sin(along / 50), 50 * (1 - np.cos(along / 50)), along / 20]
    car = Track(1, "car", [(30, 0)], [0], (4, 2, 1.5))
    path = write_logs(tmp_path / "logs", Scene("s", np.array([0]), [car], shapes=[Shape("road_edge", line)], ego=1))
    spec = {"subjects": "ego", "frame": "world", "map": {"resample": resample, "order": "source", "radius": None}}
    pieces = list(polylines_of(SceneDataset(path, spec)[0]).values())
    points = np.concatenate([line[:1], *(piece[1:] for piece in pieces)])
    gaps = np.linalg.norm(np.diff(points[:, :2], axis=0), axis=1)
    assert 0.8 * resample < gaps.min() and gaps.max() < 1.001 * resample and (points[-1] == line[-1]).all()
    assert distances_to_line(points, line).max() < MILLIMETRE
    assert np.array_equal(points, line) == (resample == 0.5 and steps == (0.42, 0.5))

    nearest = polylines_of(SceneDataset(path, {**spec, "map": {"resample": resample, "count": 1}})[0])[0]
    np.testing.assert_array_equal(
        nearest, min(pieces, key=lambda piece: distances_to_line(np.array([[30, 0]]), piece[:, :2])[0])
    )


def test_one_spec_serves_a_join_of_any_frame_rates(tmp_path):
    rates = 2, 10, 12, 20
    paths = [write_logs(tmp_path / str(hertz), straight_drive(hertz)) for hertz in rates]
    batch = one_batch(SceneDataset(paths, {"subjects": "ego", "time": {"past": 1.5, "future": 2.5}}))
    assert batch["source"].tolist() == [0, 1, 2, 3]
    for side, times in ("past", np.arange(-15, 1) / 10), ("future", np.arange(1, 26) / 10):
        known = times <= 2
        assert (batch[f"{side}_valid"][:, :2] == known).all() and not batch[f"{side}_valid"][:, 2:].any()
        np.testing.assert_allclose(batch[f"{side}_times"], np.tile(times, (4, 1)), 0, 1e-6)
        wanted = np.stack([10 * times, 5 * times - 8])[:, known]
        np.testing.assert_allclose(
            batch[f"{side}_positions"][:, :2, known, 0], np.tile(wanted, (4, 1, 1)), 0, MILLIMETRE
        )
        speeds = batch[f"{side}_velocities"][:, :2, known, 0]
        np.testing.assert_allclose(speeds, np.broadcast_to([[10], [5]], speeds.shape), 0, MILLIMETRE)


def test_a_wavering_clock_gives_the_frames_themselves_with_their_times(tmp_path):
    dataset = SceneDataset(write_logs(tmp_path / "logs", straight_drive(10, jitter=0.004)), {"time": {"future": 2}})
    sample = assert_sample_equals_tables(dataset, 0)
    np.testing.assert_allclose(sample["future_positions"][0, :, 0], 10 * sample["future_times"], 0, MILLIMETRE)


def test_a_dropped_frame_is_bridged_and_a_long_pause_is_not(tmp_path):
    times = np.delete(np.arange(60), [17, *range(25, 45)]) / 10
    car = Track(1, "car", np.outer(times, [10, 0]), times * 0, (4, 2, 1.5))
    scene = Scene("s", np.rint(times * 1e9).astype(np.int64), [car], ego=1, present_frame=19)
    sample = SceneDataset(write_logs(tmp_path / "logs", scene), {"time": {"future": 3}})[0]
    np.testing.assert_allclose(sample["past_positions"][0, :, 0], np.arange(-10, 1), 0, MILLIMETRE)
    assert sample["future_valid"][0].tolist() == [True] * 4 + [False] * 20 + [True] * 6


def test_a_yaw_is_interpolated_the_short_way_round(tmp_path):
    car = Track(1, "car", np.zeros((2, 2)), [3.0, -3.0], (4, 2, 1.5))
    scene = Scene("s", np.array([0, 500_000_000]), [car], ego=1, present_frame=0)
    sample = SceneDataset(write_logs(tmp_path / "logs", scene), {"time": {"future": 0.5}})[0]
    np.testing.assert_allclose(sample["future_yaws"][0], np.linspace(0, 2 * np.pi - 6, 6)[1:], 0, 1e-5)


def test_a_velocity_that_cannot_be_known_is_marked(tmp_path):
    times = np.arange(5)
    tracks = [
        Track(id, "car", np.outer(times, [1, 0]) + (0, id), times * 0, (4, 2, 1.5), valid=times >= first)
        for id, first in enumerate([0, 2, 3])
    ]
    path = write_logs(tmp_path / "logs", Scene("s", times * 10**8, tracks, ego=0, present_frame=3))
    sample = SceneDataset(path, {"time": {"past": 0.1, "future": 0.1}, "extra_keys": ["past_has_velocity"]})[0]
    assert sample["past_has_velocity"][:3].tolist() == [[True, True], [True, True], [False, False]]
    np.testing.assert_allclose(sample["past_velocities"][:3, :, 0], [[10, 10], [10, 10], [0, 0]], 0, 1e-4)
    np.testing.assert_allclose(sample["future_velocities"][:3, 0, 0], 10, 0, 1e-4)


def test_a_whole_scene_keeps_its_scored_tracks_however_far_they_are(tmp_path):
    def parked(id, x, role):
        return Track(id, "car", [(x, 0)] * 3, [0] * 3, (4, 2, 1.5), role=role)

    tracks = [parked(5, 500, "focal"), parked(6, 3, "context"), parked(7, 0, "context"), parked(8, 6, "context")]
    path = write_logs(tmp_path / "logs", Scene("s", np.arange(3) * 10**8, tracks, ego=7, present_frame=1))
    for order, ids in ("nearest", [7, 6, 5]), ("source", [5, 6, 7]):
        dataset = SceneDataset(path, {"subjects": "scene", "agents": {"count": 3, "order": order}})
        sample = dataset[0]
        assert len(dataset) == 1 and sample["track_id"] == -1 and sample["track_ids"].tolist() == ids
        assert (
            sample["track_ids"][sample["is_target"]].tolist()
            == [5]
            == sample["track_ids"][sample["roles"] == 2].tolist()
        )
        assert sample["track_ids"][sample["is_ego"]].tolist() == [7]


@pytest.mark.parametrize("layout", [{}, RAGGED])
def test_a_scene_needs_no_map_no_ego_and_no_agent(tmp_path, layout):
    late = Track(3, "car", [(9, 9)] * 3, [1] * 3, (4, 2, 1.5), valid=[False, False, True])
    path = write_logs(tmp_path / "logs", Scene("s", np.arange(3) * 10**8, [late]))
    dataset = SceneDataset(path, {"subjects": "scene", "route": True, **layout})
    batch = one_batch(dataset)
    assert batch["agent_valid"].sum() == 1 and not batch["map_valid"].any() and not (batch["map_links"] >= 0).any()
    assert not dataset[0]["agent_valid"].any() and not batch["route_valid"].any()
    assert dataset[2]["centroid"].tolist() == [9, 9]
    assert_agents_equal_tables(dataset[2], SceneTables(path))
    assert_same(dataset.get_frame(0, 2), dataset[2])
    with Rollout(dataset, num_workers=1, numpy=True) as rollout:
        rollout.reset(0, 0)
        assert rollout.draw(0, 2)["centroid"].tolist() == [[9, 9]]
    with pytest.raises(ValueError, match="names no ego"):
        SceneDataset(path, {"subjects": "ego"})


def test_a_scene_may_have_ten_thousand_agents(tmp_path):
    places = np.random.default_rng(0).uniform(-300, 300, (10_000, 1, 2)) + [[0, 0], [1, 0]]
    tracks = [
        Track(id, "car", at, [0, 0], (4, 2, 1.5), role="context" if id else "focal") for id, at in enumerate(places)
    ]
    path = write_logs(tmp_path / "logs", Scene("s", np.array([0, 10**8]), tracks, ego=0, present_frame=0))
    by_distance = np.argsort(np.linalg.norm(places[:, 0] - places[0, 0], axis=1))
    assert SceneDataset(path)[0]["track_ids"].tolist() == by_distance[:128].tolist()
    batch = one_batch(SceneDataset(path, RAGGED))
    assert batch["track_ids"].tolist() == by_distance.tolist() and batch["agent_ptr"].tolist() == [0, 10_000]
    np.testing.assert_allclose(batch["future_positions"][:, 0] + places[0, 0], places[by_distance, 1], 0, MILLIMETRE)


def test_a_ragged_batch_joins_its_samples_and_shifts_their_links(source):
    dataset = open_scenes(
        source,
        {"subjects": "ego", "agents": {"count": None}, "map": {"count": None, "radius": 30}},
        every_frame=True,
        indices=[3, 0, 2],
    )
    batch = one_batch(dataset)
    assert batch["map_links"].shape == (2, batch["link_ptr"][-1]) and batch["map_links"].flags.c_contiguous
    for row in range(3):
        sample = dataset[row]
        agents, lines, links = (slice(*batch[f"{axis}_ptr"][row : row + 2]) for axis in ("agent", "polyline", "link"))
        np.testing.assert_array_equal(batch["future_positions"][agents], sample["future_positions"])
        np.testing.assert_array_equal(batch["map_points"][lines], sample["map_points"])
        np.testing.assert_array_equal(batch["map_links"][:, links] - lines.start, sample["map_links"])


def test_each_key_is_the_same_whichever_others_are_asked_for(tmp_path):
    risky = [
        Track(
            1,
            "car",
            [(0, 0, 3), (1, 0, 4)],
            [0, 0],
            (4, 2, 1),
            attributes={"mass": 900.0},
            state_attributes={"gear": [2, 3]},
        )
    ]
    lanes = [Lane([(0, 2, 1), (9, 2, 2)], [(0, -2, 1), (9, -2, 2)], ["red", "green"])]
    path = write_logs(tmp_path / "logs", Scene("s", np.array([0, 10**8]), risky, lanes, ego=1, present_frame=0))
    attributes = {"track": {"mass": "float32"}, "state": {"gear": "int64"}}
    dataset = SceneDataset(
        path, {**RAGGED, "route": True, "attributes": attributes, "time": {"past": 0, "future": 0.1}}
    )
    whole = one_batch(dataset, keys=list(dataset.roles))
    wanted = {
        "agent_mass": [900],
        "past_gear": [[2]],
        "future_gear": [[3]],
        "future_z": [[1]],
        "origin_z": [3],
        "track_mass": [900],
    }
    assert {key: whole[key].tolist() for key in wanted} == wanted and whole["map_z"][0, 0] == -2
    for key in (
        "agent_mass",
        "future_gear",
        "future_z",
        "past_sizes",
        "future_velocities",
        "map_lights",
        "map_links",
        "map_on_route",
    ):
        np.testing.assert_array_equal(one_batch(dataset, keys=[key])[key], whole[key], key)


@pytest.mark.parametrize("frame", ["subject", "ego", "world"])
def test_an_augmented_sample_goes_back_to_the_same_world(drive, frame):
    dataset = SceneDataset(drive, {"frame": frame, "route": True, "map": {"count": 20}}, indices=[1] * 6)
    plain = dataset[0]
    batch = one_batch(dataset, seed=0, augment={"mirror": 0.5, "rotate": 180, "scale": 0.3, "shift": 5})
    mirrored = np.linalg.det(batch["world_from_agent"]) < 0
    assert 0 < mirrored.sum() < 6
    for row in range(6):
        sample = {key: values[row] for key, values in batch.items()}
        turns = [one["world_from_agent"][:2, :2] for one in (sample, plain)]
        scale = 1 / np.linalg.norm(turns[0][0])
        for key, mask in ("past_positions", "past_valid"), ("map_points", "map_valid"), ("route_points", "route_valid"):
            got, wanted = (to_world(one, one[key][plain[mask]]) for one in (sample, plain))
            np.testing.assert_allclose(got, wanted, 0, MILLIMETRE)
        np.testing.assert_allclose(
            *(one["past_velocities"] @ turn.T for one, turn in zip((sample, plain), turns)), 0, 1e-4
        )
        np.testing.assert_allclose(
            headings(sample["past_yaws"][:2]) @ turns[0].T * scale,
            headings(plain["past_yaws"][:2]) @ turns[1].T,
            0,
            1e-5,
        )
        for key in "sizes", "map_speed_limits":
            np.testing.assert_allclose(sample[key], plain[key] * scale, 1e-5)
        swapped = np.array([0, 1, 3, 2, 4])[plain["map_link_kinds"]]
        np.testing.assert_array_equal(sample["map_link_kinds"], swapped if mirrored[row] else plain["map_link_kinds"])


def test_augmentation_drops_other_agents_and_the_oldest_steps(drive):
    batch = one_batch(SceneDataset(drive, indices=[0] * 40), seed=0, augment={"drop_agents": 0.5, "drop_history": 0.5})
    assert batch["agent_valid"][:, 0].all() and 8 < batch["agent_valid"][:, 1].sum() < 32
    steps = batch["past_valid"][:, 0].sum(1)
    assert len(set(steps)) > 4 and (batch["past_valid"][:, 0] == (np.arange(11)[::-1] < steps[:, None])).all()


@pytest.mark.parametrize("hertz", [2, 10])
def test_a_perturbed_ego_keeps_its_past_and_its_speed_and_comes_back(tmp_path, hertz):
    path = write_logs(tmp_path / "logs", straight_drive(hertz, seconds=8))
    aside = AckermanPerturbation(UniformRandomGenerator([1.5, 0, 0.1], [1.5, 0, 0.1]), 1)
    spec = {"subjects": "ego", "frame": "world", "time": {"future": 5}}
    plain, moved = SceneDataset(path, spec)[0], SceneDataset(path, spec, perturbation=aside)[0]
    np.testing.assert_array_equal(moved["past_positions"][0, :-1], plain["past_positions"][0, :-1])
    np.testing.assert_allclose(moved["past_positions"][0, -1] - FAR_AWAY, [0, 1.5], 0, MILLIMETRE)
    np.testing.assert_allclose(moved["past_velocities"][0, -1], 10 * headings(0.1), 0, MILLIMETRE)
    aside = np.abs(moved["future_positions"][0] - plain["future_positions"][0])[:, 1]
    assert aside[0] > 1 and aside[-1] < 0.1
    np.testing.assert_array_equal(moved["future_positions"][1], plain["future_positions"][1])


def test_a_raster_beside_it_changes_neither(town):
    spec = {"time": {"past": 3, "future": 1}, "map": {"count": 16}}
    both = SceneDataset(ZARR, {**small_config(), "scene": spec}, town)[500]
    for alone in SceneDataset(ZARR, spec, town)[500], AgentDataset(small_config(), ZARR, town)[500]:
        assert_same({key: both[key] for key in alone}, alone)


def test_a_rollout_shows_its_edits_and_the_velocities_that_follow(drive):
    dataset = SceneDataset(drive, {"subjects": "ego", "time": {"past": 2.5, "future": 1}})
    with Rollout(dataset, num_workers=1, numpy=True) as rollout:
        rollout.reset(0, 0)
        assert_same({key: values[0] for key, values in rollout.draw(0, 20).items()}, dataset[0])
        rollout.set_ego(0, 1, FAR_AWAY + (-19, 1), 0)
        rollout.set_ego(0, 26, FAR_AWAY + (5.5, 0), 0)
        sample = rollout.draw(0, 26)
    np.testing.assert_allclose(sample["past_positions"][0, 0, 0], (-24.5, 1), 0, MILLIMETRE)
    np.testing.assert_allclose(sample["past_velocities"][0, 0, -2:, 0], (10, 5), 0, MILLIMETRE)


@pytest.mark.parametrize("hertz", [2, 20])
def test_a_live_sample_has_the_inputs_of_a_stored_one(tmp_path, hertz):
    scene = straight_drive(hertz)
    dataset = SceneDataset(write_logs(tmp_path / "logs", scene), {"time": {"past": 1.5}})
    frames = [
        Frame(
            [EGO, 2],
            [track.positions[frame] for track in scene.tracks],
            [0, 0],
            [(4, 2, 1.5)] * 2,
            lights={"b": scene.signals[0].states[frame]},
            timestamp=int(scene.timestamps[frame]),
        )
        for frame in range(scene.present_frame + 1)
    ]
    sampler = LiveSampler(dataset)
    batch = sampler.batch(frames[-sampler.frames_needed :], [EGO, 2])
    for row in 0, 1:
        inputs = {key: values for key, values in dataset[row].items() if dataset.roles[key] == "input"}
        assert_same({key: batch[key][row] for key in inputs}, inputs)


@pytest.mark.parametrize("kind", ["logs", "waymo", "own map"])
def test_live_frames_may_come_at_any_rate(town, tmp_path, kind):
    def frames_at(seconds):
        return [
            Frame([EGO], [(5 * at, 0, 0)], 0, (4, 2, 1.5), velocities=(5, 0), timestamp=round(at * 1e9))
            for at in seconds
        ]

    spec = {"time": {"past": 2}}
    if kind == "own map":
        sampler = LiveSampler.on_map(spec)
        with pytest.raises(ValueError, match="no timestamp"):
            sampler.sample([Frame([EGO], [(0, 0)], 0, (4, 2, 1.5))])
    else:
        source = write_drive(kind, random_drive(0, origin_of(town)), tmp_path / "drive", town)
        sampler = LiveSampler(open_scenes(source, spec))
    with_a_drop = np.delete(np.arange(40) / 10, -4)
    for seconds in with_a_drop, *(np.arange(4 * hertz) / hertz for hertz in (2, 12, 25, 100)):
        sample = sampler.sample(frames_at(seconds)[-sampler.frames_needed :])
        assert sample["past_valid"][0].all()
        np.testing.assert_allclose(sample["past_times"], np.linspace(-2, 0, 21), 0, 0.0101)
        np.testing.assert_allclose(sample["past_positions"][0, :, 0], 5 * sample["past_times"], 0, MILLIMETRE)
    with pytest.raises(ValueError, match="nanoseconds"):
        sampler.sample(frames_at(np.arange(9) / 10_000))


def test_a_concat_dataset_numbers_its_sources_alike_with_and_without_python(torch, tmp_path):
    data = torch.utils.data
    paths = [write_logs(tmp_path / str(hertz), straight_drive(hertz)) for hertz in (2, 10)]
    parts = SceneDataset(paths[0]), SceneDataset(paths), SceneDataset(paths[1])

    def batch_of(first, second, third, **options):
        joined = data.ConcatDataset([first, data.Subset(data.ConcatDataset([second, third]), [4, 2, 0])])
        return next(iter(DataLoader(joined, 8, num_workers=0, numpy=True, **options)))

    native = batch_of(*parts)
    assert native["source"].tolist() == [0, 0, 3, 2, 1]
    for batch in batch_of(*(part.map(dict) for part in parts)), batch_of(*parts, collate_fn=collate):
        assert_same({key: batch[key] for key in native}, native)
    labelled = (part.map(lambda sample: {**sample, "source": 7}) for part in parts)
    assert batch_of(*labelled)["source"].tolist() == [7] * 5


def test_the_spec_chooses_the_samples(town, tmp_path):
    path = write_logs(tmp_path / "logs", straight_drive(10), random_scene(0))

    def places(spec, **options):
        info = SceneDataset(path, spec, **options).sample_info()
        return list(zip(*(info[key].tolist() for key in ("scene_index", "frame_index", "track_id"))))

    assert (
        places({"subjects": "ego"})
        == [(0, 20, -1), *((1, frame, -1) for frame in range(16))]
        == places({"subjects": "scene"})
    )
    assert len(places({"subjects": "ego"}, every_frame=True)) == 41 + 16
    assert places({"subjects": "scene", "time": {"present": 3}}) == [(0, 3, -1), (1, 3, -1)]
    assert places({"time": {"present": 3}})[:3] == [(0, 3, 1), (0, 3, 2), (1, 3, 0)]
    assert set(SceneDataset(ZARR, {"time": {"present": 99}}, town).sample_info()["frame_index"]) == {99}
    with pytest.raises(ValueError, match="scene 0 has 16 frames, and scene.time.present is 18"):
        places({"time": {"present": 18}})
    with pytest.raises(ValueError, match="open it as a SceneDataset"):
        AgentDataset({"scene": {"subjects": "scene"}}, path)
    assert len(EgoDataset("scene", path)) == 41 + 16


def test_the_built_in_config_and_the_filled_in_spec_give_the_defaults(drive):
    plain = SceneDataset(drive)
    assert plain.spec["agents"] == {"seen": "past", "radius": 100, "order": "nearest", "count": 128}
    assert SceneDataset(drive, "scene").spec == plain.spec == pickle.loads(pickle.dumps(plain)).spec
    odd = SceneDataset(
        drive, {"map": {"points": None, "links": 99, "radius": None}, "route": True, "time": {"step": 0.25}}
    )
    assert_same(SceneDataset(drive, odd.spec)[0], odd[0])
    assert_map_equals_tables(odd[0], SceneTables(drive).map(0))


@pytest.mark.parametrize(
    "spec, message",
    [
        ({"subject": "all"}, r"scene\.subject is not a known key; did you mean subjects"),
        ({"radius": 5}, r"scene\.radius is not a known key; write only subjects, frame, time"),
        ({"subjects": "cars"}, r"scene\.subjects is 'cars'; write one of scored, focal, all, ego, scene"),
        ({"agents": {"cuont": 3}}, r"scene\.agents\.cuont is not a known key; write only seen, radius, order, count"),
        ({"agents": 64}, r"scene\.agents is '64'; write a mapping with some of seen"),
        ({"agents": {"count": 0}}, r"scene\.agents\.count is '0'; write a number from 1 to 16384, or null"),
        ({"agents": {"count": 2.5}}, r"scene\.agents\.count is '2\.5'; write a whole number"),
        ({"agents": {"radius": "None"}}, r"scene\.agents\.radius is 'None'; write a number from 0 to .*, or null"),
        ({"time": {"past": 100, "future": 800}}, "at most 500 past and 1000 future steps.*times are seconds"),
        ({"time": {"past": 0.2, "step": 0.5}}, "a past of 0, or of at least one step"),
        ({"time": {"step": 0}}, r"scene\.time\.step is 0; write a value from 0\.001"),
        ({"map": {"kinds": ["lanes"]}}, r"scene\.map\.kinds\[0\] is 'lanes'.*did you mean lane"),
        ({"map": {"parts": "center"}}, "did you mean centre"),
        ({"map": {"kinds": "road_edge", "links": True}}, "add lane to kinds"),
        ({"map": {"count": None, "links": 50}}, "links of a ragged map are ragged too"),
        ({"route": {"points": 1000, "resample": 9}}, "spans at most 2000 m"),
        ({"extra_keys": ["past_speed"]}, r"scene\.extra_keys has 'past_speed'; choose from .*past_z"),
        ({"attributes": {"track": {"mass": "float32"}}}, "it has no attribute 'mass'"),
        (
            {"agents": {"count": 16384}, "time": {"future": 100}},
            "the limit is 64; lower the config's sizes for future_",
        ),
        ({"scene": {}, "model_params": {"history_num_frames": 5}}, r"write seconds in scene\.time instead"),
        ({"scene": {"frame": "world"}, **small_config()}, r"scene\.frame is 'world'; write subject"),
        ({"scene": {}, "time": {"past": 2}}, "time stands at the top level"),
    ],
)
def test_a_bad_spec_is_refused_with_the_key_and_the_fix(drive, spec, message):
    with pytest.raises(ValueError, match=message):
        SceneDataset(drive, spec)


@pytest.mark.parametrize(("step", "shape"), [(np.float32(0.1), (11, 80)), (0.0667, (16, 120)), (0.3, (4, 26))])
def test_a_rounded_step_does_not_cost_the_last_step(drive, step, shape):
    dataset = SceneDataset(drive, {"time": {"step": step}})
    batch, predictions = one_batch(dataset), Predictions(dataset)
    assert (batch["past_times"].shape[1], batch["future_times"].shape[1]) == shape
    predictions.add(batch, batch["future_positions"][:, 0])
    assert predictions.score()["min_ade"] < MILLIMETRE


def test_the_filled_in_spec_is_a_plain_copy(drive):
    given = {"extra_keys": ("past_z",), "attributes": {}}
    dataset = SceneDataset(drive, given)
    dataset.spec["extra_keys"].clear()
    given["extra_keys"] = ()
    assert dataset.spec["extra_keys"] == ["past_z"]


@pytest.mark.parametrize("misplaced", [{"recorded": True}, {"extra_keys": ["past_z"]}])
def test_a_key_beside_the_section_scene_is_refused(drive, misplaced):
    with pytest.raises(ValueError, match="top level.*move it to scene"):
        SceneDataset(drive, {"scene": {}, **misplaced})


def test_links_that_do_not_fit_are_an_error_and_never_lost(drive):
    with pytest.raises(ValueError, match=r"scene\.map\.links leaves room for 4"):
        SceneDataset(drive, {"map": {"links": 4}})[0]


def test_a_users_own_section_named_scene_stays_theirs(town):
    own = {"scene": {"map": "palo alto", "time": 12, "agents": ["a", "b"]}}
    assert "image" in AgentDataset({**small_config(), **own}, ZARR, town)[0]
    with pytest.raises(ValueError, match=r"scene\.time has no effect on raster samples"):
        AgentDataset({**small_config(), "scene": {"time": {"past": 2}}}, ZARR, town)


@pytest.mark.parametrize("spec", [{"route": True}, {**RAGGED, "frame": "world"}, {"map": {"points": None, "count": 9}}])
def test_a_gpu_gets_the_batches_of_the_cpu(source, torch, spec):
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    dataset = open_scenes(source, {**spec, "subjects": "ego"}, every_frame=True)
    options = {"sampler": np.arange(300) * 7 % len(dataset), "seed": 0, "augment": {"mirror": 0.5}, "num_workers": 2}
    for size in 5, 128:
        on_gpu, on_cpu = (DataLoader(dataset, size, device=device, **options) for device in ("cuda", "cpu"))
        for got, want in zip(on_gpu, on_cpu, strict=True):
            assert {key for key in got if not got[key].is_cuda} == {
                key for key in got if dataset.roles[key] == "identity"
            }
            assert_same(got, want)


def test_the_commands_export_and_preview_scene_samples(drive, tmp_path):
    (tmp_path / "spec.yaml").write_text("scene:\n  subjects: scene\n  frame: world\n  route: true\n  map: {count: ~}\n")
    flags = "--config", tmp_path / "spec.yaml", "--source", drive
    run_python("-m", "rasterfeed", "export", *flags, "--out", tmp_path / "out")
    wanted = one_batch(SceneDataset(drive, tmp_path / "spec.yaml"))
    assert_same({key: np.load(tmp_path / f"out/{key}.npy") for key in wanted}, wanted)
    run_python("-m", "rasterfeed", "preview", *flags, "--out", tmp_path / "preview.png")
    with pytest.importorskip("PIL.Image").open(tmp_path / "preview.png") as picture:
        rows, columns = np.nonzero((np.asarray(picture.convert("RGB"))[:450] == (0, 150, 170)).all(axis=2))
    assert np.ptp(columns) > 200 and np.ptp(rows) < 10  # The route runs straight ahead.


def test_the_transformer_example_learns_on_the_town(town, torch, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["example", str(town / ZARR), "--steps", "60", "--width", "16"])
    runpy.run_path(str(ROOT / "examples/train_transformer.py"), run_name="__main__")
    straight_on, transformer = map(float, re.findall(r"\bmin_fde ([\d.]+)", capsys.readouterr().out))
    assert transformer < 0.8 * straight_on


def test_a_sample_does_not_depend_on_the_samples_before_it(town, drive):
    dataset, others = (
        SceneDataset(ZARR, None, town),
        [SceneDataset(ZARR, {"map": {"points": 7}}, town), SceneDataset(drive)],
    )
    indices = np.random.default_rng(0).integers(len(dataset), size=12).tolist()
    forwards = [dataset[index] for index in indices]
    for index, sample in zip(indices[::-1], forwards[::-1]):
        others[index % 2][0]
        assert_same(dataset[index], sample)
