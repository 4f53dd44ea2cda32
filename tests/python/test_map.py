"""dataset.map and collate. test_ragged.py has their ragged keys."""

import copy
import pickle
from collections import namedtuple

import numpy as np
import pytest
from support import ZARR, assert_same, small_config

from rasterfeed import DataLoader, EgoDataset, Rollout, collate
from rasterfeed._data.collate import collate_arrays
from rasterfeed._data.wrappers import datasets_within, is_plain, samples_behind
from rasterfeed.kinematic import AckermanPerturbation
from rasterfeed.live import EGO, Frame, LiveSampler
from rasterfeed.random import ReplayRandomGenerator
from rasterfeed.tables import SceneTables


def doubled(sample):
    return {**sample, "own": 2 * sample["frame_index"]}


def plus_one(sample):
    return {**sample, "own": sample["own"] + 1}


def test_every_way_to_a_sample_applies_the_functions_in_order(frames):
    plain = frames(5)
    mapped = plain.map(doubled).map(plus_one)
    assert len(mapped) == 5 and [sample["own"] for sample in mapped] == [1, 3, 5, 7, 9]
    assert mapped[-1]["own"] == mapped.__getitems__([4])[0]["own"] == 9
    assert mapped.get_frame(0, state_index=20)["own"] == 41
    for other in pickle.loads(pickle.dumps(mapped)), copy.deepcopy(mapped), copy.copy(mapped):
        assert_same(other[2], mapped[2])
    assert repr(mapped) == f"{plain!r}.map(doubled).map(plus_one)"
    assert "own" not in plain[0]


def test_a_mapped_dataset_answers_as_its_dataset_does(agents):
    mapped = agents.map(doubled)
    assert_same(mapped.sample_info(), agents.sample_info())
    assert (mapped.roles, mapped.cfg, mapped.scenario_id(1)) == (agents.roles, agents.cfg, "1")
    assert mapped.rasterizer is agents.rasterizer and mapped.write_gt_csv == agents.write_gt_csv
    assert len(SceneTables.of(mapped)) == len(SceneTables.of(agents))
    with mapped:
        pass
    assert mapped[0]["own"] == 2 * agents[0]["frame_index"]


def test_a_perturbation_that_is_set_on_a_mapped_dataset_applies(frames):
    mapped = frames(30).map(doubled)
    before = mapped[20]["centroid"]
    mapped.perturbation = AckermanPerturbation(ReplayRandomGenerator(np.array([[1.0, 0, 0]])), 1)
    assert np.linalg.norm(mapped[20]["centroid"] - before) == pytest.approx(1, abs=1e-3)


def test_the_function_comes_after_a_subclasss_own_change(town):
    class Own(EgoDataset):
        def __getitem__(self, index):
            return doubled(super().__getitem__(index))

    assert Own(small_config(), ZARR, town).map(plus_one)[3]["own"] == 7


def test_a_faulty_function_is_never_passed_over(frames):
    with pytest.raises(TypeError, match="give a function"):
        frames(2).map("doubled")
    with pytest.raises(TypeError, match="returned None; return the sample"):
        frames(2).map(lambda sample: None)[0]
    with pytest.raises(IndexError):
        list(frames(2).map(lambda sample: sample["centroid"][5]))
    with pytest.raises(TypeError, match="MappedDataset makes its samples in Python"):
        Rollout(frames(2).map(doubled))


def test_the_samples_behind_wrappers_are_found_index_for_index(torch, frames, agents):
    Subset = torch.utils.data.Subset
    mapped = Subset(frames(4).map(doubled) + frames(9), [12, 1])
    assert not is_plain(mapped) and is_plain(Subset(frames(4) + frames(9), [12, 1]))
    assert samples_behind(mapped).describe(0, 2)["frame_index"].tolist() == [8, 1]
    assert len(datasets_within(mapped)) == 2 and datasets_within([1, 2]) == []
    assert samples_behind(Subset([1, 2], [0])) is None and samples_behind(frames(4).map(doubled) + agents) is None


def test_live_samples_pass_through_the_functions(frames):
    frame = Frame([EGO], [(0, 0)], [0], [(4, 2, 1)], ["car"])
    sampler = LiveSampler(frames(2).map(doubled).map(plus_one))
    assert sampler.sample([frame, frame])["own"] == 3
    batch = sampler.batch(iter([frame, frame]), [EGO, EGO])
    assert batch.pop("own").tolist() == [3, 3]
    assert_same(batch, LiveSampler(frames(2)).batch([frame, frame], [EGO, EGO]))


def test_collate_gives_the_loaders_tensors(torch, agents):
    (want,) = DataLoader(agents, batch_sampler=[[4, 90]], num_workers=1)
    got = collate([agents[4], agents[90]])
    assert_same(got, want)
    assert [type(value) for value in got.values()] == [type(value) for value in want.values()]


def test_collate_treats_other_values_as_torch_does(torch):
    Pair = namedtuple("Pair", "a b")
    samples = [
        ({"x": torch.full((2,), i, dtype=torch.bfloat16), "name": f"n{i}", 3: Pair(i, [0.5, True])}, np.float32(i))
        for i in range(3)
    ]
    assert repr(collate(samples)) == repr(torch.utils.data.default_collate(samples))


def test_a_sample_may_declare_axes_of_its_own():
    def graph(nodes, edges):
        return {"node_ptr": [0, len(nodes)], "node_x": nodes, "edge_ptr": [0, len(edges)], "edge_node_index": edges}

    samples = [graph([], []), graph(np.float32([1, 2]), [[0, 1]]), graph(np.float32([3]), [[0, 0], [0, -1]])]
    want = {
        "node_ptr": np.array([0, 0, 2, 3]),
        "node_x": np.float32([1, 2, 3]),
        "edge_ptr": np.array([0, 0, 1, 3]),
        "edge_node_index": np.array([[0, 1], [2, 2], [2, -1]]),
    }
    assert_same(collate(samples, numpy=True), want)
    made = []
    batch = collate_arrays(samples, lambda *kind: made.append(np.empty(*kind)) or made[-1])
    assert_same(batch, want)
    assert batch["node_x"] is made[0]


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([], "no samples"),
        ([{"a": 1}, {"a": 1, "b": 2}], "only some of a batch's samples have b"),
        ([{"a": np.zeros(2)}, {"a": np.zeros(3)}], r"a has the shapes \(2,\) and \(3,\)"),
        ([{"a": [1]}, {"a": [1, 2]}], "a differs in length"),
        ([{"a_ptr": [0, 1, 2]}], r"give \[0, the number of rows\]"),
        ([{"a_ptr": [0, 2], "a_index": 0.5}], "give whole numbers"),
        ([{"a_ptr": [0, 1], "a_x": np.zeros((1, n))} for n in (2, 3)], "pad them to one shape"),
    ],
)
def test_collate_refuses_samples_that_make_no_batch(samples, message):
    with pytest.raises(ValueError, match=message):
        collate(samples, numpy=True)
