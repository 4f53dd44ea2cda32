#include "consumer/dataset/vector_samples.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "common/config/object_types.h"
#include "consumer/dataset/dataset_impl.h"

namespace rasterfeed {
namespace {

bool allows(const std::vector<ObjectType>& types, AgentClass agent_class) {
  return types.empty() || std::ranges::count(types, object_type_of(agent_class)) > 0;
}

AgentClass class_of_recording_vehicle(const Scenes& scenes, std::uint64_t scene) {
  const Rows frames = scenes.scene_frames[scene];
  for (std::uint64_t frame = frames.begin; frame < frames.end; ++frame) {
    if (!std::isnan(scenes.frame_ego[frame].x)) return ego_class(scenes, {scene, frame});
  }
  return AgentClass::car;
}

}  // namespace

std::optional<std::vector<std::uint64_t>> mtr_centres(const OpenSource& source, std::span<const std::uint64_t> rows) {
  const MtrConfig& mtr = source.spec.config.mtr;
  const auto is_among = [&source](const std::vector<ObjectType>& types) {
    return [&source, &types](std::uint64_t row) { return allows(types, source.scenes.agent_class[row]); };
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

std::optional<std::vector<std::uint64_t>> mtr_ego_frames(const OpenSource& source) {
  const MtrConfig& mtr = source.spec.config.mtr;
  const Scenes& scenes = source.scenes;
  // Reading the vehicle's class touches every scene, so it is done only if the user has narrowed the types.
  const bool asks_for_types =
      !mtr.object_type.empty() || mtr.filter_info_by_object_type != MtrConfig{}.filter_info_by_object_type;
  if (!asks_for_types && mtr.sample_interval == 1) return std::nullopt;
  std::vector<std::uint64_t> kept;
  for (std::uint64_t scene = 0; scene < scenes.scene_frames.size(); scene += mtr.sample_interval) {
    const AgentClass found = asks_for_types ? class_of_recording_vehicle(scenes, scene) : AgentClass::car;
    if (!allows(mtr.filter_info_by_object_type, found) || !allows(mtr.object_type, found)) continue;
    for (auto [frame, end] = scenes.scene_frames[scene]; frame < end; ++frame) kept.push_back(frame);
  }
  if (kept.size() == scenes.frame_ego.size()) return std::nullopt;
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
