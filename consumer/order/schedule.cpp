#include "consumer/order/schedule.h"

#include "common/base/limits.h"
#include "common/os/ranks.h"

namespace rasterfeed {

Schedule::Schedule(const std::shared_ptr<const Dataset::Impl>& dataset, const LoaderOptions& options,
                   std::vector<double> weights)
    : Schedule(dataset->size, dataset, options, std::move(weights)) {}

Schedule::Schedule(std::int64_t samples, std::shared_ptr<const Dataset::Impl> dataset, const LoaderOptions& options,
                   std::vector<double> weights)
    : samples_(samples),
      dataset_(std::move(dataset)),
      ranks_share_order_((options.shuffle || !weights.empty()) && options.shard.mode != ShardMode::replicated),
      window_(checked_window(options, !weights.empty())),
      scene_runs_(window_ > 0 ? SceneWindows::runs_of(*dataset_) : std::vector<SceneWindows::Run>()),
      order_(samples, options.shuffle, std::move(weights)),
      batching_(samples, options.batch_size, options.drop_last, options.shard) {}

std::int64_t Schedule::checked_window(const LoaderOptions& options, bool weighted) {
  if (options.shuffle_window < 0 || options.shuffle_window > INT32_MAX) {
    fail_input("shuffle_window is {}; give a number of scenes, or 0 for all", options.shuffle_window);
  }
  if (options.shuffle_window > 0 && (!options.shuffle || weighted)) {
    fail_input("shuffle_window needs shuffle, and no weights; change those, or leave it out");
  }
  return options.shuffle_window;
}

std::string Schedule::order_name(const LoaderOptions& options, bool weighted) {
  if (weighted) return "weighted";
  if (options.shuffle_window > 0) return fmt::format("shuffled in windows of {} scenes", options.shuffle_window);
  return options.shuffle ? "shuffled" : "in order";
}

OtherRanks Schedule::other_ranks() const {
  if (!ranks_share_order_) return OtherRanks::none;
  if (batching_.ranks() > 1) return OtherRanks::unchecked;
  if (const Ranks told = own_ranks(); told.world_size > 1) {
    fail_input(
        "{} says that this is rank {} of {}, and the loader does not divide its random order among them; set its shard "
        "to {{ShardMode::train, rank, world_size}}, or to {{ShardMode::replicated}} if every rank is to get all "
        "samples",
        told.rank_variable, told.rank, told.world_size);
  }
  return OtherRanks::none;
}

BatchPlan Schedule::plan(const ResumeState& from) const {
  const std::uint64_t seed = from.seed.value_or(0);
  std::shared_ptr<SceneWindows> windows;
  if (window_ > 0)
    windows = std::make_shared<SceneWindows>(*dataset_, scene_runs_, window_, epoch_key(seed, from.epoch));
  return [this, windows, seed, epoch = from.epoch, next = from.position]() mutable -> std::optional<PlannedBatch> {
    const std::optional<Step> step = batching_.step_at(next);
    if (!step) return std::nullopt;
    PlannedBatch batch{{}, seed, epoch, step->begin, step->next};
    batch.indices.reserve(step->end - step->begin);
    for (std::int64_t position = step->begin; position < step->end; ++position) {
      const std::int64_t wrapped = position % samples_;
      batch.indices.push_back(windows ? windows->at(wrapped) : order_.at(seed, epoch, wrapped));
    }
    next = step->next;
    return batch;
  };
}

BatchPlan plan_of(Loader::NextIndices next_indices, std::uint64_t seed, std::uint64_t epoch, std::int64_t first_batch) {
  return [next = std::move(next_indices), seed, epoch, number = first_batch]() mutable -> std::optional<PlannedBatch> {
    auto indices = next();
    if (!indices) return std::nullopt;
    // Every batch spans as many positions as the largest one, so that its number alone decides its augmentation.
    const auto first_position = static_cast<std::int64_t>(static_cast<std::uint64_t>(number) * limits::batch_size);
    ++number;
    return PlannedBatch{std::move(*indices), seed, epoch, first_position, number};
  };
}

}  // namespace rasterfeed
