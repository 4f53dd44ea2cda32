"""A Python dataset gives the same bytes whatever happens, and its failures are reported in their turn."""

import json
import os
import random
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from python_datasets import Made, crash, is_first_time, noisy, plain, process_id
from support import descendants, eventually, run_python, script_of

from rasterfeed import DataLoader


def noisy_loader(dataset=None, **options):
    return DataLoader(dataset or Made(noisy, 14), 3, **{"shuffle": True, "seed": 1, "num_workers": 2, **options})


def draws(batches):
    return [number for batch in batches for number in [*batch["python"].tolist(), *batch["numpy"].flatten().tolist()]]


@pytest.mark.parametrize("order", [{}, {"shuffle": False, "sampler": range(13, -1, -1)}], ids=["own", "sampler"])
def test_random_numbers_depend_on_neither_workers_nor_a_resume(order):
    want, loader = noisy_loader(num_workers=0, **order), noisy_loader(num_workers=3, **order)
    epochs = [plain(list(want)) for _ in range(2)]
    assert plain(list(loader)) == epochs[0]
    batches = iter(loader)
    assert plain([next(batches), next(batches)]) == epochs[1][:2]
    resumed = noisy_loader(seed=None, num_workers=1, **order)
    resumed.load_state_dict(loader.state_dict())
    assert plain(list(resumed)) == epochs[1][2:]


@pytest.mark.parametrize("order", [{"shard": "train"}, {"shuffle": False, "sampler": range(6), "shard": False}])
def test_no_two_batches_epochs_ranks_or_generators_get_the_same_numbers(monkeypatch, order):
    numbers = []
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank in "01":
        monkeypatch.setenv("RANK", rank)
        loader = noisy_loader(num_workers=0, **order)
        numbers += draws(loader) + draws(loader)
    assert len(set(numbers)) == len(numbers) >= 72


def test_functions_that_a_script_took_from_the_global_generators_use_those():
    functions = random.random, random.gauss, np.random.rand, np.random.normal
    dataset = Made(lambda _: [functions[0](), functions[1](0, 1), functions[2](), functions[3]()], 4)
    assert plain(list(noisy_loader(dataset))) == plain(list(noisy_loader(dataset, num_workers=0)))


def test_without_workers_the_trainers_generators_and_threads_are_left_alone(torch):
    def sample(_):
        return random.gauss(0, 1), np.random.randn(), torch.randn(1), torch.get_num_threads()

    def trainers_numbers(loader):
        random.seed(0), np.random.seed(0), torch.manual_seed(0)
        return [plain(sample(batch)) for batch in loader]

    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        loader = DataLoader(Made(sample, 3), seed=0, num_workers=0)
        assert trainers_numbers(loader) == trainers_numbers(range(3))
        assert next(iter(loader))[3].item() == 1
    finally:
        torch.set_num_threads(threads)


def test_torchvisions_random_images_train_survive_a_kill_and_resume(torch, tmp_path):
    torchvision, image = pytest.importorskip("torchvision"), pytest.importorskip("PIL.Image")
    from torchvision.transforms import v2

    for index in range(48):
        (tmp_path / str(index % 2)).mkdir(exist_ok=True)
        pixels = np.random.default_rng(index).integers(0, 100, (24, 24, 3), np.uint8)
        pixels[..., index % 2] += 150
        image.fromarray(pixels).save(tmp_path / str(index % 2) / f"{index}.png")
    steps = [v2.RandomResizedCrop(8), v2.RandomHorizontalFlip(), v2.ColorJitter(0.2), v2.ToImage()]
    dataset = torchvision.datasets.ImageFolder(tmp_path, v2.Compose([*steps, v2.ToDtype(torch.float32, scale=True)]))

    def train(model, batches, seen):
        for images, labels in batches:
            seen.append(images.numpy().tobytes())
            loss = torch.nn.functional.cross_entropy(model(images.mean((2, 3))), labels)
            model.zero_grad()
            loss.backward()
            with torch.no_grad():
                model.weight -= 2 * model.weight.grad
        return loss.item()

    unbroken, broken, want, got = *(torch.nn.Linear(3, 2, bias=False) for _ in range(2)), [], []
    broken.load_state_dict(unbroken.state_dict())
    loader = DataLoader(dataset, 4, shuffle=True, seed=7, num_workers=0)
    losses = [train(unbroken, loader, want) for _ in range(2)]
    assert losses[-1] < 0.2

    before = descendants()
    with DataLoader(dataset, 4, shuffle=True, seed=7, num_workers=2) as loader:
        batches = iter(loader)
        train(broken, [next(batches), next(batches)], got)
        os.kill(max(descendants() - before), signal.SIGKILL)
        train(broken, batches, got)
        train(broken, [next(iter(loader))], got)
        assert loader.stats()["renderer_restarts"] == 1
        state = json.loads(json.dumps(loader.state_dict()))
        loader.load_state_dict(state)
        train(broken, loader, got)
    assert got == want and torch.equal(broken.weight, unbroken.weight)
    resumed = DataLoader(dataset, 4, shuffle=True, num_workers=0)
    resumed.load_state_dict(state)
    assert [images.numpy().tobytes() for images, _ in resumed] == want[13:]


def test_torch_is_seeded_and_told_of_the_worker_also_if_a_sample_first_imports_it(torch):
    def sample(_):
        import torch

        info = torch.utils.data.get_worker_info()
        return torch.rand(1), [-1] * 4 if info is None else [
            info.id,
            info.num_workers,
            len(info.dataset),
            torch.get_num_threads(),
        ]

    got, want = (plain(list(DataLoader(Made(sample, 2), seed=0, num_workers=count))) for count in (1, 0))
    assert [batch[0] for batch in got] == [batch[0] for batch in want]
    assert got[1][1] == [[0], [1], [2], [1]] and want[1][1] == [[-1]] * 4


@pytest.mark.filterwarnings("ignore:.*fork")
def test_worker_init_fn_prepares_each_worker_and_its_error_skips_no_batch(torch, tmp_path):
    def prepare(number):
        if is_first_time(tmp_path / "mark"):
            raise ConnectionError("not yet")
        torch.utils.data.get_worker_info().dataset.function = lambda _: (number, os.environ["CUDA_VISIBLE_DEVICES"])

    batches = iter(DataLoader(Made(None, 4), num_workers=2, worker_init_fn=prepare, multiprocessing_context="fork"))
    got = []
    with pytest.raises(ConnectionError, match="worker_init_fn: not yet"):
        for batch in batches:
            got.append(batch)
    assert plain([*got, *batches]) == [[[number], [""]] for number in (0, 1, 0, 1)]


@pytest.mark.parametrize("workers", [0, 2])
def test_an_exception_comes_in_its_batchs_turn_with_its_class_index_and_traceback(workers):
    class Own(Exception):
        def __init__(self, first, second):
            super().__init__(first + second)

    def failing_step(index):
        actions = {
            3: lambda: {}["absent"],
            4: lambda: open("/no/such/file"),  # noqa: SIM115
            7: lambda: next(iter(())),
            8: lambda: (_ for _ in ()).throw(Own("o", "wn")),
        }
        actions.get(index, int)()
        return np.zeros(1 + (index == 11))

    class Whole(Made):
        def __getitems__(self, indices):
            return [self[index] for index in indices]

    for kind in Made, Whole:
        batches = iter(DataLoader(kind(failing_step, 14), 2, num_workers=workers))
        next(batches)
        for error, text in (KeyError, "3: 'absent'"), (FileNotFoundError, "4: .*such"), (RuntimeError, "7"), (Own, "8"):
            with pytest.raises(error, match=f"^sample {text}") as caught:
                next(batches)
            assert "failing_step" in str(caught.getrepr(style="native"))
            assert error is not FileNotFoundError or caught.value.filename == "/no/such/file"
        with pytest.raises(RuntimeError, match=r"^collating the samples \[10, 11\]: sample has the shapes"):
            next(batches)
        assert len(list(batches)) == 1


def test_a_worker_or_launcher_that_is_killed_stopped_or_hung_changes_no_batch(tmp_path, monkeypatch, capfd):
    faults = {
        1: lambda: os.kill(os.getpid(), signal.SIGKILL),
        4: crash,
        6: lambda: os.kill(os.getppid(), signal.SIGKILL) or time.sleep(60),
        9: lambda: os.kill(os.getpid(), signal.SIGSTOP),
        12: lambda: sys.exit(3),
    }

    def unlucky(index):
        if index in faults and is_first_time(tmp_path / str(index)):
            faults[index]()
        return noisy(index)

    want = plain(list(noisy_loader(shuffle=False, num_workers=0)))
    assert plain(list(noisy_loader(Made(unlucky, 14), shuffle=False, num_workers=1))) == want
    warnings = capfd.readouterr().err
    for text in "signal 9", "signal 11", "the launcher was killed", "stopped by a signal", "status 3":
        assert text in warnings

    def hanging(index):
        if index == 4 and is_first_time(tmp_path / "hang"):
            time.sleep(60)
        return noisy(index)

    monkeypatch.setenv("RASTERFEED_TIMEOUT", "2")
    assert plain(list(noisy_loader(Made(hanging, 14), shuffle=False))) == want
    warnings = capfd.readouterr().err
    assert "gave no answer for 2 s" in warnings and "in hanging" in warnings


def test_a_worker_that_is_replaced_while_it_writes_does_not_crash(capfd):
    def slow(index):
        time.sleep(0.01)
        return os.getppid(), np.full(10_000, index)

    dataset = Made(slow, 90)
    with DataLoader(dataset, 30, num_workers=1) as loader:
        running = iter(loader)
        launcher = int(next(running)[0][0])
        time.sleep(0.05)
        os.kill(launcher, signal.SIGSTOP)  # So the outdated worker goes on for a while.
        threading.Timer(0.3, os.kill, (launcher, signal.SIGCONT)).start()
        dataset.has_changed = True
        assert next(iter(loader))[1][:, 0].tolist() == list(range(30))
    assert "Bus error" not in capfd.readouterr().err


def test_a_sample_that_crashes_every_worker_fails_only_its_batch():
    batches = iter(DataLoader(Made(lambda index: crash() if index == 3 else index, 6), 2, num_workers=1))
    assert next(batches).tolist() == [0, 1]
    with pytest.raises(RuntimeError, match="sample 3: it ended 3 workers in a row; the last was killed by signal 11"):
        next(batches)
    assert plain(list(batches)) == [[4, 5]]


def test_after_a_timeout_ctrl_c_or_endless_kills_the_same_batch_comes(tmp_path):
    def sample(index):
        if index == 2 and is_first_time(tmp_path / "kills", 10):
            os.kill(os.getpid(), signal.SIGKILL)
        while index == 1 and not (tmp_path / "go").exists():
            time.sleep(0.01)
        return index

    loader = DataLoader(Made(sample, 3), num_workers=1, prefetch_factor=0)
    batches = iter(loader)
    assert next(batches).tolist() == [0]
    loader.timeout = 0.1
    with pytest.raises(RuntimeError, match="timed out"):
        next(batches)
    loader.timeout = 0
    threading.Timer(0.1, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        next(batches)
    (tmp_path / "go").touch()
    assert next(batches).tolist() == [1]
    with pytest.raises(RuntimeError, match="keep ending"):
        next(batches)
    assert plain(list(batches)) == [[2]]


def test_a_dataset_that_cannot_be_loaded_is_an_error_that_skips_no_batch(tmp_path):
    class Fragile(Made):
        def __setstate__(self, state):
            if is_first_time(tmp_path / "mark"):
                raise ImportError("no such module")
            vars(self).update(state)

    batches = iter(DataLoader(Fragile(int, 2), num_workers=1))
    with pytest.raises(RuntimeError, match="cannot load the dataset: no such module"):
        next(batches)
    assert plain(list(batches)) == [[0], [1]]


def test_threads_may_run_passes_of_one_loader():
    loader, results = DataLoader(range(40), 2, num_workers=2), []
    threads = [threading.Thread(target=lambda: results.append(sum(plain(list(loader)), []))) for _ in range(3)]
    for action in threading.Thread.start, threading.Thread.join:
        list(map(action, threads))
    assert results == [list(range(40))] * 3


def test_workers_end_with_a_killed_trainer(town):
    code = """
        import signal
        from python_datasets import Made
        batches = iter(rasterfeed.DataLoader(Made(lambda index: time.sleep(60 * index) or 0, 3), num_workers=2))
        next(batches)
        print(*descendants(), flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
        """
    with subprocess.Popen([sys.executable, "-c", script_of(town, code, False)], stdout=subprocess.PIPE) as trainer:
        processes = trainer.stdout.readline().split()
        assert len(processes) == 3
        assert trainer.communicate(timeout=30)[0] == b""  # They all hold the pipe until they end.


def test_stats_show_python_workers_in_the_loader_and_the_command():
    with DataLoader(Made(lambda index: time.sleep(0.002) or process_id(index), 400), 4, num_workers=2) as loader:
        assert loader.stats() == {}
        assert len(list(loader)) == 100
        stats = loader.stats()
        assert (stats["renderer"], stats["renderers"], stats["drawn"]) == ("python", 2, 400)
        (trainer,) = stats["trainers"]
        assert trainer["samples"] == 400 and trainer["build_us"] > 2000 and trainer["ring_slots"] >= 2
        assert "Python workers" in stats["bottleneck"]
        flags = "--launcher", stats["launcher"], "--count", 1, "--interval", 0.05, "--json"
        assert json.loads(run_python("-m", "rasterfeed", "stats", *flags).stdout)["drawn"] == 400
    assert eventually(lambda: not os.path.exists(stats["launcher"]))
