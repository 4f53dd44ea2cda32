import json
import os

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
