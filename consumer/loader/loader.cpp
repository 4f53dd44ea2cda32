#include "common/base/random.h"
#include "common/os/cores.h"
#include "common/os/resources.h"
#include "consumer/loader/loader_impl.h"
#include "consumer/loader/sample_options.h"

namespace rasterfeed {
namespace {

std::size_t checked_prefetch(int batches) {
  constexpr int most = 1024;
  if (batches < 0 || batches > most)
    fail_input("the prefetch depth is {}; give 1 to {} batches, or leave it out", batches, most);
  return batches;
}

}  // namespace

Loader::Impl::Impl(const Dataset& samples, LoaderOptions options, Edits edits)
    : public_dataset(samples),
      dataset(with_stores_for(samples, options).impl_),
      weights_hash(hash_weights(options.weights)),
      progress(Schedule::order_name(options, !options.weights.empty()), dataset->size),
      schedule(dataset, options, std::move(options.weights)),
      format(dataset->config(), dataset->ego, options, dataset->listed.size()),
      host_sample_bytes(format.host_field_bytes + (options.device.is_cuda() ? 0 : format.image_bytes)),
      prefetch_batches(checked_prefetch(options.prefetch_batches)),
      prefetch_up_to(std::max(prefetch_batches, checked_prefetch(options.prefetch_up_to))),
      augments(checked_augments(options.augment)),
      rank(options.shard.rank),
      while_waiting(options.hooks.while_waiting) {
  reserve_standard_streams();
  progress.set_seed(options.seed);
  LinkOptions link{options.launcher.empty() ? "" : fs::absolute(options.launcher),
                   make_launch_options(options.renderers, options.device.gpu),
                   {}};
  if (options.ranks_on_host > 0) link.launch.cores = cores_for_one_of(options.ranks_on_host);
  link.spec = format.spec_for(specs_of(*dataset));
  link.spec.augment = options.augment;
  link.spec.has_edits = edits == Edits::taken ? 1 : 0;
  const SlotLayout layout = link.spec.slot();
  feed.emplace(std::move(link), make_assembler(layout, options), StoreWatch(dataset->sources));
}

std::size_t Loader::Impl::depth(std::size_t batch_size) const {
  const std::size_t useful = feed->depth(batch_size);
  return prefetch_batches == 0 ? useful : std::clamp(useful, prefetch_batches, prefetch_up_to);
}

std::string Loader::Impl::fingerprint() const {
  std::call_once(fingerprint_once,
                 [this] { known_fingerprint = fingerprint_text(public_dataset.fingerprint(), weights_hash); });
  return known_fingerprint;
}

void Loader::Impl::refuse_forked_child() const {
  if (::getpid() != process)
    fail_input("this loader was started before a fork, and is the parent's; make a new one in the child");
}

Loader::Loader(const Dataset& dataset, LoaderOptions options)
    : impl_(owned_by_this_process(new Impl(dataset, std::move(options)))) {}

std::int64_t Loader::size() const { return impl_->schedule.batches(); }

std::int64_t Loader::size_for(const Dataset& dataset, const LoaderOptions& options) {
  [[maybe_unused]] const BatchFormat checked(dataset.impl_->config(), dataset.impl_->ego, options);
  make_launch_options(options.renderers, options.device.gpu);
  Schedule::checked_window(options, !options.weights.empty());
  checked_augments(options.augment);
  return Batching(dataset.size(), options.batch_size, options.drop_last, options.shard).batches();
}

Epoch Loader::epoch() {
  impl_->refuse_forked_child();
  const std::lock_guard lock(impl_->mutex);
  return LoaderInternals::epoch(*this, impl_->progress, impl_->schedule.other_ranks(), 0);
}

Epoch Loader::batches(NextIndices next_indices) {
  impl_->refuse_forked_child();
  const std::lock_guard lock(impl_->mutex);
  const std::uint64_t call = impl_->calls_of_batches++;
  return batches(std::move(next_indices), epoch_key(*impl_->progress.place().seed, impl_->rank), call, 0);
}

Epoch Loader::batches(NextIndices next_indices, std::uint64_t seed, std::uint64_t epoch, std::int64_t first_batch) {
  BatchPlan plan = plan_of(std::move(next_indices), seed, epoch, first_batch);
  return Epoch(owned_by_this_process(new Epoch::Impl{impl_, std::move(plan), nullptr}));
}

void Loader::set_epoch(std::uint64_t epoch) {
  impl_->refuse_forked_child();
  const std::lock_guard lock(impl_->mutex);
  impl_->progress.set_epoch(epoch);
}

std::string Loader::state() const {
  impl_->refuse_forked_child();
  std::string fingerprint = impl_->fingerprint();
  const std::lock_guard lock(impl_->mutex);
  return impl_->progress.save(std::move(fingerprint));
}

void Loader::load_state(std::string_view state) {
  impl_->refuse_forked_child();
  std::string fingerprint = impl_->fingerprint();
  const std::lock_guard lock(impl_->mutex);
  impl_->progress.load(state, std::move(fingerprint));
}

std::string Loader::stats() const {
  impl_->refuse_forked_child();
  return impl_->feed->stats();
}

std::string LoaderInternals::order_name(const LoaderOptions& options, bool weighted) {
  return Schedule::order_name(options, weighted);
}

std::int64_t LoaderInternals::count_batches(std::int64_t samples, const LoaderOptions& options) {
  return Batching(samples, options.batch_size, options.drop_last, options.shard).batches();
}

std::pair<Progress::Place, BatchPlan> LoaderInternals::plan(std::int64_t samples, const Dataset* dataset,
                                                            LoaderOptions options, Progress& progress,
                                                            OtherRanks others, std::optional<std::int64_t> skipped) {
  const auto schedule = std::make_shared<Schedule>(samples, dataset != nullptr ? dataset->impl_ : nullptr, options,
                                                   std::move(options.weights));
  const Progress::Place place = schedule->begin(progress, others, skipped.value_or(0));
  const ResumeState from{.seed = place->seed, .epoch = place->epoch, .position = skipped ? place->position : 0};
  return {place, [schedule, plan = schedule->plan(from)] { return plan(); }};
}

BatchPlan LoaderInternals::sampled_plan(const ResumeState& place, int rank, Loader::NextIndices next_indices) {
  // The large multiplier keeps the ranks' seeds from colliding with consecutive seeds that users choose.
  const std::uint64_t seed = place.seed.value_or(0) + static_cast<std::uint64_t>(rank) * mix_increment;
  return plan_of(std::move(next_indices), seed, place.epoch, place.position);
}

Epoch LoaderInternals::epoch(Loader& loader, Progress& progress, OtherRanks others, std::int64_t skipped) {
  const Schedule& schedule = loader.impl_->schedule;
  const Progress::Place place = schedule.begin(progress, others, skipped);
  return Epoch(owned_by_this_process(new Epoch::Impl{loader.impl_, schedule.plan(*place), place}));
}

Epoch LoaderInternals::sampled_epoch(Loader& loader, Progress::Place place, int rank,
                                     Loader::NextIndices next_indices) {
  BatchPlan plan = sampled_plan(*place, rank, std::move(next_indices));
  return Epoch(owned_by_this_process(new Epoch::Impl{loader.impl_, std::move(plan), std::move(place)}));
}

}  // namespace rasterfeed
