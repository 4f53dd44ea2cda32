#include "producer/sample/box_painter.h"

#include "producer/sample/numpy_math.h"

namespace rasterfeed {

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
  // l5kit takes out the subject's first row and its exact copies. Other rows of the same track stay in.
  std::optional<Box> own;
  for (std::size_t i = 0; i < tracks.size(); ++i) {
    if (!(probabilities[i] > threshold_)) continue;
    const Box box{centroids[i], extents[i][0], extents[i][1], yaws[i]};
    if (tracks[i] == subject.track && (!own || *own == box)) {
      own = box;
      continue;
    }
    if (classes != all_classes && (classes & mask_of(agent_classes[i])) == 0) continue;
    if (!is_off_image(box) && !view_.change.drops(tracks[i]) && !add(box)) refuse_row(scenes, false, begin + i);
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
  for (auto at = tracks.begin(); (at = std::find(at, tracks.end(), view_.subject.track)) != tracks.end(); ++at) {
    const std::uint64_t row = begin + (at - tracks.begin());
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
  return beyond > reach && std::isfinite(x + y);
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
