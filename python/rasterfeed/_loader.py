"""Pickles of the first release name this module."""

from __future__ import annotations

from typing import Any

from ._loading import loader

_PUBLIC = ("dataset", "sampler", "batch_sampler", "drop_last", "num_workers", "timeout", "generator", "transform")
_PRIVATE = ("shuffle", "seed", "shard", "device", "image_dtype", "channels_last", "renderer", "render_gpus")
_AUGMENTATIONS = ("mirror", "rotate", "shift", "scale", "drop_agents", "drop_history")


class DataLoader(loader.DataLoader):
    """It kept its arguments as attributes, so today's loader can be made from them."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        object.__setattr__(self, "__class__", loader.DataLoader)
        loader.DataLoader.__init__(
            self,
            batch_size=state["batch_size"] or 1,
            shuffle_window=state["_shuffle_window"] or None,
            weights=state["_weights"] if len(state["_weights"]) else None,
            keys=state["_keys"] or None,
            launcher=state["_launcher"],
            gl_direct=state["_gl_direct"],
            augment=dict(zip(_AUGMENTATIONS, state["_augment"])),
            **{name: state[name] for name in _PUBLIC},
            **{name: state[f"_{name}"] for name in _PRIVATE},
        )
        place = state["_progress"].next_place()
        if "seed" in place or place["position"] > 0:
            self.load_state_dict(place)
        elif place["epoch"] > 0:
            self._order.progress.set_epoch(place["epoch"])
