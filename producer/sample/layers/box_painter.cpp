#include "producer/sample/layers/box_painter.h"

#include "producer/sample/world/numpy_math.h"

namespace rasterfeed {

namespace {

/// The frame before is mostly the next to be drawn, and its rows end where these begin.
template <typename... Row>
void prefetch_before(std::span<const Row>... columns) {
  const auto each = [](std::span<const std::byte> bytes) {
    const auto first = reinterpret_cast<std::uintptr_t>(bytes.data());
    for (std::size_t back = 64; back <= bytes.size(); back += 64)
      __builtin_prefetch(reinterpret_cast<void*>(first - back));
  };
  (each(std::as_bytes(columns)), ...);
}

}  // namespace

void BoxPainter::add_others(std::uint64_t frame, ClassMask classes, Colour colour) {
  const Scenes& scenes = view_.scenes;
  const Subject& subject = view_.subject;
  colour_ = colour;
  fill_ = list_.new_fill();
  const auto [begin, end] = scenes.frame_agents[frame];
  const auto centroids = scenes.agent_centroid.rows(begin, end);
  const auto extents = scenes.agent_extent.rows(begin, end);
  const auto yaws = scenes.agent_yaw.rows(begin, end);
  const auto probabilities = scenes.agent_probability.rows(begin, end);
  const auto tracks = scenes.agent_track.rows(begin, end);
  const auto agent_classes =
      classes == all_classes ? std::span<const AgentClass>() : scenes.agent_class.rows(begin, end);
  prefetch_before(centroids, extents, yaws, probabilities, tracks);
  // Which rows pass and which lie on the image is too random for a branch, so they are sifted without one.
  static thread_local std::vector<std::uint32_t> kept;
  kept.resize(std::max(kept.size(), tracks.size()));
  std::uint32_t* const rows = kept.data();
  std::size_t passing = 0;
  for (std::uint32_t i = 0; i < tracks.size(); ++i) {
    rows[passing] = i;
    passing += probabilities[i] > threshold_ ? 1 : 0;
  }
  const auto box_at = [&](std::size_t i) { return Box{centroids[i], extents[i][0], extents[i][1], yaws[i]}; };
  // l5kit takes out the subject's first row and its exact copies. Other rows of the same track stay in.
  std::optional<Box> own;
  std::size_t shown = 0;
  for (const std::uint32_t i : std::span(rows, passing)) {
    if (tracks[i] == subject.track && (!own || *own == box_at(i))) {
      own = box_at(i);
      continue;
    }
    rows[shown] = i;
    shown += is_off_image(box_at(i)) ? 0 : 1;
  }
  for (const std::uint32_t i : std::span(rows, shown)) {
    if (classes != all_classes && (classes & mask_of(agent_classes[i])) == 0) continue;
    if (!view_.change.drops(tracks[i]) && !add(box_at(i))) refuse_row(scenes, false, begin + i);
  }
  const bool vehicle_is_apart = !subject.ego && !scenes.scene_ego_track;
  if (vehicle_is_apart && (classes & mask_of(AgentClass::car)) != 0 && !view_.change.drops(no_track))
    add_vehicle(frame);
}

void BoxPainter::add_subject(std::uint64_t frame, Colour colour) {
  const Scenes& scenes = view_.scenes;
  colour_ = colour;
  fill_ = list_.new_fill();
  if (view_.subject.ego) return add_vehicle(frame);
  const auto [begin, end] = scenes.frame_agents[frame];
  const auto tracks = scenes.agent_track.rows(begin, end);
  for (std::size_t at = 0; (at += find_track(tracks.subspan(at), view_.subject.track)) < tracks.size(); ++at) {
    const std::uint64_t row = begin + at;
    if (!(scenes.agent_probability[row] > threshold_)) continue;
    const Extent& extent = scenes.agent_extent[row];
    const Box box{scenes.agent_centroid[row], extent[0], extent[1], scenes.agent_yaw[row]};
    if (!is_off_image(box) && !add(box)) refuse_row(scenes, false, row);
  }
}

void BoxPainter::add_vehicle(std::uint64_t frame) {
  const EgoPose& pose = view_.scenes.frame_ego[frame];
  const auto& extent = view_.subject.vehicle_extent;
  const Box box{{pose.x, pose.y}, float(extent[0]), float(extent[1]), static_cast<float>(pose.yaw)};
  if (!is_off_image(box) && !add(box)) refuse_row(view_.scenes, true, frame);
}

inline bool BoxPainter::is_off_image(const Box& box) const {
  const double scale = std::abs(matrix_[0][0]) + std::abs(matrix_[0][1]);
  const double reach = (std::abs(box.length) + std::abs(box.width)) * 0.5 * scale + 4;
  const double x = apply(matrix_, 0, box.centre.x, box.centre.y);
  const double y = apply(matrix_, 1, box.centre.x, box.centre.y);
  const double beyond = std::max(std::max(-x, x - list_.width()), std::max(-y, y - list_.height()));
  return (int{beyond > reach} & int{std::isfinite(x + y)}) != 0;
}

bool BoxPainter::add(const Box& box) {
  constexpr double corners[4][2] = {{-0.5, -0.5}, {-0.5, 0.5}, {0.5, 0.5}, {0.5, -0.5}};
  const auto [cosine, sine] = numpy_turn(box.yaw);
  const std::uint32_t first = list_.add_points(5);
  std::int32_t* xs = list_.x() + first;
  std::int32_t* ys = list_.y() + first;
  for (int i = 0; i < 4; ++i) {
    const double along = corners[i][0] * box.length;
    const double across = corners[i][1] * box.width;
    const double world_x = (along * cosine - across * sine) + box.centre.x;
    const double world_y = (along * sine + across * cosine) + box.centre.y;
    const double x = apply(matrix_, 0, world_x, world_y) * (1 << subpixel_bits);
    const double y = apply(matrix_, 1, world_x, world_y) * (1 << subpixel_bits);
    if (!(std::abs(x) < most_coordinate && std::abs(y) < most_coordinate)) return false;
    xs[i + 1] = static_cast<std::int32_t>(x);
    ys[i + 1] = static_cast<std::int32_t>(y);
  }
  xs[0] = xs[4];
  ys[0] = ys[4];
  const auto least = [](const std::int32_t* v) { return std::min(std::min(v[0], v[1]), std::min(v[2], v[3])); };
  const auto most = [](const std::int32_t* v) { return std::max(std::max(v[0], v[1]), std::max(v[2], v[3])); };
  list_.add_path(first, 5, colour_, overlap_ == Overlap::empty ? fill_ : list_.new_fill(),
                 DrawList::box_around(least(xs), least(ys), most(xs), most(ys)));
  return true;
}

}  // namespace rasterfeed
