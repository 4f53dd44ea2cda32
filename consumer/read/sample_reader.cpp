#include "rasterfeed/sample_reader.h"

#include <algorithm>

#include "common/base/limits.h"
#include "common/os/bus_errors.h"
#include "consumer/dataset/dataset_internals.h"
#include "consumer/loader/perturber.h"
#include "consumer/loader/sample_options.h"
#include "consumer/read/local_renderer.h"
#include "consumer/read/open_builders.h"
#include "consumer/read/reader_internals.h"

namespace rasterfeed {

struct SampleReader::Impl {
  Impl(const Dataset& samples, const LoaderOptions& options)
      : owner(with_stores_for(samples, options)),
        renderer(BatchFormat(dataset.config(), dataset.ego, options, dataset.listed.size())),
        stream{renderer.format.spec_for(specs_of(dataset)), dataset.sources},
        augments(checked_augments(options.augment)),
        while_waiting(options.hooks.while_waiting) {
    stream.spec.augment = options.augment;
  }
  Impl(const Impl&) = delete;
  ~Impl() { OpenBuilders::of_this_process().close(stream); }

  Batch read(const PlannedBatch& planned, const Perturber& perturber, bool as_batches) const;
  /// Runs `work` with the source's stores, and again after a repair if they are damaged.
  void with_builder(std::uint32_t source, bool as_batches, const std::function<void(const SampleBuilder&)>& work) const;
  /// Whether the sample is worth another try.
  bool repair(OpenBuilders::Open& open, const Error& failure) const;

  Dataset owner;
  const Dataset::Impl& dataset = DatasetInternals::impl(owner);
  LocalRenderer renderer;
  OpenBuilders::Stream stream;
  bool augments;
  std::function<void()> while_waiting;
};

Batch SampleReader::Impl::read(const PlannedBatch& planned, const Perturber& perturber, bool as_batches) const {
  const std::vector<std::int64_t>& indices = planned.indices;
  if (indices.empty() || indices.size() > limits::batch_size)
    fail_input("a batch has {} indices; give 1 to {}", indices.size(), limits::batch_size);
  std::vector<SampleRef> samples(indices.size());
  const auto look_up = [&] {
    for (std::size_t row = 0; row < indices.size(); ++row) samples[row] = dataset[indices[row]];
  };
  if (!survives_bus_errors(look_up)) {
    fail_system("{}: a file of its store was shortened while it was in use; open the dataset again",
                dataset.sources[0]->request.source);
  }
  // Before reading too, because what a builder has once checked it trusts, and another's logs could mislead it.
  dataset.require_unchanged(indices);
  std::vector<SamplePerturbation> perturbations;
  perturber.choose(planned, perturbations);

  const auto build = [&](std::size_t row, std::byte* record, std::span<std::byte> ragged_room, DrawList& list) {
    SampleRef& sample = samples[row];
    if (augments) sample.random_key = random_key(planned.seed, planned.epoch, planned.first_position + row);
    if (!perturbations.empty()) sample.perturbation = perturbations[row];
    try {
      with_builder(sample.source, as_batches,
                   [&](const SampleBuilder& builder) { builder.build(sample, record, list, ragged_room); });
    } catch (const OutOfRoom&) {
      throw;
    } catch (const Error& error) {
      fail(error.kind(), "sample {}: {}", indices[row], error.what());
    }
  };
  Batch batch = renderer.make(indices.size(), OpenBuilders::of_this_process().pool(), build);
  dataset.require_unchanged(indices);
  fill_dataset_keys(dataset, indices, batch);
  return batch;
}

void SampleReader::Impl::with_builder(std::uint32_t source, bool as_batches,
                                      const std::function<void(const SampleBuilder&)>& work) const {
  constexpr int most_tries = 4;
  OpenBuilders& builders = OpenBuilders::of_this_process();
  for (int tries = 1;; ++tries) {
    const std::shared_ptr<OpenBuilders::Open> open = builders.open(stream, source, as_batches);
    try {
      if (survives_bus_errors([&] { work(open->builder); })) return;
    } catch (const Error& failure) {
      if (tries == most_tries || !repair(*open, failure)) throw;
      continue;
    }
    // Opening the store again shows what is wrong with it, and that leads to a repair.
    builders.close(stream);
    if (tries == most_tries) {
      fail_system("{}: a file of its store cannot be read; check the disks of the data and the cache",
                  dataset.sources[source]->request.source);
    }
  }
}

bool SampleReader::Impl::repair(OpenBuilders::Open& open, const Error& failure) const {
  if (failure.kind() != ErrorKind::system) return false;
  const std::lock_guard lock(open.mutex);
  if (open.is_stale) return true;  // Another thread has just made the repair.
  open.is_stale = open.watch.repair(failure, while_waiting);
  if (open.is_stale) OpenBuilders::of_this_process().close(stream);
  return open.is_stale;
}

SampleReader::SampleReader(const Dataset& dataset, ReadOptions options)
    : impl_(std::make_shared<const Impl>(dataset,
                                         LoaderOptions{.image_dtype = options.image_dtype,
                                                       .channels_last = options.channels_last,
                                                       .keys = std::move(options.keys),
                                                       .hooks = {.while_waiting = std::move(options.while_waiting)},
                                                       .augment = options.augment})) {}

Batch SampleReader::read(std::span<const std::int64_t> indices, std::uint64_t seed) const {
  return impl_->read({{indices.begin(), indices.end()}, seed}, Perturber(impl_->dataset), indices.size() > 1);
}

std::function<Batch()> ReaderInternals::prepare(const SampleReader& reader, PlannedBatch planned, bool as_batches) {
  return [impl = reader.impl_, planned = std::move(planned), perturber = Perturber(reader.impl_->dataset), as_batches] {
    return impl->read(planned, perturber, as_batches);
  };
}

std::vector<std::string> ReaderInternals::usual_keys_with(const Dataset& dataset,
                                                          const std::vector<std::string>& more) {
  const Dataset::Impl& samples = DatasetInternals::impl(dataset);
  const Fields& fields = samples.sources[0]->formats.fields();
  const std::vector<std::size_t> usual = fields.wanted(samples.ego, {}, samples.listed.size() > 1);
  std::vector<std::string> keys;
  for (const std::size_t field : fields.offered(samples.ego)) {
    const std::string& key = fields.all()[field].key;
    if (std::ranges::count(usual, field) + std::ranges::count(more, key) > 0) keys.push_back(key);
  }
  if (keys.size() == usual.size()) keys.clear();
  return keys;
}

std::vector<std::string> ReaderInternals::host_keys(const Dataset& dataset) {
  const Dataset::Impl& samples = DatasetInternals::impl(dataset);
  const Fields& fields = samples.sources[0]->formats.fields();
  std::vector<std::string> keys;
  for (const std::size_t field : fields.offered(samples.ego)) {
    if (!goes_to_the_device(fields.all()[field])) keys.push_back(fields.all()[field].key);
  }
  return keys;
}

}  // namespace rasterfeed
