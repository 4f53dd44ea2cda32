"""Which route a subject gets. test_route_samples.py has the ways in which routes reach a model."""

import itertools
import pickle
from dataclasses import replace

import numpy as np
import pytest
from junction import LINES, STRAIGHT_ON, TURN, TURNING, TURNING_PATH, arc, distances, drive, map_of, scene_of
from layer_support import REAL_SOURCES
from sources import write_logs
from support import ZARR

from rasterfeed import SceneDataset
from rasterfeed.tables import SceneTables

WHOLE_LANES = {"kinds": ["lane"], "radius": None, "count": None, "points": None, "resample": None, "links": False}
SPEC = {
    "subjects": "all",
    "frame": "world",
    "time": {"past": 0, "future": 0},
    "agents": {"count": 1},
    "map": WHOLE_LANES,
    "route": {"points": 101, "resample": 1},
}
EVERY_STATE = {"every_frame": True, "min_frame_history": 0, "min_frame_future": 0}


class Routes:
    def __init__(self, path):
        self.dataset, self.names = SceneDataset(path, SPEC, **EVERY_STATE), [one.id for one in SceneTables(path).map(0)]

    def at(self, frame=0, track=1):
        """The names of the route's lanes, and the next 100 m of its line."""
        sample = self.dataset.get_frame(0, frame, track)
        lanes = {self.names[feature] for feature in sample["map_features"][sample["map_on_route"]]}
        return lanes, sample["route_points"][sample["route_valid"]]


@pytest.fixture
def routes_of(tmp_path):
    numbers = itertools.count()
    return lambda *tracks, **options: Routes(write_logs(tmp_path / str(next(numbers)), scene_of(*tracks, **options)))


def sharpest_turn(line):
    steps = np.diff(line, axis=0)
    return np.degrees(np.abs(np.diff(np.unwrap(np.arctan2(steps[:, 1], steps[:, 0]))))).max()


@pytest.mark.parametrize("form", ["centres", "boundaries", "no links"])
@pytest.mark.parametrize("rate", [2, 10])
def test_routes_part_where_the_paths_do(routes_of, form, rate):
    paths = TURNING_PATH, [(-30, -0.6), (60, -0.6)], [(60, 7.3), (-30, 7.3)]
    tracks = [drive(path, rate=rate, id=number) for number, path in enumerate(paths, 1)]
    routes = routes_of(*tracks, rate=rate, **map_of(form))
    (turning, turn), (straight, line), (oncoming, _) = (routes.at(0, track) for track in (1, 2, 3))
    assert (turning, straight, oncoming) == (TURNING, STRAIGHT_ON, {"oncoming"})
    np.testing.assert_allclose(line, [(x, 0) for x in range(-30, 71)], atol=1e-6)
    assert distances(turn, [*TURNING_PATH, (10, -99)]).max() < 0.1
    np.testing.assert_allclose(np.linalg.norm(np.diff(turn, axis=0), axis=1), 1, atol=0.01)
    assert routes.at(6 * rate)[0] == {"south"}


@pytest.mark.parametrize("seed", range(3))
def test_noise_in_positions_and_yaws_changes_no_lane(routes_of, seed):
    random = np.random.default_rng(seed)
    tracks = [drive([TURNING_PATH, [(-30, 0), (60, 0)]][n % 2], random.uniform(7, 15), id=n + 1) for n in range(20)]
    for i, track in enumerate(tracks):
        yaws = track.yaws + random.normal(0, 0.15, 100) + np.pi * (random.random(100) < 0.05)
        tracks[i] = replace(track, positions=track.positions + random.normal(0, 0.35, (100, 2)), yaws=yaws)
    routes = routes_of(*tracks)
    assert [routes.at(0, track.id)[0] for track in tracks] == [TURNING, STRAIGHT_ON] * 10


def test_a_route_tells_neither_the_speed_nor_where_the_recording_ends(routes_of):
    path = [(-30, 0), (300, 0)]
    seen_briefly = drive(path, id=4, valid=np.arange(100) < 3)
    routes = routes_of(drive(path, 25), drive(path, 2, id=2), drive(path, 0, id=3), seen_briefly)
    for track in 1, 2, 3, 4:
        lanes, line = routes.at(0, track)
        assert lanes == STRAIGHT_ON and line.tolist() == [[x, 0] for x in range(-30, 71)]


@pytest.mark.parametrize("form", ["centres", "boundaries", "no links"])
@pytest.mark.parametrize("crossing", [-40, 0, 10])
def test_a_line_glides_across_a_lane_change(routes_of, form, crossing):
    path = [(-70, 0), (crossing - 12, 0), (crossing + 12, 3.5), (99, 3.5)]
    lanes, line = routes_of(drive(path, 15), **map_of(form)).at()
    assert {"right", "left after"} <= lanes and not lanes & {"turn", "oncoming", "right after"}
    assert distances(line, path).max() < 1 and sharpest_turn(line) < 4 and (np.diff(line[:, 1]) > -1e-9).all()
    np.testing.assert_allclose(line[[0, -1], 1], [0, 3.5], atol=0.05)


def test_passing_in_the_oncoming_lane_keeps_the_route(routes_of):
    routes = routes_of(drive([(-190, 3.5), (-170, 3.5), (-160, 7), (-130, 7), (-120, 3.5), (0, 3.5)]))
    for frame in 0, 45, 90:
        lanes, line = routes.at(frame)
        assert lanes == {"left"} and line[:, 1].tolist() == [3.5] * 101


def test_a_gap_in_a_track_is_bridged_by_the_lanes_between(routes_of):
    hidden = (np.arange(100) > 10) & (np.arange(100) < 65)
    lanes, line = routes_of(drive(TURNING_PATH, valid=~hidden)).at()
    assert lanes == TURNING and distances(line, [*TURNING_PATH, (10, -99)]).max() < 0.1


def test_a_curve_joins_lanes_that_the_map_does_not(routes_of):
    u_turn = [(-85, 0), *arc((-70, 3.5), 3.5, -90, 90), (-150, 7)]
    without_turn = map_of("no links", {name: line for name, line in LINES.items() if name != "turn"})
    routes = routes_of(drive(TURNING_PATH), drive(u_turn, 5, id=2), **without_turn)
    for track, path, ends in (1, TURNING_PATH, {"right", "south"}), (2, u_turn, {"right", "oncoming"}):
        lanes, line = routes.at(0, track)
        assert ends <= lanes and len(line) == 101 and sharpest_turn(line) < 35
        assert distances(drive(path, 7).positions, line).max() < 2


def test_a_track_that_jumps_to_an_oncoming_car_is_not_told_to_turn_round(routes_of):
    one, other = drive([(-150, 3.5), (0, 3.5)]), drive([(-40, 7), (-200, 7)])
    joined = {name: np.r_[getattr(one, name)[:50], getattr(other, name)[50:]] for name in ("positions", "yaws")}
    routes = routes_of(replace(one, **joined))
    assert (routes.at(20)[0], routes.at(70)[0]) == ({"left"}, {"oncoming"})


def test_heights_tell_a_bridge_from_the_road_under_it(routes_of):
    decks = {"road": [(0, 0, 0), (300, 0, 0)], "bridge": [(0, 1, 7), (300, 1, 7)]}
    below, above = drive([(0, 1, 0.8), (99, 1, 0.8)]), drive([(0, 0, 7.8), (99, 0, 7.8)], id=2)
    routes = routes_of(below, above, **map_of(lines=decks))
    assert (routes.at(0, 1)[0], routes.at(0, 2)[0]) == ({"road"}, {"bridge"})


def test_only_cycles_take_a_bike_lane(routes_of):
    road = map_of(lines={"street": [(0, 0), (300, 0)], "bike": [(0, -2), (300, -2)]})
    road["shapes"][1] = replace(road["shapes"][1], type="bike")
    path = [(0, -1.3), (99, -1.3)]
    routes = routes_of(drive(path), drive(path, 4, kind="cyclist", id=2), **road)
    assert (routes.at(0, 1)[0], routes.at(0, 2)[0]) == ({"street"}, {"bike"})


def test_what_follows_no_lane_has_no_route(routes_of):
    along = [(-90, 0), (-10, 0)]
    others = {
        "a pedestrian in the lane": drive(along, 1.5, kind="pedestrian"),
        "parked at the kerb": drive([(-50, -1.5), (0, -1.5)], 0),
        "in a car park": drive([(-90, -9), (-10, -9)]),
        "crossing the road": drive([(-50, -30), (-50, 30)]),
        "the wrong way": drive(along[::-1]),
        "backing up": drive(along[::-1], 2, turned=np.pi),
    }
    routes = routes_of(drive(along), *(replace(track, id=n) for n, track in enumerate(others.values(), 2)))
    assert routes.at()[0] == STRAIGHT_ON - {"right after"}
    for (track, name), frame in itertools.product(enumerate(others, 2), (0, 30, 99)):
        lanes, line = routes.at(frame, track)
        assert not lanes and len(line) == 0, name


def test_a_route_ends_where_its_path_leaves_the_lanes_and_begins_where_it_joins_them(routes_of):
    leaving = drive([(-100, 0), *arc((-60, -6), 6, 90, 0), (-54, -60)])
    joining = drive([(-106, -40), *arc((-100, -6), 6, 180, 90), (0, 0)], id=2)
    routes = routes_of(leaving, joining)
    lanes, line = routes.at(0, 1)
    assert lanes == {"right"} and -63 < line[-1, 0] < -54 and not routes.at(70, 1)[0]
    assert not routes.at(0, 2)[0] and "right" in routes.at(37, 2)[0]


def test_after_backing_up_the_route_goes_forwards(routes_of):
    track = drive([(-10, 0), (-22, 0), *TURN, (10, -40)], 3, seconds=25)
    lanes, line = routes_of(replace(track, yaws=np.where(np.arange(250) < 40, 0, track.yaws))).at(20)
    assert lanes == TURNING and line[0].tolist() == pytest.approx([-16, 0])


def test_each_lap_of_a_ring_has_its_own_route(routes_of):
    lines = {"east": arc((0, 0), 12, -90, 90), "west": arc((0, 0), 12, 90, 270), "exit": [(0, -12), (300, -12)]}
    lap = [*lines["east"][:-1], *lines["west"][:-1]]
    routes = routes_of(drive([*lap * 3, (0, -12), (60, -12)], seconds=28), **map_of("no links", lines))
    assert (routes.at(20)[0], routes.at(170)[0]) == ({"east", "west"}, {"east", "west", "exit"})


def test_a_long_log_has_a_route_at_every_minute(routes_of):
    lines = {str(n): [(100 * n, 0), (100 * n + 100, 0)] for n in range(70)}
    routes = routes_of(drive([(50, 0), (7000, 0)], rate=2, seconds=600), rate=2, **map_of("no links", lines))
    for frame in 0, 119, 120, 121, 601, 1199:
        lanes, line = routes.at(frame)
        assert len(lanes) == 2
        np.testing.assert_allclose(line, [(50 + 5 * frame + x, 0) for x in range(101)], atol=1e-6)


def test_each_of_10000_agents_has_its_route(routes_of):
    turning, straight = (drive(path, rate=1, seconds=8) for path in (TURNING_PATH, [(-30, 0), (60, 0)]))
    routes = routes_of(*(replace(turning if n % 2 else straight, id=n) for n in range(1, 10001)), rate=1)
    assert [routes.at(0, track)[0] for track in (1, 2, 9999, 10000)] == [TURNING, STRAIGHT_ON] * 2


def test_maps_without_usable_lanes_give_no_route_and_tiny_rings_end(routes_of):
    path = [(0, 0), (50, 0)]
    assert not routes_of(drive(path), **map_of(lines={"far": [(0, 900), (9, 900)]})).at()[0]
    ring = map_of(lines={"a": [(0, 0), (0.002, 0)], "b": [(0.002, 0), (0.004, 0)]})
    ring["shapes"] = [replace(one, successors=["a", "b", "absent"]) for one in ring["shapes"]]
    lanes, line = routes_of(drive(path, 0), **ring).at()
    assert lanes and np.abs(line).max() < 1


@pytest.mark.parametrize("form", ["centres", "boundaries", "no links"])
def test_a_stated_route_wins_over_the_path(routes_of, form):
    path = [(-70, 3.5), (60, 3.5)]
    stated = ["left", "right", "turn", "south"]
    tracks = (
        drive(path, route=stated),
        drive(path, id=2, route=[]),
        drive(path, id=3),
        drive(path, id=4, route=["left"]),
    )
    routes = routes_of(*tracks, **map_of(form))
    lanes, line = routes.at()
    assert lanes == set(stated) and line[0].tolist() == [-70, 3.5] and sharpest_turn(line) < 12
    assert distances(line[65:], [*TURNING_PATH, (10, -99)]).max() < 0.1
    assert not routes.at(0, 2)[0] and routes.at(0, 3)[0] == {"left", "left across", "left after"}
    assert routes.at(0, 4)[1][-1].tolist() == [0, 3.5]


def test_a_stated_route_may_have_lanes_side_by_side_and_may_skip_a_junction(routes_of):
    road = ["left", "right", "left across", "right across", "left after", "right after"]
    routes = routes_of(drive([(-30, 0), (90, 0)], route=road), drive(TURNING_PATH, id=2, route=["right", "south"]))
    lanes, line = routes.at()
    assert lanes == set(road) and not line[:, 1].any()
    assert routes.at(70)[0] == {"left after", "right after"}
    assert distances(routes.at(0, 2)[1], [*TURNING_PATH, (10, -99)]).max() < 0.3


@pytest.mark.parametrize(
    ("route", "message"),
    [
        (["right", "nowhere"], "route has 'nowhere', and must hold the ids of the map's lanes"),
        (["right", "turn", "right"], "route has 'right' 2 times"),
        ("right", "route is 'right', and must be a list of ids"),
        (range(5000), "route has 5000 lanes, and must have at most 4096"),
    ],
)
def test_a_bad_stated_route_is_refused(routes_of, route, message):
    with pytest.raises(ValueError, match=f"track '1': {message}"):
        routes_of(drive(TURNING_PATH, route=route))


def test_nuplans_flags_are_the_route_of_its_ego_alone(tmp_path):
    straight = drive([(-30, 0), (60, 0)])
    state = {"position": np.pad(straight.positions, [(0, 0), (0, 1)]), "heading": straight.yaws, "valid": np.ones(100)}
    state.update(length=np.full(100, 4.0), width=np.full(100, 2.0), height=np.ones(100), velocity=np.zeros((100, 2)))
    features = {
        name: {"type": "LANE_SURFACE_STREET", "polyline": np.array(line, float), "is_sdc_route": name in TURNING}
        for name, line in LINES.items()
    }
    tracks = {name: {"type": "VEHICLE", "state": state} for name in "12"}
    scenario = {"id": "s", "length": 100, "tracks": tracks, "map_features": features, "dynamic_map_states": {}}
    (tmp_path / "sd_0.pkl").write_bytes(pickle.dumps({**scenario, "metadata": {"dataset": "nuplan", "sdc_id": "1"}}))
    routes = Routes(tmp_path)
    assert (routes.at(0, 1)[0], routes.at(0, 2)[0]) == (TURNING, STRAIGHT_ON)


def check_routes(path, least_share, is_linked=True):
    """Vehicles that move have routes that lie along their futures, and whose lanes are linked to each other."""
    spec = {**SPEC, "time": {"past": 0, "future": 3, "step": 0.5}, "map": {**WHOLE_LANES, "radius": 150}}
    dataset, tables = SceneDataset(path, spec, **EVERY_STATE), SceneTables(path)
    vehicles = np.flatnonzero(np.isin(dataset.sample_info()["agent_class"], range(3, 10)))
    errors, moving, unlinked = [], 0, 0
    for index in np.random.default_rng(0).permutation(vehicles):
        sample = dataset[index]
        future = sample["future_positions"][0, sample["future_valid"][0]]
        if len(future) < 2 or np.linalg.norm(future[-1] - future[0]) < 5:
            continue
        moving += 1
        if len(line := sample["route_points"][sample["route_valid"]]) > 1:
            errors.append(distances(future, line).mean())
            features = tables.map(int(sample["scene_index"]))
            lanes = {features[row].id: features[row] for row in sample["map_features"][sample["map_on_route"]]}
            pairs = {frozenset((id, link.target)) for id in lanes for link in lanes[id].links if link.target in lanes}
            unlinked += len(pairs) < len(lanes) - 1
        if moving == 60:
            break
    assert moving == 60 and len(errors) >= least_share * moving
    assert np.median(errors) < 0.8 and np.percentile(errors, 85) < 2.5
    assert unlinked <= 1 or not is_linked


def test_routes_follow_the_drives_of_the_town(town):
    check_routes(town / ZARR, 1)


@pytest.mark.parametrize("source", [*REAL_SOURCES, "scenarionet/nuscenes-prediction"])
def test_routes_follow_real_drives(shared, source):
    # Argoverse's maps end before its tracks do, and these scenes of nuScenes have no links.
    check_routes(shared / "data" / source, 0.75 if source == "av2" else 0.85, source != "scenarionet/nuscenes-scenes")
