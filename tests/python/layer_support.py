"""Configs with the richer layers, and ways to read their images."""

import numpy as np
from support import as_numpy, small_config

from rasterfeed import DataLoader

AUGMENT = {"mirror": 0.5, "rotate": 180, "shift": 3, "scale": 0.3}
REAL_SOURCES = ["lyft/scenes/sample.zarr", "av2", "waymo", "scenarionet/nuscenes-scenes", "scenarionet/waymo"]

# Every kind of paint that is more than stored shapes in one colour.
RICH_LAYERS = [
    "road_area",
    "lane_direction",
    {"background": [9, 9, 9], "drivable_area": [90, 90, 90], "lane": {"by": "direction"}, "lane.bike": [0, 99, 0]},
    {"lane_area": {"by": "speed_limit", "unknown": 30}, "lane_boundary": {"by": "direction_x"}},
    {"road_line.white": 255, "road_line.yellow": 120, "road_line.unknown": 60, "road_edge.median": 200},
    {"agents": {"by": "speed", "range": [0, 15]}, "agents.heading": [9, 9, 9], "subject": {"by": "direction"}},
    ["car.past", "pedestrian.past", "subject.past", "subject.heading"],
    {"agents": {"by": "attribute.risk"}},
    {"agents.future": {"by": "age"}, "subject.future": {"steps": [2, 5], "colour": 99}},
]


def layers_config(layers, model=(), **raster):
    """The layers alone, on 64 x 48 metres around the subject."""
    view = {"raster_size": [256, 192], "pixel_size": [0.25, 0.25], "ego_center": [0.5, 0.5]}
    return small_config(model, map_type="semantic_debug", layers=layers, **{**view, **raster})


def samples_of(dataset, renderer="cpu", **options):
    options = {"renderer": renderer, "num_workers": 1, "image_dtype": "uint8", **options}
    (batch,) = DataLoader(dataset, len(dataset), **options)
    batch = {key: as_numpy(values) for key, values in batch.items()}
    return [{key: values[row] for key, values in batch.items()} for row in range(len(dataset))]


def pixels_of(matrix, points):
    """Their columns and their rows."""
    points = np.asarray(points, float)
    return np.rint(points @ matrix[:2, :2].T + matrix[:2, 2]).astype(int).T


def picture_of(sample):
    """The channels of the image, and then those of the future."""
    return np.concatenate([sample[key] for key in ("image", "target_image") if key in sample], axis=-3)


def values_at(sample, *points):
    """For each point of the world, the values of all channels."""
    columns, rows = pixels_of(sample["raster_from_world"], points)
    return picture_of(sample)[:, rows, columns].T.tolist()
