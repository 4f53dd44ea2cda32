"""The input of published models, straight from the download.

    dataset = rasterfeed.recipes.load("qcnet", "/data/av2/train", split="train")
    for batch in rasterfeed.DataLoader(dataset, batch_size=32, shuffle=True):
        ...

Each recipe is one file of this package, which uses only the public API. Copy one to make your own.
"""

from __future__ import annotations

import dataclasses
from typing import Any

from .base import Recipe
from .forecast_mae import ForecastMae
from .qcnet import QCNet
from .smart import Smart
from .unitraj import AutoBot, Wayformer

__all__ = ["RECIPES", "AutoBot", "ForecastMae", "QCNet", "Recipe", "Smart", "Wayformer", "load"]

RECIPES: dict[str, type[Recipe]] = {
    "qcnet": QCNet,
    "unitraj_wayformer": Wayformer,
    "unitraj_autobot": AutoBot,
    "smart": Smart,
    "forecast_mae": ForecastMae,
}

_DATASET_OPTIONS = ("data_root", "skip_broken", "every_frame", "every_nth_frame", "indices")


def load(name: str, path: Any, **settings: Any) -> Any:
    """A dataset of one model's samples. `rasterfeed.DataLoader` collates them as that model expects.

    Args:
        name: one of `RECIPES`.
        path: any source, or a list of them to join.
        settings: the fields of the recipe's class, and SceneDataset's `data_root`, `skip_broken`, `every_frame`,
            `every_nth_frame` and `indices`.
    """
    if not isinstance(name, str) or name not in RECIPES:
        raise ValueError(f"there is no recipe {name!r}; choose from {', '.join(RECIPES)}")
    known = [*(field.name for field in dataclasses.fields(RECIPES[name])), *_DATASET_OPTIONS]
    if unknown := [key for key in settings if key not in known]:
        raise TypeError(f"{name} has no setting {unknown[0]!r}; choose from {', '.join(known)}")
    options = {key: settings.pop(key) for key in _DATASET_OPTIONS if key in settings}
    return RECIPES[name](**settings).dataset(path, **options)
