#pragma once

#include <deque>

#include "consumer/assemble/host/image_pool.h"
#include "consumer/dataset/dataset_impl.h"
#include "consumer/feed/feed.h"
#include "consumer/loader/internals.h"
#include "consumer/loader/perturber.h"
#include "consumer/order/schedule.h"

namespace rasterfeed {

struct Loader::Impl {
  enum class Edits { none, taken };

  Impl(const Dataset& samples, LoaderOptions options, Edits edits = Edits::none);
  std::unique_ptr<Assembler> make_assembler(const SlotLayout& layout, const LoaderOptions& options) const;
  void refuse_forked_child() const;
  /// How many batches of this size to have under way.
  std::size_t depth(std::size_t batch_size) const;
  std::string fingerprint() const;

  pid_t process = ::getpid();
  Dataset public_dataset;
  std::shared_ptr<const Dataset::Impl> dataset;
  std::uint64_t weights_hash;

  std::mutex mutex;  ///< Guards the two members below, and the place of each epoch.
  Progress progress;
  std::uint64_t calls_of_batches = 0;

  Schedule schedule;
  BatchFormat format;
  std::size_t host_sample_bytes;  ///< The bytes of one sample that stay on the CPU.
  std::size_t prefetch_batches;
  std::size_t prefetch_up_to;
  bool augments;
  std::uint64_t rank;
  std::function<void()> while_waiting;
  std::shared_ptr<ImagePool> pool = std::make_shared<ImagePool>();
  std::optional<Feed> feed;

  mutable std::once_flag fingerprint_once;
  mutable std::string known_fingerprint;
};

struct Epoch::Impl {
  struct Queued {
    PlannedBatch planned;
    /// One for each sample whose perturbation is chosen. They are stored so that a retry calls no generator again.
    std::vector<SamplePerturbation> perturbations = {};
    std::shared_ptr<PendingBatch> pending = nullptr;  ///< Null until the batch is submitted to the feed.
    std::exception_ptr refusal = nullptr;  ///< An error in the batch's indices, thrown when the batch is due.
  };

  ~Impl();
  std::optional<BatchOrError> take(const std::function<void()>& before_taking);
  void count();

  void fill_queue();
  void submit(Queued& queued);

  std::shared_ptr<Loader::Impl> loader;
  BatchPlan plan;         ///< Empty once the plan has ended.
  Progress::Place place;  ///< Null for Loader::batches(), whose caller keeps its own place.
  Perturber perturber{*loader->dataset};
  std::size_t largest_batch = 1;
  std::deque<Queued> queue = {};
  std::optional<Queued> uncounted = {};                        ///< A batch that was taken but not yet counted.
  std::shared_ptr<void> spares = loader->pool->keep_spares();  ///< Null once every batch is asked for.
};

/// A forked child has none of its parent's threads, and shares its sockets. It must leave the parent's objects alone.
template <typename T>
std::shared_ptr<T> owned_by_this_process(T* object) {
  return {object, [owner = ::getpid()](T* dying) {
            if (::getpid() == owner) delete dying;
          }};
}

}  // namespace rasterfeed
