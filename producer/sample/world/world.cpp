#include "producer/sample/world/world.h"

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

void World::refuse(StateRef ref) const {
  constexpr const char* fix = "one of them is not finite or is too large: repair the row, or leave its scene out";
  const auto [position, yaw] = state(ref);
  if (ref.ego && conventions().ego_is_track) {
    fail_input(
        "{}: the recording vehicle is not valid in frame {} of scene {}; use an agent dataset, or leave that scene out",
        scene_.name, ref.at, scene_.number);
  }
  if (ref.ego) {
    fail_input("{}: frames row {} has ego_translation ({}, {}) and an ego_rotation of yaw {}; {}", scene_.name,
               scene_.first_frame_row + ref.at, position.x, position.y, yaw, fix);
  }
  const Extent& extent = scene_.agents.extents[ref.at];
  fail_input("{}: agents row {} has centroid ({}, {}), extent ({}, {}) and yaw {}; {}", scene_.name, source_row(ref.at),
             position.x, position.y, extent[0], extent[1], static_cast<float>(yaw), fix);
}

std::span<const std::uint32_t> World::shapes_near(Point point, double reach) const {
  const bool has_grid = map_.grid != nullptr;
  const std::span<const std::uint32_t> in_cell = has_grid ? map_.grid->near(point) : std::span<const std::uint32_t>();
  const std::size_t candidates = has_grid ? in_cell.size() : map_.bounds.size();
  static thread_local std::vector<std::uint32_t> kept;
  kept.resize(std::max(kept.size(), candidates));
  std::uint32_t* const near = kept.data();
  // Each candidate is written, and counts only if it is near. With no branch on the bounds, their cache misses overlap.
  std::size_t count = 0;
  for (std::uint32_t i = 0; i < candidates; ++i) {
    const std::uint32_t shape = has_grid ? in_cell[i] : i;
    const Bounds& bounds = map_.bounds[shape];
    near[count] = shape;
    count += int{point.x > bounds.min_x - reach} & int{point.x < bounds.max_x + reach} &
             int{point.y > bounds.min_y - reach} & int{point.y < bounds.max_y + reach};
  }
  return {near, count};
}

ActiveFaces World::active_faces(std::uint64_t frame) const {
  const Rows faces = rows_of(scene_.face_starts, place_of(frame));
  return ActiveFaces(scene_.active_faces.subspan(faces.begin, faces.size()));
}

void World::refuse_frame(std::uint64_t frame) const {
  fail(ErrorKind::internal, "a sample asked for frame {} of scene {}, which its World does not hold", frame,
       scene_.number);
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
