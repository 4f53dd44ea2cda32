"""What a scene sample should hold, worked out from the tables in plain NumPy."""

import numpy as np

from rasterfeed import SceneDataset
from rasterfeed.tables import SceneTables

RAGGED = {"agents": {"count": None, "radius": None}, "map": {"count": None, "radius": None}}
PARTS = SceneDataset.names["map_parts"]
LINKS = SceneDataset.names["map_link_kinds"]
MILLIMETRE = 1e-3


def open_scenes(source, spec=None, **options):
    """`source` is a path, perhaps with a data folder after it."""
    return SceneDataset(source[0], spec, *source[1:], **options)


def to_world(sample, points):
    matrix = sample["world_from_agent"]
    return np.asarray(points, float) @ matrix[:2, :2].T + matrix[:2, 2]


def headings(yaws):
    return np.stack([np.cos(yaws), np.sin(yaws)], axis=-1)


def distances_to_line(points, line):
    starts, steps = (line[:-1], np.diff(line, axis=0)) if len(line) > 1 else (line, line * 0)
    offsets = points[:, None] - starts
    shares = np.clip((offsets * steps).sum(2) / np.maximum((steps**2).sum(1), 1e-18), 0, 1)
    return np.linalg.norm(offsets - shares[..., None] * steps, axis=2).min(1)


def states_by_track(tables, scene):
    """For each (track_id, frame) its position, yaw, size and measured velocity."""
    states, ids = tables.states(scene), tables.tracks(scene)["track_id"]
    found = {}
    for row in np.flatnonzero(states["probability"] > 0.5)[::-1]:
        found[ids[states["track"][row]], states["frame"][row]] = [
            states[key][row] for key in ("position", "yaw", "extent", "velocity")
        ]
    if tables.kind == "lyft":
        frames = tables.frames(scene)
        for frame, (position, yaw) in enumerate(zip(frames["ego_position"], frames["ego_yaw"])):
            found[-1, frame] = position, yaw, (4.87, 1.85, 1.8), (np.nan, np.nan)
    return found


def assert_agents_equal_tables(sample, tables):
    """For a spec whose step is one frame."""
    truth, now = states_by_track(tables, sample["scene_index"]), int(sample["frame_index"])
    turn = sample["world_from_agent"][:2, :2]
    rows = np.flatnonzero(sample["agent_valid"])
    for side, first in ("past", now + 1 - len(sample["past_times"])), ("future", now + 1):
        valid = sample[f"{side}_valid"]
        wanted = [[truth.get((id, first + step)) for step in range(valid.shape[1])] for id in sample["track_ids"]]
        assert valid.tolist() == [[state is not None for state in path] for path in wanted]
        assert not sample[f"{side}_positions"][~valid].any() and not sample[f"{side}_velocities"][~valid].any()
        if not valid.any():
            continue
        positions, yaws, _, velocities = map(np.array, zip(*(state for path in wanted for state in path if state)))
        np.testing.assert_allclose(to_world(sample, sample[f"{side}_positions"][valid]), positions, 0, MILLIMETRE)
        np.testing.assert_allclose(headings(sample[f"{side}_yaws"][valid]) @ turn.T, headings(yaws), 0, 1e-5)
        measured = np.isfinite(velocities).all(1)
        np.testing.assert_allclose(
            (sample[f"{side}_velocities"][valid] @ turn.T)[measured], velocities[measured], 0, 1e-4
        )
    for row in rows:
        latest = now - np.flatnonzero(sample["past_valid"][row][::-1])[0]
        np.testing.assert_allclose(sample["sizes"][row], truth[sample["track_ids"][row], latest][2], 0, 1e-5)


def polylines_of(sample):
    """Each row that is no padding, with its points in the world frame."""
    if "map_point_counts" in sample:
        cuts = sample["map_point_counts"].cumsum()[:-1]
        lines = zip(np.split(sample["map_points"], cuts), np.split(sample["map_z"], cuts))
    else:
        lines = (
            (xy[valid], z[valid]) for xy, z, valid in zip(sample["map_points"], sample["map_z"], sample["map_valid"])
        )
    return {row: np.c_[to_world(sample, xy), z + sample["origin_z"]] for row, (xy, z) in enumerate(lines) if len(xy)}


def assert_map_equals_tables(sample, features):
    for row, points in polylines_of(sample).items():
        feature, part = features[sample["map_features"][row]], PARTS[sample["map_parts"][row]]
        assert SceneDataset.names["map_kinds"][sample["map_kinds"][row]] == feature.kind
        wanted_type = getattr(feature, f"{part}_marking", feature.type)
        assert SceneDataset.names["map_types"][sample["map_types"][row]] == wanted_type
        assert sample["map_speed_limits"][row] == np.float32(feature.speed_limit or 0)
        assert sample["map_in_junction"][row] == feature.in_junction
        if part == "line" and feature.line is None:
            left, right = (distances_to_line(points[:, :2], side[:, :2]) for side in (feature.left, feature.right))
            assert np.median(np.abs(left - right) / (left + right)) < 0.25
            continue
        sources = feature.holes if part == "hole" else [getattr(feature, part)]
        sources = [np.r_[line, line[:1]] if part in ("outline", "hole") else line for line in sources]
        axes = 3 if sample["map_has_z"][row] else 2
        assert min(distances_to_line(points[:, :axes], line[:, :axes]).max() for line in sources) < MILLIMETRE
        assert sample["map_has_z"][row] or np.isnan(sources[0][:, 2]).any()


def links_between_lanes(sample):
    kept = (sample["map_links"][0] >= 0) & (sample["map_link_kinds"] != LINKS.index("next_piece"))
    ends = sample["map_features"][sample["map_links"][:, kept]]
    return [(start, LINKS[kind], end) for (start, end), kind in zip(ends.T.tolist(), sample["map_link_kinds"][kept])]


def links_of_map(features, among):
    places = {features[place].id: place for place in among if features[place].kind == "lane"}
    return [
        (start, link.kind, places[link.target])
        for start in places.values()
        for link in features[start].links
        if link.kind in LINKS and link.target in places
    ]


def assert_sample_equals_tables(dataset, index):
    sample = dataset[index]
    tables = SceneTables.of(dataset, sample.get("source"))
    assert_agents_equal_tables(sample, tables)
    features = tables.map(sample["scene_index"])
    assert_map_equals_tables(sample, features)
    assert set(links_between_lanes(sample)) <= set(links_of_map(features, set(sample["map_features"]) - {-1}))
    return sample
