#include "producer/sample/box_layers.h"

#include "producer/sample/numpy_math.h"

namespace rasterfeed {
namespace {

constexpr Colour box_colour = 255;

struct Box {
  Point centre;
  float length, width, yaw;
  bool operator==(const Box&) const = default;
};

std::uint32_t bit_of(AgentClass agent_class) { return 1U << (static_cast<unsigned>(agent_class) & 31); }

/// One frame's agents.
struct Agents {
  Agents(const Scenes& scenes, Rows rows)
      : first_row(rows.begin),
        centroid(scenes.agent_centroid.rows(rows.begin, rows.end)),
        extent(scenes.agent_extent.rows(rows.begin, rows.end)),
        yaw(scenes.agent_yaw.rows(rows.begin, rows.end)),
        probability(scenes.agent_probability.rows(rows.begin, rows.end)),
        track(scenes.agent_track.rows(rows.begin, rows.end)),
        agent_class(scenes.agent_class.rows(rows.begin, rows.end)) {}

  Box box(std::size_t i) const { return {centroid[i], extent[i][0], extent[i][1], yaw[i]}; }

  std::uint64_t first_row;
  std::span<const Point> centroid;
  std::span<const Extent> extent;
  std::span<const float> yaw, probability;
  std::span<const std::uint32_t> track;
  std::span<const AgentClass> agent_class;
};

/// The boxes of one channel. They are one fill, so an overlap stays empty, as in l5kit.
class Channel {
 public:
  Channel(const Scenes& scenes, const Matrix<3>& picture_from_world, DrawList& list)
      : scenes_(scenes), matrix_(picture_from_world), list_(list), fill_(list.new_fill()) {
    list.begin_layer(1, 0);
  }

  void add_agent(const Agents& agents, std::size_t i) {
    if (!add(agents.box(i))) refuse_row(scenes_, false, agents.first_row + i);
  }

  void add_ego(std::uint64_t frame) {
    const EgoPose& pose = scenes_.frame_ego[frame];
    if (!add({{pose.x, pose.y}, float(ego_extent[0]), float(ego_extent[1]), static_cast<float>(pose.yaw)})) {
      refuse_row(scenes_, true, frame);
    }
  }

 private:
  bool is_off_image(const Box& box) const {
    const double scale = std::abs(matrix_[0][0]) + std::abs(matrix_[0][1]);
    const double reach = (std::abs(box.length) + std::abs(box.width)) * 0.5 * scale + 4;
    const double x = apply(matrix_, 0, box.centre.x, box.centre.y);
    const double y = apply(matrix_, 1, box.centre.x, box.centre.y);
    const double beyond = std::max(std::max(-x, x - list_.width()), std::max(-y, y - list_.height()));
    return beyond > reach && std::isfinite(x + y);
  }

  /// False if a corner is beyond the draw list's range.
  bool add(const Box& box) {
    if (is_off_image(box)) return true;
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
    list_.add_path(first, 5, box_colour, fill_, DrawList::box_around(least(xs), least(ys), most(xs), most(ys)));
    return true;
  }

  const Scenes& scenes_;
  const Matrix<3>& matrix_;
  DrawList& list_;
  std::uint32_t fill_;
};

}  // namespace

BoxLayers::BoxLayers(const Config& config)
    : threshold_(static_cast<float>(config.filter_agents_threshold)), render_ego_history_(config.render_ego_history) {
  for (const int step : box_steps(config)) frames_back_.push_back(std::uint64_t{1} * step * config.history_step_size);
  for (const auto& group : config.box_classes) {
    std::uint32_t& mask = class_masks_.emplace_back();
    for (const AgentClass member : group) mask |= bit_of(member);
  }
  if (class_masks_.empty()) class_masks_.push_back(~0U);
}

void BoxLayers::add(const Scenes& scenes, const Subject& subject, const Matrix<3>& picture_from_world,
                    DrawList& list) const {
  const std::uint64_t frames_before = subject.frame - subject.frames.begin;
  for (const std::uint32_t classes : class_masks_) {
    for (const std::uint64_t back : frames_back_) {
      Channel channel(scenes, picture_from_world, list);
      if (back > frames_before) continue;
      const Agents agents(scenes, scenes.frame_agents[subject.frame - back]);
      // l5kit takes out the subject's first row and its exact copies. Other rows of the same track stay in.
      std::optional<Box> own;
      for (std::size_t i = 0; i < agents.track.size(); ++i) {
        if (!(agents.probability[i] > threshold_)) continue;
        if (!subject.ego && agents.track[i] == subject.track && (!own || *own == agents.box(i))) {
          own = agents.box(i);
        } else if ((classes & bit_of(agents.agent_class[i])) != 0) {
          channel.add_agent(agents, i);
        }
      }
      if (!subject.ego && (classes & bit_of(AgentClass::car)) != 0) channel.add_ego(subject.frame - back);
    }
  }
  for (const std::uint64_t back : frames_back_) {
    Channel channel(scenes, picture_from_world, list);
    if (back > frames_before || (back > 0 && !render_ego_history_)) continue;
    if (subject.ego) {
      channel.add_ego(subject.frame - back);
      continue;
    }
    const Agents agents(scenes, scenes.frame_agents[subject.frame - back]);
    for (std::size_t i = 0; i < agents.track.size(); ++i) {
      if (agents.track[i] == subject.track && agents.probability[i] > threshold_) channel.add_agent(agents, i);
    }
  }
}

}  // namespace rasterfeed
