import copy
import json
import pickle
import runpy
import warnings

import numpy as np
import pytest
from streets import EGO, FRAMES, Steady, track, write_streets
from support import ZARR, assert_same, resident_mib, small_config

import rasterfeed
from rasterfeed import EgoDataset
from rasterfeed.data import AGENT_DTYPE, FRAME_DTYPE, TL_FACE_DTYPE

torch = pytest.importorskip("torch")
from rasterfeed.cle import metrics  # noqa: E402
from rasterfeed.simulation.dataset import SimulationConfig, SimulationDataset  # noqa: E402
from rasterfeed.simulation.unroll import ClosedLoopSimulator  # noqa: E402


def simulator(dataset, ego=None, agents=None, options=(), **settings):
    settings = SimulationConfig(use_ego_gt=ego is None, use_agents_gt=agents is None, **settings)
    return ClosedLoopSimulator(settings, dataset, "cpu", ego, agents, num_workers=1, **dict(options))


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    traffic = [EGO, track("parked", 12.5, 3), track("walker", 3, 4, kind="pedestrian"), track("behind", -1, -3)]
    return EgoDataset(small_config(), write_streets(tmp_path_factory.mktemp("logs") / "a", {}, {"tracks": traffic}))


def test_a_loop_agrees_with_l5kit(shared):
    with warnings.catch_warnings():
        assert not runpy.run_path(str(shared / "tools/l5kit_cases.py"))["main"]("check", "loop_no_new_agents")


def test_a_model_that_gives_its_targets_replays_the_recording(source):
    def replay(batch):
        return {"positions": batch["target_positions"], "yaws": batch["target_yaws"]}

    dataset = EgoDataset(small_config(), *source)
    outputs = simulator(dataset, replay, start_frame_index=2, num_simulation_steps=9).unroll([1, 0])
    assert [output.scene_id for output in outputs] == [1, 0]
    for output in outputs:
        torch.testing.assert_close(output.simulated_ego_states, output.recorded_ego_states, atol=1e-4, rtol=0)
        stored = dataset.get_frame(output.scene_id, 9)
        assert output.ego_ins_outs[7].inputs["timestamp"] == output.recorded_ego["timestamp"][7] == stored["timestamp"]
        np.testing.assert_array_equal(output.recorded_dataset[7]["image"], stored["image"])
        assert "image" not in output.ego_ins_outs[0].inputs and output.agents_ins_outs == []


@pytest.mark.parametrize("hide_past, steps_seen", [(False, [3, 3, 3]), (True, [1, 2, 3])])
def test_a_model_sees_the_recorded_past_unless_it_is_hidden(street, hide_past, steps_seen):
    loop = simulator(street, Steady(1), Steady(1), start_frame_index=5, num_simulation_steps=3, hide_past=hide_past)
    (output,) = loop.unroll([1])
    for samples in output.ego_ins_outs, [step[0] for step in output.agents_ins_outs]:
        assert [sample.inputs["history_availabilities"].sum() for sample in samples] == steps_seen
        assert [sample.inputs["frame_index"] for sample in samples] == [0, 1, 2]


def test_the_egos_sample_that_is_drawn_ahead_shows_every_edit_of_its_frame(street):
    class Meddling(ClosedLoopSimulator):
        @staticmethod
        def update_agents(dataset, frame_idx, inputs, outputs):
            for frame in frame_idx - 1, frame_idx:
                ClosedLoopSimulator.update_agents(dataset, frame, inputs, outputs)

    for kind, last_step in (ClosedLoopSimulator, 5), (Meddling, 4):
        loop = kind(SimulationConfig(num_simulation_steps=6), street, "cpu", Steady(1), Steady(2, 1), (), num_workers=1)
        (output,) = loop.unroll([1])
        seen = output.ego_ins_outs[last_step].inputs["image"]
        np.testing.assert_array_equal(seen, output.simulated_dataset[last_step]["image"])
        assert (seen != output.recorded_dataset[last_step]["image"]).any()


def test_scene_samples_drive_if_their_step_is_a_frame(tmp_path):
    path = write_streets(tmp_path / "a", {})
    (output,) = simulator(rasterfeed.SceneDataset(path), Steady(2), Steady(1)).unroll([0])
    assert output.simulated_ego_states[-1, 0] == 2 * (FRAMES - 1) and output.simulated_agents["centroid"][-1, 0] > 30
    with pytest.raises(ValueError, match="scene.time.step is 0.5"):
        simulator(rasterfeed.SceneDataset(path, {"time": {"step": 0.5}}), Steady(1)).unroll([0])


def test_a_models_batch_lists_targets_only_if_they_are_asked_for(tmp_path):
    dataset = EgoDataset(small_config(layers=["lane_area", "agents.future"]), write_streets(tmp_path / "a", {}))

    def keys_listed(**options):
        listed = set()

        def model(batch):
            listed.update(batch)
            assert batch["target_availabilities"].shape == (1, 5)  # l5kit's models read this.
            return Steady(1)(batch)

        simulator(dataset, model, options=options, num_simulation_steps=2).unroll([0])
        return listed

    assert keys_listed() == {key for key in dataset[0] if dataset.roles[key] != "target"}
    assert {"target_image", "target_availabilities"} < keys_listed(keys=["target_image", "target_availabilities"])


def test_a_dataset_that_skips_future_frames_is_refused(tmp_path):
    path = write_streets(tmp_path / "a", {})
    with pytest.raises(ValueError, match="future_step_size is 2"):
        simulator(EgoDataset(small_config({"future_step_size": 2}), path), Steady(1)).unroll([0])


def test_a_car_is_taken_over_when_close_and_let_go_when_far(street):
    agents = Steady(0)
    (output,) = simulator(street, agents=agents, distance_th_close=5, distance_th_far=7).unroll([1])
    names = [[street.original_track_id(*sample) for sample in step] for step in agents.seen]
    # The ego is at x = step. It is 7 m from the car behind at x = 5.3, 5 m from the parked one at 8.5, and 7 m at 18.8.
    assert names == [["behind"]] * 6 + [["parked"]] * 10
    assert [step[0].inputs["frame_index"] for step in output.agents_ins_outs] == [*range(6), *range(9, 19)]


def write_zarr(path, **tables):
    for name, rows in tables.items():
        layout = {"shape": [len(rows)], "chunks": [len(rows)], "dtype": rows.dtype.descr, "order": "C"}
        plain = {"zarr_format": 2, "compressor": None, "filters": None, "fill_value": None}
        (path / name).mkdir(parents=True)
        (path / name / ".zarray").write_text(json.dumps({**layout, **plain}))
        (path / name / "0").write_bytes(rows.tobytes())
    return path


def test_cars_are_chosen_by_their_own_label_and_records_are_those_of_the_zarr(tmp_path):
    scenes = np.array([((0, 3), "host")], [("frame_index_interval", "<i8", (2,)), ("host", "<U16")])
    frames, agents, faces = np.zeros(3, FRAME_DTYPE), np.zeros(9, AGENT_DTYPE), np.zeros(3, TL_FACE_DTYPE)
    frames["timestamp"], frames["ego_rotation"] = [1, 2, 3], np.eye(3)
    frames["traffic_light_faces_index_interval"] = [(0, 1), (1, 2), (2, 3)]
    frames["agent_index_interval"] = 3 * frames["traffic_light_faces_index_interval"]
    agents["track_id"], agents["extent"], agents["velocity"] = [9, 4, 6] * 3, 1, np.arange(18).reshape(9, 2)
    # The probabilities of a car, a cyclist and a pedestrian.
    agents["label_probabilities"][:, [3, 12, 14]] = [(0.35, 0, 0.65), (0.25, 0, 0.75), (0.29, 0.2, 0.2)] * 3
    faces["face_id"], faces["traffic_light_face_status"] = ["a", "b", "a"], np.eye(3)
    zarr = write_zarr(tmp_path / "a.zarr", scenes=scenes, frames=frames, agents=agents, traffic_light_faces=faces)

    model = Steady(1)
    dataset = EgoDataset(small_config(map_type="box_debug", filter_agents_threshold=0.3), zarr)
    (output,) = simulator(dataset, agents=model, start_frame_index=1).unroll([0])
    assert model.seen == [[(0, 9)]] * 2
    np.testing.assert_array_equal(output.recorded_agents, agents[3:])
    np.testing.assert_array_equal(output.recorded_dataset.dataset.tl_faces, faces[1:])
    np.testing.assert_array_equal(output.simulated_agents[4:], agents[7:])
    assert not output.simulated_agents["velocity"][3].any()  # As in l5kit, for an agent that a model moved.
    assert output.simulated_agents["label_probabilities"][3].nonzero()[0].tolist() == [3]


def test_outputs_outlive_their_simulator_and_can_be_pickled(street):
    with simulator(street, Steady(2), Steady(0.5), disable_new_agents=True, distance_th_close=5) as loop:
        first = loop.unroll([0, 1])[1]
        loop.model_ego = loop.model_agents = Steady(0)
        loop.unroll([1, 0])
    for output in first, pickle.loads(pickle.dumps(first)), copy.deepcopy(first):
        np.testing.assert_array_equal(output.simulated_ego["ego_translation"][:, 0], 2 * np.arange(FRAMES))
        np.testing.assert_array_equal(output.simulated_agents["centroid"][:, 0], np.arange(FRAMES) / 2 - 1)
        assert np.isnan(output.simulated_agents["velocity"][1:]).all()  # Nobody measured what a model moved.
        assert output.recorded_agents["centroid"].tolist() == [[-1, -3]] * FRAMES
        assert output.recorded_agents["label_probabilities"][:, 3].all()
        assert output.simulated_ego["agent_index_interval"][3].tolist() == [3, 4]
        assert output.ego_ins_outs[4].inputs["centroid"][0] == output.simulated_dataset[4]["centroid"][0] == 8


def test_kept_outputs_hold_no_images(town):
    loop = simulator(EgoDataset(small_config(raster_size=[512, 512]), ZARR, town), Steady(1), num_simulation_steps=10)
    loop.unroll([0, 1])
    before = resident_mib()
    kept = [output.ego_ins_outs for _ in range(2) for output in loop.unroll([0, 1])]
    assert len(kept) == 4 and resident_mib() - before < 100  # Their images are 360 MiB.


def test_a_join_tells_its_scenes_apart(street, tmp_path):
    other = EgoDataset(small_config(), write_streets(tmp_path / "b", {"tracks": [track("ego", 7, speed=1)]}))
    loop = simulator(street + other, Steady(1))
    found = [(o.scene_id, o.source, o.scene_index, o.recorded_ego_states[0, 0]) for o in loop.unroll([2, 0])]
    assert found == [(2, 1, 0, 7), (0, 0, 0, 0)]
    (output,) = loop.unroll([0], source=1)
    assert output.scene_id == output.ego_ins_outs[0].inputs["scene_index"] == 2


def test_mtrs_samples_drive_and_are_scored_by_the_map(source, tmp_path):
    by_mtr, by_rasters = (
        simulator(dataset, Steady(0, 1), Steady(1), start_frame_index=2, num_simulation_steps=9).unroll([0])[0]
        for dataset in (rasterfeed.MtrDataset(source[0], data_root=source[-1]), EgoDataset(small_config(), *source))
    )
    assert by_mtr.ego_ins_outs[1].inputs["map_polylines"].shape == (768, 20, 9)
    np.testing.assert_array_equal(by_mtr.simulated_agents["centroid"], by_rasters.simulated_agents["centroid"])
    for metric in metrics.OffRoadMetric(), metrics.RedLightMetric():
        np.testing.assert_array_equal(metric.compute(by_mtr), metric.compute(by_rasters))
    pytest.importorskip("matplotlib")
    rasterfeed.visualization.save_animation(by_mtr, tmp_path / "drive.gif")
    assert (tmp_path / "drive.gif").read_bytes().startswith(b"GIF")


def test_vectors_drive_and_are_scored_by_the_map(town):
    cfg = small_config({"history_num_frames_ego": 1, "history_num_frames_agents": 1})
    lanes = {"max_num_lanes": 4, "max_points_per_lane": 5, "max_points_per_crosswalk": 4, "max_num_crosswalks": 2}
    cfg["data_generation_params"] = {
        "other_agents_num": 4, "max_agents_distance": 30, "lane_params": {**lanes, "max_retrieval_distance_m": 30}
    }  # fmt: skip
    by_vectors, by_rasters = (
        simulator(dataset, Steady(0, 1), Steady(1), num_simulation_steps=15).unroll([0])[0]
        for dataset in (rasterfeed.EgoDatasetVectorized(cfg, ZARR, town), EgoDataset(small_config(), ZARR, town))
    )
    assert by_vectors.ego_ins_outs[1].inputs["lanes_mid"].shape == (4, 5, 3)
    np.testing.assert_array_equal(by_vectors.simulated_agents, by_rasters.simulated_agents)
    off_road = [metrics.OffRoadMetric().compute(output) for output in (by_vectors, by_rasters)]
    assert torch.equal(*off_road) and off_road[0].max() > 1


@pytest.mark.parametrize(
    "answer, message",
    [
        (Steady(np.nan), "scene 1.*step 1"),
        (Steady(1, turn=np.inf), "scene 1.*step 1"),
        (Steady(1e7), "scene 1.*step 1"),
        (lambda batch: {"loss": torch.zeros(())}, 'scene 1, step 1: the model gave no "positions"'),
        (lambda batch: {**Steady(1)(batch), "yaws": np.zeros((1, 1))}, r'scene 1, step 1: .* "yaws" of shape \(1, 1\)'),
    ],
)
def test_a_bad_pose_names_scene_and_step_and_the_simulator_goes_on(street, answer, message):
    loop = simulator(street, answer, answer)
    for role in "model_agents", "model_ego":
        with pytest.raises(ValueError, match=message):
            loop.unroll([1])
        setattr(loop, role, Steady(1))
    assert loop.unroll([1])[0].simulated_ego_states[-1, 0] == FRAMES - 1


@pytest.mark.parametrize(
    "scenes, settings, message",
    [
        ([2], {}, "there is no scene 2"),
        ([-1], {}, "there is no scene -1"),
        ([1, 1], {}, "repeats scene 1"),
        ([], {}, "at least one scene"),
        ([1], {"num_simulation_steps": 21}, "scene 1 has 20 frames, and the simulation needs 21"),
        ([1], {"start_frame_index": 20}, "scene 1 has 20 frames"),
        ([1], {"num_simulation_steps": 0}, "num_simulation_steps is 0"),
        ([1], {"distance_th_far": np.nan}, "distance_th_far is nan"),
    ],
)
def test_bad_settings_are_refused(street, scenes, settings, message):
    with pytest.raises(ValueError, match=message):
        simulator(street, **settings).unroll(scenes)


def test_a_simulation_dataset_can_be_driven_by_hand(street):
    scenes = SimulationDataset.from_dataset_indices(street, [1], SimulationConfig())
    assert_same(scenes.scene_dataset_batch[1][5], street.get_frame(1, 5))
    scenes.set_ego(5, 1, np.array([[[0, 0], [6, 1]]]), np.array([[0, 7.0]]))
    (sample,) = scenes.rasterise_frame_batch(5)
    assert sample["centroid"].tolist() == [6, 1] and sample["yaw"] == pytest.approx(7 - 2 * np.pi)

    (key, _), _ = scenes.rasterise_agents_frame_batch(5).items()
    agent = np.zeros(1, AGENT_DTYPE)
    agent["track_id"], agent["centroid"], agent["extent"] = key[1], (9, 9), 1
    scenes.set_agents(6, {key: agent})
    assert key not in scenes.rasterise_agents_frame_batch(6)  # It has no label.
    agent["label_probabilities"][:, 3] = 1
    scenes.set_agents(6, {key: agent})
    assert scenes.rasterise_agents_frame_batch(6)[key]["centroid"].tolist() == [9, 9]

    agent["track_id"] = 77
    with pytest.raises((IndexError, ValueError), match="scene 1.*step 6.*77"):
        scenes.set_agents(6, {(1, 77): agent})
    with pytest.raises(ValueError, match="scene 1, step 6: ego_translations has shape"):
        scenes.set_ego(6, 0, np.zeros((1, 2)), np.zeros((1, 1)))
    with pytest.raises(ValueError, match="read-only"):
        scenes.scene_dataset_batch[1].dataset.frames["ego_translation"] = 0


def test_an_animation_shows_both_egos_and_marks_the_collision(street, tmp_path):
    pytest.importorskip("matplotlib")
    image = pytest.importorskip("PIL.Image")
    (output,) = simulator(street, Steady(3), num_simulation_steps=14).unroll([0])
    rasterfeed.visualization.save_animation(output, tmp_path / "drive.png", size=384, pixel_size=0.125)

    def colour(frame, metres_ahead, metres_left=0.0):
        with image.open(tmp_path / "drive.png") as film:
            assert film.n_frames == 14
            film.seek(frame)
            return film.convert("RGB").getpixel((192 + 8 * metres_ahead, 192 - 8 * metres_left))

    blue, red, grey = (21, 101, 216), (229, 40, 30), (152, 163, 179)
    assert colour(5, -1, 0.5) == blue and colour(5, 14) == grey
    assert max(colour(5, -11, 1)) < 150  # The outline of the recorded ego, which is 10 m behind.
    assert colour(9, 3, 0.5) == red  # The parked car, which the ego touches from frame 9 on.
    assert colour(13, -12) == red and colour(13, -10, -0.5) == grey
    with pytest.raises(ValueError, match="ends in .gif"):
        rasterfeed.visualization.save_animation(output, tmp_path / "drive.mp4")
