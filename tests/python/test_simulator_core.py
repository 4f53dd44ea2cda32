"""The core's own abilities, which l5kit's adapters do not reach: many agents, their retirement, and their outputs."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from sources import write_logs
from streets import EGO, FRAMES, STREET, track
from support import ZARR, assert_same, small_config

from rasterfeed import EgoDataset, Rollout, SceneDataset

pytest.importorskip("torch")
from rasterfeed.cle import metrics  # noqa: E402
from rasterfeed.simulation._scenes import Scenes  # noqa: E402
from rasterfeed.simulation._simulator import Simulator  # noqa: E402


def simulator_of(dataset, episodes=1, workers=1, **settings):
    scenes = Scenes(dataset)
    rollout = scenes.rollout(scenes.usual_keys, numpy=True, num_workers=workers)
    simulator = Simulator(scenes, rollout, episodes, np.unique(scenes.stretches.scene_ids), **settings)
    with simulator.all_or_nothing():
        simulator.reset(simulator.envs, seed=0)
    return simulator


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    tracks = [EGO, track("far", 30, speed=0.5), track("walker", 3, 5, kind="pedestrian"), track("near", 12)]
    path = write_logs(tmp_path_factory.mktemp("logs") / "a", replace(STREET, tracks=tracks, present_frame=4))
    return SceneDataset(path, {"time": {"past": 0.2, "future": 0.1}, "agents": {"count": 4}})


def test_vehicles_begin_at_the_present_collide_and_retire(street):
    simulator = simulator_of(street, agents=4, control="vehicles", start_at="present")
    assert simulator["start_frames"].tolist() == [4] and simulator["active"].tolist() == [[True, True, True, False]]
    assert simulator["poses"][0, :3, 0].tolist() == [4, 12, 32] and simulator["speeds"].tolist() == [[10, 0, 5, 0]]
    actions = np.array([[[0, 0, 0], [-5, 0, 0], [1, 9, 0], [np.nan] * 3]])
    with simulator.all_or_nothing():
        simulator.step(actions, "displacement")
    assert simulator.term("collision").tolist() == [[0, 1, -1, -1]]
    assert simulator.term("off_road").tolist() == [[0, 0, 8, 0]] and simulator["speeds"][0, 1] == -50
    batch = simulator.draw(simulator.envs)
    assert batch["past_positions"][:, 1, -1, 0].tolist() == [3, -3, -26]  # Each one's nearest agent.

    simulator.retire([[False, True, False, False]])
    actions[0, 1] = np.nan
    with simulator.all_or_nothing():
        simulator.step(actions, "displacement")
    assert simulator.term("collision").max() == -1
    assert simulator.draw(simulator.envs)["past_valid"][:, :, -1].sum(axis=1).tolist() == [3, 3]
    output = pickle.loads(pickle.dumps(simulator.output(0, simulator["track_ids"][0, 1], last_frame=1)))
    assert output.simulated_ego_states[:, 0].tolist() == [12, 7] and output.recorded_ego_states[1, 0] == 12
    assert metrics.CollisionRearMetric().compute(output).tolist() == [0, 1]
    assert len(output.simulated_agents) == 6 and output.simulated_dataset[1]["world_from_agent"][0, 2] == 7

    simulator.retire(simulator["active"])
    assert simulator["has_ended"].all() and simulator["frames"][0] < FRAMES - 5


def test_one_bad_action_leaves_all_episodes_as_they_were(street):
    simulator = simulator_of(street, 200, 2, agents=3, control="vehicles", start_at="random", frames=5)
    before, actions = simulator.draw(simulator.envs), np.ones((200, 3, 3))
    for value, message in (np.nan, r"episode 150\): the action of track"), (1e6, "from where the frame was recorded"):
        actions[150, 2, 0] = value
        with pytest.raises(ValueError, match=message):
            simulator.step(actions, "displacement")
        assert_same(simulator.draw(simulator.envs), before)


def test_the_samples_of_moved_vehicles_are_those_of_a_rollout_with_the_same_moves(town):
    dataset = EgoDataset(small_config(), ZARR, town)
    simulator = simulator_of(dataset, 3, agents=6, control="vehicles", start_at="random", frames=5)
    rollout, (envs, slots) = Rollout(dataset, numpy=True, num_workers=1), simulator["active"].nonzero()
    rollout.reset(simulator.envs, simulator["scene_ids"], simulator["start_frames"], simulator["start_frames"] + 5)
    ids, extents = simulator["track_ids"][envs, slots], simulator["extents"][envs, slots]
    is_ego = ids == -1
    assert is_ego.sum() == 3 < len(ids)
    for step in 1, 2, 3:
        simulator.step(np.random.default_rng(step).normal(size=(3, 6, 3)), "displacement")
        poses = simulator["poses"][envs, slots]
        rollout.set_ego(envs[is_ego], step, poses[is_ego, :2], poses[is_ego, 2])
        rollout.set_agents(envs[~is_ego], step, ids[~is_ego], poses[~is_ego, :2], poses[~is_ego, 2], extents[~is_ego])
    batch = simulator.draw(simulator.envs)
    for row in range(len(ids)):  # Drawn alone, a sample shares its World with no other.
        alone = rollout.draw(envs[row], 3, ids[row])
        for key in "image", "history_positions", "track_id", "frame_index":
            np.testing.assert_array_equal(batch[key][row], alone[key][0])
