#include "common/sample/record.h"

#include <cstddef>
#include <utility>

namespace rasterfeed {

RecordLayout::RecordLayout(const Config& config)
    : future_steps(config.future_num_frames), history_steps(config.history_num_frames), bytes(sizeof(RecordHead)) {
  const auto floats = [this](int count) { return std::exchange(bytes, bytes + count * sizeof(float)); };
  const auto trajectory = [&](int poses, int velocities) {
    return TrajectoryOffsets{floats(poses * 2), floats(poses), floats(velocities * 2), floats(poses),
                             floats(poses * 2)};
  };
  future = trajectory(future_steps, future_steps);
  history = trajectory(history_steps + 1, history_steps);
  bytes = (bytes + 63) / 64 * 64;
}

std::vector<Field> RecordLayout::fields(bool ego) const {
  std::vector<Field> all;
  const auto add = [&all](std::string_view key, DType dtype, std::vector<std::int64_t> shape, std::size_t offset) {
    std::size_t size = size_of(dtype);
    for (const std::int64_t length : shape) size *= length;
    all.push_back({key, dtype, std::move(shape), offset, size});
  };
  using enum DType;
  add("frame_index", int64, {}, offsetof(RecordHead, frame_index));
  add("target_positions", float32, {future_steps, 2}, future.positions);
  add("target_yaws", float32, {future_steps, 1}, future.yaws);
  add("target_velocities", float32, {future_steps, 2}, future.velocities);
  add("target_availabilities", float32, {future_steps}, future.availabilities);
  add("history_positions", float32, {history_steps + 1, 2}, history.positions);
  add("history_yaws", float32, {history_steps + 1, 1}, history.yaws);
  add("history_velocities", float32, {history_steps, 2}, history.velocities);
  add("history_availabilities", float32, {history_steps + 1}, history.availabilities);
  add("world_to_image", float64, {3, 3}, offsetof(RecordHead, raster_from_world));
  add("raster_from_agent", float64, {3, 3}, offsetof(RecordHead, raster_from_agent));
  add("raster_from_world", float64, {3, 3}, offsetof(RecordHead, raster_from_world));
  add("agent_from_world", float64, {3, 3}, offsetof(RecordHead, agent_from_world));
  add("world_from_agent", float64, {3, 3}, offsetof(RecordHead, world_from_agent));
  add("centroid", float64, {2}, offsetof(RecordHead, centroid));
  add("yaw", float64, {}, offsetof(RecordHead, yaw));
  add("extent", ego ? float64 : float32, {3},
      ego ? offsetof(RecordHead, ego_extent) : offsetof(RecordHead, agent_extent));
  add("history_extents", float32, {history_steps + 1, 2}, history.extents);
  add("future_extents", float32, {future_steps, 2}, future.extents);
  if (history_steps > 0) add("curr_speed", float32, {}, offsetof(RecordHead, curr_speed));
  add("scene_index", int64, {}, offsetof(RecordHead, scene_index));
  add("host_id", uint8, {host_id_bytes}, offsetof(RecordHead, host_id));
  add("timestamp", int64, {}, offsetof(RecordHead, timestamp));
  add("track_id", int64, {}, offsetof(RecordHead, track_id));
  return all;
}

}  // namespace rasterfeed
