"""DrivingEnv and its views. The road is straight along x, and its lanes are 4 m wide."""

import contextlib
import functools
import os
import re
import runpy
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from sources import write_logs
from support import ROOT, ZARR, assert_same, descendants, small_config

gymnasium = pytest.importorskip("gymnasium")
torch = pytest.importorskip("torch")

from gymnasium.utils.env_checker import check_env, data_equivalence  # noqa: E402

from rasterfeed import EgoDataset, SceneDataset  # noqa: E402
from rasterfeed.environment import DrivingEnv  # noqa: E402
from rasterfeed.logs import Lane, Scene, Track  # noqa: E402
from rasterfeed.simulation._animation import pictures_of  # noqa: E402
from rasterfeed.tables import SceneTables  # noqa: E402

SPEC = {
    "subjects": "ego",
    "time": {"past": 0.2, "future": 0},
    "agents": {"count": 4},
    "map": {"count": 4, "points": 4, "resample": 5, "radius": 15, "links": False},
}
BLIND = {"observation_keys": ["own_speed", "goal_position"], "start": "first"}  # These start no renderer.


@pytest.fixture(scope="module")
def streets(town):
    return SceneDataset(ZARR, {**SPEC, "route": {"points": 4}}, town)


def road(folder, cars, hertz=10, lights=None, has_map=True, seconds=9, yaws=np.zeros_like):
    """`cars` are functions from time to (x, y) or (x, y, z), or NaN for absence. The first is the ego.

    Traffic goes towards +x at y = 0, with a stop line at x = 60, and towards -x at y = 4.
    """
    times = np.arange(round(seconds * hertz) + 1) / hertz
    tracks = []
    for number, car in enumerate(cars):
        places = np.array([car(time) for time in times], float)
        valid = ~np.isnan(places[:, 0])
        tracks.append(Track(number, "car", np.nan_to_num(places), yaws(times), (4.5, 2, 1.5), valid))
    lanes = [
        Lane([(-99, 2), (60, 2)], [(-99, -2), (60, -2)]),
        Lane([(60, 2), (300, 2)], [(60, -2), (300, -2)], lights and [lights(time) for time in times]),
        Lane([(300, 2), (-99, 2)], [(300, 6), (-99, 6)]),
    ]
    scene = Scene("road", np.rint(times * 1e9).astype(int), tracks, lanes if has_map else (), ego=0)
    return SceneDataset(write_logs(folder / "road", scene), SPEC)


def steady(x, speed=10, y=0):
    return lambda time: (x + speed * time, y)


def play(envs, act, **options):
    """The infos of one episode of the first environment, with the steps along the first axis."""
    _, info = envs.reset(seed=0, options=options)
    steps = []
    while True:
        _, rewards, terminated, truncated, info = envs.step(act(info))
        steps.append({**info, "total": rewards, "ends": terminated})
        if terminated[0] or truncated[0]:
            return {key: np.array([step[key][0] for step in steps]) for key in steps[0] if key[0] != "_"} | {
                "last": info
            }


def expert(envs):
    return lambda _: envs.expert_actions()


def brake(hertz):
    return lambda info: np.array([[-min(info["speeds"][0] * hertz / 8, 0.75), 0]])


def others_of(steps, track):
    agents = steps["last"]["sim_outs"][0][0].simulated_agents
    return agents["centroid"][agents["track_id"] == track]


def test_the_defaults_work_on_every_source(source):
    envs = DrivingEnv(SceneDataset(source[0], None, *source[1:]), 2)
    observations, _ = envs.reset(seed=0)
    assert {"past_positions", "map_points", "own_speed", "goal_position"} <= set(observations)
    assert not any(key.startswith("future") or key == "is_target" for key in observations)
    for _ in range(3):
        observations, rewards, *_ = envs.step(envs.expert_actions())
        assert observations in envs.observation_space and np.isfinite(rewards).all()
    envs.close()


@pytest.mark.filterwarnings("ignore:.*Box (observation|action) space", "ignore:.*symmetric and normalized")
@pytest.mark.parametrize("options", [{}, {"control": "vehicles", "max_agents": 3, "actions": "pose"}])
def test_gymnasium_accepts_it(streets, options):
    with gymnasium.make("Driving-v0", dataset=streets, **options) as env:
        check_env(env, skip_render_check=True)


@pytest.mark.filterwarnings("ignore:.*ignores the option", "ignore:No agents present but")
@pytest.mark.parametrize("control", ["ego", "vehicles"])
def test_pettingzoo_accepts_it(streets, control):
    checks = pytest.importorskip("pettingzoo.test")
    from rasterfeed.environment import ParallelDrivingEnv

    def make():
        return ParallelDrivingEnv(streets, control=control, others="idm", seconds=1.5)

    env = make()
    checks.parallel_api_test(env, 100)
    checks.parallel_seed_test(make)
    observations, _ = env.reset(seed=1)
    assert all(observations[agent] in env.observation_space(agent) for agent in env.agents)
    with pytest.raises(ValueError, match="agent_0 needs an action"):
        env.step({})
    assert env.step(env.expert_actions())[1].keys() == observations.keys()
    env.close()


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_gymnasiums_vector_wrappers_work_with_many_agents(streets, mode):
    options = {"control": "vehicles", "max_agents": 5, "seconds": 0.3, "autoreset_mode": mode}
    envs = gymnasium.make_vec("Driving-v0", 3, dataset=streets, **options)
    wrapped = gymnasium.wrappers.vector.DictInfoToList(gymnasium.wrappers.vector.RecordEpisodeStatistics(envs))
    wrapped.reset(seed=0)
    totals = np.zeros(3)
    for _ in range(3):
        observations, rewards, _, truncated, infos = wrapped.step(envs.expert_actions())
        totals += [info["rewards"].sum() for info in infos]
        assert observations in envs.observation_space and rewards.shape == (3,)
    assert truncated.all() and np.allclose([info["episode"]["r"] for info in infos], totals)
    assert all(info["active"].any() == (mode == "SameStep") for info in infos)
    envs.close()


@pytest.mark.parametrize("hertz", [2, 10, 25])
def test_an_action_has_the_same_effect_at_any_frame_rate(tmp_path, hertz):
    envs = DrivingEnv(road(tmp_path, [steady(0, 5)], hertz), seconds=2, ends_on=(), **BLIND)
    steps = play(envs, lambda _: [[0.125, 0.1]])
    assert len(steps["poses"]) == 2 * hertz
    # The rear axle's circle has the radius wheelbase / tan(angle), and the middle goes 5 * 2 + 2 ** 2 / 2 metres.
    rear = 2.7 / np.tan(0.07)
    turn, centre = 12 / np.hypot(rear, 1.35), np.array([5 - 1.35, rear])
    place = centre + np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) @ [1.35, -rear]
    assert np.allclose([*steps["poses"][-1], steps["speeds"][-1]], [*place, turn, 7], atol=1e-5)


@pytest.mark.parametrize("hertz", [2, 10])
@pytest.mark.parametrize(("actions", "metres"), [("bicycle", 0.1), ("pose", 1e-4)])
def test_the_expert_follows_a_winding_drive_that_ends_in_reverse(tmp_path, hertz, actions, metres):
    def winding(time):
        x = 12 * time - 0.85 * time**2
        return x, 0.8 * np.sin(x / 8)

    envs = DrivingEnv(road(tmp_path, [winding], hertz), actions=actions, ends_on=(), **BLIND)
    steps = play(envs, expert(envs))
    assert steps["speeds"][-1] < -2
    assert np.linalg.norm((steps["poses"] - steps["recorded_poses"])[:, :2], axis=1).mean() < metres


@pytest.mark.parametrize("control", ["ego", "vehicles"])
@pytest.mark.parametrize(
    "path", ["lyft/scenes/sample.zarr", "av2", "waymo", "scenarionet/waymo", "scenarionet/nuscenes-scenes"]
)
def test_the_expert_retraces_real_recordings(shared, path, control):
    envs = DrivingEnv(SceneDataset(shared / "data" / path, SPEC), 4, control=control, ends_on=(), **BLIND)
    envs.reset(seed=0)
    infos = [envs.step(envs.expert_actions())[4] for _ in range(35)]
    errors = [np.linalg.norm((info["poses"] - info["recorded_poses"])[..., :2], axis=-1) for info in infos]
    assert np.nanmean(errors) < 0.2


@pytest.mark.parametrize("action", [(-0.5, 0.03), (0.5, -0.03)])
def test_the_expert_brings_a_strayed_agent_back(tmp_path, action):
    envs = DrivingEnv(road(tmp_path, [steady(0)], seconds=14), ends_on=(), seconds=None, **BLIND)
    wrong = iter([[action]] * 15)
    steps = play(envs, lambda _: next(wrong, envs.expert_actions()))
    errors = np.linalg.norm((steps["poses"] - steps["recorded_poses"])[:, :2], axis=1)
    assert errors.max() > 5 and errors[-20:].max() < 0.05 and steps["speeds"].min() > 0


def test_an_agent_that_has_just_appeared_begins_at_its_speed(tmp_path):
    dataset = road(tmp_path, [steady(0), lambda time: steady(20, 7)(time) if time >= 1 else (np.nan, np.nan)])
    _, info = DrivingEnv(dataset, control=[False, True], **BLIND).reset(seed=0)
    assert info["speeds"][0, 0] == pytest.approx(7)


def test_the_terms_of_a_clean_drive(tmp_path):
    envs = DrivingEnv(road(tmp_path, [steady(0)], lights=lambda _: "green"), **BLIND)
    observations, _ = envs.reset(seed=0)
    assert np.allclose([*observations["goal_position"][0], *observations["own_speed"][0]], [80, 0, 10])
    steps = play(envs, lambda _: np.zeros((1, 2)))
    assert np.allclose(steps["progress"], 1) and len(steps["goal"]) in (78, 79)
    assert steps["goal"].tolist() == steps["ends"].tolist() == [False] * (len(steps["goal"]) - 1) + [True]
    assert not any(steps[name].any() for name in ("collision", "off_road", "wrong_way", "red_light", "comfort"))
    assert np.allclose(steps["total"], 0.02 + steps["goal"])


def test_each_rule_charges_what_breaks_it(tmp_path):
    dataset = road(tmp_path, [steady(0)], lights=lambda _: "red")
    envs = DrivingEnv(dataset, actions="pose", ends_on="off_road", reward={"comfort": 0, "progress": 0}, **BLIND)
    moves = iter([(1, 0, 0)] * 52 + [(1, 4, 0), (1, 0, 0), (-1, 0, 0), (1, -5.5, 0), (1, -1, 0)])
    steps = play(envs, lambda _: [next(moves)])
    assert steps["red_light"].sum() == 1 and steps["red_light"][50] == 1
    assert np.allclose(steps["wrong_way"][-6:], [0, 1, 1, 0, 0, 0])
    assert np.allclose(steps["off_road"][-3:], [0, 0.5, 1.5])
    assert np.allclose(steps["total"][-7:], [-0.5, 0, -0.04, -0.04, 0, 0, -1])

    steps = play(DrivingEnv(dataset, seconds=0.5, **BLIND), lambda _: [[-0.75, 0]])
    assert np.allclose(steps["comfort"], (6 - 4) * 0.1)


def test_ground_that_the_recording_drove_over_is_road(tmp_path):
    envs = DrivingEnv(road(tmp_path, [steady(0, y=-20)]), actions="pose", **BLIND)
    steps = play(envs, lambda _: [[1, 0.2, 0]])
    assert np.allclose(steps["off_road"], [0, 0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.1])


ABSENT = np.nan, np.nan


@pytest.mark.parametrize(
    ("other", "moves", "collides"),
    [
        (lambda time: steady(23 if time < 3 else 25)(time), (1.2, 0, 0), False),  # A second box that stays with it.
        (lambda time: (40, 0.5) if 1.4 < time < 2.4 else ABSENT, (1, 0, 0), False),  # A fragment that is soon gone.
        (steady(50, 0, -1.8), (0.8, 0, 0), False),  # A parked car, grazed as in the recording, but later.
        (steady(50, 0, -1.8), (1, -0.04, 0), True),  # The same car, rammed.
        (steady(21, 10, -1.8), (1, -0.04, 0), True),  # A neighbour that the recording grazes throughout.
        (lambda time: steady(23 if time < 1.2 else 40)(time), (1.5, 0, 0), True),  # A leader with one bad box.
    ],
)
def test_only_a_detectors_overlaps_are_forgiven(tmp_path, other, moves, collides):
    dataset = road(tmp_path, [steady(-50), steady(20), other])
    envs = DrivingEnv(dataset, control=[False, True, False], max_agents=1, actions="pose", ends_on=(), **BLIND)
    assert play(envs, lambda _: [[moves]])["collision"].any() == collides


@pytest.mark.parametrize(
    ("other", "collides"),
    [
        (steady(45, 0), True),
        (steady(45, 0, -2.1), False),
        (lambda _: (45, 0, 7), False),
        (lambda time: (45, 20 * (time - 2.25)), True),
        (lambda time: (45, 20 * (time - 2.75)), False),
        (steady(6, 20), False),
    ],
)
def test_a_collision_between_two_frames_counts(tmp_path, other, collides):
    dataset = road(tmp_path, [lambda time: (20 * time, 0, 0), lambda time: (*other(time), 0)[:3]], hertz=2)
    assert play(DrivingEnv(dataset, **BLIND), lambda _: [[0, 0]])["collision"].any() == collides


def test_a_pose_cannot_jump_over_a_car_or_aside_for_free(tmp_path):
    envs = DrivingEnv(road(tmp_path, [steady(0), steady(25, 0)]), actions="pose", seconds=0.3, **BLIND)
    assert play(envs, lambda _: [[30, 0, 0]])["collision"].tolist() == [True]
    moves = iter([(0.8, 0.6, 0), (0.8, 0.6, 0), (0.8, -0.6, 0)])
    assert np.allclose(play(envs, lambda _: [next(moves)])["comfort"], [6 - 0.4, 0, 12 - 0.4])


def test_a_jump_across_a_corner_leaves_the_road(tmp_path):
    dataset = road(tmp_path, [lambda time: (min(10 * time, 50), min(50 - 10 * time, 0))])
    steps = play(DrivingEnv(dataset, actions="pose", **BLIND), lambda _: [[40, -40, 0]])
    assert steps["goal"].tolist() == [True] and steps["off_road"][0] > 10


@pytest.mark.parametrize("hertz", [2, 10, 25])
@pytest.mark.parametrize(("side", "follows", "charges"), [(-1, True, 0), (-1, False, 1), (1, True, 1)])
def test_a_right_turn_on_red_is_allowed_where_the_recording_made_one(tmp_path, hertz, side, follows, charges):
    def turning(time):
        angle = np.clip(time - 6.2, 0, 1.5)
        return min(10 * time, 62) + 10 * np.sin(angle), side * 10 * (1 - np.cos(angle))

    dataset = road(tmp_path, [turning], hertz, lambda _: "red", yaws=lambda time: side * np.clip(time - 6.2, 0, 1.5))
    envs = DrivingEnv(dataset, actions="pose", **BLIND)
    steps = play(envs, expert(envs) if follows else lambda _: [[10 / hertz, 0, 0]])
    assert steps["red_light"].sum() == charges


def test_a_rule_that_cannot_be_tested_is_nan_and_costs_nothing(tmp_path):
    envs = DrivingEnv(road(tmp_path, [steady(0)], has_map=False), seconds=1, others="idm", **BLIND)
    steps = play(envs, expert(envs))
    assert all(np.isnan(steps[name]).all() for name in ("off_road", "wrong_way", "red_light"))
    assert np.allclose(steps["total"], 0.02 + steps["goal"])


def test_an_agent_that_begins_at_its_goal_has_to_wait_there(tmp_path):
    envs = DrivingEnv(road(tmp_path, [steady(0, 0)]), seconds=3, **BLIND)
    assert play(envs, expert(envs))["goal"].tolist() == [False] * 29 + [True]
    assert not play(envs, lambda _: [[0.2, 0]])["goal"].any()


@pytest.mark.parametrize("hertz", [2, 10, 20])
def test_replayed_followers_hit_an_ego_that_stops_and_idms_do_not(tmp_path, hertz):
    def latecomer(time):
        return steady(-48)(time) if time > 6 else (np.nan, np.nan)

    def phantom(time):
        return (17, 0) if time == 7 else (np.nan, np.nan)

    dataset = road(tmp_path, [steady(0), steady(-16), steady(-32), latecomer, phantom], hertz)
    replayed = play(DrivingEnv(dataset, **BLIND), brake(hertz))
    assert replayed["collision"][-1] and replayed["collision_side"][-1] in (1, 2)
    steps = play(DrivingEnv(dataset, others="idm", return_info=True, **BLIND), brake(hertz))
    assert len(steps["poses"]) == 8 * hertz and not steps["collision"].any() and abs(steps["speeds"][-1]) < 1e-6
    queue = [steps["poses"][-1, 0], others_of(steps, 1)[-1, 0], others_of(steps, 2)[-1, 0]]
    assert (-np.diff(queue) > 5).all() and (-np.diff(queue) < 8).all()
    assert len(others_of(steps, 3)) == 0  # It would have appeared within the queue.


def test_idm_replays_traffic_that_nothing_disturbs(tmp_path):
    dataset = road(tmp_path, [steady(0), steady(10), steady(20), steady(50, 0, -2)])
    envs = DrivingEnv(dataset, others="idm", return_info=True, ends_on=(), **BLIND)
    output = play(envs, expert(envs))["last"]["sim_outs"][0][0]
    assert np.array_equal(output.simulated_agents["centroid"], output.recorded_agents["centroid"])


def test_idm_stops_at_a_red_light_and_goes_on_at_green(tmp_path):
    dataset = road(
        tmp_path, [steady(-90, 0), steady(10)], lights=lambda time: "red" if time < 9 else "green", seconds=14
    )
    envs = DrivingEnv(dataset, others="idm", return_info=True, seconds=None, **BLIND)
    x = others_of(play(envs, expert(envs)), 1)[:, 0]
    assert 54 < x[79] < 60 - 2.25 and x[79] - x[78] < 0.05 and x[-1] > 70
    assert np.diff(x, 2).min() > -0.09


@pytest.mark.parametrize(("height", "stops"), [(0, True), (7, False)])
def test_idm_brakes_for_a_car_unless_that_is_on_a_bridge(tmp_path, height, stops):
    dataset = road(tmp_path, [lambda _: (50, 0, height), lambda time: (10 * time, 0, 0)])
    envs = DrivingEnv(dataset, others="idm", return_info=True, **BLIND)
    steps = play(envs, expert(envs))
    assert (others_of(steps, 1)[-1, 0] < 45.5) == stops and not steps["collision"].any()


def test_control_chooses_the_agents(tmp_path):
    dataset = road(tmp_path, [steady(0), steady(40), steady(-20), steady(30, 0, -9)])

    def chosen(control, **options):
        _, info = DrivingEnv(dataset, control=control, **options, **BLIND).reset(seed=0)
        return info["track_ids"][info["active"]].tolist()

    assert chosen("vehicles") == [-1, 2, 1] and chosen("vehicles", max_agents=2) == [-1, 2]
    assert chosen(np.isin(SceneTables.of(dataset).tracks(0)["track_id"], [1, 3])) == [3, 1]
    with pytest.raises(ValueError, match=r"3 flags in a mask of tracks; give 4"):
        chosen(np.ones(3, bool))
    with pytest.raises(ValueError, match="no scene has an agent to control"):
        chosen(np.zeros(4, bool))


def test_an_agent_sees_its_own_end_and_then_leaves_the_scene(tmp_path):
    dataset = road(tmp_path, [steady(0), lambda time: steady(20)(time) if time < 2.05 else (np.nan, np.nan)])
    padded, flat = (DrivingEnv(dataset, control="vehicles", max_agents=3, padded=pads) for pads in (True, False))
    padded.reset(seed=0), flat.reset(seed=0)
    seen = []
    for _ in range(10):
        actions = np.where(seen[-1][1], 0, np.nan)[None, :, None].repeat(2, 2) if seen else np.zeros((1, 3, 2))
        (observations, _, terminated, _, info), rows = padded.step(actions * 0.0), flat.step(actions)[0]
        assert_same({key: values[info["observed"]] for key, values in observations.items()}, rows)
        assert not any(values[~info["observed"]].any() for values in observations.values()) and not terminated[0]
        seen.append([info[key][0].tolist() for key in ("observed", "active", "terminated")])
        assert observations["past_valid"][0, 0, 1, -1] == info["observed"][0, 1]
    end = [step[2][1] for step in seen].index(True)
    assert seen[end] == [[True, True, False], [True, False, False], [False, True, False]]
    assert seen[end + 1] == [[True, False, False], [True, False, False], [False, False, False]]


def test_outputs_end_with_their_agents_and_pictures_follow_those_that_drive(tmp_path):
    pytest.importorskip("matplotlib")
    dataset = road(tmp_path, [steady(0), steady(20), steady(40)])
    for control in "vehicles", [False, True, True]:
        options = {"control": control, "max_agents": 2, "seconds": 0.6, "return_info": True, **BLIND}
        envs = DrivingEnv(dataset, render_mode="rgb_array", reward=end_the_first, ends_on=(), **options)
        outputs = play(envs, expert(envs))["last"]["sim_outs"][0]
        assert [len(output.simulated_ego_states) for output in outputs] == [2, 7]
        assert all(torch.allclose(one.simulated_ego_states, one.recorded_ego_states, atol=1e-3) for one in outputs)
        assert np.array_equal(envs.render()[0], next(pictures_of(outputs[1], [6])))


def end_the_first(step):
    return {"total": 0, "terminated": np.array([[True, False]])}


def test_no_key_is_dropped_in_silence(town):
    spec = {**SPEC, "usual_keys": False, "extra_keys": ["past_sizes"]}
    with contextlib.closing(DrivingEnv(SceneDataset(ZARR, {**small_config(), "scene": spec}, town))) as envs:
        assert {"image", "past_sizes"} <= set(envs.single_observation_space)
    with pytest.raises(TypeError, match="name them in observation_keys"):
        DrivingEnv(envs.dataset, keys=["future_positions"])


def test_a_function_gives_rewards_and_ends(tmp_path):
    def reward(step):
        return {"total": step["speeds"] * step["seconds"], "terminated": step["poses"][..., 0] > 12.5, "mine": 3}

    dataset = road(tmp_path, [steady(0), steady(-20, y=3)])
    steps = play(DrivingEnv(dataset, reward=reward, **BLIND), lambda _: [[0, 0]])
    assert np.allclose(steps["total"], [1, 1, 1]) and (steps["mine"] == 3).all()
    envs = DrivingEnv(dataset, reward=reward, control="vehicles", max_agents=3, **BLIND)
    assert np.allclose(play(envs, lambda _: np.zeros((1, 3, 2)))["rewards"].sum(axis=0), [3, 23, 0])
    with pytest.raises(ValueError, match="the reward of environment 0 is nan"):
        play(DrivingEnv(dataset, reward=lambda step: step["red_light"], **BLIND), lambda _: [[0, 0]])


def test_observations_may_be_a_raster_or_both(town):
    envs = DrivingEnv(EgoDataset(small_config(), ZARR, town), 2, control="vehicles", max_agents=2)
    assert set(envs.reset(seed=0)[0]) == {"image", "own_speed", "goal_position"}
    envs.close()
    config = {**small_config(), "scene": {**SPEC, "route": True}}
    envs = DrivingEnv(SceneDataset(ZARR, config, town), 2, control="vehicles", device="cpu", channels_last=True)
    observations, info = envs.reset(seed=0)
    assert {"image", "map_points", "route_points"} <= set(observations)
    assert all(isinstance(values, torch.Tensor) and values.shape[:2] == (2, 32) for values in observations.values())
    assert (observations["image"].flatten(2).any(2).numpy() == info["observed"]).all()
    envs.close()
    with contextlib.closing(DrivingEnv(envs.dataset, device="cpu")) as egos:
        assert egos.agent_observation_space == envs.agent_observation_space


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("renderer", ["cpu", "auto"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"control": "vehicles"},
        {"control": "vehicles", "padded": False},
        {"control": "vehicles", "observation_keys": ["image", "centroid", "track_id", "own_speed"]},
    ],
)
def test_observations_on_the_gpu_are_those_on_the_cpu(town, options, renderer):
    dataset, results = SceneDataset(ZARR, {**small_config(), "scene": SPEC}, town), []
    for where in {"device": "cuda", "renderer": renderer}, {"device": "cpu"}:
        envs = DrivingEnv(dataset, 3, channels_last=True, **where, **options)
        envs.reset(seed=0)
        results.append(envs.step(torch.as_tensor(envs.expert_actions(), device=where["device"]))[0])
        envs.close()
    assert [key for key, values in results[0].items() if not values.is_cuda] == []
    assert_same({key: values.cpu() for key, values in results[0].items()}, results[1])


def test_the_example_trains_the_same_policy_twice_and_animates_it(town, tmp_path, monkeypatch, capsys):
    pytest.importorskip("matplotlib")
    main, threads = runpy.run_path(str(ROOT / "examples/train_traffic.py"))["main"], torch.get_num_threads()
    main.__globals__["DrivingEnv"] = functools.partial(DrivingEnv, seconds=0.3)
    for out in "ab":
        flags = ["--steps", 30, "--envs", 2, "--horizon", 5, "--episodes", 1, "--threads", 1, "--out", tmp_path / out]
        monkeypatch.setattr(sys, "argv", ["", *map(str, [town / ZARR, *flags])])
        main()
    torch.set_num_threads(threads)
    first, second = (torch.load(tmp_path / out / "traffic.pt") for out in "ab")
    assert all(torch.equal(first[key], second[key]) for key in first) and (first["log_spread"] != -0.5).all()
    assert "after training for" in capsys.readouterr().out and (tmp_path / "a/traffic.gif").exists()


def test_the_manuals_code_runs_and_a_scene_is_rendered(town, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.chdir(town)
    code, names = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/driving.md").read_text(), re.DOTALL)), {}
    exec(code.replace("town/scenes", "scenes").replace(", 64,", ", 2,"), names)
    names["envs"].close()
    envs = DrivingEnv(
        names["envs"].dataset, reward=names["reward"], control="vehicles", render_mode="rgb_array", **BLIND
    )
    envs.reset(seed=0)
    assert envs.step(envs.expert_actions())[1] > 0 and envs.render()[0].shape == (448, 448, 3)


def history_of(streets, disturb=lambda envs, step, actions: None, **options):
    envs = DrivingEnv(streets, 6, control="vehicles", max_agents=6, others="idm", seconds=0.8, **options)
    history = [envs.reset(seed=5)]
    for step in range(14):
        actions = np.sin(history[-1][0]["past_positions"].sum(axis=(2, 3)))
        disturb(envs, step, actions)
        history.append(envs.step(actions))
    envs.close()
    # NaN would differ from itself.
    return [[*step[:-1], {key: np.nan_to_num(values) for key, values in step[-1].items()}] for step in history]


def test_a_seed_gives_the_same_episodes_whatever_happens_to_the_renderers(streets):
    others = descendants()

    def kill(envs, step, actions):
        if step in (3, 9):
            own = [p for p in descendants() - others if Path(f"/proc/{p}/comm").read_text().strip() == "rasterfeed-cpu"]
            os.kill(own[0], signal.SIGKILL)

    assert data_equivalence(history_of(streets, num_workers=1), history_of(streets, kill, num_workers=3), exact=True)


def test_a_refused_step_changes_nothing(streets):
    def disturb(envs, step, actions):
        if step in (2, 5):
            spoilt = actions.copy()
            spoilt[-1, 0, 1] = np.nan if step == 2 else np.inf
            with pytest.raises(ValueError, match=r"episode 5.*the action of the ego.*give finite numbers"):
                envs.step(spoilt)
            with pytest.raises(ValueError, match=r"give numbers of shape \(6, 6, 2\)"):
                envs.step(actions[0])

    assert data_equivalence(history_of(streets, ends_on=()), history_of(streets, disturb, ends_on=()), exact=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"control": "cars"}, "choose from ego, scored and vehicles"),
        ({"control": [0, 1]}, "give a bool for each row"),
        ({"others": "mobil"}, "choose from replay, idm"),
        ({"actions": "jerk"}, "choose from bicycle, pose"),
        ({"start": "last"}, "choose from first, random, present"),
        ({"reward": {"speed": 1}}, "choose from progress"),
        ({"reward": {"goal": np.nan}}, "give a finite number"),
        ({"ends_on": ["comfort"]}, "choose from goal"),
        ({"seconds": np.nan}, "give a positive number"),
        ({"max_agents": 4}, 'add control="vehicles"'),
        ({"observation_keys": ["nothing"]}, "nothing"),
    ],
)
def test_bad_arguments_are_refused(streets, options, message):
    with pytest.raises(ValueError, match=message):
        DrivingEnv(streets, **options)
