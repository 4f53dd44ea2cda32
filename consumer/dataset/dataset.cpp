// Making datasets. dataset_lookup.cpp answers questions about them.
#include <algorithm>

#include "common/base/limits.h"
#include "consumer/dataset/dataset_impl.h"

namespace rasterfeed {
namespace {

using SharedSource = std::shared_ptr<const OpenSource>;

void require_recording_vehicle(const OpenSource& source) {
  if (!source.scenarios || !source.scenes.scene_ego_track) return;
  const auto tracks = source.scenes.scene_ego_track->all();
  if (const auto lacking = std::ranges::find(tracks, no_track); lacking != tracks.end()) {
    fail_input("{}: scenario {} names no recording vehicle; use an agent dataset", source.scenes.folder.source(),
               source.scenarios->scene_name[lacking - tracks.begin()]);
  }
}

Dataset::Impl every_row(const Source& source, bool ego) {
  const auto open = std::make_shared<const OpenSource>(source, std::nullopt);
  if (ego) require_recording_vehicle(*open);
  const auto size = static_cast<std::int64_t>(ego ? open->scenes.frame_ego.size() : open->scenes.agent_yaw.size());
  return {{open}, ego, size, [ego](std::int64_t index) {
            return SampleRef{static_cast<std::uint64_t>(index), 0, ego};
          }};
}

SelectionRule rule_of(const Config& config, const AgentSelection& selection, int chop_frames) {
  const auto count = [](const char* name, int value) {
    if (value < 0) fail_input("{} is {}; give counts from 0", name, value);
    return static_cast<std::uint32_t>(value);
  };
  const TrackRole unless_all = selection.tracks == Tracks::focal ? TrackRole::focal : TrackRole::scored;
  return {.threshold = config.filter_agents_threshold,
          .min_frame_history = count("min_frame_history", selection.min_frame_history),
          .min_frame_future = count("min_frame_future", selection.min_frame_future),
          .chop_frames = static_cast<std::uint64_t>(chop_frames),
          .min_present_history = count("min_present_history", selection.min_present_history),
          .min_present_future = count("min_present_future", selection.min_present_future),
          .every_frame = selection.every_frame,
          .least_role = selection.tracks == Tracks::all ? TrackRole::context : unless_all};
}

Dataset::Impl selected_agents(const Source& source, const AgentSelection& wanted, int chop_frames, bool keep_future) {
  const SelectionRule rule = rule_of(source.config, wanted, chop_frames);
  const auto open = std::make_shared<const OpenSource>(source, rule, keep_future ? 0 : chop_frames);
  const auto selection = std::make_shared<const Selection>(open->folders.selection, open->rebuilder());
  return {{open}, false, static_cast<std::int64_t>(selection->agent_row.size()), [selection](std::int64_t index) {
            return SampleRef{selection->agent_row[index]};
          }};
}

void require_same_samples(const Dataset::Impl& first, const Dataset::Impl& other) {
  const Config& a = first.sources[0]->spec.config;
  const Config& b = other.sources[0]->spec.config;
  if (first.ego != other.ego) {
    fail_input(
        "an agent dataset and an ego dataset cannot be joined, since their extents differ in type; use two loaders");
  }
  if (image_shape(a) != image_shape(b) || a.history_num_frames != b.history_num_frames ||
      a.future_num_frames != b.future_num_frames) {
    fail_input("joined datasets must give samples of one shape; use one raster_size, map_type, history and future");
  }
}

std::uint32_t number_of(const SharedSource& source, std::vector<SharedSource>& known) {
  const auto found =
      std::ranges::find_if(known, [&](const SharedSource& other) { return other->spec == source->spec; });
  if (found != known.end()) return found - known.begin();
  if (known.size() == limits::sources)
    fail_input("at most {} sources can be joined; merge some first", limits::sources);
  known.push_back(source);
  return known.size() - 1;
}

}  // namespace

std::int64_t Dataset::Impl::normalised(std::int64_t index) const {
  if (index < -size || index >= size) {
    fail(ErrorKind::index, "index {} is outside the dataset, which has {} samples", index, size);
  }
  return index < 0 ? index + size : index;
}

Dataset::Dataset(Impl impl) : impl_(std::make_shared<const Impl>(std::move(impl))) {}

Dataset Dataset::agents(const Source& source, const AgentSelection& selection) {
  return Dataset(selected_agents(source, selection, 0, true));
}

Dataset Dataset::chopped_agents(const Source& source, const Chop& chop) {
  if (chop.frames < 1) fail_input("scenes cannot be chopped after {} frames; give a count from 1", chop.frames);
  return Dataset(selected_agents(source, {0, chop.min_frame_future, chop.tracks}, chop.frames, chop.keep_future));
}

Dataset Dataset::all_agents(const Source& source) { return Dataset(every_row(source, false)); }

Dataset Dataset::ego(const Source& source) { return Dataset(every_row(source, true)); }

Dataset Dataset::masked_agents(const Source& source, std::span<const std::uint8_t> mask) {
  const Dataset all = all_agents(source);
  if (std::ssize(mask) != all.size()) {
    fail_input("agents_mask has {} values, but {} has {} agent rows; use the mask that was made for this zarr",
               mask.size(), (source.path.empty() ? source.zarr : source.path).string(), all.size());
  }
  std::vector<std::int64_t> rows;
  for (std::int64_t row = 0; row < all.size(); ++row) {
    if (mask[row] != 0) rows.push_back(row);
  }
  return all.subset(std::move(rows));
}

Dataset Dataset::concat(std::span<const Dataset> parts) {
  if (parts.empty()) fail_input("there are no datasets to join; give at least one");
  struct Part {
    std::int64_t first;
    std::shared_ptr<const Impl> impl;
    std::vector<std::uint32_t> source_numbers;
  };
  const auto table = std::make_shared<std::vector<Part>>();
  Impl joined{.ego = parts[0].impl_->ego};
  for (const Dataset& dataset : parts) {
    require_same_samples(*parts[0].impl_, *dataset.impl_);
    Part& part = table->emplace_back(Part{joined.size, dataset.impl_, {}});
    const std::size_t known = joined.sources.size();
    for (const SharedSource& source : part.impl->sources)
      part.source_numbers.push_back(number_of(source, joined.sources));
    joined.ascending &= part.impl->ascending && joined.sources.size() == known + part.impl->sources.size();
    joined.size += part.impl->size;
  }
  joined.unchecked = [table](std::int64_t index) {
    const Part& part = *std::prev(std::ranges::upper_bound(*table, index, {}, &Part::first));
    SampleRef sample = part.impl->unchecked(index - part.first);
    sample.source = part.source_numbers[sample.source];
    return sample;
  };
  return Dataset(std::move(joined));
}

Dataset Dataset::subset(std::vector<std::int64_t> indices) const {
  for (std::int64_t& index : indices) index = impl_->normalised(index);
  const auto chosen = std::make_shared<const std::vector<std::int64_t>>(std::move(indices));
  return Dataset(Impl{impl_->sources, impl_->ego, std::ssize(*chosen),
                      [whole = impl_, chosen](std::int64_t index) { return whole->unchecked((*chosen)[index]); },
                      impl_->ascending && std::ranges::is_sorted(*chosen)});
}

Dataset Dataset::every_nth_frame(std::int64_t n) const {
  if (n < 1) fail_input("every_nth_frame is {}; give a step from 1", n);
  if (n == 1) return *this;
  std::vector<std::int64_t> indices;
  for (std::int64_t index = 0; index < size(); ++index) {
    if (info(index).frame_index % n == 0) indices.push_back(index);
  }
  return subset(std::move(indices));
}

}  // namespace rasterfeed
