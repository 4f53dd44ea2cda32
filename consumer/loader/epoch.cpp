#include "common/base/limits.h"
#include "consumer/loader/loader_impl.h"

namespace rasterfeed {

Epoch::Impl::~Impl() {
  for (const Queued& queued : queue) {
    if (queued.pending) loader->feed->cancel(queued.pending);
  }
}

void Epoch::Impl::prefetch() {
  const auto depth = [this] {
    return loader->prefetch_batches > 0 ? loader->prefetch_batches : loader->feed->depth(largest_batch);
  };
  while (next_indices && queue.size() < depth()) {
    std::optional<Indices> batch = next_indices();
    if (!batch) {
      next_indices = nullptr;
      return;
    }
    try {
      const std::size_t size = batch->indices.size();
      if (size == 0 || size > limits::batch_size)
        fail_input("a batch has {} indices; give 1 to {}", size, limits::batch_size);
      largest_batch = std::max(largest_batch, size);
      const auto pending = std::make_shared<PendingBatch>();
      pending->indices = std::move(batch->indices);
      for (const std::int64_t index : pending->indices) pending->samples.push_back((*loader->dataset)[index]);
      for (std::size_t row = 0; loader->augments && row < size; ++row) {
        pending->samples[row].random_key =
            random_key(batch->first.seed, batch->first.epoch, batch->first.position + row);
      }
      pending->batch = loader->format.make_batch(static_cast<std::int64_t>(size));
      std::int64_t* const indices = BatchFormat::values_of(pending->batch, "index");
      std::int64_t* const sources = BatchFormat::values_of(pending->batch, "source");
      for (std::size_t row = 0; row < size; ++row) {
        if (indices != nullptr) indices[row] = loader->dataset->normalised(pending->indices[row]);
        if (sources != nullptr) sources[row] = loader->dataset->list_index_of(pending->indices[row]);
      }
      loader->feed->submit(pending);
      queue.push_back({pending, batch->position_after, nullptr});
    } catch (...) {
      queue.push_back({nullptr, batch->position_after, std::make_exception_ptr(current_error())});
    }
  }
}

std::optional<Batch> Epoch::next() {
  Loader::Impl& loader = *impl_->loader;
  loader.refuse_forked_child();
  impl_->prefetch();
  if (!impl_->next_indices) impl_->spares = nullptr;  // The epoch will ask for no more memory.
  if (impl_->queue.empty()) return std::nullopt;
  const Impl::Queued front = impl_->queue.front();
  std::optional<Batch> batch;
  if (front.pending) {
    loader.feed->wait(front.pending, loader.while_waiting);
    loader.dataset->require_unchanged(front.pending->indices);
    // While the batch is still queued: if the trainer's allocator throws, the next call tries it again.
    if (!front.pending->error) batch = loader.feed->finish(*front.pending);
  }
  impl_->queue.pop_front();
  if (impl_->cursor) {
    const std::lock_guard lock(loader.mutex);
    impl_->cursor->position = front.position_after;
  }
  if (front.refusal) std::rethrow_exception(front.refusal);
  if (const auto& error = front.pending->error) {
    fail(error->kind(), "sample {}: {}", front.pending->indices[front.pending->error_row], error->what());
  }
  return batch;
}

}  // namespace rasterfeed
