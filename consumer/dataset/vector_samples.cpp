#include "consumer/dataset/vector_samples.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "common/base/limits.h"
#include "common/config/object_types.h"

namespace rasterfeed {
namespace {

std::size_t tracks_in_history(const OpenSource& source, std::uint64_t scene, std::uint64_t present) {
  const Scenes& scenes = source.scenes;
  const Config& config = source.spec.config;
  std::vector<bool> seen(scenes.scene_tracks[scene].size());
  const std::uint64_t before = std::min(present, history_frames(config));
  for (std::uint64_t back = 0; back <= before; back += config.history_step_size) {
    const Rows rows = scenes.frame_agents[scenes.scene_frames[scene].begin + present - back];
    for (const std::uint32_t track : scenes.agent_track.rows(rows.begin, rows.end)) {
      if (track < seen.size()) seen[track] = true;
    }
  }
  return std::ranges::count(seen, true);
}

}  // namespace

int room_for_mtr_objects(const OpenSource& source) {
  if (!source.scenarios) return 0;
  std::size_t most = 0;
  for (std::uint64_t scene = 0; scene < source.scenes.scene_frames.size(); ++scene) {
    const std::size_t tracks = source.scenes.scene_tracks[scene].size();
    if (tracks <= most) continue;
    const std::uint32_t present = source.scenarios->scene_present[scene];
    // A long log has many more tracks than any one moment of it.
    const std::size_t without_present = std::min<std::size_t>(tracks, mtr_objects(Config{}));
    most = std::max(most, present == no_frame ? without_present : tracks_in_history(source, scene, present));
  }
  constexpr std::size_t unit = 32;  // Similar datasets then mostly agree, and can be joined.
  return static_cast<int>(std::clamp<std::size_t>((most + unit - 1) / unit * unit, unit, limits::vector_elements));
}

std::optional<std::vector<std::uint64_t>> mtr_centres(const OpenSource& source, std::span<const std::uint64_t> rows) {
  const MtrConfig& mtr = source.spec.config.mtr;
  const auto is_among = [&source](const std::vector<ObjectType>& types) {
    return [&source, &types](std::uint64_t row) {
      return types.empty() || std::ranges::count(types, object_type_of(source.scenes.agent_class[row])) > 0;
    };
  };
  std::vector<std::uint64_t> kept;
  for (auto first = rows.begin(); first != rows.end();) {
    const std::uint64_t scene = source.scenes.scene_agents.owner_of(*first);
    const auto end = std::lower_bound(first + 1, rows.end(), source.scenes.scene_agents[scene].end);
    if (scene % mtr.sample_interval == 0 && std::any_of(first, end, is_among(mtr.filter_info_by_object_type))) {
      std::copy_if(first, end, std::back_inserter(kept), is_among(mtr.object_type));
    }
    first = end;
  }
  if (kept.size() == rows.size()) return std::nullopt;
  return kept;
}

void require_attributes(const OpenSource& source) {
  constexpr std::array<std::string_view, 3> owners = {"scene", "track", "state"};
  const std::string& path = source.request.source;
  for (const AttributeKey& key : source.spec.config.attributes) {
    std::vector<std::string> names;
    for (std::uint64_t i = 0; source.details && i < source.details->attribute_name.size(); ++i) {
      names.push_back(source.details->attribute_name[i]);
    }
    const auto found = std::ranges::find(names, key.name);
    if (found == names.end()) {
      names.resize(std::min<std::size_t>(names.size(), 20));
      fail_input("{}: it has no attribute '{}'; take that out of sample_params.attributes{}{}", path, key.name,
                 names.empty() ? "" : ", or choose from ", fmt::join(names, ", "));
    }
    const AttributeKind kind = source.details->attribute_kind[found - names.begin()];
    if (const std::string_view owner = owners.at(static_cast<std::size_t>(kind.scope));
        owner != owners[static_cast<std::size_t>(key.owner)]) {
      fail_input("{}: the attribute {} belongs to each {}; list it under sample_params.attributes.{}", path, key.name,
                 owner, owner);
    }
    if (kind.type == AttributeType::text) {
      fail_input(
          "{}: the attribute {} is text, and a key holds numbers; store it as a number, or read it from the scene's "
          "tables",
          path, key.name);
    }
    if (kind.type == AttributeType::real && key.dtype != DType::float32 && key.dtype != DType::float64) {
      fail_input("{}: the attribute {} has fractions; ask for float32 or float64 in sample_params.attributes", path,
                 key.name);
    }
  }
}

}  // namespace rasterfeed
