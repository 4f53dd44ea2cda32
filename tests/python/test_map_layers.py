"""Layers of the map: the direction of lanes, types, speed limits, holes and the road area."""

import colorsys

import numpy as np
import pytest
from layer_support import (
    AUGMENT,
    REAL_SOURCES,
    RICH_LAYERS,
    layers_config,
    picture_of,
    pixels_of,
    samples_of,
    values_at,
)
from support import ZARR

from rasterfeed import AgentDataset, EgoDataset, Rollout
from rasterfeed.logs import Lane, Scene, Shape, Track, Writer
from rasterfeed.tables import SceneTables

DIRECTION = [{"lane": {"by": "direction_x"}}, {"lane": {"by": "direction_y"}}]


def write_map(path, lanes=(), shapes=(), yaw=0.0):
    with Writer(path) as writer:
        writer.add(Scene("map", [0], [Track("ego", "car", [(0, 0)], [yaw], (4, 2, 1.5))], lanes, shapes, ego="ego"))
    return path


def draw(path, layers, **raster):
    return samples_of(EgoDataset(layers_config(layers, **raster), path))[0]


def arc(radius, degrees):
    return radius * np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], axis=-1)


def direction_of(x_value, y_value):
    return np.arctan2(np.asarray(y_value, float) - 155, np.asarray(x_value, float) - 155)


def degrees_between(a, b):
    return np.degrees(np.abs(np.angle(np.exp(1j * (a - b)))))


@pytest.fixture(scope="module")
def bends(tmp_path_factory):
    """A lane goes anticlockwise round the origin at 15 m, and a bare centre line clockwise at 8 m."""
    degrees = np.arange(0, 301)
    lanes = [Lane(arc(13, degrees), arc(17, degrees))]
    return write_map(tmp_path_factory.mktemp("logs") / "bends", lanes, [Shape("lane_centre", arc(8, -degrees))], 0.7)


@pytest.mark.parametrize("upright", [True, False])
def test_the_direction_of_a_bend_is_in_the_samples_own_coordinates(bends, upright):
    config = layers_config([*DIRECTION, {"lane": {"by": "direction"}}], set_origin_to_bottom=upright)
    places = np.arange(70, 290, 17)
    points = np.concatenate([arc(15, places), arc(8, places)])
    tangents = np.concatenate([arc(1, places + 90), arc(1, places - 90)])
    for sample in samples_of(EgoDataset(config, bends, indices=[0] * 8), augment=AUGMENT):
        x, y = sample["agent_from_world"][:2, :2] @ tangents.T
        values = np.array(values_at(sample, *points))
        hues = np.array([colorsys.rgb_to_hsv(*colour)[0] for colour in values[:, 2:]])
        assert degrees_between(direction_of(values[:, 0], values[:, 1]), np.arctan2(y, x)).max() < 12
        assert degrees_between(hues * 2 * np.pi, np.arctan2(y, x)).max() < 12


def test_lane_direction_is_the_centre_lines_in_their_hue(bends):
    image = draw(bends, ["lane_direction", {"lane_centre": {"by": "direction"}}, "lane_centre"])["image"]
    assert np.array_equal(image[:3], image[3:6])
    assert image[:3].any(axis=0)[image[6] > 128].all() and (image[6] > 128).sum() > 400


def share_of_moves_along_lanes(dataset, count=48):
    """Of the places on a lane that moving cars reach, the share at which that lane points their way."""
    angles = []
    for sample in samples_of(dataset, shuffle=True, augment={"mirror": 0.5, "rotate": 180})[:count]:
        path = sample["target_positions"]
        moves = np.diff(path, axis=0)
        columns, rows = pixels_of(sample["raster_from_agent"], path[1:])
        kept = (np.hypot(*moves.T) > 0.3) & (sample["target_availabilities"][1:] > 0)
        kept &= (sample["target_availabilities"][:-1] > 0) & (np.hypot(*path[1:].T) < 20)
        x, y = sample["image"][:, rows[kept], columns[kept]]
        angles += degrees_between(direction_of(x, y), np.arctan2(*moves[kept].T[::-1]))[x > 0].tolist()
    assert len(angles) > 50
    return np.mean(np.array(angles) < 30)


def cars_of(*source, **selection):
    config = layers_config(DIRECTION, {"future_num_frames": 10})
    cars = np.flatnonzero(AgentDataset(config, *source, **selection).sample_info()["agent_class"] == 3)
    return AgentDataset(config, *source, **selection, indices=np.random.default_rng(0).choice(cars, 150))


def test_the_towns_lanes_point_the_way_that_cars_drive(town):
    assert share_of_moves_along_lanes(cars_of(ZARR, town), 150) > 0.75


@pytest.mark.parametrize("source", REAL_SOURCES)
def test_real_lanes_point_the_way_that_cars_drive(shared, source):
    selection = {} if "lyft" in source else {"tracks": "all", "every_frame": True}
    # At junctions lanes lie over each other, and only the topmost shows.
    assert share_of_moves_along_lanes(cars_of(shared / "data" / source, **selection), 150) > 0.7


def test_a_bare_centre_line_gets_a_lanes_width_also_from_off_the_image(tmp_path):
    shapes = [Shape("lane_centre", [(-50, y), (50, y)]) for y in (0, 25.3)]
    sample = draw(write_map(tmp_path / "logs", shapes=shapes), ["lane", "lane_area"])
    assert values_at(sample, (5, 1.5), (5, -1.5), (5, 2.4), (5, 23.9)) == [[255, 0], [255, 0], [0, 0], [255, 0]]


def test_the_road_area_is_what_lies_on_the_left_of_the_road_edges(tmp_path):
    def rectangle(left, bottom, right, top):
        return [(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)]

    # A road of 18 m with a parking bay, a side street and an island. Its edges run off the image, and do not close.
    south = [(-90, -9), (-20, -9), (-20, -14), (-8, -14), (-8, -9), (10, -9), (10, -60)]
    edges = [south, [(17, -60), (17, -9), (90, -9)], [(90, 9), (-90, 9)], rectangle(-15, -1, 5, 1)[::-1]]
    path = write_map(tmp_path / "logs", shapes=[Shape("road_edge", edge) for edge in edges])
    config = layers_config(["road_area", "road_edge"])
    for sample in samples_of(EgoDataset(config, path, indices=[0] * 4), augment=AUGMENT):
        rows, columns = np.indices(sample["image"][0].shape)
        x, y, _ = np.tensordot(np.linalg.inv(sample["raster_from_world"]), [columns, rows, np.ones_like(rows)], 1)
        road = (np.abs(y) < 9) | ((x > -20) & (x < -8) & (y > -14) & (y < 0)) | ((x > 10) & (x < 17) & (y < 0))
        road &= ~((x > -15) & (x < 5) & (np.abs(y) < 1))
        clear = sample["image"][1] == 0
        assert np.array_equal(sample["image"][0][clear] > 128, road[clear])


def test_the_road_area_goes_round_islands_of_any_shape(tmp_path):
    rng = np.random.default_rng(0)
    islands = []
    for centre in np.mgrid[-110:111:22, -110:111:22].reshape(2, -1).T:
        corners = rng.integers(4, 9)
        clockwise = rng.uniform(0, 360) - (np.arange(corners) + rng.uniform(-0.3, 0.3, corners)) * 360 / corners
        islands.append(centre + arc(rng.uniform(3, 10, (corners, 1)), clockwise))
    shapes = [Shape(kind, [*island, island[0]]) for island in islands for kind in ("road_edge", "driveway")]
    path = write_map(tmp_path / "logs", shapes=shapes)
    road, edge, island = draw(path, ["road_area", "road_edge", "driveway"], raster_size=[800, 800])["image"]
    assert ((road > 128) == (island > 128))[edge == 0].sum() < 10


def test_the_middle_of_a_large_junction_is_road(tmp_path):
    corner = np.array([(60, 14), (14, 14), (14, 60)])
    turns = [np.array([[x, y], [-y, x]]) for x, y in [(1, 0), (0, 1), (-1, 0), (0, -1)]]
    sample = draw(
        write_map(tmp_path / "logs", shapes=[Shape("road_edge", corner @ turn) for turn in turns]), ["road_area"]
    )
    assert sample["image"][0, 96 - 54 : 96 + 54].min() == 255 and values_at(sample, (16, 16)) == [[0]]


def test_a_polygons_holes_are_left_out_of_its_area_and_are_part_of_its_outline(tmp_path):
    def square(x, half):
        return [(x - half, -half), (x + half, -half), (x + half, half), (x - half, half)]

    shapes = [Shape("drivable_area", square(0, 90), holes=[square(70, 5), square(-10, 3), square(10, 8)])]
    shapes += [Shape("drivable_area", square(10, 2)), Shape("crosswalk", square(-22, 6), holes=[square(-22, 3)])]
    path = write_map(tmp_path / "logs", shapes=shapes)
    points = (0, 0), (-10, 0), (15, 0), (10, 0), (-22, 0), (-22, 3), (-22, 4.5)
    config = layers_config(["drivable_area", "road_area", "crosswalk_area", "crosswalk"])
    by_cpu, by_gl = (samples_of(EgoDataset(config, path), renderer)[0] for renderer in ("cpu", "gl"))
    marks = ["".join(".#"[value > 128] for value in channel) for channel in zip(*values_at(by_cpu, *points))]
    assert marks == ["#..####", "#..####", ".....##", ".....#."]
    np.testing.assert_array_equal(picture_of(by_gl), picture_of(by_cpu))
    del config["raster_params"]["layers"]
    assert values_at(samples_of(EgoDataset(config, path))[0], *points[:2]) == [[120, 120, 130], [255, 255, 255]]


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    """Everything runs along the x axis, at its own y."""

    def line(y):
        return [(-50, y), (50, y)]

    lanes = [
        Lane(line(2), line(-2), type="street", speed_limit=10, left_marking="double_solid_yellow"),
        Lane(line(-4), line(-6), type="bike", left_marking="solid_white", right_marking="broken_solid_white"),
    ]
    shapes = [Shape("lane_centre", line(10), type="bike", speed_limit=5), Shape("lane_centre", line(16), type="bus")]
    shapes += [Shape("road_line", line(-10), type="broken_white"), Shape("road_line", line(-12))]
    shapes += [Shape("road_edge", line(-15), type="median"), Shape("road_edge", line(-18), type="boundary")]
    return write_map(tmp_path_factory.mktemp("logs") / "typed", lanes, shapes)


def test_a_type_narrows_a_name(typed):
    wanted = {
        "lane.street": [-2, 0, 2],
        "lane.bike": [-6, -5, -4, 10],
        "lane_area.bike": [-6, -5, -4],
        "lane.bus": [16, 17.5],
        "lane_centre.bike": [-5, 10],
        "lane_boundary.street": [-2, 2],
        "road_line": [-12, -10],
        "road_line.unknown": [-12, -2],
        "road_line.solid_white": [-4],
        "road_line.white": [-10, -6, -4],
        "road_line.yellow": [2],
        "road_line.solid": [-4, 2],
        "road_line.broken": [-10],
        "road_line.mixed": [-6],
        "road_edge.median": [-15],
    }
    places = np.array([-18, -15, -12, -10, -6, -5, -4, -2, 0, 2, 10, 11.5, 16, 17.5])
    values = np.array(values_at(draw(typed, list(wanted)), *((5, y) for y in places)))
    assert {name: places[channel > 128].tolist() for name, channel in zip(wanted, values.T)} == wanted


def test_lanes_are_coloured_by_their_speed_limit(typed):
    sample = draw(typed, [{"lane": {"by": "speed_limit", "range": [0, 20], "colours": [0, 200], "unknown": 7}}])
    assert values_at(sample, (5, 0), (5, 10), (5, -5), (5, 16)) == [[100], [50], [7], [7]]


def test_lyfts_yellow_lines_lie_on_the_left_of_the_recording_vehicle(shared):
    source = "lyft/scenes/sample.zarr"
    config = layers_config(["road_line.yellow"], raster_size=[40, 24])
    count = len(EgoDataset(config, shared / "data" / source))
    dataset = EgoDataset(config, shared / "data" / source, indices=range(0, count, count // 40))
    left, right = sum(sample["image"].astype(int) for sample in samples_of(dataset)).reshape(2, -1).sum(axis=1)
    assert left > 10 * right


def test_a_marking_of_lyfts_changes_where_the_map_says(shared):
    names = ["broken_white", "solid_white"]
    config = layers_config([f"road_line.{name}" for name in names], raster_size=[8, 8], pixel_size=[0.1, 0.1])
    dataset = EgoDataset(config, shared / "data/lyft/scenes/sample.zarr")
    points, wanted = [], []
    for lane in SceneTables.of(dataset).map(0):
        for side in "left", "right":
            changes = [link for link in lane.links if link.kind == f"{side}_marking" and link.first > 0]
            first = getattr(lane, f"{side}_marking")
            if len(changes) != 1 or sorted([first, changes[0].type]) != names:
                continue
            line = getattr(lane, side)[:, :2]
            metres = np.append(0, np.hypot(*np.diff(line, axis=0).T).cumsum())
            for shift, name in (-1.5, first), (1.5, changes[0].type):
                if 1 < (at := changes[0].first / 100 + shift) < metres[-1] - 1:
                    points.append([np.interp(at, metres, axis) for axis in line.T])
                    wanted.append(names.index(name))
    episodes = np.arange(len(points))
    with Rollout(dataset, image_dtype="uint8", num_workers=1, keys=["image"], numpy=True) as rollout:
        rollout.reset(episodes, 0)
        rollout.set_ego(episodes, 0, points, 0)
        shown = rollout.draw(episodes, 0)["image"].any(axis=(2, 3))
    assert len(points) > 10 and shown[episodes, wanted].all()
    assert shown.all(axis=1).mean() < 0.2  # The lane next to it may say otherwise.


def test_the_road_area_of_a_map_with_areas_is_those_areas(tmp_path):
    shapes = [Shape("drivable_area", [(0, 0), (9, 0), (9, 9)]), Shape("road_edge", [(-30, -15), (30, -15)])]
    path = write_map(tmp_path / "logs", [Lane([(-20, 2), (0, 2)], [(-20, -2), (0, -2)])], shapes)
    image = draw(path, ["road_area", ["drivable_area", "lane_area"]])["image"]
    assert np.array_equal(image[0], image[1]) and image[0].any()


def test_waymos_cars_drive_on_its_road_area(shared):
    config = layers_config(["road_area"], {"future_num_frames": 1}, raster_size=[224, 224], pixel_size=[0.5, 0.5])
    dataset = AgentDataset(config, shared / "data/waymo", tracks="all")
    samples = samples_of(dataset, keys=["image", "curr_speed", "agent_class"])
    driving = [one["image"][0] for one in samples if one["agent_class"] == 3 and one["curr_speed"] > 8]
    assert len(driving) > 5 and all(image[112, 112] == 255 and (image == 0).mean() > 0.2 for image in driving)


def expect_gl_as_cpu(*source, **selection):
    config = layers_config(RICH_LAYERS, raster_size=[104, 72], pixel_size=[0.7, 0.7])
    dataset = AgentDataset(config, *source, **selection, indices=[0, -1])
    for by_gl, by_cpu in zip(*(samples_of(dataset, renderer, augment=AUGMENT, seed=1) for renderer in ("gl", "cpu"))):
        np.testing.assert_array_equal(picture_of(by_gl), picture_of(by_cpu))
        assert by_cpu["image"][0].any()


def test_gl_draws_every_layer_as_the_cpu_does(town):
    expect_gl_as_cpu(ZARR, town)


@pytest.mark.parametrize("source", REAL_SOURCES)
def test_gl_draws_real_layers_as_the_cpu_does(shared, source):
    expect_gl_as_cpu(shared / "data" / source)
