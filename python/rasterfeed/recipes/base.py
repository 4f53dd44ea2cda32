"""What the recipes share: their base class, and a few steps that several of them take."""

from __future__ import annotations

import abc
import dataclasses
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from rasterfeed import SceneDataset, collate
from rasterfeed.polylines import Polylines
from rasterfeed.tables import SceneTables

Sample = dict[Any, Any]
Array = NDArray[Any]

STEP = 0.1
"""All the references take a step to last this many seconds."""

MOST_FLOAT32_METRES = 65536
"""Further from the origin, as in UTM, float32 rounds a position by centimetres or decimetres."""

WHOLE_LINES = {"radius": None, "order": "source", "resample": None, "points": None, "count": None}
"""The part of a spec's `map` that gives every line with the source's own points."""

CLASSES, KINDS, TYPES, PARTS, LINKS = (
    SceneDataset.names[key] for key in ("classes", "map_kinds", "map_types", "map_parts", "map_link_kinds")
)
VEHICLES = ("car", "van", "tram", "bus", "truck", "emergency_vehicle", "other_vehicle")
CYCLISTS = ("bicycle", "motorcycle", "cyclist", "motorcyclist")

_SETTING_TYPES: dict[str, tuple[Any, str]] = {
    "bool": ((bool, np.bool_), "True or False"),
    "int": (numbers.Integral, "a whole number"),
    "float": (numbers.Real, "a number"),
}


@dataclasses.dataclass(frozen=True)
class Recipe(abc.ABC):
    """A scene spec, a function of its samples, and a way to collate the results. The fields are the settings.

    Attributes:
        exact: gives the reference's very values, even where it leaks the future or misreads its source.
        split: "train", "val" or "test", for a reference that treats them differently. The path chooses the data.
    """

    exact: bool = False
    split: Literal["train", "val", "test"] = "val"

    def __post_init__(self) -> None:
        if self.split not in ("train", "val", "test"):
            raise ValueError(f"split is {self.split!r}; choose from train, val, test")
        for field in dataclasses.fields(self):
            value, annotation = getattr(self, field.name), getattr(field.type, "__name__", field.type)
            types, wanted = _SETTING_TYPES.get(str(annotation), (object, ""))
            if value is not field.default and not isinstance(value, types):
                raise TypeError(f"{field.name} is {value!r}; give {wanted}")

    def require_positive(self, *settings: str) -> None:
        """For `__post_init__`. Raises ValueError unless these settings are finite and above 0."""
        for name in settings:
            if not 0 < (value := getattr(self, name)) < math.inf:
                raise ValueError(f"{name} is {value!r}; give a number above 0")

    @abc.abstractmethod
    def spec(self) -> dict[str, Any]:
        """The spec of the scene samples that the recipe starts from."""

    @abc.abstractmethod
    def __call__(self, scene: Sample) -> Sample:
        """Makes the model's sample of a scene sample."""

    def collate(self, samples: Sequence[Sample]) -> Any:
        return collate(samples)

    def scenes(self, path: Any, **options: Any) -> SceneDataset:
        """The scene samples. A map that covers a whole city is cut to 200 m, unless the spec has a radius."""
        spec = {"recorded": self.exact, **self.spec()}
        is_unlimited = isinstance(spec.get("map"), Mapping) and spec["map"].get("radius", 0) is None
        if is_unlimited and {one.kind for one in tables_of(path, options)} - _OWN_MAPS:
            spec["map"] = {**spec["map"], "radius": 200}
        return SceneDataset(path, spec, **options)

    def dataset(self, path: Any, **options: Any) -> Any:
        """`options` are SceneDataset's."""
        dataset: Any = self.scenes(path, **options).map(self)
        dataset.collate_fn = self.collate
        return dataset

    def offset(self, scene: Sample) -> Array:
        """What to subtract from world coordinates before they become float32.

        It is zero within `MOST_FLOAT32_METRES` of the origin, and with `exact`.
        """
        first = scene["past_positions"][0, scene["past_valid"][0].argmax()] if len(scene["past_valid"]) else np.zeros(2)
        is_near = max(map(abs, first.tolist())) < MOST_FLOAT32_METRES
        return np.zeros(2) if self.exact or is_near else (first / 1024).round() * 1024


_OWN_MAPS = {"argoverse", "waymo", "scenarionet"}  # Each of their scenarios brings only the map around it.


def tables_of(path: Any, options: Mapping[str, Any]) -> list[SceneTables]:
    """The tables of each source of a join."""
    paths = path if isinstance(path, (list, tuple)) else [path]
    return [SceneTables(one, options.get("data_root"), options.get("skip_broken", False)) for one in paths]


def numbering(names: Sequence[str], theirs: Mapping[str, int], other: int, dtype: DTypeLike = np.uint8) -> Array:
    """A table from our number for a name, such as one of `SceneDataset.names["classes"]`, to a model's."""
    table = np.full(len(names), other, dtype)
    table[list(map(names.index, theirs))] = list(theirs.values())
    return table


def only_keys(*names: str, steps: Iterable[str]) -> dict[str, Any]:
    """The part of a spec that asks for these keys, for the past and future of `steps`, and for whole lines' points."""
    paths = [f"{when}_{name}" for when in ("past", "future") for name in steps]
    return {"usual_keys": False, "extra_keys": [*names, *paths, "map_points", "map_z", "map_point_counts"]}


def over_time(scene: Sample, name: str) -> Array:
    """The past and then the future of one of the agents' columns."""
    return np.concatenate([scene[f"past_{name}"], scene[f"future_{name}"]], 1)


def heights(scene: Sample) -> Array:
    """The agents' z over time, with 0 where it is unknown."""
    z = over_time(scene, "z")
    z[np.isnan(z)] = 0
    return z


def map_points(scene: Sample, offset: Array) -> Any:
    return scene["map_points"] - offset if offset.any() else scene["map_points"]


def as_complex(points: Array) -> Array:
    """Views (..., 2) as x + iy. NumPy is slow along so short an axis, and a turn is then one product."""
    return points.view(np.complex64 if points.dtype == np.float32 else np.complex128)[..., 0]


def as_points(places: Array) -> Array:
    """Complex numbers as (..., 2) float32."""
    return places.astype(np.complex64, order="C")[..., None].view(np.float32)


def columns(first: Array, *others: Any) -> Array:
    """Stacks them on a last axis, as float32."""
    table = np.empty((*first.shape, 1 + len(others)), np.float32)
    for i, column in enumerate((first, *others)):
        table[..., i] = column
    return table


def wrapped(angles: Array) -> Array:
    """Within [-pi, pi)."""
    turns: Array = np.floor((angles + np.pi) / (2 * np.pi))
    return angles - turns * (2 * np.pi)


def poses(positions: Array, yaws: Array) -> Array:
    """The (N, 3, 3) matrices from frames at these complex positions to the world frame."""
    matrices, turns = np.zeros((len(yaws), 3, 3)), np.exp(1j * yaws.astype(np.float64))
    matrices[:, 0, 0] = matrices[:, 1, 1] = turns.real
    matrices[:, 1, 0], matrices[:, 0, 1] = turns.imag, -turns.imag
    matrices[:, 0, 2], matrices[:, 1, 2], matrices[:, 2, 2] = positions.real, positions.imag, 1
    return matrices


def identity(scene: Sample, world_from_agent: Array) -> Sample:
    """The keys by which `Predictions` knows a prediction. Give one matrix for the subject, or one for each agent."""
    keys = {key: scene[key] for key in ("source", "scene_index", "frame_index") if key in scene}
    if world_from_agent.ndim == 2:
        return {**keys, "track_id": scene["track_id"], "world_from_agent": world_from_agent}
    rows = {key: np.full(len(world_from_agent), value, np.int64) for key, value in keys.items()}
    return {**rows, "track_ids": scene["track_ids"], "world_from_agent": world_from_agent}


def rows_of(scene: Sample, kind: str, part: str) -> Array:
    """The polylines that are this part of a feature of this kind."""
    return np.flatnonzero((scene["map_kinds"] == KINDS.index(kind)) & (scene["map_parts"] == PARTS.index(part)))


def sides_of(scene: Sample, rows: Array) -> Array:
    """(2, N): the left and the right line of these polylines' features. Where either is missing, both are the row."""
    keys = scene["map_features"] * len(PARTS) + scene["map_parts"]
    order, wanted = (
        keys.argsort(),
        scene["map_features"][rows] * len(PARTS) + [[PARTS.index("left")], [PARTS.index("right")]],
    )
    found = order.take(keys[order].searchsorted(wanted), mode="clip")
    return np.where((keys[found] == wanted).all(0), found, rows)


def long_sides(outlines: Polylines) -> Polylines:
    """Takes each outline for a quadrilateral, and gives its two longer sides. They run in opposite directions."""
    corners = outlines.starts[:, None] + outlines.counts[:, None] * np.arange(4) // 4
    a, b, c = as_complex(outlines.points)[corners[:, :3]].T
    rows = np.where((abs(b - a) > abs(c - b))[:, None], corners, corners[:, [0, 3, 2, 1]]).ravel()
    return Polylines(outlines.points[rows], np.full(2 * len(outlines), 2), outlines.z[rows]).with_origins(
        outlines.origins.repeat(2)
    )


ARGOVERSE_KEYS = (
    *("scenario_id", "host", "track_names", "track_types", "categories", "classes", "roles"),
    *("map_kinds", "map_parts", "map_types", "map_features", "map_in_junction"),
)
"""The keys that stand for Argoverse's own labels."""

_ARGOVERSE_TYPES = numbering(
    CLASSES,
    {**dict.fromkeys(VEHICLES, 0), "pedestrian": 1, "motorcyclist": 2, "motorcycle": 2, "cyclist": 3}
    | {"bus": 4, "tram": 4, "bicycle": 8},
    other=9,
)


def argoverse_labels(scene: Sample) -> tuple[Array, Array]:
    """Each agent's type and category, as Argoverse numbers them. Without a focal track, every scored one is focal."""
    types = _ARGOVERSE_TYPES[scene["classes"]]
    for number, word in enumerate(("static", "background", "construction"), 5):
        types[scene["track_types"] == word] = number
    roles = scene["roles"]
    by_role = np.array([1, 2 if (roles == 2).any() else 3, 3])[roles]
    return types, np.where(scene["categories"] < 0, by_role, scene["categories"]).astype(np.uint8)


def collate_graphs(samples: Sequence[Sample]) -> Any:
    """A batch of PyTorch Geometric's HeteroData. Each dict in a sample is a type of node or of edge."""
    import torch

    try:
        from torch_geometric.data import Batch, HeteroData  # type: ignore[import-untyped]
    except Exception as error:  # With a torch that it does not suit, it raises errors of other kinds too.
        is_absent = isinstance(error, ModuleNotFoundError) and error.name == "torch_geometric"
        fix = "run `pip install torch_geometric`" if is_absent else "install releases of the two that suit each other"
        raise ImportError(
            f"this recipe's batches need PyTorch Geometric, which cannot be imported beside torch {torch.__version__} "
            f"({type(error).__name__}: {error}); {fix}, or give the loader a collate_fn of your own"
        ) from error

    def tensors(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: tensors(inner) for key, inner in value.items()}
        return torch.from_numpy(value) if isinstance(value, np.ndarray) else value

    return Batch.from_data_list([HeteroData(tensors(sample)) for sample in samples])
