"""What own logs take beyond the picture: ids, types and links, signals, attributes, and maps that scenes share."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from sources import write_logs
from support import assert_same, small_config

from rasterfeed import AgentDataset
from rasterfeed.logs import Lane, Map, Scene, Shape, Signal, Track, Writer
from rasterfeed.tables import SceneTables

CAR = Track("car", "car", [(0, 0, 5), (1, 0, 6), (2, 0, 7)], [0, 0, 0], (4, 2, 1.5), velocities=[(15, 0)] * 3)
WALKER = Track(7, "pedestrian", [(3, 3)] * 3, [0, 0, 0], (1, 1, 2), [True, False, True], "context", type="child")
LANE = Lane([(-9, 2, 1), (0, 2, 2), (9, 2, 3)], [(-9, -2), (9, -2)], id="a", type="bus", successors=["b", 404])
ISLAND = [(5, 5), (9, 5), (9, 9), (5, 9), (5, 5)]
SQUARE = Shape("drivable_area", [(-20, -20), (20, -20), (20, 20), (-20, 20)], holes=[ISLAND])
CENTRE = Shape("lane_centre", [(9, 0), (30, 0)], id="b", speed_limit=13.9, turn="left", left_neighbours=["a"])
SCENE = Scene("one", [0, 10**8, 2 * 10**8], [CAR, WALKER], [LANE], [SQUARE, CENTRE], present_frame=1)


def test_all_that_is_given_comes_back(tmp_path):
    tracks = [
        replace(CAR, attributes={"mass": 1200, "plate": "é 1"}, state_attributes={"braking": [False, True, False]}),
        replace(WALKER, attributes={"mass": 30.5, "plate": None}, state_attributes={"pose": ["up", "?", "down"]}),
    ]
    signals = [Signal("b", ["red_arrow", "none", "unknown"], (9, 0))]
    lanes = [replace(LANE, lights=["green"] * 3, left_marking="curb", centre=[(-9, 0), (9, 0)], in_junction=True)]
    facts = {"rain": -0.0, "night": True, "driver": 2**62 + 1, "city": "Oslo"}
    first = replace(SCENE, tracks=tracks, signals=signals, lanes=lanes, attributes=facts)
    tables = SceneTables(write_logs(tmp_path / "logs", first, replace(SCENE, id="two", attributes={"rain": 2})))

    lane, square, centre = tables.map(0)
    assert (lane.id, lane.type, lane.left_marking, lane.in_junction) == ("a", "bus", "curb", True)
    assert lane.left.tolist() == [list(point) for point in LANE.left] and np.isnan(lane.right[:, 2]).all()
    assert lane.linked("successor") == ["b", "404"] and len(lane.line) == 2
    assert (centre.kind, centre.speed_limit, centre.turn, centre.linked("left_neighbour")) == (
        "lane",
        13.9,
        "left",
        ["a"],
    )
    assert square.id == "shapes[0]" and square.holes[0][:, :2].tolist() == [list(point) for point in ISLAND]
    states, signals = tables.states(0), tables.signals(0)
    np.testing.assert_array_equal(states["z"], [5, np.nan, 6, 7, np.nan])
    np.testing.assert_array_equal(states["velocity"][:, 0], [15, np.nan, 15, 15, np.nan])
    assert tables.tracks(0)["type"].tolist() == ["", "child"]
    assert signals["state"][signals["feature"] == "b"].tolist() == ["red_arrow", "unknown"]
    np.testing.assert_array_equal(signals["stop_point"][1], [9, 0, np.nan])

    assert tables.attributes(0) == facts and repr(tables.attributes(1)) == "{'rain': 2.0}"
    of_tracks, of_states = ({k: v.tolist() for k, v in tables.attributes(0, of).items()} for of in ("track", "state"))
    assert of_tracks == {"mass": [1200, 30.5], "plate": ["é 1", None]}
    assert of_states == {"braking": [False, None, True, False, None], "pose": [None, "up", None, None, "down"]}


def city(seed, lanes=2100):
    """Large enough for a grid. One far shape and one huge one must not spoil that."""
    random = np.random.default_rng(seed)
    starts, steps = random.uniform(-500, 500, (lanes, 1, 2)), random.uniform(-20, 20, (lanes, 1, 2))
    shapes = [Shape("lane_centre", line, id=i) for i, line in enumerate(starts + steps * [[0], [1]])]
    huge = Shape("driveway", [(-600, -600), (600, -600), (600, 600)])
    return Map(shapes=[*shapes, huge, Shape("road_edge", [(9e3, 9e3), (9e3, 9.1e3)])])


def test_scenes_on_two_cities_store_each_once_and_look_as_on_their_own_surroundings(tmp_path):
    cities, random = [city(0), city(1)], np.random.default_rng(2)
    shared, alone = [], []
    for number in range(12):
        whole, place = cities[number % 2], random.uniform(-520, 520, 2)
        near = [shape for shape in whole.shapes[:-2] if np.abs(shape.points - place).max() < 150]
        signals = [Signal(shape.id, ["red"] * 3) for shape in near[::2]]
        tracks = [replace(CAR, positions=[place] * 3, yaws=[number] * 3)]
        shared.append(replace(SCENE, id=number, tracks=tracks, lanes=(), shapes=(), map=whole, signals=signals))
        alone.append(replace(shared[-1], map=None, shapes=[*near, whole.shapes[-2]]))
    folders = write_logs(tmp_path / "shared", *shared), write_logs(tmp_path / "alone", *alone)
    for store in "maps", "features":
        columns = json.loads((folders[0] / store / "manifest.json").read_text())["columns"]
        assert columns["grid_head"]["rows"] == 2 and columns["grid_word"]["rows"] > 2 * 2100
    on_city, on_own = (AgentDataset(small_config(pixel_size=[2, 2]), path).__getitems__(range(12)) for path in folders)
    for got, want in zip(on_city, on_own):
        assert_same(got, want)
    assert sum((sample["image"][-3] - sample["image"][-2] > 0.5).any() for sample in on_city) > 6, (
        "red lights are in the pictures"
    )


def test_a_wrong_field_is_refused_by_name_and_leaves_no_trace(tmp_path):
    def car(**changes):
        return {"tracks": [replace(CAR, **changes)]}

    def lane(**changes):
        return {"lanes": [replace(LANE, **changes)]}

    def shape(kind, points=ISLAND, **fields):
        return {"shapes": [Shape(kind, points, **fields)]}

    faults = [
        (car(velocities=[1, 2, 3]), "velocities is int64 of shape (3,)"),
        (car(velocities=[(np.inf, 0)] * 3), "velocities has inf"),
        (car(attributes={"rain": 1.0}), "attributes['rain'] has the name of an attribute of a scene"),
        (car(attributes={"new": 1, "size": [1, 2]}), "attributes['size'] is int64 of shape (2,)"),
        (car(state_attributes={"mixed": [1, "a", 2]}), "state_attributes['mixed'] is object"),
        (car(state_attributes={"short": [1, 2]}), "must be 3 values"),
        ({"attributes": {"rain": 0.5}}, "attributes['rain'] is float, but this attribute's earlier values are int"),
        ({"attributes": {"big": 2**63}}, "not below 2**63"),
        ({"attributes": {3: 1}}, "attributes has the key 3"),
        ({"attributes": [1]}, "must be a dict"),
        (lane(id="b"), "shapes[1].id is 'b'"),
        (lane(type="tram"), "lanes[0].type is 'tram'"),
        (lane(left_marking="bus"), "lanes[0].left_marking is 'bus'"),
        (lane(speed_limit=-1), "lanes[0].speed_limit is -1"),
        (lane(successors="b"), "lanes[0].successors is 'b', and must be a list of ids"),
        (lane(centre=[(0, 0), (np.nan, 0)]), "lanes[0].centre must have at least 2 points, which are finite"),
        (shape("road_line", holes=[ISLAND]), "only a polygon has them"),
        (shape("road_edge", type="solid_white"), "shapes[0].type is 'solid_white'"),
        (shape("crosswalk", successors=["a"]), "crosswalk with successors"),
        (shape("driveway", holes=[ISLAND[:2]]), "a hole of shapes[0] has 2 points"),
        (shape("sidewalk", ISLAND[:2]), "at least 3 points"),
        ({"signals": [Signal("c", ["red"] * 3)]}, "signals[0].lane is 'c'"),
        ({"signals": [Signal("a", ["red"] * 3)] * 2}, "signals[1].lane is 'a'"),
        ({"signals": [Signal("a", ["lit"] * 3)]}, "a light of signals[0] is 'lit'"),
        ({"map": Map([LANE])}, "takes the place of lanes and shapes"),
        (
            {"map": Map([replace(LANE, lights=["red"] * 3)]), "lanes": (), "shapes": ()},
            "belong in each scene's signals",
        ),
    ]
    with Writer(tmp_path / "logs") as writer:
        writer.add(replace(SCENE, attributes={"rain": 0}))
        for changes, fault in faults:
            with pytest.raises(ValueError, match=f"logs: scene 'two': .*{re.escape(fault)}"):
                writer.add(replace(SCENE, id="two", **changes))
        writer.add(replace(SCENE, id="two", attributes={"new": "a text"}))
    assert SceneTables(tmp_path / "logs").attributes(1) == {"new": "a text"}


FILL_THE_DISK = """
import resource, sys
import numpy as np
from rasterfeed.logs import Scene, Track, Writer

resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))
steps = np.arange(500)
with Writer(sys.argv[1]) as writer:
    for number in range(int(sys.argv[2])):
        car = Track(1, "car", np.c_[steps, 0 * steps + number], 0 * steps, (4, 2, 1))
        writer.add(Scene(number, steps * 10**8, [car], ego=1))
"""


@pytest.mark.parametrize("scenes", [10, 50], ids=["at close", "at add"])
def test_a_failed_write_keeps_the_scenes_that_fit(scenes, tmp_path):
    command = [sys.executable, "-B", "-c", FILL_THE_DISK, tmp_path / "logs", str(scenes)]
    errors = subprocess.run(command, capture_output=True, text=True).stderr
    count, folder = re.search(r"cannot write it .* first (\d+) scenes are whole in (.*)", errors).groups()
    tables = SceneTables(folder)
    assert len(tables) == int(count) >= 8 and not (tmp_path / "logs").exists()
    assert tables.states(0, len(tables))["position"][:, 1].tolist() == np.arange(len(tables)).repeat(500).tolist()
