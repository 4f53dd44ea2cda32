#include "producer/sample/layers/agent_boxes.h"

namespace rasterfeed {
namespace {

/// The frame before is mostly the next to be drawn, and its rows end where these begin.
template <typename... Row>
void prefetch_before(std::span<const Row>... columns) {
  const auto each = [](std::span<const std::byte> bytes) {
    const auto first = reinterpret_cast<std::uintptr_t>(bytes.data());
    for (std::size_t back = 64; back <= bytes.size(); back += 64) {
      __builtin_prefetch(reinterpret_cast<void*>(first - back));
    }
  };
  (each(std::as_bytes(columns)), ...);
}

bool same_place(const Box& a, const Box& b) {
  return a.x == b.x && a.y == b.y && a.length == b.length && a.width == b.width && a.yaw == b.yaw;
}

}  // namespace

AgentBoxes::AgentBoxes(const View& view, ShapeList& list)
    : view_(view),
      agents_(view.world.scene().agents),
      list_(list),
      threshold_(static_cast<float>(view.config.filter_agents_threshold)),
      pixels_a_metre_(std::abs(list.matrix[0][0]) + std::abs(list.matrix[0][1])) {}

inline Box AgentBoxes::agent_box(std::uint64_t row) const {
  const Point& centre = agents_.centroids[row];
  const Extent& extent = agents_.extents[row];
  return {centre.x, centre.y, extent[0], extent[1], agents_.yaws[row], static_cast<std::uint32_t>(row)};
}

Box AgentBoxes::ego_box(std::uint64_t frame) const {
  const auto [position, yaw] = view_.world.state({true, frame});
  const auto& extent = view_.subject.ego ? view_.subject.extent : view_.world.conventions().ego_extent;
  return {position.x, position.y, float(extent[0]), float(extent[1]), float(yaw), std::uint32_t(frame) | ego_bit};
}

/// A box that is not finite is never off the image, so that it is refused and not passed over.
inline bool AgentBoxes::is_off_image(const Box& box) const {
  const double reach = (std::abs(box.length) + std::abs(box.width)) * 0.5 * pixels_a_metre_ + 4;
  const double x = apply(list_.matrix, 0, box.x, box.y);
  const double y = apply(list_.matrix, 1, box.x, box.y);
  const double beyond = std::max(std::max(-x, x - list_.image.width), std::max(-y, y - list_.image.height));
  return (int{beyond > reach} & int{std::isfinite(x + y)}) != 0;
}

void AgentBoxes::add_others(std::uint64_t frame, ClassMask classes, Colour colour, Overlap overlap) {
  const Rows rows = view_.world.rows_in(frame);
  const Agents in_frame = view_.world.agents_in(frame);
  prefetch_before(in_frame.centroids, in_frame.extents, in_frame.yaws, in_frame.probabilities, in_frame.tracks);

  // Which rows pass and which lie on the image is too random for a branch. So each is written, and then counts or not.
  static thread_local std::vector<std::uint32_t> kept;
  kept.resize(std::max(kept.size(), rows.size()));
  std::uint32_t* const passing = kept.data();
  std::size_t count = 0;
  for (std::uint64_t row = rows.begin; row < rows.end; ++row) {
    passing[count] = row;
    count += agents_.probabilities[row] > threshold_ ? 1 : 0;
  }

  Box* const boxes = list_.room_for_boxes(count + 1);
  const SampleAugmentation& augmentation = view_.augmentation;
  const bool takes_all = classes == all_classes && !augmentation.drops_any();
  std::uint32_t shown = 0;
  std::optional<Box> own;
  for (const std::uint32_t row : std::span(passing, count)) {
    const Box box = agent_box(row);
    // l5kit takes out the subject's first row and its exact copies. Other rows of the same track stay in.
    if (agents_.tracks[row] == view_.subject.track && (!own || same_place(*own, box))) {
      own = box;
      continue;
    }
    if (!takes_all && ((classes & mask_of(agents_.classes[row])) == 0 || augmentation.drops(agents_.tracks[row]))) {
      continue;
    }
    boxes[shown] = box;
    shown += is_off_image(box) ? 0 : 1;
  }
  const bool ego_is_apart = !view_.subject.ego && !view_.world.conventions().ego_is_track;
  if (ego_is_apart && (classes & mask_of(AgentClass::car)) != 0 && !augmentation.drops(no_track)) {
    boxes[shown] = ego_box(frame);
    shown += is_off_image(boxes[shown]) ? 0 : 1;
  }
  add_written(shown, colour, overlap);
}

void AgentBoxes::add_subject(std::uint64_t frame, Colour colour, Overlap overlap) {
  Rows rest = view_.world.rows_in(frame);
  Box* const boxes = list_.room_for_boxes(rest.size() + 1);
  std::uint32_t shown = 0;
  const auto offer = [&](const Box& box) {
    boxes[shown] = box;
    shown += is_off_image(box) ? 0 : 1;
  };
  if (view_.subject.ego) {
    offer(ego_box(frame));
  } else {
    while (const std::optional<std::uint64_t> row = view_.world.find_row(view_.subject.track, rest)) {
      if (agents_.probabilities[*row] > threshold_) offer(agent_box(*row));
      rest.begin = *row + 1;
    }
  }
  add_written(shown, colour, overlap);
}

void AgentBoxes::add_written(std::uint32_t count, Colour colour, Overlap overlap) {
  const std::uint32_t boxes_a_fill = overlap == Overlap::empty ? count : 1;
  for (std::uint32_t done = 0; done < count; done += boxes_a_fill) {
    list_.add({Form::boxes, colour, list_.box_count + done, boxes_a_fill});
  }
  list_.box_count += count;
}

}  // namespace rasterfeed
