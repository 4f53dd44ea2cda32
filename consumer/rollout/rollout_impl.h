#pragma once

#include <mutex>

#include "consumer/dataset/selected_frames.h"
#include "consumer/loader/loader_impl.h"
#include "consumer/rollout/episode.h"

namespace rasterfeed {

struct DrawnSubject {
  const Episode* episode;
  std::uint64_t frame;
  std::optional<std::uint32_t> track;  ///< Empty for the ego.

  bool operator==(const DrawnSubject&) const = default;
};

struct Rollout::Impl {
  Impl(const Dataset& samples, const LoaderOptions& options);

  /// Every public function holds this lock. If another thread has it, this throws and does not wait, since that thread
  /// may be in a hook that waits for this one.
  std::unique_lock<std::recursive_mutex> use();
  /// These throw unless there is such a source, or such an episode.
  const RolloutSource& source_at(std::int64_t list_index);
  Episode& episode_at(std::int64_t number);
  /// Computed on the first call.
  const std::vector<SelectedFrames>& selected();

  /// Cuts `count` items into consecutive parts, and calls `body(number of the part, its items)` on all cores. An item's
  /// `weight` is about the microseconds that it takes. Returns the number of parts, which is at most `most_parts`.
  std::size_t share_out(std::size_t count, std::size_t weight, const std::function<void(std::size_t, Rows)>& body);
  static constexpr std::size_t most_parts = 256;

  /// The batch has an ego dataset's keys with `as_egos`, and else an agent dataset's.
  /// The renderers then go on to `next_egos`, so that a later call for just those finds them under way.
  Batch draw(std::span<const DrawnSubject> subjects, bool as_egos, std::span<const DrawnSubject> next_egos = {});
  /// Throws unless each subject exists.
  std::vector<DrawnSubject> find(std::span<const Subject> subjects);
  /// Call this before any edit that the samples which are drawn ahead could see.
  void cancel_ahead();

  pid_t process = ::getpid();
  std::recursive_mutex mutex;
  Dataset public_dataset;
  std::shared_ptr<const Dataset::Impl> dataset;
  LoaderOptions options;
  BatchFormat ego_format;
  BatchFormat agent_format;

  std::vector<std::shared_ptr<RolloutSource>> sources;  ///< Each is opened when an episode first needs it.
  std::optional<std::vector<SelectedFrames>> known_selection;
  std::vector<std::shared_ptr<Episode>> episodes;
  // Only the Python package's loops set these two, each of which has a value for each listed source.
  std::vector<fs::path> data_roots;
  std::vector<std::int64_t> first_scene_ids;  ///< Added to a batch's scene_index.

  int cores;
  std::unique_ptr<ThreadPool> threads;  ///< Null until some work is worth sharing.
  // Fresh memory for each batch's edits would take longer than encoding them.
  std::vector<std::string> parts_of_edits{most_parts};
  std::string spare_edits;
  std::uint32_t batches = 0;

  std::unique_ptr<Loader::Impl> loader;  ///< Null until the first draw.
  std::shared_ptr<void> spares;
  struct Ahead {
    std::shared_ptr<PendingBatch> pending;
    std::vector<DrawnSubject> subjects;
    std::vector<std::shared_ptr<Episode>> episodes;  ///< Held so that no other episode gets one of their addresses.
    std::uint64_t step;                              ///< The same for all subjects.
  };
  std::optional<Ahead> ahead;
};

}  // namespace rasterfeed
