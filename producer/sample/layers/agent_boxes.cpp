#include "producer/sample/layers/agent_boxes.h"

namespace rasterfeed {
namespace {

/// Prefetches a value some rows earlier. That may be outside the array, which is harmless for a prefetch.
template <typename Row>
void prefetch_before(const Row& value, std::size_t rows) {
  __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(&value) - rows * sizeof(Row)));
}

bool same_place(const Agents& agents, std::uint32_t a, std::uint32_t b) {
  return agents.centroids[a] == agents.centroids[b] && agents.extents[a][0] == agents.extents[b][0] &&
         agents.extents[a][1] == agents.extents[b][1] && agents.yaws[a] == agents.yaws[b];
}

}  // namespace

AgentBoxes::AgentBoxes(const View& view, ShapeList& list)
    : view_(view),
      agents_(view.world.scene().agents),
      list_(list),
      threshold_(static_cast<float>(view.config.filter_agents_threshold)),
      picture_{list.matrix, std::abs(list.matrix[0][0]) + std::abs(list.matrix[0][1]),
               static_cast<double>(list.image.width), static_cast<double>(list.image.height)} {}

inline void AgentBoxes::read_box(const Agents& agents, std::uint32_t row, Box& box) {
  box.x = agents.centroids[row].x;
  box.y = agents.centroids[row].y;
  box.length = agents.extents[row][0];
  box.width = agents.extents[row][1];
  box.yaw = agents.yaws[row];
  box.origin = row;
}

Box AgentBoxes::ego_box(std::uint64_t frame) const {
  const auto [position, yaw] = view_.world.state({true, frame});
  const auto& extent = view_.subject.ego ? view_.subject.extent : view_.world.conventions().ego_extent;
  return {position.x, position.y, float(extent[0]), float(extent[1]), float(yaw), std::uint32_t(frame) | ego_bit};
}

/// A box that is not finite is never off the image, so that it is refused and not skipped.
inline bool AgentBoxes::Picture::misses(const Box& box) const {
  const double reach = (std::abs(box.length) + std::abs(box.width)) * 0.5 * pixels_a_metre + 4;
  const double x = apply(matrix, 0, box.x, box.y);
  const double y = apply(matrix, 1, box.x, box.y);
  const double beyond = std::max(std::max(-x, x - width), std::max(-y, y - height));
  return (int{beyond > reach} & int{std::isfinite(x + y)}) != 0;
}

void AgentBoxes::add_others(std::uint64_t frame, ClassMask classes, Colour colour, Overlap overlap) {
  // The loops use local copies, so that the compiler knows that the loops' stores cannot change them.
  const Agents agents = agents_;
  const Picture picture = picture_;
  const float threshold = threshold_;
  const std::uint32_t subject = view_.subject.track;
  const Rows rows = view_.world.rows_in(frame);
  // The frame before is mostly the next to be drawn, and has much the same agents in the same order.
  for (std::uint64_t row = rows.begin; row < rows.end; row += 16)
    prefetch_before(agents.probabilities[row], rows.size());

  // A branch on whether a row is drawn would be unpredictable. So the loop writes every row, and counts the drawn.
  static thread_local std::vector<std::uint32_t> scratch;
  scratch.resize(std::max(scratch.size(), rows.size()));
  std::uint32_t* const passing = scratch.data();
  std::size_t count = 0;
  for (std::uint64_t row = rows.begin; row < rows.end; ++row) {
    passing[count] = row;
    count += agents.probabilities[row] > threshold ? 1 : 0;
  }

  Box* const boxes = list_.room_for_boxes(count + 1);
  const SampleAugmentation& augmentation = view_.augmentation;
  const bool takes_all = classes == all_classes && !augmentation.drops_any();
  std::uint32_t shown = 0;
  std::optional<std::uint32_t> own_row;
  for (const std::uint32_t row : std::span(passing, count)) {
    prefetch_before(agents.centroids[row], rows.size());
    prefetch_before(agents.extents[row], rows.size());
    prefetch_before(agents.yaws[row], rows.size());
    const std::uint32_t track = agents.tracks[row];
    // l5kit takes out the subject's first row and its exact copies. Other rows of the same track stay in.
    if (track == subject && (!own_row || same_place(agents, *own_row, row))) {
      own_row = row;
      continue;
    }
    if (!takes_all && ((classes & mask_of(agents.classes[row])) == 0 || augmentation.drops(track))) continue;
    // Test a local box, because reading back the written one would make each row wait for the previous row.
    Box box;
    read_box(agents, row, box);
    const bool misses = picture.misses(box);
    read_box(agents, row, boxes[shown]);
    shown += misses ? 0 : 1;
  }
  const bool ego_is_apart = !view_.subject.ego && !view_.world.conventions().ego_is_track;
  if (ego_is_apart && (classes & mask_of(AgentClass::car)) != 0 && !augmentation.drops(no_track)) {
    boxes[shown] = ego_box(frame);
    shown += picture.misses(boxes[shown]) ? 0 : 1;
  }
  add_written(shown, colour, overlap);
}

void AgentBoxes::add_subject(std::uint64_t frame, Colour colour, Overlap overlap) {
  Rows rest = view_.world.rows_in(frame);
  Box* const boxes = list_.room_for_boxes(rest.size() + 1);
  std::uint32_t shown = 0;
  if (view_.subject.ego) {
    if (!view_.world.has_ego_pose(frame)) return;
    boxes[0] = ego_box(frame);
    shown += picture_.misses(boxes[0]) ? 0 : 1;
  } else {
    while (const std::optional<std::uint64_t> row = view_.world.find_row(view_.subject.track, rest)) {
      read_box(agents_, *row, boxes[shown]);
      if (agents_.probabilities[*row] > threshold_ && !picture_.misses(boxes[shown])) ++shown;
      rest.begin = *row + 1;
    }
  }
  add_written(shown, colour, overlap);
}

void AgentBoxes::add_written(std::uint32_t count, Colour colour, Overlap overlap) {
  const std::uint32_t boxes_a_fill = overlap == Overlap::empty ? count : 1;
  for (std::uint32_t done = 0; done < count; done += boxes_a_fill) {
    list_.add(Form::boxes, colour, list_.box_count + done, boxes_a_fill);
  }
  list_.box_count += count;
}

}  // namespace rasterfeed
