#include "consumer/loader/internals.h"

#include "common/base/random.h"
#include "consumer/loader/loader_impl.h"

namespace rasterfeed {

std::string LoaderInternals::order_name(const LoaderOptions& options, bool weighted) {
  return Schedule::order_name(options, weighted);
}

std::pair<Progress::Place, BatchPlan> LoaderInternals::plan(const Dataset& dataset, LoaderOptions options,
                                                            Progress& progress, OtherRanks others) {
  const auto schedule = std::make_shared<Schedule>(dataset.impl_, options, std::move(options.weights));
  const Progress::Place place = schedule->begin(progress, others);
  return {place, [schedule, plan = schedule->plan({.seed = place->seed, .epoch = place->epoch})] { return plan(); }};
}

Epoch LoaderInternals::epoch(Loader& loader, Progress& progress, OtherRanks others, std::int64_t skipped) {
  const Schedule& schedule = loader.impl_->schedule;
  const Progress::Place place = schedule.begin(progress, others, skipped);
  return Epoch(owned_by_this_process(new Epoch::Impl{loader.impl_, schedule.plan(*place), place}));
}

Epoch LoaderInternals::sampled_epoch(Loader& loader, Progress::Place place, int rank,
                                     Loader::NextIndices next_indices) {
  // The large multiplier keeps the ranks' seeds from colliding with consecutive seeds that users choose.
  const std::uint64_t seed = place->seed.value_or(0) + static_cast<std::uint64_t>(rank) * mix_increment;
  BatchPlan plan = plan_of(std::move(next_indices), seed, place->epoch, place->position);
  return Epoch(owned_by_this_process(new Epoch::Impl{loader.impl_, std::move(plan), std::move(place)}));
}

std::optional<BatchOrError> LoaderInternals::take(Epoch& epoch, const std::function<void()>& before_taking) {
  return epoch.impl_->take(before_taking);
}

void LoaderInternals::count(Epoch& epoch) { epoch.impl_->count(); }

bool LoaderInternals::has_given_all(const Epoch& epoch) {
  return !epoch.impl_->plan && epoch.impl_->queue.empty() && !epoch.impl_->uncounted;
}

}  // namespace rasterfeed
