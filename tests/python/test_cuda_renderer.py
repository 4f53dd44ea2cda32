"""The cuda renderer gives the cpu renderer's bytes, whatever is drawn and however it is asked for."""

import random
import subprocess
import sys

import numpy as np
import pytest
from layer_support import AUGMENT, REAL_SOURCES, RICH_LAYERS, layers_config
from support import ZARR, assert_same, eventually, small_config

from rasterfeed import AgentDataset, DataLoader, EgoDataset
from rasterfeed.logs import Lane, Scene, Shape, Track, Writer

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

ELEMENTS = [
    "drivable_area", "driveway", "lane_area", "lane_boundary", "lane_centre", "road_line", "road_edge", "speed_bump",
    "crosswalk", "crosswalk_area", "stop_sign", "green_light", "yellow_light", "red_light", "agents", "subject", "car",
    "pedestrian", "road_area", "lane", "lane.street", "road_line.white", "agents.heading", "car.past", "subject.past",
]  # fmt: skip
DTYPES = [torch.uint8, torch.float16, torch.bfloat16, torch.float32]


def expect_cpus_batches(dataset, batch_size, **options):
    """Returns the share of the samples that the kernels drew."""
    loader = DataLoader(dataset, batch_size, device="cuda", renderer="cuda", num_workers=2, **options)
    for got, want in zip(
        loader, DataLoader(dataset, batch_size, renderer="cpu", num_workers=2, **options), strict=True
    ):
        for key in {"image", "goal_image", "target_image"} & {*want}:
            assert torch.equal(got.pop(key).cpu(), want.pop(key)), key
        assert_same(got, want)
    return loader.stats()["trainers"][0]["cuda"]


def random_layers(rng, channels):
    """They have that many channels in all, so that two such configs can be joined."""
    layers = []
    while channels > 0:
        is_colour = channels >= 3 and rng.random() < 0.5
        names = ["background", *rng.sample(ELEMENTS, rng.randint(1, 6))]
        layers.append(
            {name: [rng.randrange(256) for _ in "rgb"] if is_colour else rng.randrange(256) for name in names}
        )
        channels -= 3 if is_colour else 1
    return layers


def expect_random_config(seed, sources, map_types=("py_semantic", "py_semantic", "semantic_debug", "box_debug")):
    """Each of `sources` is the arguments that follow the config."""
    rng = random.Random(seed)
    history = rng.choice([0, 1, 3, 10])
    common = {
        "raster_size": [rng.choice([8 * rng.randint(1, 40), rng.randint(1, 330)]) for _ in "xy"],
        "map_type": rng.choice(map_types),
    }
    if rng.random() < 0.3:
        common["box_classes"] = [["car", "bus"], ["pedestrian"]]
    own_channels = rng.choice([0, 0, 1, 3, 7]) if "sem" in common["map_type"] else 0
    kind = rng.choice([AgentDataset, EgoDataset])
    parts = []
    for source in rng.choices(sources, k=rng.randint(1, 3)):
        raster = {
            "pixel_size": [rng.choice([0.1, 0.25, 0.5, rng.uniform(0.05, 0.6)])] * 2,
            "ego_center": [rng.choice([0.25, rng.random()]), rng.choice([0.5, rng.random()])],
            "set_origin_to_bottom": rng.random() < 0.7,
            **({"layers": random_layers(rng, own_channels)} if own_channels else {}),
        }
        if "sat" in common["map_type"]:
            raster |= {"pixel_size": [0.25, 0.25], "satellite_map_key": "aerial_map/aerial_map.png"}
        dataset = kind(small_config({"history_num_frames": history}, **common, **raster), *source)
        parts.append(torch.utils.data.Subset(dataset, rng.choices(range(len(dataset)), k=12)))
    augment = {"mirror": 0.5, "rotate": 180, "shift": 3, "scale": 0.3, "drop_agents": 0.2, "drop_history": 0.3}
    drawn = expect_cpus_batches(
        torch.utils.data.ConcatDataset(parts),
        rng.choice([1, 5, 36]),
        shuffle=True,
        seed=seed,
        augment=rng.choice([None, augment]),
        image_dtype=rng.choice(DTYPES),
        channels_last=rng.random() < 0.5,
    )
    assert drawn > 0.5


def write_logs(path, agents, size=(4.5, 2, 1.5), spread=50):
    rng = np.random.default_rng(agents)
    steps = np.arange(14)[:, None] * [0.8, 0.1]
    tracks = [
        Track(
            i, "car" if i % 3 else "pedestrian", rng.uniform(-spread, spread, 2) + steps, np.full(14, i / 7 % 6), size
        )
        for i in range(agents)
    ]
    lanes = [
        Lane([(-60, y + 2), (0, y + 3), (70, y)], [(-60, y - 2), (70, y - 4)], ["red"] * 14) for y in range(-30, 30, 3)
    ]
    kinds = ["crosswalk", "drivable_area", "driveway", "speed_bump", "road_line", "road_edge"]
    shapes = [Shape(kind, rng.uniform(-40, 40, (5, 2))) for kind in kinds * 2]
    shapes += [Shape(kind, rng.uniform(-40, 40, (4, 2)), holes=rng.uniform(-30, 30, (2, 3, 2))) for kind in kinds[:2]]
    with Writer(path) as writer:
        for name in "ab":
            writer.add(Scene(name, np.arange(14) * 10**8, tracks, lanes, shapes, ego=1, present_frame=10))
    return path


@pytest.mark.parametrize("seed", range(20))
def test_random_configs_of_the_town_and_own_logs(town, tmp_path, seed):
    expect_random_config(seed, [(ZARR, town), (write_logs(tmp_path / "logs", 40),)])


@pytest.mark.parametrize("seed", range(40))
def test_random_configs_of_the_real_datasets(shared, seed):
    lyft = ("scenes/sample.zarr", shared / "data/lyft")
    if seed % 8 == 0:
        expect_random_config(seed, [lyft], ["py_satellite", "py_sem_sat", "satellite_debug"])
    else:
        expect_random_config(seed, [lyft, (shared / "data/av2",), (shared / "data/waymo",)])


def expect_rich_layers(*source, **selection):
    """The cuda and the gl renderer, where points that layers work out travel beside those of a resident map."""
    config = layers_config(
        [*RICH_LAYERS, "route"], {"history_num_frames": 10}, raster_size=[224, 200], pixel_size=[0.5, 0.5]
    )
    dataset = AgentDataset(config, *source, **selection)
    dataset = torch.utils.data.Subset(dataset, random.Random(0).choices(range(len(dataset)), k=48))
    for augment in None, AUGMENT:
        options = {"image_dtype": torch.uint8, "augment": augment, "seed": 3}
        assert expect_cpus_batches(dataset, 16, **options) == 1
        for pair in zip(*(DataLoader(dataset, 16, renderer=name, num_workers=1, **options) for name in ("gl", "cpu"))):
            assert_same(*pair)


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(("renderer", "device"), [("cuda", "cuda"), ("cuda", "cpu"), ("cpu", "cuda"), ("gl", "cuda")])
def test_every_path_divides_the_picture_into_image_and_future(town, renderer, device, channels_last):
    """With 101 channels before them, the layers of the future lie beyond the 96 that one pass of the kernels draws."""
    layers = ["agents.future", "route", "lane_area", {"subject.future": [9, 99, 199]}]
    for history, size, dtype in (3, [64, 48], torch.bfloat16), (49, [45, 37], torch.uint8):
        config = small_config({"history_num_frames": history}, layers=layers, raster_size=size)
        dataset = EgoDataset(config, ZARR, town, indices=range(60, 70))
        options = {"image_dtype": dtype, "channels_last": channels_last, "num_workers": 1}
        (want,) = DataLoader(dataset, 10, renderer="cpu", **options)
        assert want["goal_image"].any() and want["target_image"].any()
        for keys in ["image", "goal_image", "target_image"], ["target_image"], ["goal_image"], ["image"]:
            (got,) = DataLoader(dataset, 10, renderer=renderer, device=device, keys=keys, **options)
            assert all(got[key].device.type == device and torch.equal(got[key].cpu(), want[key]) for key in keys)


def test_rich_layers_of_the_town(town):
    expect_rich_layers(ZARR, town)


@pytest.mark.parametrize("source", REAL_SOURCES)
def test_rich_layers_of_the_real_datasets(shared, source):
    expect_rich_layers(shared / "data" / source, **({} if "lyft" in source else {"tracks": "all"}))


@pytest.mark.parametrize(("history", "drawn_by_kernels"), [(1, 1), (10, 0)])
def test_10_000_agents_in_a_frame(tmp_path, history, drawn_by_kernels):
    config = small_config({"history_num_frames": history}, raster_size=[224, 224])
    dataset = AgentDataset(config, write_logs(tmp_path / "logs", 10_000, spread=20), indices=range(6))
    assert expect_cpus_batches(dataset, 3, image_dtype=torch.uint8) == drawn_by_kernels


def test_an_image_of_4096_pixels_a_side(town):
    config = small_config({"history_num_frames": 0}, raster_size=[4096, 4096], pixel_size=[0.1, 0.1])
    assert expect_cpus_batches(EgoDataset(config, ZARR, town, indices=[0, 900]), 2, image_dtype=torch.uint8) == 1


def test_a_bad_row_gets_the_cpus_error_and_the_epoch_goes_on(tmp_path):
    config = small_config(pixel_size=[0.001, 0.001])
    with Writer(tmp_path / "logs") as writer:
        for name, length in [("far", 5000), ("near", 1)]:
            track = Track("car", "car", np.zeros((3, 2)), np.zeros(3), (4, 2, 1))
            shapes = [Shape("road_line", [(0, 0), (length, 0)])]
            writer.add(Scene(name, np.arange(3) * 10**8, [track], [], shapes, present_frame=1))
    results = []
    for renderer in ("cpu", "cuda"):
        batches = iter(DataLoader(AgentDataset(config, tmp_path / "logs"), device="cuda", renderer=renderer))
        with pytest.raises(ValueError, match="raise pixel_size") as error:
            next(batches)
        results.append((str(error.value), next(batches)["image"].cpu()))
    assert results[0][0] == results[1][0] and torch.equal(results[0][1], results[1][1])


def test_it_also_draws_batches_for_the_cpu(frames):
    for pair in zip(DataLoader(frames(20), 8, renderer="cuda"), DataLoader(frames(20), 8, renderer="cpu"), strict=True):
        assert not pair[0]["image"].is_cuda
        assert_same(*pair)


@pytest.mark.parametrize(
    ("served", "asked", "share"), [("auto", "auto", 1), ("cuda", "auto", 1), ("cpu", "auto", 0), ("cpu", "cuda", 1)]
)
def test_with_serve(frames, tmp_path, served, asked, share):
    launcher = tmp_path / "launcher"
    flags = ["--workers", "2", "--renderer", served, "--launcher", launcher]
    with subprocess.Popen([sys.executable, "-m", "rasterfeed", "serve", *flags]) as server:
        try:
            eventually(launcher.exists)
            loader = DataLoader(frames(40), 8, device="cuda", renderer=asked, launcher=launcher)
            for pair in zip(loader, DataLoader(frames(40), 8, renderer="cpu"), strict=True):
                assert_same(*pair)
            assert loader.stats()["trainers"][0]["cuda"] == share
        finally:
            server.terminate()


def test_it_feeds_on_while_the_trainer_captures_a_graph_or_compiles(frames):
    def summed(image):
        return (image * 255).round().sum((1, 2, 3))

    wanted = [summed(batch["image"]) for batch in DataLoader(frames(200), 4, renderer="cpu")]
    batches = iter(DataLoader(frames(200), 4, device="cuda", renderer="cuda"))
    static = next(batches)["image"]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = summed(static)
    compiled = torch.compile(summed, mode="reduce-overhead")
    for batch, want in zip(batches, wanted[1:], strict=True):
        static.copy_(batch["image"])
        graph.replay()
        assert torch.equal(result.cpu(), want) and torch.equal(compiled(batch["image"]).cpu(), want)
