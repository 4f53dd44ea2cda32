import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from support import ZARR, as_numpy, small_config

import rasterfeed
from rasterfeed.geometry import transform_points

AUGMENT = {"mirror": 0.5, "rotate": 30, "shift": 2, "scale": 0.2, "drop_agents": 0.2, "drop_history": 0.2}


@pytest.fixture(scope="module")
def copies(town):
    return rasterfeed.EgoDataset(small_config(), ZARR, town, indices=[40] * 8)


def pictures(batches):
    return [image.tobytes() for batch in batches for image in as_numpy(batch["image"])]


def in_world(batch):
    return transform_points(as_numpy(batch["target_positions"]), as_numpy(batch["world_from_agent"]))


def test_targets_go_back_to_their_true_places(copies):
    (plain,) = rasterfeed.DataLoader(copies, 8)
    (changed,) = rasterfeed.DataLoader(copies, 8, augment=AUGMENT)
    assert np.abs(as_numpy(changed["target_positions"]) - as_numpy(plain["target_positions"])).max() > 0.5
    np.testing.assert_allclose(in_world(changed), in_world(plain), atol=1e-4, rtol=0)


@pytest.mark.parametrize("order", [{}, {"shuffle": True}, {"sampler": range(8)}], ids=str)
def test_draws_are_new_each_epoch_and_the_same_on_resume(copies, order):
    def loader():
        return rasterfeed.DataLoader(copies, 2, augment=AUGMENT, num_workers=1, **order)

    first = loader()
    earlier = pictures(first)
    batches = iter(first)
    given = pictures([next(batches)])
    resumed = loader()
    resumed.load_state_dict(first.state_dict())
    rest = pictures(batches)
    assert pictures(resumed) == rest
    assert len({*earlier, *given, *rest, *pictures(loader())}) == 24


@pytest.mark.parametrize("order", [{"shard": "train"}, {"sampler": range(4), "shard": False}], ids=str)
def test_ranks_get_different_draws(copies, monkeypatch, order):
    seen = []
    for rank in "01":
        monkeypatch.setenv("RANK", rank)
        monkeypatch.setenv("WORLD_SIZE", "2")
        seen += pictures(rasterfeed.DataLoader(copies, 2, seed=3, augment=AUGMENT, num_workers=1, **order))
    assert len(set(seen)) == 8


@pytest.mark.parametrize(
    "augment, message",
    [
        ({"rotation": 3}, "did you mean rotate"),
        ({"mirror": True}, "give a number"),
        ({"rotate": 400}, "degrees from 0 to 180"),
        ("mirror", "give a dict"),
    ],
)
def test_mistakes_are_refused_at_once(copies, augment, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rasterfeed.DataLoader(copies, augment=augment)


def test_layers_come_from_a_dict_in_its_order(town):
    layers = [{"background": (1, 2, 3), "lane_area": [9, 9, 9], "subject": np.array([200, 0, 100])}, "subject"]
    dataset = rasterfeed.EgoDataset(small_config(layers=layers), ZARR, town)
    image = (dataset[40]["image"] * 255).round()
    assert dataset.rasterizer.num_channels() == len(image) == 6 + 3 + 1
    assert image[6:, 16, 12].tolist() == [200, 0, 100, 255]
    assert dataset.rasterizer.to_rgb(image.transpose(1, 2, 0) / 255)[16, 12].tolist() == [0, 255, 0]


def command(town, *flags):
    inputs = ["--config", town / "config.yaml", "--data", town, "--source", ZARR, "--renderer", "cpu"]
    return subprocess.run([sys.executable, "-m", "rasterfeed", *flags, *inputs], capture_output=True, text=True)


def test_export_augments_as_the_loader_does(town, tmp_path):
    np.save(tmp_path / "indices.npy", [5, 5, 9])
    flags = ["export", "--out", tmp_path, "--indices", tmp_path / "indices.npy", "--seed", "4", "--augment"]
    assert command(town, *flags, ",".join(f"{name}={value}" for name, value in AUGMENT.items())).returncode == 0
    dataset = rasterfeed.AgentDataset(town / "config.yaml", ZARR, town, indices=[5, 5, 9])
    (batch,) = rasterfeed.DataLoader(dataset, 3, seed=4, augment=AUGMENT, image_dtype="uint8")
    np.testing.assert_array_equal(np.load(tmp_path / "image.npy"), as_numpy(batch["image"]))
    assert "--augment has 'flip=1'" in command(town, *flags, "flip=1").stderr


@pytest.mark.parametrize("subject", ["ego", "agent"])
def test_preview_writes_a_scene_as_an_animated_png(town, tmp_path, subject):
    done = command(town, "preview", "--scene", "1", "--dataset", subject, "--out", tmp_path / "scene.png")
    count = int(done.stdout.split()[-2])
    assert count == 248 if subject == "ego" else 100 < count <= 248
    rest, chunks = (tmp_path / "scene.png").read_bytes()[8:], []
    while rest:
        (size,) = struct.unpack(">I", rest[:4])
        assert struct.pack(">I", zlib.crc32(rest[4 : 8 + size])) == rest[8 + size : 12 + size]
        chunks.append((rest[4:8], rest[8 : 8 + size]))
        rest = rest[12 + size :]
    assert chunks[1] == (b"acTL", struct.pack(">II", count, 0)) and chunks[-1][0] == b"IEND"
    numbers = [struct.unpack(">I", data[:4])[0] for kind, data in chunks if kind in (b"fcTL", b"fdAT")]
    assert numbers == list(range(len(numbers)))
    frames = []
    for kind, data in chunks[2:-1]:
        if kind == b"fcTL":
            frames.append(b"")
        else:
            frames[-1] += data[4:] if kind == b"fdAT" else data
    width, height = struct.unpack(">II", chunks[0][1][:8])
    assert [len(zlib.decompress(frame)) for frame in frames] == [height * (1 + 3 * width)] * count
    assert len(set(frames)) > 100
