#include "consumer/dataset/format_checks.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "consumer/dataset/dataset_impl.h"

namespace rasterfeed {
namespace {

std::vector<bool> kept_by_formats(const OpenSource& source, std::uint64_t scene, std::span<const AgentClass> subjects) {
  std::vector<bool> kept(subjects.size(), true);
  for (const auto& format : source.formats.chosen()) format->select(scene, subjects, kept);
  return kept;
}

AgentClass class_of_scene_ego(const Scenes& scenes, std::uint64_t scene) {
  const Rows frames = scenes.scene_frames[scene];
  for (std::uint64_t frame = frames.begin; frame < frames.end; ++frame) {
    if (!std::isnan(scenes.frame_ego[frame].x)) return ego_class(scenes, {scene, frame});
  }
  return AgentClass::car;
}

}  // namespace

bool selects(const OpenSource& source, bool ego) {
  return std::ranges::any_of(source.formats.chosen(), [ego](const auto& format) { return format->selects(ego); });
}

std::optional<std::vector<std::uint64_t>> allowed_agents(const OpenSource& source,
                                                         std::span<const std::uint64_t> rows) {
  if (!selects(source, false)) return std::nullopt;
  const Scenes& scenes = source.scenes;
  std::vector<std::uint64_t> kept;
  std::vector<AgentClass> classes;
  for (auto first = rows.begin(); first != rows.end();) {
    const std::uint64_t scene = scenes.scene_agents.owner_of(*first);
    const auto end = std::lower_bound(first + 1, rows.end(), scenes.scene_agents[scene].end);
    classes.clear();
    for (const std::uint64_t row : std::span(first, end)) classes.push_back(scenes.agent_class[row]);
    for (const bool is_kept : kept_by_formats(source, scene, classes)) {
      if (is_kept) kept.push_back(*first);
      ++first;
    }
  }
  if (kept.size() == rows.size()) return std::nullopt;
  return kept;
}

std::optional<std::vector<std::uint64_t>> allowed_ego_frames(const OpenSource& source) {
  if (!selects(source, true)) return std::nullopt;
  const Scenes& scenes = source.scenes;
  std::vector<std::uint64_t> kept;
  for (std::uint64_t scene = 0; scene < scenes.scene_frames.size(); ++scene) {
    if (!kept_by_formats(source, scene, std::array{class_of_scene_ego(scenes, scene)})[0]) continue;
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
