"""AgentDataset and EgoDataset."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeVar, Union

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._arguments import as_choice, as_count, as_index, as_indices, as_source
from .._formats.raster.rasterizer import Rasterizer
from .._plain_config import config_json
from ..configs import load_config_data
from ..importers._registry import encode_importers
from ..kinematic import AckermanPerturbation
from .ground_truth import write_ground_truth
from .perturbing import SharedPerturbation, checked_perturbation
from .reader import Reader
from .spec import DatasetSpec, Location, Mask

FilePath = Union[str, "os.PathLike[str]"]
_Self = TypeVar("_Self", bound="Dataset")
_Rows = Literal["selected", "frames", "agents"]
_shares_trainers_stores = False


def share_trainers_stores() -> None:
    """A worker must have the data that its trainer has open, even if the source has grown since."""
    global _shares_trainers_stores
    _shares_trainers_stores = True


class Dataset:
    """The base class of agent and ego datasets.

    A dataset shows the data as it was at construction. After pickling or closing, it reopens its files at its next use,
    and raises ValueError if they have changed.
    """

    def __init__(
        self, cfg: Mapping[str, Any], spec: DatasetSpec, perturbation: AckermanPerturbation | None = None
    ) -> None:
        self.perturbation = perturbation
        self.cfg = cfg
        self._spec = spec
        self._stores: dict[int, bytes] = {}
        samples = spec.open(self._stores)
        self._length = len(samples)
        self._data_version = samples.data_version()
        self._readers: dict[_Rows, Reader] = {"selected": Reader(self._shared_perturbation.apply(samples))}
        self.rasterizer = Rasterizer(spec)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> dict[str, Any]:
        index = as_index("index", index)
        if type(self).get_frame is Dataset.get_frame:
            return self._read(self._reader(), index)
        # l5kit's samples come through get_frame, and subclasses rely on that.
        info = {key: int(column[0]) for key, column in self._samples.describe(index, index + 1).items()}
        source = {"source": info["source"]} if self._samples.joins_different_sources() else {}
        track_id = None if self._spec.ego else info["track_id"]
        return self.get_frame(info["scene_index"], info["frame_index"], track_id=track_id, **source)

    def __getitems__(self, indices: Sequence[int]) -> list[dict[str, Any]]:
        """Lets torch's own DataLoader ask for a whole batch at once."""
        self._reader().serves_batches = True
        return [self[index] for index in indices]

    def __add__(self, other: Any) -> Any:
        from torch.utils.data import ConcatDataset

        parts: list[Any] = [self, other]
        return ConcatDataset(parts)

    def __getstate__(self) -> dict[str, Any]:
        # Only an open dataset holds leases on its stores.
        stores = dict(sorted(self._stores.items())) if self._readers else {}
        return {**self.__dict__, "_readers": {}, "_shared": None, "_stores": stores}

    def __repr__(self) -> str:
        paths = [location.path for location in self._spec.locations]
        named = ", ".join(paths if len(paths) <= 3 else [*paths[:2], f"{len(paths) - 2} more"])
        details = [f"with images of {shape}"] if (shape := self._spec.parse_config().image_shape())[0] > 0 else []
        if self._perturbation is not None:
            details.append(f"perturbed with a chance of {self._perturbation.perturb_prob}")
        return f"<{type(self).__name__} of {len(self)} samples from {', '.join([named, *details])}>"

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Releases the store, and the memory that single samples reuse. DataLoaders are not affected."""
        self._readers = {}

    def map(self, function: Callable[[Any], Any]) -> MappedDataset:
        """The same dataset, except that each sample is passed to `function`, and its result is returned instead.

        A DataLoader calls the function in its worker processes, and batches the results with `rasterfeed.collate`.
        """
        return MappedDataset(self, function)

    def get_frame(
        self, scene_index: int, state_index: int, track_id: int | None = None, *, source: int | None = None
    ) -> dict[str, Any]:
        """The sample of any track in a frame, selected or not. None and -1 mean the ego."""
        place = as_index("scene_index", scene_index), as_index("state_index", state_index)
        track = -1 if track_id is None else as_index("track_id", track_id)
        wanted = *place, track, as_source(source)
        # Selected samples may have a shorter agent axis than others, so look among them first.
        if self._samples.chooses_agent_capacity():
            with contextlib.suppress(IndexError):
                return self._read(self._reader(), self._samples.find(*wanted))
        reader = self._reader("frames" if track == -1 else "agents")
        return self._read(reader, reader.dataset.find(*wanted))

    def get_scene_indices(self, scene_idx: int, *, source: int | None = None) -> NDArray[np.int64]:
        """The indices of the samples in a scene."""
        return self._samples.scene_indices(as_index("scene_idx", scene_idx), as_source(source))

    def get_frame_indices(self, frame_idx: int, *, source: int | None = None) -> NDArray[np.int64]:
        """The indices of the samples in a frame. Frames count through the whole zarr."""
        return self._samples.frame_indices(as_index("frame_idx", frame_idx), as_source(source))

    def sample_info(self) -> dict[str, NDArray[np.int64]]:
        """Every sample's source, scene_index, frame_index, timestamp, track_id and agent_class. Nothing is rendered."""
        self._samples.require_unchanged()
        return self._samples.describe(0, len(self))

    def scenario_id(self, scene_index: int, *, source: int | None = None) -> str:
        """The dataset's own name for a sample's scene_index. For Lyft it is that number."""
        return self._samples.scenario_id(as_index("scene_index", scene_index), as_source(source))

    def original_track_id(self, scene_index: int, track_id: int, *, source: int | None = None) -> str:
        """The dataset's own name for a sample's track_id, such as "AV"."""
        place = as_index("scene_index", scene_index), as_index("track_id", track_id)
        return self._samples.original_track_id(*place, as_source(source))

    def skipped(self) -> list[str]:
        """For each scenario that `skip_broken` left out, a line with its file and what is wrong with it."""
        return self._samples.skipped()

    @property
    def roles(self) -> dict[str, str]:
        """Each possible key's role: "input", "target", "goal" or "identity". No input depends on the future."""
        return self._spec.parse_config().roles(self._spec.ego)

    @property
    def perturbation(self) -> AckermanPerturbation | None:
        """May be replaced or modified at any time. A running epoch keeps the values that it began with."""
        return self._perturbation

    @perturbation.setter
    def perturbation(self, perturbation: AckermanPerturbation | None) -> None:
        self._perturbation: AckermanPerturbation | None = checked_perturbation(perturbation)

    @property
    def _shared_perturbation(self) -> SharedPerturbation:
        shared: SharedPerturbation = vars(self).get("_shared") or SharedPerturbation()
        self._shared = shared
        return shared

    def _update_perturbation(self) -> None:
        self._shared_perturbation.update(self._perturbation)

    def _read(self, reader: Reader, index: int) -> dict[str, Any]:
        self._update_perturbation()
        return reader.read(index, self._perturbation is not None)

    @property
    def _samples(self) -> _native.Dataset:
        return self._reader().dataset

    def _reader(self, rows: _Rows = "selected") -> Reader:
        """A reader of this dataset's samples, or of all frames or all agent rows of all its sources."""
        readers = self._readers
        if rows not in readers:
            samples = self._open_again() if rows == "selected" else self._samples.all_rows(rows == "frames")
            readers.setdefault(rows, Reader(self._shared_perturbation.apply(samples)))
        return readers[rows]

    def _open_again(self) -> _native.Dataset:
        stores = dict(vars(self).get("_stores", {})) if _shares_trainers_stores else {}
        with contextlib.suppress(IndexError):  # The indices were all in range the first time.
            samples = self._spec.open(stores)
            if samples.data_version() == self._data_version:
                self._stores = stores
                return samples
        paths = ", ".join(location.path for location in self._spec.locations)
        raise ValueError(f"{paths}: the data has changed since this dataset was made; make the dataset again")

    def _ego_spec(
        self, cfg: Any, path: Any, data_root: Any, every_nth_frame: int, indices: ArrayLike | None, skip_broken: bool
    ) -> tuple[Mapping[str, Any], DatasetSpec]:
        name = "config"
        if isinstance(cfg, (str, os.PathLike)):
            name, cfg = os.path.basename(os.fspath(cfg)).encode(errors="replace").decode(), load_config_data(cfg)
        if not isinstance(cfg, Mapping):
            raise TypeError(f"cfg is a {type(cfg).__name__}; give an l5kit config as a dict, or its path")
        paths = list(path) if isinstance(path, (list, tuple)) else [path]
        data_root = "" if data_root is None else data_root
        for given in (*paths, data_root):
            if not isinstance(given, (str, os.PathLike)):
                raise TypeError(
                    f"got a {type(given).__name__} for a path; rasterfeed needs no ChunkedDataset or rasterizer, "
                    'so write (cfg, "scenes/train.zarr", data_root=folder)'
                )
        text = config_json(self._amended(cfg))
        config = _native.parse_config(text, name)
        return cfg, DatasetSpec(
            config=text,
            config_name=name,
            locations=tuple(Location.of(config, os.fspath(data_root), os.fspath(one)) for one in paths),
            ego=True,
            every_nth_frame=as_count("every_nth_frame", every_nth_frame, 1),
            indices=None if indices is None else as_indices("indices", indices).copy(),
            skip_broken=bool(skip_broken),
            importers=encode_importers(),
        )

    @staticmethod
    def _amended(cfg: Mapping[str, Any]) -> Mapping[str, Any]:
        """A hook for subclasses, which add the settings that select their format."""
        return cfg

    def _changes_samples(self) -> bool:
        readers = "__getitem__", "__getitems__", "get_frame"
        return any(getattr(type(self), name) is not getattr(Dataset, name) for name in readers)


class MappedDataset(Dataset):
    """What `dataset.map(function)` returns. It is a view of `dataset`, and shares its attributes and perturbation."""

    def __init__(self, dataset: Dataset, function: Callable[[Any], Any]) -> None:
        if not callable(function):
            raise TypeError(f"map got a {type(function).__name__}; give a function that takes a sample and returns one")
        self.dataset, self.function = dataset, function

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> Any:
        return self._applied_to(self.dataset[index])

    def __iter__(self) -> Iterator[Any]:
        # Without this method, an IndexError in the function would silently end a loop over the dataset.
        return (self[index] for index in range(len(self)))

    def __getattr__(self, name: str) -> Any:
        if name == "dataset" or name.startswith("__"):  # Pickle and copy ask before the attributes are set.
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.dataset, name)

    def __getstate__(self) -> dict[str, Any]:
        return dict(self.__dict__)

    def __repr__(self) -> str:
        return f"{self.dataset!r}.map({self._function_name()})"

    def close(self) -> None:
        self.dataset.close()

    def get_frame(self, *place: Any, **named: Any) -> Any:
        return self._applied_to(self.dataset.get_frame(*place, **named))

    @property
    def roles(self) -> dict[str, str]:
        return self.dataset.roles

    @property
    def perturbation(self) -> AckermanPerturbation | None:
        return self.dataset.perturbation

    @perturbation.setter
    def perturbation(self, perturbation: AckermanPerturbation | None) -> None:
        self.dataset.perturbation = perturbation

    def _update_perturbation(self) -> None:
        self.dataset._update_perturbation()

    def _reader(self, rows: _Rows = "selected") -> Reader:
        return self.dataset._reader(rows)

    def _applied_to(self, sample: Any) -> Any:
        result = self.function(sample)
        if result is None:
            raise TypeError(f"map's function {self._function_name()} returned None; return the sample")
        return result

    def _function_name(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)


class EgoDataset(Dataset):
    """A sample for each frame, centred on the ego.

    Args:
        cfg: an l5kit config, the path of one, or the name of a built-in one: "lyft", "argoverse" or "waymo".
        path: a Lyft zarr, an Argoverse 2 split, Waymo's records, a ScenarioNet folder or your own logs, or a list of
            them to join. It may be within `data_root`, such as "scenes/train.zarr".
        data_root: the data folder. By default, L5KIT_DATA_FOLDER.
        every_nth_frame: selects the samples whose frame_index is a multiple of this, and those at a scenario's present
            frame or at a chop.
        indices: selects these among the remaining samples, in this order.
        skip_broken: leaves broken scenarios out, and lists them in `skipped()`.
        perturbation: moves the ego off its path, and fits a way back as the target.
    """

    def __init__(
        self,
        cfg: Mapping[str, Any] | FilePath,
        path: FilePath | Sequence[FilePath],
        data_root: FilePath | None = None,
        *,
        every_nth_frame: int = 1,
        indices: ArrayLike | None = None,
        skip_broken: bool = False,
        perturbation: AckermanPerturbation | None = None,
    ) -> None:
        super().__init__(*self._ego_spec(cfg, path, data_root, every_nth_frame, indices, skip_broken), perturbation)


class AgentDataset(Dataset):
    """A sample for each selected agent in each frame. It takes EgoDataset's arguments, and these.

    Args:
        agents_mask: a bool for each agent row, in place of `tracks` and the two minimums. With a list of paths, a list
            of masks.
        min_frame_history: by default 10, or 0 at a scenario's present frame or with `chop`.
        min_frame_future: by default 1, or 0 at a scenario's present frame, or 10 with `chop`.
        chop: with N, selects the agents in each scene's Nth frame. Lyft's competition used 100.
        tracks: which of a scenario's tracks are samples. By default the "scored" ones (Waymo's tracks_to_predict).
        every_frame: takes samples at every frame, not only at a scenario's present one.
    """

    def __init__(
        self,
        cfg: Mapping[str, Any] | FilePath,
        path: FilePath | Sequence[FilePath],
        data_root: FilePath | None = None,
        *,
        agents_mask: ArrayLike | Sequence[ArrayLike] | None = None,
        min_frame_history: int | None = None,
        min_frame_future: int | None = None,
        chop: int | None = None,
        every_nth_frame: int = 1,
        indices: ArrayLike | None = None,
        tracks: Literal["scored", "focal", "all"] | None = None,
        every_frame: bool = False,
        skip_broken: bool = False,
        perturbation: AckermanPerturbation | None = None,
    ) -> None:
        sections, spec = self._ego_spec(cfg, path, data_root, every_nth_frame, indices, skip_broken)
        if chop is not None and agents_mask is not None:
            raise ValueError("chop selects its own agents; leave out agents_mask or chop")
        others = {"tracks": tracks, "min_frame_history": min_frame_history, "min_frame_future": min_frame_future}
        for name, value in others.items():
            if agents_mask is not None and value:
                raise ValueError(f"agents_mask selects its own agents; leave out agents_mask or {name}")
        if chop is not None and every_frame:
            raise ValueError("chop selects one frame; leave out every_frame or chop")
        masks: Any = [] if agents_mask is None else agents_mask if isinstance(path, (list, tuple)) else [agents_mask]
        if agents_mask is not None and len(masks) != len(spec.locations):
            raise ValueError(
                f"agents_mask has {len(masks)} entries for {len(spec.locations)} paths; give a mask for each"
            )
        spec = replace(
            spec,
            ego=False,
            masks=tuple(Mask.of(mask) for mask in masks),
            min_frame_history=None if min_frame_history is None else as_count("min_frame_history", min_frame_history),
            min_frame_future=None if min_frame_future is None else as_count("min_frame_future", min_frame_future),
            chop=None if chop is None else as_count("chop", chop, 1),
            tracks=as_choice("tracks", "scored" if tracks is None else tracks, _native.Tracks).name,
            every_frame=bool(every_frame),
        )
        super().__init__(sections, spec, perturbation)

    def write_gt_csv(self, csv_path: FilePath) -> None:
        """Writes every sample's true future, for compute_metrics_csv."""
        write_ground_truth(csv_path, self._samples)
