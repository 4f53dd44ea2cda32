import copy
import os
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sources import FRAMES, random_scene, write_logs
from support import ZARR, assert_same, descendants, resident_mib, run_python, script_of, small_config

from rasterfeed import EgoDataset, MtrDataset, Rollout
from rasterfeed.logs import Track


def row_of(batch, row):
    return {key: values[row] for key, values in batch.items()}


def assert_same_sample(got, want):
    assert_same(got, {key: np.asarray(want[key], got[key].dtype) for key in got})


@pytest.fixture(scope="module")
def ego(town):
    return EgoDataset(small_config(), ZARR, town)


def test_recorded_poses_give_the_stored_samples(source):
    dataset = EgoDataset(small_config(), *source)
    with Rollout(dataset, numpy=True, num_workers=1) as rollout:
        rollout.reset(3, 1)
        steps = np.arange(12)
        own, others = rollout.ego(3, steps), rollout.agents(3, steps)
        frames = np.repeat(steps, np.diff(others["starts"]))
        drawable = np.flatnonzero(others["probability"] > 0.5)
        subjects = [(step, -1) for step in steps] + [(frames[i], others["track_id"][i]) for i in drawable[::5]]
        stored = [dataset.get_frame(1, *subject) for subject in subjects]

        for shift in (1.5, 0):
            rollout.set_ego(3, steps, own["position"] + shift, own["yaw"] - shift)
            rollout.set_agents(3, frames, others["track_id"], others["position"] - shift, others["yaw"] + shift)
            drawn = [row_of(rollout.draw(3, *subject), 0) for subject in subjects]
            if shift:
                assert all((got["image"] != want["image"]).any() for got, want in zip(drawn, stored))
        for got, want in zip(drawn, stored):
            assert set(got) == set(want)
            assert_same_sample(got, want)


@pytest.mark.parametrize(("seed", "renderer"), [(0, "cpu"), (1, "cpu"), (2, "gl")])
def test_edits_give_the_samples_of_logs_that_were_written_so(tmp_path, seed, renderer):
    random, scene = np.random.default_rng(seed), random_scene(seed)
    first, end = (0, FRAMES) if seed == 0 else (2, FRAMES - 3)
    config = small_config({"history_step_size": 1 + seed % 2})
    dataset = EgoDataset(config, write_logs(tmp_path / "recorded", scene))
    rollout = Rollout(dataset, numpy=True, num_workers=1, renderer=renderer)
    rollout.reset(0, 0, first, end, hide_past=True)

    columns = ("positions", "yaws", "extent", "valid")
    tracks = [replace(t, **{name: getattr(t, name)[first:end].copy() for name in columns}) for t in scene.tracks]
    steps = end - first
    for _ in range(60):
        step, track, action = random.integers(steps), tracks[random.integers(len(tracks))], random.uniform()
        position, yaw, extent = random.uniform(-9, 15, 2) + (500, -300), random.uniform(-3, 3), random.uniform(1, 5, 3)
        if action < 0.1:
            (number,) = rollout.add_agents(0, step, position, yaw, extent, "cyclist")
            track = Track(int(number), "cyclist", *(np.zeros_like(getattr(track, name)) for name in columns))
            tracks.append(track)
        elif track.id == 0:
            rollout.set_ego(0, step, position, yaw)
            extent = track.extent[step]
        elif action < 0.25:
            rollout.remove_agents(0, track.id, step, min(step + 3, steps))
            track.valid[step : step + 3] = False
            continue
        elif track.valid[step] or not any(later.valid[step] for later in tracks[tracks.index(track) :]):
            # An agent that appears follows the frame's others, and logs can say that only of a late track.
            rollout.set_agents(0, step, track.id, position, yaw, extent, track.agent_class)
        else:
            continue
        track.positions[step], track.yaws[step], track.extent[step], track.valid[step] = position, yaw, extent, True

    def cut(part):
        return part if part.lights is None else replace(part, lights=part.lights[first:end])

    maps = {"lanes": [cut(lane) for lane in scene.lanes], "shapes": [cut(shape) for shape in scene.shapes]}
    edited = replace(scene, timestamps=scene.timestamps[first:end], tracks=tracks, **maps)
    written = EgoDataset(config, write_logs(tmp_path / "edited", edited))
    agents = [(step, track.id) for track in tracks for step in np.flatnonzero(track.valid)]
    for subjects in ([(step, -1) for step in range(steps)], sorted(agents)):
        batch = rollout.draw(0, *np.transpose(subjects))
        for row, subject in enumerate(subjects):
            assert_same_sample(row_of(batch, row), written.get_frame(0, *subject))


def test_samples_see_the_past_before_an_episode_but_not_the_agents_that_it_lacks(ego):
    rollout = Rollout(ego, numpy=True, num_workers=1)
    rollout.reset([0, 1], 1, 30)
    rollout.reset(2, 1, 30, hide_past=True)
    rollout.keep_agents(1, [])
    batch, stored = rollout.draw([0, 1, 2], 0), ego.get_frame(1, 30)
    assert_same_sample(row_of(batch, 0), {**stored, "frame_index": 0})
    assert stored["image"][:3].any(axis=(1, 2)).all() and not batch["image"][1, :3].any()
    assert batch["history_availabilities"].sum(axis=1).tolist() == [3, 3, 1]


def test_a_moved_agent_keeps_its_height(tmp_path):
    scene = random_scene(0)
    heights = [np.column_stack([track.positions, np.full(FRAMES, 40 + track.id)]) for track in scene.tracks]
    tracks = [replace(track, positions=xyz, valid=None) for track, xyz in zip(scene.tracks, heights)]
    rollout = Rollout(MtrDataset(write_logs(tmp_path / "logs", replace(scene, tracks=tracks, present_frame=10))))
    rollout.reset(0, 0)
    rollout.set_ego(0, 10, (501, -299), 0)
    rollout.set_agents(0, 10, 3, (502, -298), 0)
    centres = rollout.draw(0, 10, [0, 3])["center_objects_world"]
    assert centres[:, :3].tolist() == [[501, -299, 40], [502, -298, 43]]


def test_episodes_of_one_scene_are_apart_and_a_reset_forgets(ego):
    rollout = Rollout(ego, numpy=True, num_workers=2)
    rollout.reset([0, 1, 2], 1)
    recorded = rollout.draw([0, 1, 2], 20)
    rollout.set_ego(1, 19, recorded["centroid"][0] + 3, 0)
    rollout.keep_agents(2, [])
    edited = rollout.draw([0, 1, 2], 20)
    assert [(a == b).all() for a, b in zip(edited["image"], recorded["image"])] == [True, False, False]
    assert not edited["image"][2, :3].any()
    assert len(rollout.agents(2, 20)["track_id"]) == 0 < len(rollout.agents(2, 20, recorded=True)["track_id"])
    rollout.reset([1, 2], 1)
    assert_same(rollout.draw([0, 1, 2], 20), recorded)


def test_each_source_of_a_join_has_its_own_scenes(ego, tmp_path):
    logs = EgoDataset(small_config(), write_logs(tmp_path / "logs", random_scene(0)))
    rollout = Rollout(ego + logs, numpy=True, keys=["image", "source"], num_workers=1)
    assert rollout.sources == 2
    assert rollout.scene_lengths(1).tolist() == [FRAMES]
    rollout.reset([0, 1], 0, sources=[1, 0])
    batch = rollout.draw([0, 1], 5)
    assert batch["source"].tolist() == [1, 0]
    np.testing.assert_array_equal(batch["image"], [logs[5]["image"], ego[5]["image"]])


def test_a_refusal_names_scene_and_step_and_changes_nothing(ego):
    rollout = Rollout(ego, numpy=True, num_workers=1)
    rollout.reset([0, 1], [2, 1], 10)
    before = rollout.draw([0, 1], 7)
    here = before["centroid"]
    track = rollout.agents(1, 7)["track_id"][0]
    refused = {
        r"the ego has the position \(nan": lambda: rollout.set_ego([0, 1], 7, [here[0] + 1, (np.nan, 0)], 0),
        "the yaw inf": lambda: rollout.set_ego([0, 1], 7, here + 1, [0, np.inf]),
        "from where the frame was recorded": lambda: rollout.set_ego([0, 1], 7, [here[0] + 1, here[1] + 1e5], 0),
        r"positions has the shape \(1, 3\)": lambda: rollout.set_ego(1, 7, [[0, 0, 0]], 0),
        r"yaws has the shape \(2, 1\)": lambda: rollout.set_ego([1, 0], 7, here, [[0], [0]]),
        "no track 987654": lambda: rollout.set_agents(1, 7, [track, 987654], here[1], 0),
        "has no track 5000000": lambda: rollout.remove_agents(1, [track, 5000000], 7),
        "has no track -7": lambda: rollout.draw(1, 7, -7),
        "has the extent": lambda: rollout.add_agents(1, 7, here[1], 0, (1e39, 1, 1)),
        "classes has 'tank'": lambda: rollout.add_agents(1, 7, here[1], 0, (1, 1, 1), "tank"),
        "the ego cannot be removed": lambda: rollout.remove_agents(1, -1, 7),
    }
    for words, call in refused.items():
        with pytest.raises(ValueError, match=f"scene 1, step 7 .*{words}"):
            call()
        assert_same(rollout.draw([0, 1], 7), before)
    with pytest.raises(IndexError, match="scene 1, step -1 "):
        rollout.draw(1, -1)
    with pytest.raises(IndexError, match="episode 2 has not begun"):
        rollout.draw(2, 0)
    with pytest.raises(IndexError, match="no scene 999"):
        rollout.reset([0, 1], [0, 999])
    rollout.remove_agents(1, track, 8, 9)
    with pytest.raises(ValueError, match=f"scene 1, step 8 .*track {track}: it is not in this frame"):
        rollout.draw(1, [7, 8], track)
    assert_same(rollout.draw([0, 1], 7), before)
    with pytest.raises(TypeError, match="cannot be pickled"):
        copy.deepcopy(rollout)
    rollout.close()
    with pytest.raises(ValueError, match="closed"):
        rollout.draw(0, 0)


@pytest.mark.parametrize("victim", ["rasterfeed-cpu", "rasterfeed-laun"])
def test_a_killed_process_changes_nothing(ego, victim):
    def run(kill_at):
        others = descendants()
        with Rollout(ego, numpy=True, num_workers=2, keys=["image", "centroid", "yaw"]) as rollout:
            episodes = np.arange(40)
            rollout.reset(episodes, episodes % 3)
            for step in range(12):
                batch = rollout.draw(episodes, step)
                turn = batch["image"].sum((1, 2, 3)) % 1
                rollout.set_ego(episodes, step + 1, batch["centroid"] + turn[:, None], batch["yaw"] + turn / 9)
                if step in kill_at:
                    own = [p for p in descendants() - others if Path(f"/proc/{p}/comm").read_text().strip() == victim]
                    os.kill(own[0], signal.SIGKILL)
            return batch

    assert_same(run({3, 8}), run({}))


def test_two_rollouts_on_one_server_do_not_share_samples(town, tmp_path):
    code = f"""
        import subprocess
        server = subprocess.Popen([sys.executable, "-m", "rasterfeed", "serve", "--launcher", {str(tmp_path / "l")!r}])
        try:
            rollouts = [rasterfeed.Rollout(frames(20), launcher={str(tmp_path / "l")!r}) for _ in range(2)]
            for step in range(20):
                for yaw, rollout in enumerate(rollouts):
                    rollout.reset(0, 0)
                    rollout.set_ego(0, step, rollout.ego(0, step)["position"], yaw)
                    assert rollout.draw(0, step)["yaw"] == yaw
        finally:
            server.terminate()
    """
    run_python("-c", script_of(town, code, with_torch=False))


def test_resets_free_their_edits(ego):
    rollout = Rollout(ego, numpy=True)
    episodes = np.arange(500)
    rollout.reset(episodes, 0)
    place = rollout.ego(0, 0)["position"]

    def episodes_of(rounds):
        for _ in range(rounds):
            rollout.reset(episodes, 0)
            rollout.set_ego(episodes, 1, place, 0)
            rollout.add_agents(episodes, 1, place, 0, (4, 2, 2))
        return resident_mib()

    assert -episodes_of(10) + episodes_of(200) < 4
