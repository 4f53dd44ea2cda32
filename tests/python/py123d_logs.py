"""Writes small logs and maps with py123d's own writers, with the conventions of its parsers for each dataset."""

import numpy as np
import shapely
from py123d import datatypes as types
from py123d.api.map.arrow.arrow_map_writer import ArrowMapWriter
from py123d.api.scene.arrow.arrow_log_writer import ArrowLogWriter, SyncConfig
from py123d.api.scene.arrow.utils.log_writer_config import LogWriterConfig
from py123d.geometry import BoundingBoxSE3, EulerAngles, Polyline2D, PoseSE3, Vector3D
from py123d.parser import registry
from py123d.parser.base_dataset_parser import ModalitiesSync

ORIGIN = np.array([664_000.0, 3_999_000.0])  # As in UTM.
START_US = 1_620_000_000_000_000
FRAMES = 20
SPEED, RADIUS, MIDDLE_AHEAD = 8.0, 400.0, 1.461

EGO = types.EgoStateSE3Metadata(
    vehicle_name="van",
    width=2.3,
    length=5.2,
    height=1.8,
    wheel_base=3.1,
    center_to_imu_se3=PoseSE3(MIDDLE_AHEAD, 0, 0.5, 1, 0, 0, 0),
    rear_axle_to_imu_se3=PoseSE3.identity(),
)
_NUPLAN, _NUSCENES = registry.NuPlanBoxDetectionLabel, registry.NuScenesBoxDetectionLabel
LABELS = {
    "nuplan": (_NUPLAN.VEHICLE, _NUPLAN.BICYCLE, _NUPLAN.TRAFFIC_CONE),
    "nuscenes": (_NUSCENES.VEHICLE_BUS_RIGID, _NUSCENES.HUMAN_PEDESTRIAN_CHILD, _NUSCENES.MOVABLE_OBJECT_BARRIER),
}


def _line(*points):
    return Polyline2D.from_array(np.array(points, float) + ORIGIN)


def _polygon(*bounds):
    return shapely.box(*(np.array(bounds) + np.tile(ORIGIN, 2)))


def write_map(root, dataset, location, speed_limit=12.5):
    """Lanes 1 and 2 lie side by side, and lead into a junction, where lane 3 goes on and lane 4 turns off."""

    def lane(number, group, start, end, **links):
        left, right, centre = (_line((start[0], start[1] + y), (end[0], end[1] + y)) for y in (2, -2, 0))
        return types.Lane(number, types.LaneType.SURFACE_STREET, left, right, centre, group, **links)

    def group(number, members, junction=None):
        ids = [one.object_id for one in members]
        return types.LaneGroup(number, ids, members[0].left_boundary, members[-1].right_boundary, junction)

    lanes = [
        lane(1, 1, (-20, 4), (30, 4), right_lane_id=2, speed_limit_mps=speed_limit),
        lane(2, 1, (-20, 0), (30, 0), left_lane_id=1, successor_ids=[3, 4], speed_limit_mps=float("nan")),
        lane(3, 2, (30, 0), (90, 0), predecessor_ids=[2]),
        lane(4, 3, (30, 0), (50, -15), predecessor_ids=[2]),
    ]
    # As in nuScenes, one polygon of many points covers the town. Its hole is a block of houses.
    centre = shapely.Point(ORIGIN)
    town = shapely.Polygon(centre.buffer(300, quad_segs=2000).exterior, [_polygon(5, 8, 15, 14).exterior])
    objects = [
        *lanes,
        *(group(1, lanes[:2]), group(2, lanes[2:3], 1), group(3, lanes[3:], 1)),
        types.Intersection(1, types.IntersectionType.DEFAULT, [2, 3], shapely_polygon=_polygon(30, -15, 90, 2)),
        types.Crosswalk(1, shapely_polygon=_polygon(26, -2, 29, 6)),
        types.StopZone(1, types.StopZoneType.TRAFFIC_LIGHT, shapely_polygon=_polygon(24, -2, 25, 2), lane_ids=[2]),
        types.RoadLine(1, types.RoadLineType.DASHED_WHITE, _line((-20, 2), (30, 2))),
        types.RoadEdge(1, types.RoadEdgeType.ROAD_EDGE_BOUNDARY, _line((-20, -2), (30, -2))),
        *([types.GenericDrivable(1, shapely_polygon=town)] if dataset == "nuscenes" else []),
    ]
    writer = ArrowMapWriter(True, root / "maps", root / "logs")
    writer.reset(_map_metadata(dataset, location))
    for one in objects:
        writer.write_map_object(one)
    writer.close()


def _map_metadata(dataset, location):
    return types.MapMetadata(dataset=dataset, location=location, map_has_z=False, map_is_per_log=False)


def _pose(x, y, yaw):
    return PoseSE3(*(ORIGIN + (x, y)), 600, *EulerAngles(roll=0.0, pitch=0.0, yaw=yaw).quaternion.array)


def _modalities(dataset, frame, step_us):
    """The ego's rear axle drives along a circle. The second box is there only in some frames, and changes its label."""
    time, seconds = types.Timestamp.from_us(START_US + frame * step_us), frame * step_us / 1e6
    yaw = SPEED * seconds / RADIUS
    motion = types.DynamicStateSE3(Vector3D(SPEED, 0, 0), Vector3D(0, 0, 0), Vector3D(0, 0, SPEED / RADIUS))
    axle = _pose(RADIUS * np.sin(yaw), RADIUS * (1 - np.cos(yaw)), yaw)
    yield types.EgoStateSE3.from_imu(imu_se3=axle, metadata=EGO, timestamp=time, dynamic_state_se3=motion)

    first, second, third = LABELS[dataset]
    boxes = [("a1", first, _pose(seconds**2 + 3 * seconds, 4, 0.1), Vector3D(2 * seconds + 3.25, 0, 0))]
    if 5 <= frame < 15 and frame != 9:
        boxes.insert(0, ("b2", second if frame < 12 else first, _pose(27, seconds, -3), None))
    boxes.append(("c3", third, _pose(20, -3, 0), Vector3D(0, 0, 0)))
    detections = [
        types.BoxDetectionSE3(types.BoxDetectionAttributes(label, token), BoundingBoxSE3(pose, 4, 2, 1.5), velocity)
        for token, label, pose, velocity in boxes
    ]
    yield types.BoxDetectionsSE3(detections, time, types.BoxDetectionsSE3Metadata(type(first)))
    if dataset == "nuplan":
        status = types.TrafficLightStatus.RED if frame < 8 else types.TrafficLightStatus.GREEN
        yield types.TrafficLightDetections([types.TrafficLightDetection(3, status)] * (frame > 1), time)
        route = {"route_roadblock_ids": ["1"] if frame < 10 else ["1", "3", "77"]}
        yield types.CustomModality(route, types.CustomModalityMetadata("scenario"), time)


def write_log(root, split, name, location, step_us=100_000, infers=False, boxes_every=1):
    dataset = split.split("_")[0].split("-")[0]
    config = LogWriterConfig(force_log_conversion=True, infer_ego_dynamics=infers, infer_box_dynamics=infers)
    writer = ArrowLogWriter(
        config, root / "logs", root / "sensors", sync_config=SyncConfig("ego_state_se3.timestamp_us")
    )
    about_map = _map_metadata(dataset, location) if dataset == "nuplan" else None
    writer.reset(types.LogMetadata(dataset, split, name, location, about_map))
    for frame in range(FRAMES):
        modalities = list(_modalities(dataset, frame, step_us))
        if boxes_every == 1:
            writer.write_sync(ModalitiesSync(modalities[0].timestamp, modalities))
            continue
        for modality in modalities:
            if frame % boxes_every == 0 or not isinstance(modality, types.BoxDetectionsSE3):
                writer.write_async(modality)
    writer.close()
    return root / "logs" / split / name
