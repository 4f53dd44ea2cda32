#include "producer/sample/world/world.h"

#include <bit>
#include <cwchar>

#include "common/base/fail.h"

namespace rasterfeed {

std::optional<std::uint64_t> World::find_row(std::uint32_t track, Rows rows) const {
  static_assert(sizeof(wchar_t) == sizeof track, "wmemchr is the C library's vector search for 32 bits");
  if (rows.size() == 0) return std::nullopt;
  const auto* tracks = reinterpret_cast<const wchar_t*>(scene_.agents.tracks.data());
  const wchar_t* found = std::wmemchr(tracks + rows.begin, static_cast<wchar_t>(track), rows.size());
  return found == nullptr ? std::nullopt : std::optional<std::uint64_t>(found - tracks);
}

std::uint64_t World::track_id(std::uint32_t track) const {
  if (track >= scene_.track_ids.size()) {
    fail_system("{}: scene {} has no track {}, so its store is damaged; delete it", scene_.name, scene_.number, track);
  }
  return scene_.track_ids[track];
}

std::string World::describe_row(std::uint64_t row) const {
  if (source_row(row) != SceneArrays::no_row)
    return fmt::format("{}: agents row {}", scene_.name, details().rows_before_part + source_row(row));
  return fmt::format("{}: the given state of track {}", scene_.name, track_id(scene_.agents.tracks[row]));
}

void World::refuse(StateRef ref) const {
  constexpr const char* fix = "one of them is not finite or is too large: repair the row, or leave its scene out";
  const auto [position, yaw] = state(ref);
  if (ref.ego && conventions().ego_is_track) {
    fail_input("{}: the ego is not valid in frame {} of scene {}; use an agent dataset, or leave that scene out",
               scene_.name, ref.at, scene_.number);
  }
  if (ref.ego) {
    fail_input("{}: frames row {} has ego_translation ({}, {}) and an ego_rotation of yaw {}; {}", scene_.name,
               scene_.first_frame_row + ref.at, position.x, position.y, yaw, fix);
  }
  const Extent& extent = scene_.agents.extents[ref.at];
  fail_input("{} has centroid ({}, {}), extent ({}, {}) and yaw {}; {}", describe_row(ref.at), position.x, position.y,
             extent[0], extent[1], static_cast<float>(yaw), fix);
}

std::optional<std::uint64_t> World::agent_row_of(StateRef ref) const {
  if (!ref.ego) return ref.at;
  return scene_.ego_track == no_track ? std::nullopt : find_row(scene_.ego_track, rows_in(ref.at));
}

std::optional<std::uint64_t> World::stored_row_of(StateRef ref) const {
  const std::optional<std::uint64_t> row = agent_row_of(ref);
  return row ? stored_row(*row) : std::nullopt;
}

double World::z_of(StateRef ref) const {
  if (ref.ego && !conventions().ego_is_track) return ego_pose(ref.at).z;
  const std::optional<std::uint64_t> row = agent_row_of(ref);
  if (!row) return NAN;
  // An agent that was moved is still about as high as it was recorded.
  const std::uint64_t source =
      scene_.source_rows.empty() ? source_row(*row) : scene_.source_rows[*row] & ~SceneArrays::moved;
  const std::uint64_t stored = source - details().first_row;
  return stored < details().z.size() ? details().z[stored] : NAN;
}

Velocity World::velocity_of(StateRef ref) const {
  const std::uint64_t row = stored_row_of(ref).value_or(UINT64_MAX);
  return row < details().velocities.size() ? details().velocities[row] : Velocity{};
}

Velocity World::entry_velocity_of(StateRef ref) const {
  if (!conventions().ego_is_track) return {};
  if (!scene_.entry_velocities) return velocity_of(ref);
  const std::uint64_t row = stored_row_of(ref).value_or(UINT64_MAX);
  const auto found = std::ranges::lower_bound(*scene_.entry_velocities, row, {}, &EntryVelocity::row);
  return found != scene_.entry_velocities->end() && found->row == row ? found->velocity : Velocity{};
}

std::int64_t World::value_of(const Attribute& attribute, StateRef ref) const {
  std::uint64_t place = 0;
  if (attribute.kind.scope == AttributeScope::track) place = ref.ego ? scene_.ego_track : scene_.agents.tracks[ref.at];
  if (attribute.kind.scope == AttributeScope::state) place = stored_row_of(ref).value_or(UINT64_MAX);
  return place < attribute.values.size() ? attribute.values[place] : no_value;
}

double World::number_of(const Attribute& attribute, StateRef ref) const {
  const std::int64_t value = value_of(attribute, ref);
  if (value == no_value) return NAN;
  return attribute.kind.type == AttributeType::real ? std::bit_cast<double>(value) : static_cast<double>(value);
}

FaceColour World::feature_light(std::uint32_t lane, const ActiveFaces& active) const {
  FaceColour light = FaceColour::none;
  for (auto [face, end] = features().faces_of(lane); face < end; ++face) {
    const FaceColour colour = features().face_colours[face];
    if (colour <= FaceColour::red && active.contains(features().face_ids[face])) light = std::max(light, colour);
  }
  return light;
}

std::span<const std::uint32_t> World::shapes_near(Point point, double reach) const {
  static thread_local std::vector<std::uint32_t> scratch;
  return items_near(map_.bounds, map_.grid, point, reach, scratch);
}

ActiveFaces World::active_faces(std::uint64_t frame) const {
  const Rows faces = rows_of(scene_.face_starts, place_of(frame));
  return ActiveFaces(scene_.active_faces.subspan(faces.begin, faces.size()));
}

void World::refuse_frame(std::uint64_t frame) const {
  fail(ErrorKind::internal, "a sample asked for frame {} of scene {}, which its World does not hold; see Format::needs",
       frame, scene_.number);
}

FaceColour World::colour_of(std::uint64_t face, std::uint32_t lane) const {
  const FaceColour colour = map_.face_colours[face];
  if (colour == FaceColour::none || colour > FaceColour::red) {
    fail_input(
        "{}: the lane at ({:.0f}, {:.0f}) has an active face in traffic_controls that is not red, yellow or "
        "green; use the map that belongs to the scenes, or set disable_traffic_light_faces",
        map_.name, map_.bounds[lane].min_x, map_.bounds[lane].min_y);
  }
  return colour;
}

}  // namespace rasterfeed
