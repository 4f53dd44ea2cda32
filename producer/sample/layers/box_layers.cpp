#include "producer/sample/layers/box_layers.h"

namespace rasterfeed {

BoxLayers::BoxLayers(const Config& config)
    : threshold_(static_cast<float>(config.filter_agents_threshold)), render_ego_history_(config.render_ego_history) {
  for (const int step : box_steps(config)) frames_back_.push_back(std::uint64_t{1} * step * config.history_step_size);
  for (const auto& group : config.box_classes) {
    ClassMask& mask = class_masks_.emplace_back();
    for (const AgentClass member : group) mask |= mask_of(member);
  }
  if (class_masks_.empty()) class_masks_.push_back(all_classes);
}

void BoxLayers::add(const View& view, DrawList& list) const {
  constexpr Colour colour = 255;
  BoxPainter painter(view, threshold_, BoxPainter::Overlap::empty, list);
  for (const ClassMask classes : class_masks_) {
    for (const std::uint64_t back : frames_back_) {
      list.begin_layer(1, 0);
      if (back <= view.frames_before()) painter.add_others(view.subject.frame - back, classes, colour);
    }
  }
  for (const std::uint64_t back : frames_back_) {
    list.begin_layer(1, 0);
    if (back <= (render_ego_history_ ? view.frames_before() : 0))
      painter.add_subject(view.subject.frame - back, colour);
  }
}

}  // namespace rasterfeed
