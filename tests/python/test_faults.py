"""Faults that were reported against other loaders. Those of GPUs and ranks are in test_cuda and test_distributed."""

import concurrent.futures
import gc
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import (
    ZARR,
    assert_same,
    descendants,
    eventually,
    order_of,
    resident_mib,
    run_python,
    script_of,
    small_config,
)

from rasterfeed import AgentDataset, DataLoader, EgoDataset


def handles():
    gc.collect()
    return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd")), len(descendants())


def test_kept_batches_never_change(frames):
    loader = DataLoader(frames(40), 4)
    copies = [{key: np.array(value.tolist()) for key, value in batch.items()} for batch in loader]
    kept = list(loader)
    for batch in loader:
        batch["image"][:] = 7
    del loader
    assert len(kept) == 10
    for batch, copy in zip(kept, copies):
        assert all(batch[key].tolist() == copy[key].tolist() for key in copy)


def test_breaking_200_times_leaks_nothing(town):
    loader = DataLoader(
        EgoDataset(small_config(raster_size=[96, 96]), ZARR, town, indices=range(100)), 4, num_workers=1
    )

    def break_often(times):
        for _ in range(times):
            for _ in loader:
                break

    break_often(20)
    before, memory = handles(), resident_mib()
    break_often(200)
    assert order_of(loader) == list(range(100))  # With its slots lost, this would never end.
    assert handles() == before
    assert resident_mib() < memory + 100  # One batch for each break is 250 MiB.


def test_a_dropped_loader_leaves_no_process_thread_or_descriptor(frames):
    next(iter(DataLoader(frames(40), 4)))
    before = handles()
    for _ in range(5):
        next(iter(DataLoader(frames(40), 4)))
    assert eventually(lambda: handles() == before)


def test_a_second_loader_or_iterator_does_not_hang_the_first(frames):
    training, validation = DataLoader(frames(60), 4), DataLoader(frames(9), 4)
    seen = []
    for step, batch in enumerate(training):
        seen.append(batch)
        if step % 5 == 0:
            assert order_of(validation) == list(range(9)) and order_of(training) == list(range(60))
    assert order_of(seen) == list(range(60))


def test_threads_may_share_a_dataset_and_an_iterator(frames):
    dataset = frames(60)
    batches = iter(DataLoader(dataset, 2))
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        assert [sample["frame_index"] for sample in pool.map(dataset.__getitem__, range(60))] == list(range(60))
        assert sorted(sum(pool.map(order_of, [batches] * 3), [])) == list(range(60))


def test_shuffling_200_million_samples_takes_no_memory(torch, agents):
    million = torch.utils.data.ConcatDataset([agents] * (10**6 // len(agents) + 1))
    memory = resident_mib()
    loader = DataLoader(torch.utils.data.ConcatDataset([million] * 200), 8, shuffle=True, num_workers=1)
    assert len(next(iter(loader))["image"]) == 8 and len(loader) >= 25 * 10**6
    assert resident_mib() < memory + 100  # The indices alone would be 1,500 MiB.


def test_a_fork_breaks_neither_process(town):
    code = """
        dataset = frames(40)
        loader = rasterfeed.DataLoader(dataset, 4)
        batches = iter(loader)
        first, sample = next(batches), dataset[3]
        if os.fork() == 0:
            try:
                next(batches)
            except RuntimeError as error:
                print("iter(loader) again" in str(error), order_of(loader) == list(range(40)))
            assert_same(dataset[3], sample)
            sys.exit(0)
        print(os.wait()[1], order_of([first, *batches]) == list(range(40)))
        assert_same(dataset[3], sample)
    """
    result = run_python("-W", "ignore", "-c", script_of(town, code, with_torch=False))
    assert (result.stdout, result.stderr) == ("True True\n0 True\n", "")


def test_an_index_out_of_range_raises_in_its_turn(frames):
    loader = DataLoader(frames(4), batch_sampler=[[0], [4], [1]])
    batches = iter(loader)
    assert order_of([next(batches)]) == [0]
    with pytest.raises(IndexError, match="index 4"):
        next(batches)
    assert order_of(batches) == [1] and loader.state_dict()["position"] == 3


def test_an_error_in_a_renderer_is_an_exception(town, agent_rows):
    unsure = AgentDataset(small_config(filter_agents_threshold=1.0), ZARR, town, agents_mask=np.ones(agent_rows, bool))
    with pytest.raises(ValueError, match="sample 0: .*threshold"):
        next(iter(DataLoader(unsure, 4)))


def test_killed_renderers_change_no_batch(frames):
    want, others = list(DataLoader(frames(200), 4)), descendants()
    batches = iter(DataLoader(frames(200), 4, num_workers=1, renderer="cpu"))
    got = [next(batches)]
    (renderer,) = (pid for pid in descendants() - others if "cpu" in Path(f"/proc/{pid}/comm").read_text())
    os.kill(renderer, signal.SIGKILL)
    got += batches
    assert len(got) == len(want)
    for pair in zip(got, want):
        assert_same(*pair)


def test_reads_work_again_once_a_full_dev_shm_has_room(town):
    own_shm = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=32m none /dev/shm && exec "$0" "$@"']
    if not shutil.which("unshare") or subprocess.run([*own_shm, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user cannot mount a /dev/shm")
    code = """
        dataset = frames(40)
        loader = rasterfeed.DataLoader(dataset, 4)
        filler = Path("/dev/shm/filler")
        filler.write_bytes(bytes(32 << 20))
        batches = iter(loader)
        try:
            next(batches)
        except RuntimeError as error:
            print("/dev/shm has 0 KiB free" in str(error))
        sample = dataset[3]  # It needs no shared memory.
        filler.unlink()
        print(sample["frame_index"], order_of(batches) == order_of(loader) == list(range(40)))
    """
    command = [*own_shm, sys.executable, "-c", script_of(town, code, with_torch=False)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.stdout == "True\n3 True\n", result.stderr


def test_waiting_frees_the_gil_and_ctrl_c_or_a_timeout_ends_it(town):
    code = """
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        loader = rasterfeed.DataLoader(frames(200), 4, num_workers=1)
        list(loader)
        stalled = [pid for pid in descendants() if "cpu" in Path(f"/proc/{pid}/comm").read_text()]
        os.kill(*stalled, signal.SIGSTOP)
        batches = iter(loader)
        try:
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            next(batches)
        except KeyboardInterrupt:
            print("interrupted")
        loader.timeout = 0.05
        try:
            next(batches)
        except RuntimeError as error:
            print("timed out" in str(error))
        loader.timeout = 0
        try:
            os.kill(*stalled, signal.SIGCONT)
        except ProcessLookupError:
            pass
        print(order_of(batches) == list(range(200)))
    """
    assert run_python("-c", script_of(town, code, with_torch=False)).stdout == "interrupted\nTrue\nTrue\n"


def test_exit_is_quiet_and_leaves_no_process_while_a_daemon_thread_reads(town):
    code = """
        import threading
        loader, reading = rasterfeed.DataLoader(frames(200), 50), threading.Event()
        def read():
            while True:
                for batch in loader:
                    reading.set()
        threading.Thread(target=read, daemon=True).start()
        reading.wait()
        print(*descendants())
    """
    result = run_python("-c", script_of(town, code, with_torch=False))
    assert result.stderr == "" and result.stdout.split()
    assert eventually(lambda: not any(map(is_running, result.stdout.split())))


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_a_loader_uses_a_running_launcher(frames, tmp_path):
    command = [sys.executable, "-m", "rasterfeed", "serve", "--launcher", tmp_path / "l", "--workers", "1"]
    with subprocess.Popen(command) as server:
        try:
            assert eventually(lambda: descendants(server.pid))
            others = descendants()
            loader = DataLoader(frames(8), 4, launcher=tmp_path / "l")
            assert order_of(loader) == list(range(8)) and descendants() <= others
        finally:
            server.terminate()
