"""What Python's users expect of any library."""

import importlib.util
import inspect
import pickle
import re

import numpy as np
import pytest
from support import ROOT, ZARR, assert_same, run_python, script_of, small_config

import rasterfeed
from rasterfeed import AgentDataset, DataLoader, EgoDataset


def test_numpy_batches_can_be_had_beside_torch(frames, torch):
    loader = pickle.loads(pickle.dumps(DataLoader(frames(5), 5, numpy=True)))
    (arrays,), (tensors,) = loader, DataLoader(frames(5), 5)
    assert {type(value) for value in arrays.values()} == {np.ndarray}
    assert_same(arrays, tensors)
    with pytest.raises(ValueError, match="NumPy has no GPU arrays and no bfloat16"):
        DataLoader(frames(5), numpy=True, image_dtype="bfloat16")


@pytest.mark.parametrize("kind", [AgentDataset, EgoDataset])
def test_the_path_may_be_given_by_name(town, kind):
    assert len(kind(small_config(), path=town / ZARR)) == len(kind(small_config(), ZARR, town)) > 0


def test_repr_says_what_comes(frames, town):
    assert repr(DataLoader(frames(5), 4, shuffle=True, numpy=True)) == (
        "<DataLoader: batches of 4, shuffled, as NumPy's arrays, of "
        f"<EgoDataset of 5 samples from {town / ZARR}, with images of (9, 32, 48)>>"
    )


def test_every_public_class_and_function_has_help(torch):
    members = {name: getattr(rasterfeed, name) for name in rasterfeed.__all__}
    for name, module in list(members.items()):
        members.update({f"{name}.{inner}": getattr(module, inner) for inner in getattr(module, "__all__", ())})
    assert [name for name, member in members.items() if callable(member) and not inspect.getdoc(member)] == []


@pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="JAX is not installed")
def test_the_manuals_jax_loop_learns(town):
    """It runs apart, because JAX's threads do not survive the forks of other tests."""
    (loop,) = re.findall(r"## JAX.*?```python\n(.*?)```", (ROOT / "docs/training.md").read_text(), re.DOTALL)
    before = """
        import jax, jax.numpy as jnp
        dataset, weights = rasterfeed.AgentDataset(small_config(), ZARR, TOWN, every_nth_frame=20), jnp.zeros((9, 10))
        def loss_of(weights, batch):
            paths = ((batch["image"] / 255).mean((1, 2)) @ weights).reshape(-1, 5, 2)
            return (((paths - batch["target_positions"]) ** 2).sum(-1) * batch["target_availabilities"]).mean()
        @jax.jit
        def train_step(weights, batch):
            loss, gradient = jax.value_and_grad(loss_of)(weights, batch)
            return weights - 0.01 * gradient, loss
    """
    after = """
assert batch["image"].shape == (64, 32, 48, 9) and batch["image"].flags.c_contiguous
assert loss_of(weights, batch) < loss_of(weights * 0, batch)
"""
    run_python("-c", script_of(town, before, with_torch=False) + loop + after)
