"""Pictures of a simulated scene, in the look of rasterfeed.plot."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._arguments import as_count
from .._plotting.road import Road
from ._arrays import Array, as_scored, poses_of

if TYPE_CHECKING:
    from ._outputs import SimulationOutputCLE

_SIZE, _PIXEL_SIZE = 448, 0.2
_LEAST_SIZE_FOR_A_LEGEND = 256
_SIDES = "front", "rear", "side"


def save_animation(
    output: SimulationOutputCLE, path: str | os.PathLike[str], *, size: int = _SIZE, pixel_size: float = _PIXEL_SIZE
) -> None:
    """Writes a simulated scene as an animated .gif, .png or .webp that follows the ego. It needs matplotlib.

    The simulated ego is blue, and the recorded one an outline, each with its path. Agents that a model drives are light
    blue. An agent that the ego touches is red, and a cross stays where that happened.

    Args:
        size: the picture's side, in pixels.
        pixel_size: a pixel's side, in metres.
    """
    if isinstance(output, (list, tuple)):
        raise TypeError("got a list of outputs; give one of them")
    ending = os.path.splitext(path)[1].lower()
    if ending not in (".gif", ".png", ".webp"):
        raise ValueError(f"{os.fspath(path)}: name a file that ends in .gif, .png or .webp")
    if not 0.001 <= pixel_size <= 100:
        raise ValueError(f"pixel_size is {pixel_size!r}; give 0.001 to 100 metres")
    frames = range(len(output.simulated_dataset))
    pictures = list(pictures_of(output, frames, as_count("size", size, 64, 4096), pixel_size))

    from PIL import Image  # It comes with matplotlib, whose absence the drawing has reported by now.

    first, *rest = map(Image.fromarray, pictures)
    milliseconds = [round(1000 * seconds) for seconds in (*output._seconds, output.step_time)]
    first.save(path, save_all=True, append_images=rest, duration=milliseconds if rest else milliseconds[0], loop=0)


def pictures_of(
    output: SimulationOutputCLE, frames: Sequence[int], size: int = _SIZE, pixel_size: float = _PIXEL_SIZE
) -> Iterator[Array]:
    """Yields these frames of an episode, as RGB bytes of (size, size, 3)."""
    from .._plotting.drawing import COLLISION, SIMULATED, SUBJECT, Drawing, look_of, picture_axes

    scene, scene_id, episode = output.simulated_dataset, output.scene_id, output.simulated_dataset._episode
    ego, agents = scene._ego(), scene._agents()
    poses, extents, recorded = poses_of(ego), ego["extent"], poses_of(output.recorded_dataset._ego())
    hits = scene._test_rule("collision", as_scored(poses, recorded))
    sides, counts = hits["value"].astype(int), np.diff(agents["starts"])
    began = np.diff(sides >= 0, prepend=False) & (sides >= 0)
    is_touched = (sides >= 0).repeat(counts) & (agents["track_id"] == hits["track_id"].repeat(counts))
    is_shown = is_touched | (agents["probability"] > np.float32(scene._threshold))
    agent_poses, are_moved = poses_of(agents), agents["is_moved"]

    def look(row: int) -> tuple[str, str]:
        if is_touched[row]:
            return "collision", COLLISION
        return ("simulated", SIMULATED) if are_moved[row] else look_of(agents["agent_class"][row])

    half, centres = size * pixel_size / 2, poses[frames, :2]
    road = Road(
        scene._scenes.tables(episode.source), episode.scene, centres.min(axis=0) - half, centres.max(axis=0) + half
    )
    drawing = Drawing(picture_axes(size))
    drawing.shapes(road.shapes())
    drawing.keep()
    for frame, centre in zip(frames, centres):
        drawing.show(centre - half, centre + half)
        drawing.shapes(road.lights(episode.first_frame + frame))
        drawing.boxes(poses[[frame]], extents[[frame]], [("ego", SUBJECT)])
        drawing.outline(recorded[frame], extents[frame], "recorded ego")
        rows = [row for row in range(*agents["starts"][frame : frame + 2]) if is_shown[row]]
        drawing.boxes(agent_poses[rows], agents["extent"][rows], [look(row) for row in rows])
        drawing.past(poses[: frame + 1, :2], None)
        drawing.truth(recorded[:, :2], None)
        drawing.crosses(poses[np.flatnonzero(began[: frame + 1]), :2])
        collision = f", {_SIDES[sides[frame]]} collision" if sides[frame] >= 0 else ""
        drawing.caption(f"scene {scene_id}, step {frame}{collision}", is_alarm=bool(collision))
        drawing.scale_bar()
        if size >= _LEAST_SIZE_FOR_A_LEGEND:
            drawing.legend(with_classes=False)
        yield drawing.pixels()
        drawing.erase()
