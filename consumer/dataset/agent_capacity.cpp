#include "consumer/dataset/agent_capacity.h"

#include <algorithm>
#include <charconv>
#include <numeric>

#include "common/base/limits.h"

namespace rasterfeed {
namespace {

/// Reading fewer agent rows than this takes a few hundredths of a second.
constexpr std::uint64_t least_rows_to_cache = 1 << 22;

/// Rounding up gives similar datasets the same shape, in most cases.
std::size_t capacity_for(std::size_t objects) {
  constexpr std::size_t unit = 32;
  return std::max((objects + unit - 1) / unit * unit, unit);
}

std::uint32_t present_of(const OpenSource& source, std::uint64_t scene) {
  return source.scenarios ? source.scenarios->scene_present[scene] : no_frame;
}

/// Counts the tracks that have a state in a sample's history, for all samples of a scene in one pass over its rows.
class ObjectCounter {
 public:
  explicit ObjectCounter(const OpenSource& source)
      : scenes_(source.scenes),
        step_(source.spec.config.history_step_size),
        history_(source.spec.config.history_num_frames),
        threshold_(static_cast<float>(source.spec.config.filter_agents_threshold)) {}

  std::size_t at_frame(std::uint64_t scene, std::uint64_t frame) {
    return most_in(scene, frame - std::min(frame / step_, history_) * step_, frame + 1);
  }

  std::size_t at_any_frame(std::uint64_t scene) {
    const std::uint64_t frames = scenes_.scene_frames[scene].size();
    std::size_t most = 0;
    for (std::uint64_t first = 0; first < std::min(step_, frames); ++first) {
      most = std::max(most, most_in(scene, first, frames));
    }
    return most;
  }

  std::uint64_t rows_read() const { return rows_read_; }

 private:
  /// The greatest count at the frames from `first` up to `end` that are whole steps apart.
  std::size_t most_in(std::uint64_t scene, std::uint64_t first, std::uint64_t end) {
    const std::uint64_t steps = (end - first + step_ - 1) / step_;
    counted_until_.assign(scenes_.scene_tracks[scene].size(), 0);
    changes_.assign(steps + history_ + 1, 0);
    for (std::uint64_t step = 0; step < steps; ++step) {
      const Rows rows = scenes_.frame_agents[scenes_.scene_frames[scene].begin + first + step * step_];
      const auto tracks = scenes_.agent_track.rows(rows);
      const auto probabilities = scenes_.agent_probability.rows(rows);
      for (std::size_t row = 0; row < tracks.size(); ++row) {
        if (!(probabilities[row] > threshold_) || tracks[row] >= counted_until_.size()) continue;
        // The track counts from this step on, for as long as a history reaches back to it.
        std::uint64_t& until = counted_until_[tracks[row]];
        ++changes_[std::max(step, until)];
        until = step + history_ + 1;
        --changes_[until];
      }
      rows_read_ += rows.size();
    }
    std::partial_sum(changes_.begin(), changes_.end(), changes_.begin());
    return std::ranges::max(changes_);
  }

  const Scenes& scenes_;
  std::uint64_t step_;
  std::uint64_t history_;
  float threshold_;
  std::uint64_t rows_read_ = 0;
  std::vector<std::uint64_t> counted_until_;  ///< For each track, the first step that does not count it yet.
  std::vector<std::int64_t> changes_;         ///< For each step, its count minus that of the step before.
};

std::size_t count_capacity(const OpenSource& source, SampledFrames frames, ObjectCounter& counter) {
  const Scenes& scenes = source.scenes;
  const std::size_t ego = scenes.conventions.ego_is_track ? 0 : 1;
  const std::size_t usual_capacity = agent_capacity(Config{});
  std::size_t capacity = capacity_for(source.scenarios ? 0 : usual_capacity);
  for (std::uint64_t scene = 0; scene < scenes.scene_frames.size(); ++scene) {
    const std::size_t tracks = scenes.scene_tracks[scene].size();
    const std::uint32_t present = present_of(source, scene);
    // Scenes with no present frame get a default capacity without being read, so most logs need no count.
    if (present == no_frame) capacity = std::max(capacity, capacity_for(std::min(tracks, usual_capacity)));
    if (tracks + ego <= capacity) continue;
    const bool at_present = frames == SampledFrames::present && present != no_frame;
    const std::size_t objects = at_present ? counter.at_frame(scene, present) : counter.at_any_frame(scene);
    capacity = std::max(capacity, capacity_for(objects + ego));
  }
  return capacity;
}

/// The file holds the capacity as text. Own logs that were opened without a selection have no cache folder for it.
std::optional<fs::path> cache_file(const OpenSource& source, SampledFrames frames) {
  if (source.folders.cache_folders.empty()) return std::nullopt;
  const Config& config = source.spec.config;
  const std::string key =
      fmt::format("{} {} {} {} {} {}", source.folders.data_id, source.scenes.folder.digest(), config.history_num_frames,
                  config.history_step_size, config.filter_agents_threshold, static_cast<int>(frames));
  return fs::path(source.folders.cache_folders[0]) /
         fmt::format("agent-room-{:016x}", hash_bytes(key.data(), key.size()));
}

/// Returns 0 if the file is absent, or if another process is still writing it.
std::size_t read_capacity(const fs::path& file) try {
  const std::string text = path_exists(file) ? read_file(file, 32) : "";
  std::size_t capacity = 0;
  if (text.ends_with('\n')) std::from_chars(text.data(), text.data() + text.size(), capacity);
  return capacity;
} catch (const Error&) {
  return 0;
}

void write_capacity(const fs::path& file, std::size_t capacity) try {
  write_file(file, fmt::format("{}\n", capacity));
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): with a cache that cannot be written, each start counts.
}

int find_capacity(const OpenSource& source, SampledFrames frames) {
  const std::optional<fs::path> file = cache_file(source, frames);
  std::size_t capacity = file ? read_capacity(*file) : 0;
  if (capacity == 0) {
    ObjectCounter counter(source);
    capacity = count_capacity(source, frames, counter);
    if (counter.rows_read() >= least_rows_to_cache) {
      if (file) write_capacity(*file, capacity);
      source.scenes.agent_track.advise(Paging::let_go, 0, source.scenes.agent_track.size());
      source.scenes.agent_probability.advise(Paging::let_go, 0, source.scenes.agent_probability.size());
    }
  }
  if (capacity > limits::vector_elements) {
    fail_input("{}: a sample has more than {} objects, which is the limit; give max_objects, and the nearest are kept",
               source.request.source, limits::vector_elements);
  }
  return static_cast<int>(capacity);
}

}  // namespace

SampledFrames frames_of(const OpenSource& source, std::span<const std::uint64_t> rows) {
  const Scenes& scenes = source.scenes;
  for (auto first = rows.begin(); first != rows.end();) {
    const std::uint64_t scene = scenes.scene_agents.owner_of(*first);
    const auto end = std::lower_bound(first + 1, rows.end(), scenes.scene_agents[scene].end);
    if (const std::uint32_t present = present_of(source, scene); present != no_frame) {
      const Rows at_present = scenes.frame_agents[scenes.scene_frames[scene].begin + present];
      if (*first < at_present.begin || *(end - 1) >= at_present.end) return SampledFrames::any;
    }
    first = end;
  }
  return SampledFrames::present;
}

int find_agent_capacity(const OpenSource& source, SampledFrames frames) {
  if (frames == SampledFrames::present && source.scenarios) return find_capacity(source, frames);
  if (source.agent_capacity_for_any_frame == 0)
    source.agent_capacity_for_any_frame = find_capacity(source, SampledFrames::any);
  return source.agent_capacity_for_any_frame;
}

}  // namespace rasterfeed
