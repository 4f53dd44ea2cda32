#include "producer/sources/lyft/agent_selection.h"

#include <charconv>
#include <cmath>
#include <numbers>

#include "common/base/fail.h"
#include "producer/sources/formats/zarr_array.h"
#include "producer/sources/store/in_order.h"

namespace rasterfeed {
namespace {

constexpr double most_metres_from_ego = 50;
constexpr double most_degrees_a_frame = 30;
constexpr double most_area_ratio = 1.1;
constexpr double least_area = 0.01;
constexpr std::uint64_t scenes_a_task = 8;

bool turns_smoothly(float yaw_before, float yaw) {
  constexpr double pi = std::numbers::pi;
  double turn = std::fmod(static_cast<double>(yaw - yaw_before) + pi, 2 * pi);
  if (turn < 0) turn += 2 * pi;
  return std::abs(turn - pi) * 180 / pi < most_degrees_a_frame;
}

bool keeps_its_size(const Extent& before, const Extent& now) {
  const float first = before[0] * before[1];
  const float second = now[0] * now[1];
  if (first < least_area || second < least_area) return false;
  return (first > second ? first / second : second / first) < most_area_ratio;
}

/// Checksums show that each column is as it was written, and not that the columns belong together.
void require_agreeing_columns(const Scenes& scenes, std::uint64_t scene) {
  const Rows frames = scenes.scene_frames[scene];
  const Rows agents = scenes.scene_agents[scene];
  const std::uint64_t tracks = scenes.scene_tracks[scene].size();
  const auto is_known = [tracks](std::uint32_t track) { return track < tracks; };
  bool agree = tracks <= scenes.track_id.size() && frames.begin <= frames.end &&
               std::ranges::all_of(scenes.agent_track.rows(agents.begin, agents.end), is_known);
  for (std::uint64_t frame = frames.begin; agree && frame < frames.end; ++frame) {
    const Rows own = scenes.frame_agents[frame];
    agree = agents.begin <= own.begin && own.begin <= own.end && own.end <= agents.end;
  }
  if (!agree) {
    fail_system("{}: the columns of its store disagree on scene {}; delete the store, and it is rebuilt",
                scenes.folder.source(), scene);
  }
}

std::vector<Reach> compute_reach(const Scenes& scenes, std::uint64_t scene, float threshold) {
  constexpr std::size_t nothing = SIZE_MAX;
  struct LatestRow {
    std::size_t row = nothing;
    std::uint64_t frame = 0;
  };
  const auto [begin, end] = scenes.scene_agents[scene];
  const auto centroid = scenes.agent_centroid.rows(begin, end);
  const auto extent = scenes.agent_extent.rows(begin, end);
  const auto yaw = scenes.agent_yaw.rows(begin, end);
  const auto probability = scenes.agent_probability.rows(begin, end);
  const auto track = scenes.agent_track.rows(begin, end);
  std::vector<LatestRow> latest(scenes.scene_tracks[scene].size());
  std::vector<std::size_t> predecessor(end - begin, nothing);
  std::vector<Reach> reach(end - begin);

  const Rows frames = scenes.scene_frames[scene];
  for (std::uint64_t frame = frames.begin; frame < frames.end; ++frame) {
    const EgoPose& ego = scenes.frame_ego[frame];
    const Rows agents = scenes.frame_agents[frame];
    for (std::size_t row = agents.begin - begin; row < agents.end - begin; ++row) {
      const double dx = ego.x - centroid[row].x;
      const double dy = ego.y - centroid[row].y;
      const bool passes = probability[row] > threshold && std::sqrt(dx * dx + dy * dy) < most_metres_from_ego;
      const LatestRow before = std::exchange(latest[track[row]], passes ? LatestRow{row, frame} : LatestRow{});
      if (passes && before.row != nothing && before.frame + 1 == frame && turns_smoothly(yaw[before.row], yaw[row]) &&
          keeps_its_size(extent[before.row], extent[row])) {
        predecessor[row] = before.row;
        reach[row].past = reach[before.row].past + 1;
      }
    }
  }
  for (std::size_t row = reach.size(); row-- > 0;) {
    if (predecessor[row] != nothing) reach[predecessor[row]].future = reach[row].future + 1;
  }
  return reach;
}

/// A mask in its zarr.
struct ZarrMask {
  explicit ZarrMask(const fs::path& folder) : array(folder) {
    if (array.rows() == ZarrArray(folder.parent_path().parent_path() / "agents").rows()) return;
    fail_input("{}: its {} rows do not match the agents table; delete this mask, and the selection is computed",
               folder.string(), array.rows());
  }

  std::vector<Reach> read(ZarrArray::Cursor& cursor, Rows rows) const {
    const auto frames = [&](std::uint64_t row, int side) {
      return static_cast<std::int32_t>(std::clamp<std::int64_t>(field.integer(cursor[row], side), -1, INT32_MAX));
    };
    std::vector<Reach> reach;
    for (std::uint64_t row = rows.begin; row < rows.end; ++row) reach.push_back({frames(row, 0), frames(row, 1)});
    return reach;
  }

  ZarrArray array;
  ZarrField field = array.integers("", 2);
};

Rows candidates_of(const Scenes& scenes, std::uint64_t scene, std::uint64_t chop_frames) {
  if (chop_frames == 0) return scenes.scene_agents[scene];
  const Rows frames = scenes.scene_frames[scene];
  if (frames.size() < chop_frames) {
    fail_input("{}: scene {} has {} frames, so it cannot be chopped after {}; chop earlier", scenes.folder.source(),
               scene, frames.size(), chop_frames);
  }
  return scenes.frame_agents[frames.begin + chop_frames - 1];
}

}  // namespace

std::map<double, fs::path> find_stored_masks(const fs::path& zarr) {
  std::map<double, fs::path> masks;
  // Python prints the shortest form, so "0.5" wins over a copy named "0.50".
  for (const std::string& name : names_in(zarr / "agents_mask")) {
    double value = NAN;
    const bool is_number =
        std::from_chars(name.data(), name.data() + name.size(), value).ptr == name.data() + name.size();
    if (is_number && std::isfinite(value)) masks.try_emplace(value, zarr / "agents_mask" / name);
  }
  return masks;
}

void convert_mask(const fs::path& stored_mask, ColumnWriter& writer) {
  constexpr std::uint64_t step = 1 << 16;
  const ZarrMask mask(stored_mask);
  ZarrArray::Cursor cursor(mask.array);
  for (std::uint64_t row = 0; row <= mask.array.rows(); row += step) {
    note_progress();
    writer.append("agent_reach", mask.read(cursor, {row, std::min(row + step, mask.array.rows())}));
  }
}

void select_agents(const Scenes& scenes, const std::optional<fs::path>& stored_mask, const SelectionRule& rule,
                   ColumnWriter& writer) {
  const bool is_packed = stored_mask && is_file(*stored_mask);
  const std::optional<Mask> packed(is_packed ? stored_mask : std::nullopt);
  const std::optional<ZarrMask> in_zarr(is_packed ? std::nullopt : stored_mask);
  const std::uint64_t count = scenes.scene_frames.size();
  const auto select = [&](std::size_t task) {
    std::optional<ZarrArray::Cursor> cursor;
    if (in_zarr) cursor.emplace(in_zarr->array);
    const auto reach_in = [&](std::uint64_t scene, Rows agents) {
      if (in_zarr) return in_zarr->read(*cursor, agents);
      if (!packed) return compute_reach(scenes, scene, static_cast<float>(rule.threshold));
      const auto rows = packed->agent_reach.rows(agents);
      return std::vector<Reach>(rows.begin(), rows.end());
    };
    std::vector<std::uint64_t> selected;
    for (std::uint64_t scene = task * scenes_a_task; scene < std::min(count, (task + 1) * scenes_a_task); ++scene) {
      require_agreeing_columns(scenes, scene);
      const Rows agents = scenes.scene_agents[scene];
      const std::vector<Reach> reach = reach_in(scene, agents);
      const Rows candidates = candidates_of(scenes, scene, rule.chop_frames);
      for (std::uint64_t row = candidates.begin; row < candidates.end; ++row) {
        const std::int64_t past = reach[row - agents.begin].past;
        const std::int64_t future = reach[row - agents.begin].future;
        if (past >= rule.min_frame_history && future >= rule.min_frame_future) selected.push_back(row);
      }
    }
    // The pages of some earlier scenes are released too, because a page fault also maps the pages around it.
    const std::uint64_t first = (std::max<std::uint64_t>(task, 2) - 2) * scenes_a_task;
    for (std::uint64_t scene = first; scene < std::min(count, (task + 1) * scenes_a_task); ++scene)
      scenes.advise(Paging::let_go, scene);
    return selected;
  };
  const auto append = [&writer](const std::vector<std::uint64_t>& rows) { writer.append("agent_row", rows); };
  append({});
  make_in_order("selecting agents", (count + scenes_a_task - 1) / scenes_a_task, select, append);
}

}  // namespace rasterfeed
