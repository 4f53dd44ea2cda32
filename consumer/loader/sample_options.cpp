#include "consumer/loader/sample_options.h"

#include <algorithm>

#include "consumer/assemble/batch_format.h"
#include "consumer/dataset/dataset_internals.h"

namespace rasterfeed {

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

Dataset with_stores_for(const Dataset& dataset, const LoaderOptions& options) {
  const Fields& fields = DatasetInternals::impl(dataset).sources[0]->formats.fields();
  const auto is_measured = [&](const Field& field) {
    return fields.reads_of(field).velocities && std::ranges::count(options.keys, field.key) > 0;
  };
  if (std::ranges::none_of(fields.all(), is_measured)) return dataset;
  return DatasetInternals::with_stores(dataset, {.details = true}, options.hooks.while_waiting);
}

std::vector<SourceSpec> specs_of(const Dataset::Impl& dataset) {
  std::vector<SourceSpec> specs(dataset.sources.size());
  for (std::size_t i = 0; i < specs.size(); ++i) specs[i] = dataset.spec(i);
  return specs;
}

void fill_dataset_keys(const Dataset::Impl& dataset, std::span<const std::int64_t> indices, const Batch& batch) {
  std::int64_t* const numbers = BatchFormat::values_of(batch, "index");
  std::int64_t* const sources = BatchFormat::values_of(batch, "source");
  for (std::size_t row = 0; row < indices.size(); ++row) {
    if (numbers != nullptr) numbers[row] = dataset.normalised(indices[row]);
    if (sources != nullptr) sources[row] = dataset.list_index_of(indices[row]);
  }
}

}  // namespace rasterfeed
