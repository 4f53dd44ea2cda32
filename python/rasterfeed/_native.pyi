import enum
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

version: str

class MapType(enum.Enum):
    py_semantic = 0
    box_debug = 1
    semantic_debug = 2
    stub_debug = 3
    py_satellite = 4
    py_sem_sat = 5

class DType(enum.Enum):
    uint8 = 0
    float16 = 1
    bfloat16 = 2
    float32 = 3

class Renderer(enum.Enum):
    auto = 0
    cpu = 1
    gl = 2

class ShardMode(enum.Enum):
    none = 0
    train = 1
    eval = 2

class Config:
    map_type: MapType
    history_num_frames: int
    history_box_frames: list[int]
    box_groups: int
    last_layer_channels: int

def parse_config(text: str, name: str, /) -> Config: ...

class Source:
    def __init__(self, config: Config, data_root: str, path: str, skip_broken: bool, python: str, /) -> None: ...

class Tracks(enum.Enum):
    scored = 0
    focal = 1
    all = 2

class AgentSelection:
    def __init__(
        self, history: int, future: int, tracks: Tracks, every_frame: bool, present_history: int, present_future: int, /
    ) -> None: ...

class SceneRows:
    def __init__(self, encoded: bytes, /) -> None: ...

class LogsWriter:
    def __init__(self, folder: str, name: str, /) -> None: ...
    def append(self, rows: SceneRows, /) -> None: ...
    def finish(self) -> None: ...

class Dataset:
    @staticmethod
    def ego(source: Source, /) -> Dataset: ...
    @staticmethod
    def all_agents(source: Source, /) -> Dataset: ...
    @staticmethod
    def agents(source: Source, selection: AgentSelection, /) -> Dataset: ...
    @staticmethod
    def masked_agents(source: Source, mask: NDArray[np.uint8], /) -> Dataset: ...
    @staticmethod
    def chopped_agents(source: Source, frames: int, future: int, keep_future: bool, tracks: Tracks, /) -> Dataset: ...
    @staticmethod
    def concat(parts: Sequence[Dataset], /) -> Dataset: ...
    def subset(self, indices: NDArray[np.int64], /) -> Dataset: ...
    def every_nth_frame(self, n: int, /) -> Dataset: ...
    def __len__(self) -> int: ...
    def image_shape(self) -> list[int]: ...
    def describe(self, begin: int, end: int, /) -> dict[str, NDArray[np.int64]]: ...
    def scene_indices(self, scene: int, source: int, /) -> NDArray[np.int64]: ...
    def frame_indices(self, frame: int, source: int, /) -> NDArray[np.int64]: ...
    def find(self, scene: int, frame_index: int, track_id: int, source: int, /) -> int: ...
    def scenario_id(self, scene: int, source: int, /) -> str: ...
    def original_track_id(self, scene: int, track_id: int, source: int, /) -> str: ...
    def skipped(self) -> list[str]: ...

class Options:
    batch_size: int
    shuffle: bool
    drop_last: bool
    image_dtype: DType
    channels_last: bool
    keys: list[str]
    launcher: Path
    shuffle_window: int
    gl_direct: bool
    ranks_on_host: int
    def set_augment(
        self, mirror: float, rotate: float, shift: float, scale: float, drop_agents: float, drop_history: float, /
    ) -> None: ...
    def set_gpu(self, gpu: int, /) -> None: ...
    def set_shard(self, mode: ShardMode, rank: int, world_size: int, /) -> None: ...
    def set_renderers(self, kind: Renderer, workers: int, gpus: Sequence[int], /) -> None: ...

class Epoch:
    def next(
        self,
        next_indices: Callable[[], NDArray[np.int64] | None] | None = None,
        allocate: Callable[[str, DType, list[int], list[int]], int] | None = None,
        stream: int = 0,
        timeout: float = 0.0,
    ) -> dict[str, Any] | None: ...

class Loader:
    @staticmethod
    def start(dataset: Dataset, options: Options, weights: NDArray[np.float64], /) -> Loader: ...
    @staticmethod
    def size_for(dataset: Dataset, options: Options, /) -> int: ...
    def resume(self, state: str, stay_in_epoch: bool, epoch: int, /) -> Epoch: ...
    def batches(self, seed: int = 0, epoch: int = 0, first_batch: int = 0) -> Epoch: ...
    def state(self) -> str: ...
    def stats(self) -> str: ...
