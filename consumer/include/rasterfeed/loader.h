#pragma once

#include <functional>
#include <iterator>
#include <optional>

#include "rasterfeed/augmentation.h"
#include "rasterfeed/batch.h"
#include "rasterfeed/dataset.h"
#include "rasterfeed/renderers.h"

namespace rasterfeed {

enum class ShardMode {
  none,        ///< A process that is one of several ranks may not use this with a random order.
  train,       ///< Every rank gets the same number of batches, and none is empty.
  eval,        ///< Every sample comes exactly once.
  padded,      ///< The last step repeats the epoch's first samples until all ranks' batches have one size.
  replicated,  ///< Every rank gets all samples, on purpose.
};

struct Shard {
  ShardMode mode = ShardMode::none;
  int rank = 0;
  int world_size = 1;
};

/// How a framework lends its memory and streams. All are called on the thread that asks for a batch.
struct Hooks {
  /// Sets `data` and `owner` of a GPU array whose other members are set. Default: the loader's own pool, whose memory
  /// may be used again on the same stream as soon as its owner dies.
  std::function<void(Array&)> allocate = {};
  /// The cudaStream_t on which the batch is to be ready. Default: the default stream.
  std::function<void*()> current_stream = {};
  /// Called about ten times a second while a batch is late. If it throws, the epoch can go on later.
  std::function<void()> while_waiting = {};
};

struct LoaderOptions {
  std::int64_t batch_size = 1;
  bool shuffle = false;
  /// If not 0, a shuffle mixes only this many scenes at a time, and reads ahead. For a store larger than memory.
  std::int64_t shuffle_window = 0;
  std::uint64_t seed = 0;
  bool drop_last = false;
  /// One for each sample. With weights, an epoch samples with replacement.
  std::vector<double> weights = {};
  Shard shard = {};

  Device device = {};                  ///< Where the image and a model's inputs go. Poses and ids stay on the CPU.
  DType image_dtype = DType::float32;  ///< 0 to 255 as uint8, else 0 to 1.
  bool channels_last = false;
  std::vector<std::string> keys = {};  ///< Empty: all. Without "image", nothing is drawn.

  RendererOptions renderers = {};
  std::filesystem::path launcher = {};  ///< The folder of a `rasterfeed serve`. Empty: start a launcher of our own.
  int prefetch_batches = 0;             ///< 0: enough to keep the renderers at work.
  bool gl_direct = true;                ///< Lets gl on the trainer's GPU draw into its memory, and not the host's.
  Hooks hooks = {};
  int ranks_on_host = 0;  ///< These ranks share the cores. 0: as torchrun, Slurm or mpirun says.
  Augmentation augment = {};
  /// Lets the depth grow from `prefetch_batches` up to this many batches, where the renderers would otherwise idle.
  int prefetch_up_to = 0;
};

/// Supports range-for over anything whose next() returns an optional.
template <typename Batches>
class BatchIterator {
 public:
  using value_type = typename decltype(std::declval<Batches>().next())::value_type;
  using difference_type = std::ptrdiff_t;

  explicit BatchIterator(Batches batches) : batches_(std::move(batches)), batch_(batches_.next()) {}
  value_type& operator*() const { return *batch_; }
  BatchIterator& operator++() {
    batch_.reset();
    batch_ = batches_.next();
    return *this;
  }
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t) const { return !batch_; }

 private:
  Batches batches_;
  mutable std::optional<value_type> batch_;
};

/// One pass over batches. Copies share their position. When the last one dies, what was prefetched is dropped. One
/// thread may use it at a time; different epochs of one loader may run side by side.
class RASTERFEED_API Epoch {
 public:
  /// Returns nullopt at the end. A sample that cannot be drawn throws in its batch's turn, and the next call goes on
  /// after it. After any other error, the next call tries the same batch again.
  std::optional<Batch> next();

  BatchIterator<Epoch> begin() const { return BatchIterator<Epoch>(*this); }
  std::default_sentinel_t end() const { return {}; }

  struct Impl;

 private:
  friend class Loader;
  friend struct LoaderInternals;
  explicit Epoch(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
  std::shared_ptr<Impl> impl_;
};

/// Yields batches to a trainer. Its processes end once it and its epochs are destroyed, or when the trainer ends.
class RASTERFEED_API Loader {
 public:
  Loader(const Dataset& dataset, LoaderOptions options);

  /// The batches in a whole epoch, for this rank.
  std::int64_t size() const;
  /// Like size(), but starts no process and touches no GPU. It also checks the keys and the renderer options.
  static std::int64_t size_for(const Dataset& dataset, const LoaderOptions& options);

  /// The next epoch. A shuffled one has a new order, which depends only on the seed and the epoch's number.
  ///
  /// With a random order, it throws if torchrun, mpirun or srun has started several ranks and `shard` ignores them.
  /// Ranks that divide such an order need the same seed and epoch. So an epoch that yielded only one batch is repeated,
  /// and after breaking off a longer one, this throws until set_epoch() is called.
  Epoch epoch();
  BatchIterator<Epoch> begin() { return epoch().begin(); }
  std::default_sentinel_t end() const { return {}; }

  using NextIndices = std::function<std::optional<std::vector<std::int64_t>>()>;
  /// Batches of the caller's own indices. `next_indices` is called in advance, from Epoch::next(), until it returns
  /// nullopt. The options for order and sharding are ignored. Each call and `shard.rank` is augmented differently.
  Epoch batches(NextIndices next_indices);
  /// The same, augmented as batch number `first_batch` and those after it are for this seed and epoch. For resuming.
  Epoch batches(NextIndices next_indices, std::uint64_t seed, std::uint64_t epoch, std::int64_t first_batch);

  /// Sets the next epoch's number. A loaded state's position is preserved if it lies within that epoch.
  void set_epoch(std::uint64_t epoch);

  /// JSON that resumes at the first batch which the latest epoch has not yielded, with any number of ranks.
  std::string state() const;
  /// Throws if the state is of other samples, other weights or another kind of order.
  void load_state(std::string_view state);

  /// JSON that says how fast the feed is, and what limits it. Any thread may call it.
  std::string stats() const;

  struct Impl;

 private:
  friend struct LoaderInternals;
  std::shared_ptr<Impl> impl_;
};

}  // namespace rasterfeed
