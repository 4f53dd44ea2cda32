// An epoch is a queue of batches between its plan and the trainer. A batch joins the queue with its indices, is
// submitted to the feed, and leaves at the front once it is whole. Whatever throws on the way leaves the queue as it
// is, so the next call goes on with the same batch. Only a batch that is itself at fault is skipped.
#include "common/base/limits.h"
#include "consumer/loader/loader_impl.h"
#include "consumer/loader/sample_options.h"

namespace rasterfeed {
namespace {

/// Throws if the indices are at fault.
std::shared_ptr<PendingBatch> look_up_samples(const Loader::Impl& loader, const PlannedBatch& planned) {
  const std::size_t size = planned.indices.size();
  if (size == 0 || size > limits::batch_size)
    fail_input("a batch has {} indices; give 1 to {}", size, limits::batch_size);
  auto pending = std::make_shared<PendingBatch>();
  pending->format = &loader.format;
  pending->indices = planned.indices;
  pending->samples.reserve(size);
  for (const std::int64_t index : planned.indices) pending->samples.push_back((*loader.dataset)[index]);
  for (std::size_t row = 0; loader.augments && row < size; ++row) {
    pending->samples[row].random_key = random_key(planned.seed, planned.epoch, planned.first_position + row);
  }
  return pending;
}

/// Makes the batch's arrays, and fills in the keys that no renderer knows.
void make_arrays(const Loader::Impl& loader, PendingBatch& pending) {
  pending.batch = loader.format.make_batch(std::ssize(pending.samples),
                                           [&loader](std::size_t bytes) { return loader.pool->take(bytes); });
  fill_dataset_keys(*loader.dataset, pending.indices, pending.batch);
}

}  // namespace

Epoch::Impl::~Impl() {
  for (const Queued& queued : queue) {
    if (queued.pending) loader->feed->cancel(queued.pending);
  }
}

void Epoch::Impl::fill_queue() {
  while (plan && queue.size() < loader->depth(largest_batch)) {
    if (std::optional<PlannedBatch> planned = plan()) {
      largest_batch = std::max(largest_batch, planned->indices.size());
      queue.push_back({std::move(*planned)});
    } else {
      plan = nullptr;
    }
  }
  for (Queued& queued : queue) {
    if (queued.pending || queued.refusal) continue;
    try {
      submit(queued);
    } catch (const Error&) {
      if (&queued == &queue.front()) throw;
      return;  // The batches before this one come first, and the shortage may be over by then.
    }
  }
  if (!plan) spares = nullptr;  // The epoch will ask for no more memory.
}

void Epoch::Impl::submit(Queued& queued) {
  std::shared_ptr<PendingBatch> pending;
  try {
    pending = look_up_samples(*loader, queued.planned);
    perturber.choose(queued.planned, queued.perturbations);
  } catch (const Error&) {
    queued.refusal = std::current_exception();
    return;
  }
  for (std::size_t row = 0; row < queued.perturbations.size(); ++row) {
    pending->samples[row].perturbation = queued.perturbations[row];
  }
  // A training loop still holds one batch while it asks for the next, and only then is the queue refilled.
  const std::size_t at_once = queue.size() + (plan ? 1 : 0);
  loader->pool->require_room(loader->host_sample_bytes * pending->samples.size(), at_once);
  make_arrays(*loader, *pending);
  loader->feed->submit(pending);
  queued.pending = std::move(pending);
}

std::optional<BatchOrError> Epoch::Impl::take(const std::function<void()>& before_taking) {
  loader->refuse_forked_child();
  if (uncounted) queue.push_front(std::move(*uncounted));
  uncounted.reset();
  fill_queue();
  if (queue.empty()) return std::nullopt;

  Queued& front = queue.front();
  if (front.pending) {
    loader->feed->wait(front.pending, loader->while_waiting);
    loader->dataset->require_unchanged(front.planned.indices);
  }
  if (before_taking) before_taking();
  BatchOrError turn;
  if (front.refusal) {
    turn.error = front.refusal;
  } else if (const std::optional<Error>& error = front.pending->error) {
    const std::int64_t index = front.planned.indices[front.pending->error_row];
    turn.error = std::make_exception_ptr(Error(error->kind(), fmt::format("sample {}: {}", index, error->what())));
  } else {
    turn.batch = loader->feed->finish(*front.pending);
  }
  uncounted = {std::move(front.planned), std::move(front.perturbations), nullptr, front.refusal};
  queue.pop_front();
  return turn;
}

void Epoch::Impl::count() {
  if (place && uncounted) {
    const std::lock_guard lock(loader->mutex);
    advance(*place, uncounted->planned.position_after, uncounted->planned.indices);
  }
  uncounted.reset();
}

std::optional<Batch> Epoch::next() {
  std::optional<BatchOrError> turn = impl_->take(nullptr);
  if (!turn) return std::nullopt;
  impl_->count();
  if (turn->error) std::rethrow_exception(turn->error);
  return std::move(turn->batch);
}

std::optional<BatchOrError> LoaderInternals::take(Epoch& epoch, const std::function<void()>& before_taking) {
  return epoch.impl_->take(before_taking);
}

void LoaderInternals::count(Epoch& epoch) { epoch.impl_->count(); }

bool LoaderInternals::has_given_all(const Epoch& epoch) {
  return !epoch.impl_->plan && epoch.impl_->queue.empty() && !epoch.impl_->uncounted;
}

}  // namespace rasterfeed
