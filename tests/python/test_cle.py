from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from streets import EGO, FRAMES, Steady, lane, road_of_lines, track, write_streets
from support import ZARR, small_config

from rasterfeed import EgoDataset
from rasterfeed.data import AGENT_DTYPE
from rasterfeed.evaluation.metrics import CollisionType, detect_collision
from rasterfeed.logs import Shape, Signal

torch = pytest.importorskip("torch")
from rasterfeed.cle import composite_metrics, metrics, validators  # noqa: E402
from rasterfeed.cle.closed_loop_evaluator import ClosedLoopEvaluator, EvaluationPlan  # noqa: E402
from rasterfeed.simulation.dataset import SimulationConfig  # noqa: E402
from rasterfeed.simulation.unroll import ClosedLoopSimulator  # noqa: E402

FRONT, REAR, SIDE = CollisionType


def square(reach):
    return reach * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


SCENES = {
    "plain": {},
    "red": {"lanes": [lane(-50, 10.5), lane(10.5, 150, "red")]},
    "green": {"lanes": [lane(-50, 10.5), lane(10.5, 150, "green")]},
    "red or a green turn": {"lanes": [lane(10.5, 150, "red"), lane(10.5, 30, "green")]},
    "lines": road_of_lines("red"),
    "bare": {"lanes": []},
    "gap": {"tracks": [track("ego", 0, speed=1, valid=np.arange(FRAMES) != 7)]},
    "chased": {"tracks": [EGO, track("chaser", -6.5, speed=1.5)]},
    "island": {"lanes": [], "shapes": [Shape("drivable_area", square(99), holes=[square(4) + (10, 0)])]},
    "junction": {"lanes": [lane(-50, -9)], "shapes": [Shape("lane_centre", [(-9, 0), (150, 0)])]},
}


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    dataset = EgoDataset(small_config(), write_streets(tmp_path_factory.mktemp("logs") / "a", *SCENES.values()))
    loop = ClosedLoopSimulator(SimulationConfig(use_agents_gt=True), dataset, "cpu", Steady(0), num_workers=1)

    def run(scene, *move):
        loop.model_ego = Steady(*move)
        return loop.unroll([list(SCENES).index(scene)])[0]

    return run


def replayed(path, model=None):
    settings = SimulationConfig(use_ego_gt=model is None, use_agents_gt=True)
    with ClosedLoopSimulator(
        settings, dataset := EgoDataset(small_config(), path), "cpu", model, num_workers=1
    ) as loop:
        return loop.unroll(range(len(dataset) // FRAMES))


def frames_of(metric, output):
    return metric.compute(output).nonzero()[:, 0].tolist()


@pytest.mark.parametrize(
    "x, y, yaw, size, side",
    [
        (3.5, 0, 0, (4, 2), FRONT),
        (-3.5, 0, 0, (4, 2), REAR),
        (0, 1.9, 0, (4, 2), SIDE),
        (0, -1.9, 0, (4, 2), SIDE),
        (3.5, 1, 0, (4, 2), FRONT),  # 1 m of the front, and 0.5 m of the side.
        (2.5, 1, 0, (4, 2), SIDE),  # 1 m of the front, and 1.5 m of the side.
        (4, 0, 0, (4, 2), FRONT),  # Touching is enough.
        (4.01, 0, 0, (4, 2), None),
        (2.9, 1.9, np.pi / 4, (1, 1), None),  # Only their bounds overlap.
        (-1, 0, 0, (0.5, 0.5), FRONT),  # An agent within the ego covers no edge, and l5kit then says front.
        (0, 0, 0, (9, 9), SIDE),
        (np.nan, 0, 0, (4, 2), None),
    ],
)
def test_a_collision_has_the_type_of_the_edge_that_is_covered_most(x, y, yaw, size, side):
    agents = np.zeros(2, AGENT_DTYPE)
    agents["centroid"], agents["yaw"], agents["track_id"] = [(50, 0), (x, y)], yaw, (1, 2)
    agents["extent"][:, :2] = size
    assert detect_collision(np.zeros(2), 0.0, np.array([4.0, 2.0]), agents) == (None if side is None else (side, 2))


def test_collision_metrics_use_the_egos_own_size_and_the_callers_own_agents(drive):
    output = drive("plain", 2)  # The boxes are 4 m long, and the parked car is at x = 30.
    kinds = metrics.CollisionFrontMetric(), metrics.CollisionSideMetric(), metrics.CollisionRearMetric()
    expected = [[13, 14], [15], [16, 17]]
    assert [frames_of(kind, output) for kind in kinds] == expected
    output.simulated_agents = output.simulated_agents.copy()
    output.simulated_agents["centroid"][13] = 99
    assert frames_of(kinds[0], output) == [14]
    assert frames_of(kinds[2], drive("chased", 1))[0] == 5


def test_errors_against_the_recording(drive):
    output, steps = drive("plain", 1, 0.75), torch.arange(FRAMES).float()
    torch.testing.assert_close(metrics.DisplacementErrorL2Metric().compute(output), 0.75 * steps)
    torch.testing.assert_close(metrics.DistanceToRefTrajectoryMetric().compute(output), 0.75 * steps[:16])
    torch.testing.assert_close(metrics.SimulatedVsRecordedEgoSpeedMetric().compute(output), torch.full((19,), 2.5))
    assert metrics.SimulatedDrivenMilesMetric().compute(output).sum() == pytest.approx(19 * 1.25 * 0.000621371)
    turns = metrics.YawErrorCAMetric().compute(drive("plain", 0, 0, 1))
    torch.testing.assert_close(turns[:6, 0], torch.tensor([0, 1, 2, 3, 2 * np.pi - 4, 2 * np.pi - 5]))


def test_a_frame_without_a_recorded_ego_is_refused(drive):
    with pytest.raises(ValueError, match="scene 6, step 7: the recording has no ego"):
        drive("gap", 1)


@pytest.mark.parametrize(
    "scene, aside, room", [("plain", 0.5, 1), ("lines", -0.5, 1), ("lines", 0.5, 5), ("junction", 0.5, 0.5)]
)
def test_off_road_is_the_distance_of_the_furthest_corner(drive, scene, aside, room):
    expected = (torch.arange(FRAMES) * 0.5 - room).clamp(min=0)
    torch.testing.assert_close(metrics.OffRoadMetric().compute(drive(scene, 1, aside)), expected)


def test_map_metrics_score_the_states_as_the_caller_left_them(drive):
    output = drive("red", 1)
    output.simulated_ego_states[:, 0] += 3
    output.simulated_ego_states[-1, 1] = 5
    assert frames_of(metrics.RedLightMetric(), output) == [8]
    assert metrics.OffRoadMetric().compute(output).tolist() == [0] * (FRAMES - 1) + [4]


def test_a_hole_in_a_drivable_area_is_off_the_road(drive):
    distances = metrics.OffRoadMetric().compute(drive("island", 1))
    assert distances.tolist() == [0, 0, 0, 0, 0, 1, 2, 3, 3, 3, 2, 3, 3, 3, 2, 1, 0, 0, 0, 0]


def test_a_rule_that_the_source_cannot_test_is_nan_and_passes_no_validator(drive, tmp_path):
    unlit = replayed(write_streets(tmp_path / "a", {}))[0]
    off_road, red_light = metrics.OffRoadMetric(), metrics.RedLightMetric()
    assert not off_road.compute(unlit).any()
    for metric, output in (off_road, drive("bare", 1)), (red_light, drive("bare", 1)), (red_light, unlit):
        assert metric.compute(output).isnan().all()
        plan = EvaluationPlan([metric], [validators.RangeValidator("v", type(metric), max_value=0)])
        with pytest.raises(ValueError, match=f"{metric.metric_name} is NaN in every frame"):
            ClosedLoopEvaluator(plan).evaluate([output])


def test_a_flashing_red_light_is_not_run(tmp_path):
    lanes = [lane(-50, 10.5), replace(lane(10.5, 150), id="lit")]
    scenes = [{"lanes": lanes, "signals": [Signal("lit", [state] * FRAMES)]} for state in ("red", "flashing_red")]
    steady, flashing = replayed(write_streets(tmp_path / "a", *scenes))
    assert [frames_of(metrics.RedLightMetric(), output) for output in (steady, flashing)] == [[11], []]


def at_height(one, z):
    """A track or a lane whose points rise as the function of x says."""

    def lifted(points):
        points = np.asarray(points, float)
        return np.column_stack([points, z(points[:, 0]) + 0 * points[:, 0]])

    names = ["positions"] if hasattr(one, "positions") else ["left", "right"]
    return replace(one, **{name: lifted(getattr(one, name)) for name in names})


@pytest.mark.parametrize("grade, speed", [(0, 1), (0.2, 1), (0.2, 0), (-0.1, 0.2)])
def test_the_rules_tell_a_bridge_from_a_hill(tmp_path, grade, speed):
    """Whatever the recorded speed, the policy drives 3 m a step up the hill, through x = 45 at step 15."""

    def scene(above):
        ground, upper = (lambda x: grade * x), (lambda x: grade * x + above)
        tracks = [at_height(track("ego", 0, speed=speed), ground), at_height(track("other", 45), upper)]
        lit = [at_height(one, upper) for one in (lane(30, 40.5), lane(40.5, 70, "red"))]
        return {"tracks": tracks, "lanes": [at_height(lane(-9, 50 if above else 30), ground), *lit]}

    level, bridge = replayed(write_streets(tmp_path / "a", scene(0), scene(7)), Steady(3))
    rules = metrics.CollisionFrontMetric(), metrics.RedLightMetric()
    assert [frames_of(rule, level) for rule in rules] == [[14], [14]]
    assert len(bridge.simulated_agents) == FRAMES and [frames_of(rule, bridge) for rule in rules] == [[], []]
    assert frames_of(metrics.OffRoadMetric(), level) == []
    if speed == 1 and grade == 0:  # The lower road ends at x = 50, and the bridge goes on.
        assert frames_of(metrics.OffRoadMetric(), bridge)[:1] == [17]


def test_a_map_whose_heights_disagree_with_the_agents_still_shows_the_road(tmp_path):
    scene = {"tracks": [at_height(EGO, lambda x: 270)], "lanes": [at_height(lane(-50, 150), lambda x: 0)]}
    assert not metrics.OffRoadMetric().compute(*replayed(write_streets(tmp_path / "a", scene))).any()


@pytest.mark.parametrize(
    "scene, move, frames",
    [
        ("red", (1,), [11]),
        ("red", (7,), [2]),  # The store has cut this lane in four, and the later pieces have no stop line.
        ("lines", (7,), [2]),
        ("red", (0.5,), []),
        ("red", (1, 0.3), []),
        ("green", (1,), []),
        ("red or a green turn", (1,), []),
        ("plain", (1,), []),
    ],
)
def test_a_red_light_is_run_at_its_stop_line(drive, scene, move, frames):
    assert frames_of(metrics.RedLightMetric(), drive(scene, *move)) == frames


def test_the_towns_recorded_ego_keeps_the_rules(town):
    settings = SimulationConfig(use_ego_gt=True, use_agents_gt=True)
    for output in ClosedLoopSimulator(settings, EgoDataset(small_config(), ZARR, town), "cpu").unroll(range(12)):
        assert metrics.OffRoadMetric().compute(output).max() < 1
        assert frames_of(metrics.RedLightMetric(), output) == []


@pytest.mark.parametrize("seconds, mode, frames", [(0, 0, [1, 2, 4, 5, 6]), (0.25, 0, [4, 5, 6]), (0.25, 1, [6])])
def test_a_validator_tolerates_short_violations(seconds, mode, frames):
    states = torch.zeros(9, 7)
    states[:, 6] = torch.arange(9) / 10
    values = torch.tensor([0, 2, -2, 1, 2, 2, 2, 0.0])  # One fewer than the frames, as the speed metric gives.
    validator = validators.RangeValidator("v", SimpleNamespace(metric_name="m"), -1, 1, seconds, mode)
    assert validator.validate({"m": values}, SimpleNamespace(simulated_ego_states=states)) == (False, frames)


def test_a_plan_runs_own_metrics_and_stops_at_the_first_intervention(drive):
    class Gap:
        metric_name = "gap"

        def compute(self, output):
            return torch.tensor(output.simulated_agents["centroid"][:, 0].copy()) - output.simulated_ego_states[:, 0]

    kinds = [Gap, metrics.CollisionFrontMetric, metrics.SimulatedDrivenMilesMetric]
    checks = [validators.RangeValidator("hit", kinds[1], max_value=0), validators.RangeValidator("near", Gap, 9)]
    miles = composite_metrics.PassedDrivenMilesCompositeMetric("miles", ["hit", "near"])
    evaluator = ClosedLoopEvaluator(EvaluationPlan((kind() for kind in kinds), checks, [miles], ["hit", "near"]))
    evaluator.evaluate([drive("plain", 2), drive("green", 1)])

    results = evaluator.validation_results()
    assert validators.ValidationCountingAggregator().aggregate(results) == {"hit": 0, "near": 1}
    assert validators.ValidationFailedFramesAggregator().aggregate(results)["near"][0].tolist() == [0, 11]
    total = composite_metrics.CompositeMetricAggregator().aggregate(evaluator.composite_metric_results())
    assert total["miles"] == pytest.approx((20 + 19) * 0.000621371)

    with pytest.raises(RuntimeError, match="the metric 'gap', required by validator 'near'"):
        EvaluationPlan([kinds[1]()], checks)
    with pytest.raises(RuntimeError, match="repeated metric name 'gap'"):
        EvaluationPlan([Gap(), Gap()])
