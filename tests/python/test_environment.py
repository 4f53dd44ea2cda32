import os
import pickle
import runpy
import signal
import sys
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from streets import EGO, FRAMES, lane, track, write_streets
from support import ROOT, ZARR, assert_same, descendants, resident_mib, small_config
from vector_support import vector_config

from rasterfeed import EgoDataset, EgoDatasetVectorized, MtrDataset, Rollout

torch = pytest.importorskip("torch")
gymnasium = pytest.importorskip("gymnasium")
from gymnasium.utils.env_checker import check_env  # noqa: E402

from rasterfeed.environment.envs.l5_env import L5Env, SimulationConfigGym  # noqa: E402
from rasterfeed.environment.envs.l5_vector_env import L5VectorEnv  # noqa: E402
from rasterfeed.environment.gym_metric_set import CLEMetricSet  # noqa: E402
from rasterfeed.environment.reward import L2DisplacementYawReward  # noqa: E402

SHORT = SimulationConfigGym(num_simulation_steps=6)
STEPS = 4


@pytest.fixture(scope="module")
def dataset(town):
    return EgoDataset(small_config(), ZARR, town)


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    red = {"lanes": [lane(-50, 10.5), lane(10.5, 150, "red")]}
    return EgoDataset(small_config(), write_streets(tmp_path_factory.mktemp("logs") / "a", {}, red))


def on_street(street, count=2, **options):
    settings = SimulationConfigGym(num_simulation_steps=None)
    return L5VectorEnv(count, dataset=street, sim_cfg=settings, rescale_action=False, num_workers=1, **options)


@pytest.mark.filterwarnings("error")
def test_gymnasiums_checker_passes(town):
    pytest.importorskip("matplotlib")
    cfg = {**small_config(), "train_data_loader": {"key": ZARR}}
    with gymnasium.make("L5-CLE-v0", env_config_path=cfg, dmg=town, render_mode="rgb_array") as env:
        check_env(env)


@pytest.mark.parametrize("options", [{}, {"use_kinematic": True, "observation_keys": ["image", "agent_class"]}])
def test_vectorised_environments_equal_single_ones(dataset, options):
    settings = SimulationConfigGym(num_simulation_steps=6, start_frame_index=40, disable_new_agents=bool(options))
    options = {"dataset": dataset, "sim_cfg": settings, "train": False, "return_info": True, **options}
    envs, env = gymnasium.make_vec("L5-CLE-v0", 2, num_workers=1, **options), L5Env(**options)
    actions = np.random.default_rng(0).uniform(-1, 1, (STEPS, 2, 3)).astype(np.float32)
    steps = [envs.reset(options={"scene_id": [7, 3]}), *(envs.step(torch.tensor(action)) for action in actions)]
    envs.reset()
    assert steps[0][0] in envs.observation_space
    for row, scene in enumerate([7, 3]):
        singles = [env.reset(options={"scene_id": scene}), *(env.step(action[row]) for action in actions)]
        env.reset()
        for single, step in zip(singles, steps):
            assert single[0] in env.observation_space
            for key, value in single[0].items():
                np.testing.assert_allclose(value, step[0][key][row], atol=1e-6)
            assert single[1:-1] == tuple(values[row] for values in step[1:-1])
        assert [step[3] for step in singles[1:]] == [False] * (STEPS - 1) + [True]
        (one,), (other,) = singles[-1][-1]["sim_outs"], pickle.loads(pickle.dumps(steps[-1][-1]["sim_outs"][row]))
        assert torch.equal(one.simulated_ego_states, other.simulated_ego_states) and len(one.ego_ins_outs) == STEPS
        assert not torch.equal(one.simulated_ego_states, one.recorded_ego_states)
        np.testing.assert_array_equal(one.simulated_agents, other.simulated_agents)
        CLEMetricSet().evaluate([one, other])


def test_the_unicycle_keeps_the_recorded_speed_and_the_reward_is_the_distance(street):
    env = L5Env(dataset=street, sim_cfg=SHORT, use_kinematic=True)
    env.reset(seed=0)
    action = np.array([0, 0.5, 0], np.float32)  # Half of 0.6 m a step, each step.
    assert [env.step(action)[1] for _ in range(STEPS)] == pytest.approx([-0.3, -0.9, -1.8, -3], abs=1e-5)
    assert action[1] == 0.5
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(action)


def test_a_seed_repeats_automatic_resets(dataset):
    envs = L5VectorEnv(8, dataset=dataset, sim_cfg=SHORT, num_workers=1)

    def run(seed):
        infos = [envs.reset(seed=seed)[1]]
        for step in range(2 * (STEPS + 1)):
            _, rewards, _, truncated, info = envs.step(np.zeros((8, 3)))
            is_reset = step % (STEPS + 1) == STEPS
            assert truncated.all() == (step % (STEPS + 1) == STEPS - 1) and (rewards == 0).all() == is_reset
            infos += [info] * is_reset
        return [(*info["scene_id"], *info["start_frame"]) for info in infos]

    first = run(1)
    assert run(1) == first and len({*first, *run(2)}) == 6


@pytest.mark.parametrize("mode", list(gymnasium.vector.AutoresetMode))
def test_an_own_reward_sees_the_rules_and_can_end_an_episode(street, mode):
    def reward(step):
        moved = step.poses[:, 0] - step.previous_poses[:, 0]
        return {"total": moved - step.off_road, "red": step.red_light, "terminated": step.collision >= 0}

    envs = on_street(street, reward=reward, autoreset_mode=mode, observation_keys=["centroid"])
    envs.reset(options={"scene_id": [1, 0]})
    actions = np.array([[9, 0, 0], [1, 1, 0]])
    steps = [envs.step(actions) for _ in range(3)]
    assert [step[1].tolist() for step in steps] == [[9, 1], [9, 0], [9, -1]]
    assert [step[4]["reward_red"][0] for step in steps] == [0, 1, 0]
    observations, _, terminated, truncated, info = steps[-1]
    assert terminated.tolist() == [True, False] and not truncated.any()
    if mode.name == "SAME_STEP":
        assert info["final_obs"][0]["centroid"][0] == 28 and info["_final_obs"].tolist() == [True, False]
    elif mode.name == "NEXT_STEP":
        observations = envs.step(np.array([[np.nan] * 3, [0, 0, 0]]))[0]
    else:
        with pytest.raises(gymnasium.error.ResetNeeded):
            envs.step(actions)
        observations, _ = envs.reset(options={"reset_mask": terminated})
    assert observations["centroid"].tolist() == [[1, 0], [4, 3]]


@pytest.mark.parametrize("bad", [(np.nan, 0, 0), (0, 0, np.inf), (1e7, 0, 0), (1, 0)])
def test_a_bad_action_names_scene_and_step_and_changes_nothing(street, bad):
    envs, env = on_street(street), L5Env(dataset=street, sim_cfg=SHORT, rescale_action=False, train=False)
    for one, as_action in (env, np.array), (envs, lambda action: np.array([action] * 2)):
        one.reset(options={"scene_id": 1})
        one.step(as_action((1, 0, 0)))
        with pytest.raises(ValueError, match="scene 1.*step 3"):
            one.step(as_action(bad))
        assert np.all(one.step(as_action((2, 0, 0)))[1] == -1)


def test_a_refused_reward_leaves_the_ego_where_it_was(street):
    options = {"reward": lambda step: np.full(len(step.envs), np.nan), "observation_keys": ["target_positions"]}
    envs, env = on_street(street, **options), L5Env(dataset=street, sim_cfg=SHORT, rescale_action=False, **options)
    before, _ = envs.reset(seed=0)
    env.reset(seed=0)
    for one, shape in (envs, (2, 3)), (env, 3):
        with pytest.raises(ValueError, match="the reward is nan"):
            one.step(np.full(shape, 5))
    assert_same(envs.reset(options={"reset_mask": np.array([False, False])})[0], before)
    (output,) = env.get_episode_outputs()
    assert torch.equal(output.simulated_ego_states, output.recorded_ego_states)


def test_the_map_rewards_a_join_in_which_only_some_sources_draw_it(shared):
    lyft, kinds = ("scenes/sample.zarr", shared / "data/lyft"), ("py_satellite", "py_semantic")
    photo, drawn = (EgoDataset(small_config(map_type=kind), *lyft) for kind in kinds)
    envs = L5VectorEnv(
        2, dataset=photo + drawn, train=False, rescale_action=False, reward=lambda step: step.off_road, num_workers=1
    )
    envs.reset(options={"scene_id": [0, len(Rollout(photo).scene_lengths())]})
    by_photo, by_drawing = envs.step(np.array([[0, 25, 0]] * 2))[1]
    assert by_photo == by_drawing > 1


def test_a_bad_reward_is_refused(street):
    for answer, message in (np.nan, "scene 1, step 2: the reward is nan"), (np.ones(3), "shape"), ({"a": 1}, "total"):
        envs = on_street(street, reward=lambda step, answer=answer: answer)
        envs.reset(options={"scene_id": 1})
        with pytest.raises(ValueError, match=message):
            envs.step(np.zeros((2, 3)))

    class Own(L2DisplacementYawReward):
        def get_reward(self, frame_index, outputs):
            return {"total": float(outputs[0].simulated_ego["ego_translation"][frame_index + 1, 1])}

    with pytest.raises(TypeError, match="cannot serve many environments"):
        on_street(street, reward=Own())
    env = L5Env(dataset=street, sim_cfg=SHORT, rescale_action=False, reward=Own())
    env.reset()
    assert [env.step(np.array([0, 2, 0]))[1] for _ in range(2)] == [2, 4]


def test_a_reward_counts_only_agents_that_are_observed(tmp_path):
    path, seen = write_streets(tmp_path / "a", {"tracks": [EGO, track("near", 5)]}), []
    for threshold in 0.5, 1:
        dataset = EgoDataset(small_config(filter_agents_threshold=threshold), path)
        envs = on_street(dataset, 1, reward=lambda step: seen.append((*step.collision, len(step.agents["yaw"]))) or 0)
        envs.reset()
        envs.step([[1, 0, 0]])
    assert seen == [(0, 1), (-1, 0)]
    envs.reward = lambda step: -step.red_light
    with pytest.raises(ValueError, match="cannot test red_light"):
        envs.step([[1, 0, 0]])


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_step_that_fails_while_drawing_is_undone_with_its_resets(dataset, mode, monkeypatch):
    def run(interrupts):
        envs = L5VectorEnv(3, dataset=dataset, sim_cfg=SHORT, use_kinematic=True, autoreset_mode=mode, num_workers=1)
        steps, actions = [envs.reset(seed=0)], np.random.default_rng(0).uniform(-1, 1, (2 * STEPS + 2, 3, 3))
        for action in actions:
            if interrupts:
                with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
                    patch.setattr(envs, "_observe", lambda rows: rows.size and signal.default_int_handler(2, None))
                    envs.step(-action)
            steps.append(envs.step(action)[:2])
        return [(step[0]["image"].tobytes(), str(step[1])) for step in steps]

    assert run(True) == run(False)


@pytest.mark.parametrize("renderer", ["cpu", "gl"])
def test_a_seed_gives_the_same_episodes_with_any_workers_and_after_a_kill(dataset, renderer):
    def reward(step):
        return {"total": step.off_road + step.red_light, "terminated": step.collision >= 0}

    def run(kill_at=(), **options):
        others, trace = descendants(), []
        envs = L5VectorEnv(160, dataset=dataset, sim_cfg=SHORT, reward=reward, **options)
        observations, _ = envs.reset(seed=5)
        for step in range(2 * STEPS + 3):
            actions = observations["image"][:, -3:].mean(axis=(2, 3)) % 2 - 1
            observations, rewards, *_ = envs.step(actions)
            trace.append((zlib.crc32(observations["image"]), rewards.tolist()))
            if step in kill_at:
                names = {Path(f"/proc/{pid}/comm").read_text().strip(): pid for pid in descendants() - others}
                os.kill(names[f"rasterfeed-{renderer}"], signal.SIGKILL)
        envs.close()
        return trace

    assert run(num_workers=1, renderer="cpu") == run({2, 4}, num_workers=3, renderer=renderer)


def test_an_environment_shows_the_past_and_takes_gymnasiums_arguments(street):
    pytest.importorskip("matplotlib")
    options = {"dataset": street, "train": False, "observation_keys": ["history_availabilities"], "num_workers": 1}
    for hide_past in False, True:
        settings = SimulationConfigGym(start_frame_index=5, num_simulation_steps=9, hide_past=hide_past)
        extra = {"max_episode_steps": 2, "render_mode": "rgb_array", "reset_scene_id": 1, "cle": False}
        envs = gymnasium.make_vec("L5-CLE-v0", 2, sim_cfg=settings, **options, **extra)
        observations, info = envs.reset(options={"scene_id": [0, None]})
        assert info["scene_id"].tolist() == [0, 1] and observations["history_availabilities"].sum() == 6 - 2 * hide_past
    steps = [envs.step(np.ones((2, 3))) for _ in range(2)]
    assert [step[3].all() for step in steps] == [False, True] and not steps[1][1].any()
    assert [picture.shape for picture in envs.render()] == [(448, 448, 3)] * 2


def test_stable_baselines_takes_the_default_observations_and_each_environments_settings(town, tmp_path):
    baselines = pytest.importorskip("stable_baselines3")
    from rasterfeed.environment.stable_baselines import L5VecEnv

    options = {"sim_cfg": SHORT, "num_workers": 1}
    street = EgoDataset(small_config(raster_size=[40, 40]), write_streets(tmp_path / "a", {}, {}))
    vectors = L5VecEnv(2, dataset=EgoDatasetVectorized(vector_config(), ZARR, town), **options)
    for envs in vectors, L5Env(dataset=street, **options), L5VecEnv(2, dataset=street, **options):
        layers = baselines.PPO("MultiInputPolicy", envs, n_steps=8, batch_size=8, device="cpu").policy.modules()
        assert any(isinstance(layer, torch.nn.Conv2d) for layer in layers) == (envs is not vectors)
    envs.set_attr("reset_scene_id", 1, [0])
    envs.set_options([{}, {"scene_id": 0}])
    envs.reset()
    assert envs.get_attr("scene_index") == [1, 0] and envs.get_attr("reset_scene_id") == [2, None]
    assert envs.get_attr("action_space")[0].shape == (3,)
    envs.set_attr("rescale_action", False)
    assert envs.step(np.array([[1, 0, 0], [3, 0, 0]]))[1].tolist() == [0, -2]
    with pytest.raises(AttributeError, match="sim_cfg cannot be changed"):
        envs.set_attr("sim_cfg", SHORT)


def test_episodes_begin_wherever_they_fit(street):
    envs = L5VectorEnv(300, dataset=street, sim_cfg=SHORT, observation_keys=["yaw"], num_workers=1)
    assert set(envs.reset(seed=0)[1]["start_frame"]) == set(range(FRAMES - 5))
    with pytest.raises(ValueError, match="no scene has the 33 frames"):
        L5Env(dataset=street)


@pytest.mark.parametrize(
    "params, message",
    [([1], "gym_params is"), ({"max_sceneid": 3}, "write max_scene_id"), ({"overfit": "no"}, "write true or false")],
)
def test_mistyped_gym_params_are_refused(town, params, message):
    with pytest.raises(ValueError, match=message):
        L5Env({**small_config(), "train_data_loader": {"key": ZARR}, "gym_params": params}, town)


def test_episodes_avoid_frames_without_the_ego(tmp_path):
    gaps = [{"tracks": [replace(EGO, valid=valid)]} for valid in (np.arange(FRAMES) != 12, np.arange(FRAMES) % 5 != 4)]
    dataset = EgoDataset(small_config(), write_streets(tmp_path / "a", *gaps))
    envs = L5VectorEnv(200, dataset=dataset, sim_cfg=SHORT, num_workers=1)
    info = envs.reset(seed=0)[1]
    assert set(info["scene_id"]) == {0} and set(info["start_frame"]) == {*range(7), 13, 14}
    assert all(np.isfinite(envs.step(np.zeros((200, 3)))[1]).all() for _ in range(STEPS + 2))
    with pytest.raises(ValueError, match="scene 1 does not have the ego in 6 frames in a row"):
        envs.reset(options={"scene_id": 1})
    with pytest.raises(ValueError, match="no scene has the ego in all frames"):
        on_street(dataset)


def test_rewards_and_collisions_are_exact_far_from_the_origin(tmp_path):
    tracks = [replace(one, positions=one.positions + (664_000, 5_400_000)) for one in (EGO, track("beside", 2, 2.05))]
    dataset = EgoDataset(small_config(), write_streets(tmp_path / "a", {"tracks": tracks}))
    options = {"dataset": dataset, "sim_cfg": SHORT, "rescale_action": False, "train": False}
    for reward, wanted in (None, -0.1), (lambda step: step.collision, 2):
        env, envs = L5Env(reward=reward, **options), L5VectorEnv(1, reward=reward, num_workers=1, **options)
        env.reset(), envs.reset()
        assert [env.step(np.array([1, 0.1, 0]))[1], *envs.step([[1, 0.1, 0]])[1]] == pytest.approx([wanted] * 2)


def test_default_observations_do_not_depend_on_the_future(tmp_path):
    swerving = replace(EGO, positions=EGO.positions + np.outer(np.arange(FRAMES) > 1, (0, 1)))
    path = write_streets(tmp_path / "a", {"tracks": [EGO]}, {"tracks": [swerving]})
    for dataset in EgoDatasetVectorized(vector_config(), path), MtrDataset(path, tracks="all"):
        env = L5Env(dataset=dataset, sim_cfg=SHORT, train=False)
        assert_same(*(env.reset(options={"scene_id": scene})[0] for scene in (0, 1)))
        assert np.isfinite(env.step(np.zeros(3))[1])


def test_memory_is_flat_over_many_resets(dataset):
    settings = SimulationConfigGym(num_simulation_steps=3)
    envs = L5VectorEnv(2000, dataset=dataset, sim_cfg=settings, observation_keys=["yaw"], num_workers=1)
    envs.reset(seed=0)
    sizes = []
    for _ in range(2 * 12):
        envs.step(np.zeros((2000, 3)))
        sizes.append(resident_mib())
    assert sizes[-1] - sizes[3] < 4


def test_stable_baselines_trains_and_its_callback_scores(dataset, tmp_path):
    baselines = pytest.importorskip("stable_baselines3")
    from stable_baselines3.common.logger import configure
    from stable_baselines3.common.vec_env import VecNormalize

    from rasterfeed.environment.callbacks import L5KitEvalCallback
    from rasterfeed.environment.feature_extractor import CustomFeatureExtractor
    from rasterfeed.environment.stable_baselines import L5VecEnv

    options = {"dataset": dataset, "sim_cfg": SHORT, "use_kinematic": True, "num_workers": 1}
    options["observation_keys"], scaled = ["image", "curr_speed"], {"norm_obs_keys": ["curr_speed"]}
    training = VecNormalize(L5VecEnv(2, **options), **scaled)
    scoring = VecNormalize(L5VecEnv(2, train=False, return_info=True, **options), training=False, **scaled)
    (tmp_path / "types.csv").write_text("\ufeff2, turn\r\n0,straight\r\n\r\n")
    callback = L5KitEvalCallback(
        scoring, 8, 3, enable_scene_type_aggregation=True, scene_id_to_type_path=tmp_path / "types.csv",
    )  # fmt: skip
    policy = {"features_extractor_class": CustomFeatureExtractor, "normalize_images": False}
    model = baselines.PPO("MultiInputPolicy", training, n_steps=8, batch_size=16, n_epochs=1, policy_kwargs=policy)
    model.set_logger(configure(str(tmp_path), ["csv"]))
    before = model.policy.action_net.weight.clone()
    model.learn(16, callback)
    assert scoring.obs_rms["curr_speed"].mean == training.obs_rms["curr_speed"].mean > 0
    assert not torch.equal(model.policy.action_net.weight, before)
    scores = dict(zip(*(line.split(",") for line in (tmp_path / "progress.csv").read_text().splitlines()[:2])))
    assert float(scores["eval/total_driven_miles_replay"]) > 0 and scores["turn/collision_front"] == "0"
    assert callback.scene_ids_to_scene_types == [["straight"], [], ["turn"]]
    for encoding in "utf-16", "utf-16-le", "latin-1":
        (tmp_path / "types.csv").write_text("0,carré\n", encoding)
        with pytest.raises(ValueError, match="types.csv: this is not UTF-8"):
            L5KitEvalCallback(
                callback.eval_env, enable_scene_type_aggregation=True, scene_id_to_type_path=tmp_path / "types.csv"
            )


@pytest.mark.parametrize(
    "example, flags, line",
    [
        ("train_planner", ["--steps", 2, "--size", 16, "--width", 2], "perturbed: of 52 drives"),
        ("train_ppo", ["--steps", 1, "--envs", 4, "--episodes", 1], "after training, an episode earns"),
    ],
)
def test_the_examples_run(town, tmp_path, monkeypatch, capsys, example, flags, line):
    pytest.importorskip("stable_baselines3")
    pytest.importorskip("matplotlib")
    monkeypatch.setattr(sys, "argv", ["", *map(str, ["--data", town, "--out", tmp_path, *flags])])
    main = runpy.run_path(str(ROOT / f"examples/{example}.py"))["main"]
    main.__globals__["DRIVE_STEPS"] = 3
    main()
    assert line in capsys.readouterr().out and list(tmp_path.glob("*.gif"))
