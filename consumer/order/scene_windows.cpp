#include "consumer/order/scene_windows.h"

#include <algorithm>

#include "consumer/order/order.h"

namespace rasterfeed {

std::vector<SceneWindows::Run> SceneWindows::runs_of(const Dataset::Impl& dataset) {
  if (!dataset.ascending) {
    fail_input("a shuffle window needs samples in the order of their sources; sort the indices");
  }
  std::vector<Run> runs;
  for (std::int64_t first = 0; first < dataset.size; first += runs.back().size) {
    const Dataset::Impl::Entry sample = dataset.entry(first);
    const Scenes& scenes = dataset.source_at(sample.list_index).scenes;
    const Offsets& rows = dataset.ego ? scenes.scene_frames : scenes.scene_agents;
    const std::uint64_t scene = rows.owner_of(sample.row);
    runs.push_back({first, dataset.first_from(sample.list_index, rows[scene].end) - first, sample.list_index, scene});
  }
  return runs;
}

SceneWindows::SceneWindows(const Dataset::Impl& dataset, std::span<const Run> runs, std::int64_t window,
                           std::uint64_t key)
    : dataset_(dataset), window_(window), key_(key) {
  for (std::size_t i = 0; i < runs.size(); ++i) {
    shuffled_.push_back(runs[permute(key, runs.size(), i)]);
    starts_.push_back(starts_.back() + shuffled_.back().size);
  }
}

std::int64_t SceneWindows::at(std::int64_t position) {
  const std::size_t window = run_at(position) / window_;
  for (std::size_t unread = std::max(first_unread_window_, window); unread <= window + 1; ++unread) read_ahead(unread);
  first_unread_window_ = std::max(first_unread_window_, window + 2);
  const std::int64_t begin = starts_[window * window_];
  const std::int64_t end = starts_[std::min((window + 1) * window_, shuffled_.size())];
  const auto place = begin + static_cast<std::int64_t>(permute(epoch_key(key_, window), end - begin, position - begin));
  const std::size_t run = run_at(place);
  return shuffled_[run].first_index + (place - starts_[run]);
}

std::size_t SceneWindows::run_at(std::int64_t position) const {
  return std::ranges::upper_bound(starts_, position) - starts_.begin() - 1;
}

void SceneWindows::read_ahead(std::size_t window) const {
  for (std::size_t i = window * window_; i < std::min((window + 1) * window_, shuffled_.size()); ++i) {
    dataset_.source_at(shuffled_[i].source).read_ahead(shuffled_[i].scene);
  }
}

}  // namespace rasterfeed
