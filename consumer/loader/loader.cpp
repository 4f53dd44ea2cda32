#include "common/base/limits.h"
#include "common/os/cores.h"
#include "consumer/loader/loader_impl.h"
#include "consumer/order/resume_state.h"

namespace rasterfeed {
namespace {

std::int64_t checked_window(const LoaderOptions& options) {
  if (options.shuffle_window < 0 || options.shuffle_window > INT32_MAX) {
    fail_input("shuffle_window is {}; give a number of scenes, or 0 for all", options.shuffle_window);
  }
  if (options.shuffle_window > 0 && (!options.shuffle || !options.weights.empty())) {
    fail_input("shuffle_window needs shuffle, and no weights; change those, or leave it out");
  }
  return options.shuffle_window;
}

bool checked_augments(const Augmentation& augment) {
  const auto within = [](std::string_view name, double value, double most, std::string_view meaning) {
    if (!(value >= 0 && value <= most))
      fail_input("the augmentation's {} is {}; give {} from 0 to {}", name, value, meaning, most);
  };
  within("mirror", augment.mirror, 1, "a chance");
  within("rotate", augment.rotate, 180, "degrees");
  within("shift", augment.shift, 1000, "metres");
  within("scale", augment.scale, 3, "a fraction");
  within("drop_agents", augment.drop_agents, 1, "a chance");
  within("drop_history", augment.drop_history, 1, "a chance");
  return augment != Augmentation{};
}

}  // namespace

Loader::Impl::Impl(std::shared_ptr<const Dataset::Impl> samples, LoaderOptions options)
    : dataset(std::move(samples)),
      shuffle_window(checked_window(options)),
      scene_runs(shuffle_window > 0 ? SceneWindows::runs_of(*dataset) : std::vector<SceneWindows::Run>()),
      order(dataset->size, options.shuffle, std::move(options.weights)),
      batching(dataset->size, options.batch_size, options.drop_last, options.shard),
      format(dataset->sources[0]->spec.config, dataset->ego, options),
      prefetch_batches(options.prefetch_batches),
      augments(checked_augments(options.augment)),
      rank(options.shard.rank),
      while_waiting(options.hooks.while_waiting),
      next{.seed = options.seed} {
  constexpr int most_prefetch = 1024;
  if (options.prefetch_batches < 0 || options.prefetch_batches > most_prefetch) {
    fail_input("the prefetch depth is {}; give 1 to {} batches, or leave it out", options.prefetch_batches,
               most_prefetch);
  }
  LinkOptions link{options.launcher.empty() ? "" : fs::absolute(options.launcher),
                   make_launch_options(options.renderers, options.device.gpu),
                   {}};
  if (options.ranks_on_host > 0) link.launch.cores = std::max(usable_cores() / options.ranks_on_host, 1);
  for (const auto& source : dataset->sources) link.spec.sources.push_back(source->spec);
  link.spec.with_image = format.image_entry().has_value();
  link.spec.augment = options.augment;
  const SlotLayout layout = link.spec.slot();
  feed.emplace(std::move(link),
               options.device.is_cuda() ? make_cuda_assembler(format, layout, options)
                                        : make_host_assembler(format, layout, pool),
               StoreWatch(dataset->sources));
}

std::string Loader::Impl::order_name() const {
  return shuffle_window > 0 ? fmt::format("shuffled in windows of {} scenes", shuffle_window)
                            : std::string(order.kind());
}

void Loader::Impl::refuse_forked_child() const {
  if (::getpid() != process)
    fail_input("this loader was started before a fork, and is the parent's; make a new one in the child");
}

Loader::Loader(const Dataset& dataset, LoaderOptions options)
    : impl_(owned_by_this_process(new Impl(dataset.impl_, std::move(options)))) {}

std::int64_t Loader::size() const { return impl_->batching.batches(); }

std::int64_t Loader::size_for(const Dataset& dataset, const LoaderOptions& options) {
  [[maybe_unused]] const BatchFormat checked(dataset.impl_->sources[0]->spec.config, dataset.impl_->ego, options);
  make_launch_options(options.renderers, options.device.gpu);
  checked_window(options);
  checked_augments(options.augment);
  return Batching(dataset.size(), options.batch_size, options.drop_last, options.shard).batches();
}

Epoch Loader::epoch() {
  impl_->refuse_forked_child();
  const std::lock_guard lock(impl_->mutex);
  Cursor start = impl_->next;
  // A state from the end of an epoch goes on with the next one, unless the user insists on that epoch.
  if (start.position > 0 && !impl_->epoch_was_set && !impl_->batching.step_at(start.position)) {
    start = {start.seed, start.epoch + 1};
  }
  impl_->next = {start.seed, start.epoch + 1};
  impl_->epoch_was_set = false;
  impl_->latest = std::make_shared<Cursor>(start);
  std::shared_ptr<SceneWindows> windows;
  if (impl_->shuffle_window > 0) {
    windows = std::make_shared<SceneWindows>(*impl_->dataset, impl_->scene_runs, impl_->shuffle_window,
                                             epoch_key(start.seed, start.epoch));
  }
  auto next_indices = [&loader = *impl_, at = start, windows]() mutable -> std::optional<Indices> {
    const std::optional<Step> step = loader.batching.step_at(at.position);
    if (!step) return std::nullopt;
    Indices batch{{}, {at.seed, at.epoch, step->begin}, at.position = step->next};
    for (std::int64_t position = step->begin; position < step->end; ++position) {
      batch.indices.push_back(windows ? windows->at(position) : loader.order.at(at.seed, at.epoch, position));
    }
    return batch;
  };
  return Epoch(owned_by_this_process(new Epoch::Impl{impl_, next_indices, impl_->latest}));
}

Epoch Loader::batches(NextIndices next_indices) {
  impl_->refuse_forked_child();
  const std::lock_guard lock(impl_->mutex);
  return batches(std::move(next_indices), epoch_key(impl_->next.seed, impl_->rank), impl_->own_orders++, 0);
}

Epoch Loader::batches(NextIndices next_indices, std::uint64_t seed, std::uint64_t epoch, std::int64_t first_batch) {
  // Room for the largest batch, so that a batch's number alone says where it starts.
  auto with_no_position = [next = std::move(next_indices), seed, epoch,
                           number = std::uint64_t(first_batch)]() mutable -> std::optional<Indices> {
    auto indices = next();
    if (!indices) return std::nullopt;
    return Indices{std::move(*indices), {seed, epoch, static_cast<std::int64_t>(number++ * limits::batch_size)}};
  };
  return Epoch(owned_by_this_process(new Epoch::Impl{impl_, std::move(with_no_position), nullptr}));
}

void Loader::set_epoch(std::uint64_t epoch) {
  impl_->refuse_forked_child();
  const std::lock_guard lock(impl_->mutex);
  if (impl_->next.epoch != epoch) impl_->next = {impl_->next.seed, epoch};
  impl_->epoch_was_set = true;
  impl_->latest = nullptr;
}

std::string Loader::state() const {
  impl_->refuse_forked_child();
  const std::lock_guard lock(impl_->mutex);
  const Cursor& at = impl_->latest ? *impl_->latest : impl_->next;
  return ResumeState{impl_->order_name(), impl_->dataset->size, at.seed, at.epoch, at.position}.to_json();
}

std::string Loader::stats() const {
  impl_->refuse_forked_child();
  return impl_->feed->stats();
}

void Loader::load_state(std::string_view state) {
  impl_->refuse_forked_child();
  const ResumeState saved = ResumeState::from_json(state);
  if (saved.samples != impl_->dataset->size || saved.order != impl_->order_name()) {
    fail_input("the resume state is for {} samples, {}, but this loader has {}, {}; use the same dataset and order",
               saved.samples, saved.order, impl_->dataset->size, impl_->order_name());
  }
  const std::lock_guard lock(impl_->mutex);
  impl_->next = {saved.seed, saved.epoch, saved.position};
  impl_->epoch_was_set = false;
  impl_->latest = nullptr;
}

}  // namespace rasterfeed
