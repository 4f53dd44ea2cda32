"""Ragged axes, through the format in examples/nearby, which is checked against NumPy."""

import os
import pickle
import signal
from pathlib import Path

import numpy as np
import pytest
import yaml
from support import ZARR, as_numpy, assert_same, descendants, run_python, small_config

from rasterfeed import DataLoader, EgoDataset, Rollout, SceneDataset, _native, collate
from rasterfeed.live import EGO, Frame, LiveSampler
from rasterfeed.logs import Scene, Track, Writer
from rasterfeed.simulation.unroll import ClosedLoopSimulator, SimulationConfig

FRAMES, TRACKS, RADIUS = 60, 40, 20
RAGGED = ["nearby_positions", "nearby_track_ids", "nearby_neighbours"]

pytestmark = pytest.mark.skipif("nearby" not in _native.formats, reason="only a build with tests has this format")


def config_with(*inputs, radius=RADIUS):
    return {
        **(small_config() if "raster" in inputs else {}),
        "sample_params": {"inputs": [*inputs, "nearby"]},
        "nearby": {"radius": radius},
    }


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """The ego stands at the origin. Frames have from no other agent to all of them."""
    random = np.random.default_rng(1)
    positions = random.uniform(-25, 25, (TRACKS, FRAMES, 2))
    valid = random.random((TRACKS, FRAMES)) < np.resize([0, 0.04, 1, 0.5, 0], FRAMES)
    positions[0], valid[0] = 0, True
    tracks = [Track(n, "car", positions[n], np.zeros(FRAMES), (4, 2, 1), valid[n]) for n in range(TRACKS)]
    folder = tmp_path_factory.mktemp("crowd") / "logs"
    with Writer(folder) as writer:
        writer.add(Scene("s", np.arange(FRAMES) * 200_000_000, tracks, ego=0))
    return folder, positions, valid


def expected_batch(crowd, frames):
    _, positions, valid = crowd
    want = {key: [] for key in (*RAGGED, "nearby_nearest")} | {"nearby_ptr": [0]}
    for frame in frames:
        near = [n for n in range(1, TRACKS) if valid[n, frame] and np.hypot(*positions[n, frame]) < RADIUS]
        places, first = positions[near, frame], want["nearby_ptr"][-1]
        gaps = np.linalg.norm(places[:, None] - places, axis=2) + np.diag([np.inf] * len(near))
        want["nearby_positions"] += list(places)
        want["nearby_track_ids"] += near
        want["nearby_neighbours"] += list(gaps.argmin(1) + first) if len(near) > 1 else [-1] * len(near)
        want["nearby_nearest"].append(np.hypot(*places.T).argmin() + first if near else -1)
        want["nearby_ptr"].append(first + len(near))
    return {**want, "nearby_positions": np.reshape(want["nearby_positions"], (-1, 2))}


def assert_right(batch, crowd, frames=None):
    want = expected_batch(crowd, as_numpy(batch["frame_index"]).reshape(-1) if frames is None else frames)
    for key in want.keys() & batch.keys():
        np.testing.assert_allclose(
            as_numpy(batch[key]),
            np.squeeze(want[key]) if np.ndim(batch[key]) == 0 else want[key],
            atol=1e-5,
            err_msg=key,
        )
    assert len(want.keys() & batch.keys()) >= 2


@pytest.mark.parametrize("inputs", [(), ("raster",)])
@pytest.mark.parametrize("size", [1, 7, 60])
def test_a_batch_joins_rows_and_shifts_indices(crowd, inputs, size):
    dataset = EgoDataset(config_with(*inputs), crowd[0])
    batches = list(DataLoader(dataset, size, shuffle=True, seed=2, numpy=True, num_workers=2))
    assert sum(len(batch["nearby_ptr"]) - 1 for batch in batches) == FRAMES
    for batch in batches:
        assert {*RAGGED, "nearby_nearest"} <= batch.keys()
        assert_right(batch, crowd)


def test_a_raster_beside_ragged_keys_is_the_same_raster(crowd):
    (got,), (want,) = (
        DataLoader(EgoDataset(cfg, crowd[0]), FRAMES, numpy=True) for cfg in (config_with("raster"), small_config())
    )
    assert_same({key: got[key] for key in want}, want)


@pytest.mark.parametrize("key", [*RAGGED, "nearby_nearest"])
def test_a_named_key_brings_its_axis(crowd, key):
    (batch,) = DataLoader(EgoDataset(config_with(), crowd[0]), FRAMES, keys=[key], numpy=True)
    assert set(batch) == {key, "nearby_ptr"}
    assert_right(batch, crowd, range(FRAMES))


def test_a_formats_own_section_takes_no_other_key(crowd):
    with pytest.raises(ValueError, match=r"nearby\.reach is not a known key; write only radius"):
        EgoDataset({**config_with(), "nearby": {"reach": 5}}, crowd[0])


def test_tensors_may_have_no_rows(crowd, torch):
    (batch,) = DataLoader(EgoDataset(config_with(), crowd[0]), batch_sampler=[[0, 4]])
    assert batch["nearby_positions"].shape == (0, 2)
    assert torch.equal(batch["nearby_ptr"], torch.tensor([0, 0, 0]))


def test_single_samples_count_from_their_own_rows(crowd):
    dataset = EgoDataset(config_with(), crowd[0])
    for sample in [*dataset.__getitems__(range(10)), dataset[2]]:
        assert_right(sample, crowd)


def test_live_samples_and_rollouts_are_ragged_too(crowd):
    folder, positions, valid = crowd
    dataset = EgoDataset(config_with(), folder)
    seen = np.flatnonzero(valid[:, 3])
    frame = Frame(
        [EGO, *seen[1:]], positions[seen, 3], np.zeros(len(seen)), [(4, 2, 1)] * len(seen), ["car"] * len(seen)
    )
    sampler = LiveSampler(dataset)
    assert_right(sampler.sample([frame]), crowd, [3])
    assert_right(sampler.batch([frame], [EGO, EGO]), crowd, [3, 3])
    with Rollout(dataset, numpy=True) as rollout:
        rollout.reset(np.arange(4), np.zeros(4, int))
        assert_right(rollout.draw(np.arange(4), [2, 0, 3, 1]), crowd, [2, 0, 3, 1])


def test_a_killed_renderer_changes_no_ragged_batch(crowd):
    others = descendants()
    sampler = np.arange(2000) % FRAMES
    for step, batch in enumerate(
        DataLoader(EgoDataset(config_with(), crowd[0]), 16, sampler=sampler, numpy=True, num_workers=2)
    ):
        assert_right(batch, crowd)
        if step == 3:
            names = {pid: Path(f"/proc/{pid}/cmdline").read_text() for pid in descendants() - others}
            os.kill(next(pid for pid, name in names.items() if "cpu" in Path(name.split("\0")[0]).name), signal.SIGKILL)
    assert step == 124


def test_what_needs_one_row_a_sample_refuses_ragged_keys(crowd):
    simulation = SimulationConfig(False, True, False, 30, 15, num_simulation_steps=3)
    with pytest.raises(ValueError, match="nearby_nearest is ragged"):
        ClosedLoopSimulator(simulation, EgoDataset(config_with(), crowd[0]), "cpu", lambda batch: batch).unroll([0])


def test_export_writes_what_one_batch_of_all_samples_holds(crowd, tmp_path):
    (tmp_path / "nearby.yaml").write_text(yaml.safe_dump(config_with()))
    indices = np.arange(200) * 7 % FRAMES  # That is several of export's batches.
    np.save(tmp_path / "indices.npy", indices)
    flags = ["--config", tmp_path / "nearby.yaml", "--source", crowd[0], "--dataset", "ego", "--out", tmp_path / "out"]
    run_python("-m", "rasterfeed", "export", *flags, "--indices", tmp_path / "indices.npy")
    files = {path.stem: np.load(path) for path in (tmp_path / "out").iterdir()}
    (batch,) = DataLoader(EgoDataset(config_with(), crowd[0]), batch_sampler=[indices], numpy=True)
    assert_right(files, crowd)
    assert files.keys() == batch.keys()
    assert_same({key: files[key] for key in batch}, batch)


@pytest.mark.parametrize("inputs", [(), ("raster",)])
@pytest.mark.parametrize("indices", [[0], [2], [2, 2], [0, 4], range(FRAMES)])
def test_collate_gives_the_native_loaders_batch(crowd, inputs, indices):
    dataset = EgoDataset(config_with(*inputs), crowd[0])
    (batch,) = DataLoader(dataset, batch_sampler=[list(indices)], numpy=True, num_workers=1)
    assert_same(collate(dataset.__getitems__(indices), numpy=True), batch)


def test_torchs_own_loader_takes_ragged_samples(crowd, torch):
    for batch in torch.utils.data.DataLoader(EgoDataset(config_with(), crowd[0]), 7, collate_fn=collate):
        assert isinstance(batch["nearby_positions"], torch.Tensor)
        assert_right(batch, crowd)


def collated_elsewhere(lists, folder):
    (folder / "file").write_bytes(pickle.dumps(lists))
    code = "import pickle, pathlib, rasterfeed; path = pathlib.Path('file'); lists = pickle.loads(path.read_bytes())"
    code += "; path.write_bytes(pickle.dumps([rasterfeed.collate(samples, numpy=True) for samples in lists]))"
    run_python("-c", code, cwd=folder)
    return pickle.loads((folder / "file").read_bytes())


def test_collate_knows_ragged_keys_in_a_process_that_opened_no_dataset(crowd, tmp_path):
    (batch,) = collated_elsewhere([EgoDataset(config_with(), crowd[0]).__getitems__([2, 3])], tmp_path)
    assert_right(batch, crowd)


def test_a_users_keys_follow_their_names_whatever_the_shapes(crowd):
    def add(sample):
        ranges = np.hypot(*sample["nearby_positions"].T)
        farthest = ranges.argmax() if len(ranges) else -1
        return {**sample, "nearby_range": ranges, "farthest_nearby_index": farthest, "goal": np.zeros(2)}

    dataset = EgoDataset(config_with(), crowd[0]).map(add)
    of_two = [i for i, sample in enumerate(dataset) if sample["nearby_ptr"][1] == 2]
    for indices in of_two[:1], [2, 2], range(FRAMES):
        batch = collate(dataset.__getitems__(indices), numpy=True)
        ranges, ptr = np.hypot(*batch["nearby_positions"].T), batch["nearby_ptr"]
        np.testing.assert_array_equal(batch["nearby_range"], ranges)
        farthest = [a + ranges[a:b].argmax() if b > a else -1 for a, b in zip(ptr, ptr[1:])]
        assert batch["farthest_nearby_index"].tolist() == farthest
        assert batch["goal"].shape == (len(indices), 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: {**s, "range": s["nearby_positions"][:, 0]}, "name it nearby_range"),
        (lambda s: {**s, "nearby_positions": s["nearby_positions"][:1]}, "as many rows as nearby_ptr says"),
        (lambda s: {**s, "nearby_nearest": 1000}, "count within the sample"),
        (lambda s: {"nearby_positions": s["nearby_positions"]}, "keep its AXIS_ptr"),
    ],
)
def test_collate_refuses_rows_that_it_cannot_place(crowd, change, message):
    with pytest.raises(ValueError, match=message):
        collate(EgoDataset(config_with(), crowd[0]).map(change).__getitems__([2, 3]), numpy=True)


SCENE_LAYOUTS = {
    "padded": {},
    "agents": {"agents": {"count": None}},
    "polylines": {"map": {"count": None, "radius": 30}},
    "points": {"agents": {"count": None}, "map": {"count": None, "radius": 30, "points": None}},
}


@pytest.fixture(scope="module")
def scenes(town):
    """All are open at once, so that collate must tell them apart."""
    return {name: SceneDataset(ZARR, spec, town, indices=range(0, 700, 10)) for name, spec in SCENE_LAYOUTS.items()}


@pytest.mark.parametrize("layout", SCENE_LAYOUTS)
def test_scene_samples_are_collated_as_the_native_loader_batches_them(scenes, layout):
    indices = [[60], [3, 50, 3, 20]]
    for chosen, batch in zip(indices, DataLoader(scenes[layout], batch_sampler=indices, numpy=True, num_workers=1)):
        assert_same(collate(scenes[layout].__getitems__(chosen), numpy=True), batch)


def test_a_mapped_ragged_dataset_gives_the_native_batches_and_its_own_key(scenes):
    def add_speed(sample):
        return {**sample, "agent_speed": np.linalg.norm(sample["past_velocities"][:, -1], axis=1)}

    options = {"batch_sampler": [[3, 50], [20]], "seed": 1, "augment": {"rotate": 90, "drop_agents": 0.5}}
    native, mapped = (
        list(DataLoader(dataset, num_workers=1, numpy=True, **options))
        for dataset in (scenes["points"], scenes["points"].map(add_speed))
    )
    assert len(mapped) == 2
    for got, want in zip(mapped, native):
        assert_same(got, add_speed(want))


def test_collate_knows_scene_samples_in_a_process_that_opened_no_dataset(scenes, tmp_path):
    lists = [dataset.__getitems__([3, 50]) for dataset in scenes.values()]
    for samples, batch in zip(lists, collated_elsewhere(lists, tmp_path)):
        assert_same(batch, collate(samples, numpy=True))


def test_links_are_not_joined_without_the_axis_that_they_index(scenes):
    samples = [{key: sample[key] for key in ("map_links", "link_ptr")} for sample in scenes["points"].__getitems__([0])]
    with pytest.raises(ValueError, match="keep polyline_ptr"):
        collate(samples)


def test_export_joins_links_along_their_last_axis(scenes, town, tmp_path):
    (tmp_path / "scene.yaml").write_text(yaml.safe_dump({"scene": SCENE_LAYOUTS["points"]}))
    np.save(tmp_path / "indices.npy", range(0, 700, 10))
    flags = ["--config", tmp_path / "scene.yaml", "--data", town, "--source", ZARR, "--out", tmp_path / "out"]
    run_python("-m", "rasterfeed", "export", *flags, "--indices", tmp_path / "indices.npy")
    (batch,) = DataLoader(scenes["points"], 70, numpy=True)
    assert batch["map_links"].shape[1] > 70
    assert_same({key: np.load(tmp_path / f"out/{key}.npy") for key in batch}, batch)


def ring_mib():
    """The shared memory that this process has mapped for rings."""
    lines = [line for line in Path("/proc/self/maps").read_text().splitlines() if "rasterfeed-ring" in line]
    return sum(int(end, 16) - int(start, 16) for start, end in (line.split()[0].split("-") for line in lines)) / 2**20


@pytest.fixture(scope="module")
def crowds(tmp_path_factory):
    """Scenes of 3 agents, and between them one of 1,500, whose sample of 16 MiB outgrows the first slots."""
    folder = tmp_path_factory.mktemp("crowds") / "logs"
    with Writer(folder) as writer:
        for number, count in enumerate([3, 3, 1500, 3]):
            places = np.random.default_rng(number).uniform(-30, 30, (count, 2, 2))
            tracks = [Track(n, "car", at, [0, 0], (4, 2, 1)) for n, at in enumerate(places)]
            writer.add(Scene(str(number), np.array([0, 10**8]), tracks, ego=0, present_frame=0))
    return folder


@pytest.mark.parametrize(
    ("has_raster", "options"),
    [(False, {}), (True, {}), (True, {"renderer": "gl"}), (False, {"device": "cuda"}), (True, {"device": "cuda"})],
)
def test_the_ring_grows_only_when_a_sample_needs_it(crowds, request, has_raster, options):
    if options and not request.getfixturevalue("torch").cuda.is_available():
        pytest.skip("there is no GPU")
    spec = {"subjects": "scene", "time": {"future": 50}, "agents": {"count": None}, "map": {"count": None}}
    dataset = SceneDataset(crowds, {**(small_config(map_type="box_debug") if has_raster else {}), "scene": spec})
    others, sizes, batches = ring_mib(), [], [[0, 1]]
    with DataLoader(dataset, batch_sampler=batches, numpy=not options, num_workers=1, **options) as loader:
        for _ in range(2):
            for number, batch in enumerate(loader):
                assert_same(batch, collate(dataset.__getitems__(batches[number]), numpy=True))
            assert number == len(batches) - 1
            sizes.append(ring_mib() - others)
            batches += [[3, 2, 0, 2], [1], [2]]
    if not options:  # The other renderers take larger jobs, and so start with larger rings.
        assert 0 < sizes[0] < 32 < sizes[1]


@pytest.mark.parametrize(
    ("inputs", "renderer"), [((), "cpu"), (("raster",), "cpu"), (("raster",), "cuda"), (("raster",), "gl")]
)
def test_a_gpu_joins_the_same_batches(crowd, town, torch, inputs, renderer):
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    for dataset in EgoDataset(config_with(*inputs), crowd[0]), EgoDataset(config_with(*inputs, radius=80), ZARR, town):
        for size in 1, 7, 256:
            options = {"sampler": np.arange(600 if size > 1 else 20) * 7 % len(dataset), "num_workers": 2}
            on_gpu = DataLoader(dataset, size, device="cuda", renderer=renderer, **options)
            for got, want in zip(on_gpu, DataLoader(dataset, size, renderer="cpu", **options), strict=True):
                assert all(got[key].is_cuda for key in ("nearby_positions", "nearby_neighbours", "nearby_ptr"))
                assert_same(got, want)


@pytest.mark.parametrize("layout", SCENE_LAYOUTS)
def test_a_gpu_joins_the_same_scene_batches(town, torch, layout):
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    dataset = SceneDataset(ZARR, {**SCENE_LAYOUTS[layout], "frame": "world"}, town, indices=range(0, 3000, 10))
    for got, want in zip(DataLoader(dataset, 130, device="cuda"), DataLoader(dataset, 130)):
        assert got["map_links"].is_cuda and got["map_points"].is_cuda
        assert_same(got, want)
