import itertools
import json
import os

import numpy as np
import pytest
from support import order_of, run_python, script_of, torchrun

import rasterfeed
from rasterfeed import DataLoader


def batches_of_each_rank(monkeypatch, loader, world_size):
    monkeypatch.setenv("WORLD_SIZE", str(world_size))
    ranks = []
    for rank in range(world_size):
        monkeypatch.setenv("RANK", str(rank))
        own = loader()
        ranks.append([batch["frame_index"].tolist() for batch in own])
        assert len(own) == len(ranks[-1])
    return ranks


def test_26_samples_on_4_ranks_with_batch_6_give_equal_counts_and_no_empty_batch(frames, monkeypatch):
    ranks = batches_of_each_rank(monkeypatch, lambda: DataLoader(frames(26), 6, shuffle=True, shard="train"), 4)
    batches = sum(ranks, [])
    assert [len(own) for own in ranks] == [2] * 4 and all(batches)
    assert sorted(sum(batches, [])) == list(range(26))


@pytest.mark.parametrize("samples, batch_size", [(26, 6), (2, 6), (5, 1)])
def test_an_eval_shard_gives_each_sample_once(frames, monkeypatch, samples, batch_size):
    ranks = batches_of_each_rank(monkeypatch, lambda: DataLoader(frames(samples), batch_size, shard="eval"), 3)
    assert sorted(sum(sum(ranks, []), [])) == list(range(samples))


def test_slurm_tasks_are_ranks_only_under_srun(frames, monkeypatch):
    loader = DataLoader(frames(8), 2, shard="train")
    monkeypatch.setenv("SLURM_PROCID", "1")
    monkeypatch.setenv("SLURM_NTASKS", "2")
    assert len(loader) == 4
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "2")
    assert order_of(loader) == [2, 3, 6, 7]
    monkeypatch.setenv("SLURM_PROCID", "0")
    assert order_of(loader) == [0, 1, 4, 5]


def test_openmps_binding_of_the_main_thread_does_not_bind_the_renderers(torch, town):
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        pytest.skip("this machine has one core")
    code = """
        import torch
        loader = rasterfeed.DataLoader(frames(4), 2)
        order_of(loader)
        print(len(os.sched_getaffinity(0)), loader.num_workers, {len(os.sched_getaffinity(p)) for p in descendants()})
    """
    bound = run_python(
        "-c", script_of(town, code), env={**os.environ, "OMP_PROC_BIND": "true", "OMP_PLACES": "threads"}
    )
    assert bound.stdout == f"1 {rasterfeed._native.cores_for_this_rank()} {{{len(cores)}}}\n"


@pytest.mark.parametrize("sampler", [None, range(4)])
def test_unsharded_ranks_get_one_warning_and_divide_the_cores(town, sampler):
    code = f"""
        import warnings
        warnings.simplefilter("always")
        os.environ.update(RANK="1", WORLD_SIZE="1000")
        for _ in range(2):
            loader = rasterfeed.DataLoader(frames(4), 2, sampler={sampler})
            print(order_of(loader), len(descendants()))
    """
    result = run_python("-c", script_of(town, code, with_torch=False))
    assert result.stdout == "[0, 1, 2, 3] 2\n" * 2  # A launcher and one renderer.
    assert result.stderr.count('shard="train"') == 1


@pytest.fixture
def second_rank(monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")


@pytest.mark.filterwarnings("error")
def test_a_random_order_that_nobody_divides_needs_shard_false(torch, frames, second_rank):
    data, dataset = torch.utils.data, frames(8)
    for order in [
        {"shuffle": True},
        {"shuffle": True, "shuffle_window": 1},
        {"weights": np.ones(8)},
        {"sampler": data.WeightedRandomSampler([1] * 8, 8)},
        {"sampler": (index for index in np.random.permutation(8))},
        {"batch_sampler": data.BatchSampler(data.RandomSampler(dataset), 2, False)},
    ]:
        with pytest.raises(ValueError, match="rank 1 of 2.*shard=False"):
            iter(DataLoader(dataset, **order))
        assert len(order_of(DataLoader(dataset, shard=False, keys=["frame_index"], **order))) == 8


def test_without_a_process_group_a_look_is_free_and_a_longer_break_needs_set_epoch(frames, second_rank):
    loader, unbroken = (DataLoader(frames(32), 2, shuffle=True, shard="train", keys=["frame_index"]) for _ in range(2))
    for _ in range(2):
        next(iter(loader))
        assert order_of(loader) == order_of(unbroken)
    for batches_of_each_pass in [3], [1, 1]:
        for batches in batches_of_each_pass:
            list(itertools.islice(loader, batches))
        with pytest.raises(ValueError, match="set_epoch on every rank"):
            next(iter(loader))
        loader.set_epoch(7), unbroken.set_epoch(7)
        assert order_of(loader) == order_of(unbroken)


def test_without_a_process_group_a_generator_is_refused(torch, frames, second_rank):
    with pytest.raises(ValueError, match="same seed="):
        list(DataLoader(frames(8), shuffle=True, shard="train", generator=torch.Generator()))


def test_two_ranks_agree_on_the_epoch_or_say_why_not(torch, town, tmp_path):
    code = """
        import itertools, torch, torch.distributed as dist
        from rasterfeed._loading import ranks
        dist.init_process_group("gloo")
        rank, dataset = dist.get_rank(), frames(32)
        torch.manual_seed(rank)

        def make(**order):
            order = order or {"shuffle": True, "shard": "train"}
            return rasterfeed.DataLoader(dataset, 2, keys=["frame_index"], num_workers=1, **order)

        def train(loader, steps=8):
            "All ranks' samples, or None if a rank raised. That rank still takes part in the steps."
            batches, seen, parts = iter(loader), [], [None, None]
            for _ in range(steps):
                try:
                    own = order_of([next(batches)])
                except RuntimeError as error:
                    assert "set_epoch on every rank" in str(error)
                    own = [None]
                dist.all_gather_object(parts, own)
                seen += parts[0] + parts[1]
            return None if None in seen else seen

        loader = make()
        assert len({tuple(train(loader, steps)) for steps in (3, 3, 3)}) == 3
        assert len(set(train(loader))) == 32
        ranks._SECONDS_TO_WAIT_FOR_RANK_0 = 0.1
        for looker, batches, waits in [(0, 1, True), (1, 1, True), (0, 1, False), (0, 3, True), (1, 8, False)]:
            loader = make()
            if rank == looker:
                list(itertools.islice(loader, batches))
            if waits:
                dist.barrier()
            seen = train(loader)
            assert len(set(seen)) == 32 if batches == 1 else seen is None, (looker, batches, waits)
            if rank == looker:
                next(iter(loader))
            loader.set_epoch(5)
            assert len(set(train(loader))) == 32
        sampler = torch.utils.data.DistributedSampler(dataset)
        sampler.set_epoch(rank)
        assert train(make(sampler=sampler)) is None
        dist.destroy_process_group()
    """
    script = tmp_path / "ranks.py"
    script.write_text(script_of(town, code))
    torchrun(2, script)


def test_two_ranks_stop_in_mid_epoch_and_resume_as_three(torch, town, tmp_path):
    code = """
        import itertools, json, torch
        rank, ranks = int(os.environ.pop("RANK")), int(os.environ["WORLD_SIZE"])
        torch.manual_seed(100 * ranks + rank)
        dataset = frames(61)
        early = rasterfeed.DataLoader(dataset, 4, shuffle=True, shard="eval")
        next(iter(early))  # As a script does before Lightning has made it a rank.
        torch.distributed.init_process_group("gloo", rank=rank)
        loader = rasterfeed.DataLoader(dataset, 4, shuffle=True, shard="train")
        if ranks == 3:
            loader.load_state_dict(torch.load("state.pt"))
        seen = []
        for batch in itertools.islice(loader, 3 if ranks == 2 else None):
            torch.distributed.all_reduce(batch["image"].sum())
            seen += order_of([batch])
        if (rank, ranks) == (0, 2):
            torch.save(loader.state_dict(), "state.pt")
        sampled = order_of(rasterfeed.DataLoader(dataset, 4, sampler=torch.utils.data.DistributedSampler(dataset)))
        Path(f"{ranks}-{rank}.json").write_text(json.dumps([seen, sampled, order_of(early)]))
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()
    """
    script = tmp_path / "ranks.py"
    script.write_text(script_of(town, code))
    for ranks in (2, 3):
        assert "shard=" not in torchrun(ranks, script).stderr
    seen, sampled, early = zip(*(json.loads(path.read_text()) for path in sorted(tmp_path.glob("*.json"))))
    assert sorted(sum(seen, [])) == list(range(61)) and len(seen[0]) == 12
    assert set(sampled[0] + sampled[1]) == set(range(61)) and len(sampled[0]) == 31
    assert sorted(early[0] + early[1]) == list(range(61))
