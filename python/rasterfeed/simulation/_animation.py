"""Pictures of a simulated scene. The map is drawn by a renderer, and the boxes and paths on top of it by Pillow."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from .._formats.raster import IMAGE, RASTER_FROM_WORLD
from ..geometry import transform_points
from ._backend import SimBackend
from ._episodes import Array, Episodes, as_scored, poses_of
from ._rules import collisions
from ._scene import SceneDataset
from ._view import PIXEL_SIZE, SIZE, viewing_dataset

if TYPE_CHECKING:
    from ._outputs import SimulationOutputCLE

SIMULATED_EGO = (0, 200, 0)
RECORDED_EGO = (255, 0, 255)
REPLAYED_AGENT = (60, 90, 255)
SIMULATED_AGENT = (0, 210, 230)
COLLISION = (255, 0, 0)

_FAST_OCTREE = 2
_CORNERS = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]]) / 2
_SIDES = "front", "rear", "side"


def save_animation(
    output: SimulationOutputCLE, path: str | os.PathLike[str], *, size: int = SIZE, pixel_size: float = PIXEL_SIZE
) -> None:
    """Writes a simulated scene as an animated .gif, .png or .webp that follows the ego. It needs Pillow.

    The simulated ego is green, and the recorded one a magenta outline, each with its path. Replayed agents are blue,
    and simulated ones cyan. An agent that the ego touches is red, and a cross stays where that happened.

    Args:
        size: the picture's side, in pixels.
        pixel_size: a pixel's side, in metres.
    """
    if isinstance(output, (list, tuple)):
        raise TypeError("got a list of outputs; give one of them")
    ending = os.path.splitext(path)[1].lower()
    if ending not in (".gif", ".png", ".webp"):
        raise ValueError(f"{os.fspath(path)}: name a file that ends in .gif, .png or .webp")
    backend = SimBackend(viewing_dataset(output._episodes.dataset, size, pixel_size), numpy=True, num_workers=1)
    with backend.rollout:
        episodes = output._episodes.shown_on(backend)
        painter = ScenePainter(episodes, output._episode)
        pictures = [painter.paint(frame) for frame in range(episodes.frames)]
    if ending == ".gif":  # Pillow's default quantiser would take most of the time.
        pictures = [picture.quantize(method=_FAST_OCTREE) for picture in pictures]
    first, *rest = pictures
    milliseconds = [round(1000 * seconds) for seconds in (*output._seconds, output.step_time)]
    first.save(path, save_all=True, append_images=rest, duration=milliseconds if rest else milliseconds[0], loop=0)


class ScenePainter:
    """Paints the frames of one episode. The episode's backend must be on a viewing_dataset()."""

    def __init__(self, episodes: Episodes, episode: int) -> None:
        self._episodes, self._episode = episodes, episode
        self._scene = SceneDataset(episodes, episode, recorded=False)
        ego = self._scene._ego()
        self._poses, self._extents = poses_of(ego), ego["extent"]
        self._recorded = poses_of(SceneDataset(episodes, episode, recorded=True)._ego())
        self._agents = self._scene._agents()
        self._sides, self._touched = collisions(as_scored(self._poses, self._recorded), self._extents, self._agents)
        self._threshold = self._scene._source_dataset._spec.parse_config().filter_agents_threshold

    def paint(self, frame: int) -> Any:
        from PIL import Image, ImageDraw

        sample = self._scene.get_frame(0, frame)
        ground = sample[IMAGE][2:] if len(sample[IMAGE]) > 2 else np.ones((3, *sample[IMAGE].shape[1:]))
        picture = Image.fromarray(np.rint(ground * 255).astype(np.uint8).transpose(1, 2, 0).copy())
        pen = ImageDraw.Draw(picture)

        def pixels(points: Array) -> list[float]:
            shown = transform_points(points[np.isfinite(points).all(axis=1)], sample[RASTER_FROM_WORLD])
            return [float(value) for value in shown.ravel()]

        def draw_box(pose: Array, extent: Array, **style: Any) -> None:
            turn = np.array([[np.cos(pose[2]), np.sin(pose[2])], [-np.sin(pose[2]), np.cos(pose[2])]])
            if len(corners := pixels(_CORNERS * extent[:2] @ turn + pose[:2])) == 8:
                pen.polygon(corners, **style)

        agents = self._agents
        for row in range(*agents["starts"][frame : frame + 2]):
            is_touched = row == self._touched[frame]
            if is_touched or agents["probability"][row] > np.float32(self._threshold):
                is_moved = (self._episode, agents["track_id"][row]) in self._episodes.moved.get(frame, ())
                colour = SIMULATED_AGENT if is_moved else REPLAYED_AGENT
                pose = np.append(agents["position"][row], agents["yaw"][row])
                draw_box(pose, agents["extent"][row], fill=COLLISION if is_touched else colour)
        for path, colour in (self._recorded, RECORDED_EGO), (self._poses[: frame + 1], SIMULATED_EGO):
            pen.line(pixels(path[:, :2]), fill=colour, width=2)
        draw_box(self._poses[frame], self._extents[frame], fill=SIMULATED_EGO)
        draw_box(self._recorded[frame], self._extents[frame], outline=RECORDED_EGO, width=2)

        collides = self._sides[: frame + 1] >= 0
        began = np.flatnonzero(np.diff(collides, prepend=False) & collides)
        for x, y in np.reshape(pixels(self._poses[began, :2]), (-1, 2)).tolist():
            pen.line([x - 5, y - 5, x + 5, y + 5], fill=COLLISION, width=3)
            pen.line([x - 5, y + 5, x + 5, y - 5], fill=COLLISION, width=3)
        caption = f"scene {self._episodes.scene_ids[self._episode]}   step {frame}"
        if collides[-1]:
            caption += f"   {_SIDES[self._sides[frame]]} collision"
        pen.rectangle([0, 0, picture.width, 15], fill=COLLISION if collides[-1] else (0, 0, 0))
        pen.text((4, 2), caption, fill=(255, 255, 255))
        return picture
