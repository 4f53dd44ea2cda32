"""Configs and small logs for the tests of vector samples."""

import numpy as np
from support import small_config

from rasterfeed.logs import Scene, Track, Writer

FRAMES = 10


def vector_config(model=(), data=(), lanes=(), **raster):
    return {
        "model_params": {
            "history_num_frames_ego": 1,
            "history_num_frames_agents": 3,
            "future_num_frames": 5,
            "step_time": 0.1,
            **dict(model),
        },
        "raster_params": {"filter_agents_threshold": 0.5, **raster},
        "data_generation_params": {
            "other_agents_num": 5,
            "max_agents_distance": 35,
            "lane_params": {
                "max_num_lanes": 7,
                "max_points_per_lane": 5,
                "max_points_per_crosswalk": 3,
                "max_retrieval_distance_m": 35,
                "max_num_crosswalks": 3,
                **dict(lanes),
            },
            **dict(data),
        },
    }


def config_of_both():
    """It gives a raster unless it is told otherwise."""
    vectors = vector_config()
    return {**vectors, **small_config(vectors["model_params"])}


def standing(name, x, y, frames=range(FRAMES), agent_class="car", **more):
    valid = np.isin(np.arange(FRAMES), frames)
    return Track(name, agent_class, np.tile([x, y], (FRAMES, 1)), np.zeros(FRAMES), (4, 2, 1.5), valid, **more)


def write_scene(path, tracks, lanes=(), shapes=(), present=4, **more):
    """The ego is the first track."""
    with Writer(path) as writer:
        writer.add(Scene("one", np.arange(FRAMES) * 10**8, tracks, lanes, shapes, tracks[0].id, present, **more))
    return path


def to_world(points, sample):
    matrix = np.asarray(sample["world_from_agent"])
    return np.asarray(points)[..., :2] @ matrix[:2, :2].T + matrix[:2, 2]


def rows_of(batch):
    return [{key: np.asarray(values[row]) for key, values in batch.items()} for row in range(len(batch["track_id"]))]
