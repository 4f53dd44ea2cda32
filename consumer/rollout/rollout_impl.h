#pragma once

#include <mutex>

#include "consumer/dataset/selected_frames.h"
#include "consumer/loader/loader_impl.h"
#include "consumer/rollout/episode.h"

namespace rasterfeed {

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

  pid_t process = ::getpid();
  std::recursive_mutex mutex;
  Dataset public_dataset;
  std::shared_ptr<const Dataset::Impl> dataset;
  LoaderOptions options;
  BatchFormat ego_format;
  BatchFormat agent_format;

  std::vector<std::unique_ptr<RolloutSource>> sources;  ///< Each is opened when an episode first needs it.
  std::optional<std::vector<SelectedFrames>> known_selection;
  std::vector<std::optional<Episode>> episodes;

  std::unique_ptr<Loader::Impl> loader;  ///< Null until the first draw.
  std::shared_ptr<void> spares;
};

}  // namespace rasterfeed
