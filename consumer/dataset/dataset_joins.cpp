// Datasets that are made of other datasets.
#include <algorithm>
#include <map>

#include "common/base/limits.h"
#include "common/base/random.h"
#include "consumer/dataset/dataset_impl.h"
#include "consumer/dataset/dataset_internals.h"

namespace rasterfeed {
namespace {

void require_same_samples(const Dataset::Impl& joined) {
  const Formats first(joined.config());
  for (std::size_t number = 1; number < joined.sources.size(); ++number) {
    if (first.fields() == Formats(joined.config(number)).fields()) continue;
    fail_input(
        "joined datasets must give samples of one shape; use one scene spec, or one raster_size, map_type, history and "
        "future, and for vectors the same sizes and max_objects");
  }
}

/// The source's index among the distinct sources of a join. It is added if no equal one is there.
std::uint32_t number_among(std::vector<SharedSource>& distinct, const SharedSource& source) {
  // A list may have thousands of sources, and comparing whole specs is slow.
  const auto is_equal = [&](const SharedSource& other) {
    return other->spec.contents == source->spec.contents && other->spec.paths == source->spec.paths &&
           other->spec == source->spec;
  };
  const std::size_t number = std::ranges::find_if(distinct, is_equal) - distinct.begin();
  if (number == limits::sources) fail_input("at most {} sources can be joined; merge some first", limits::sources);
  if (number == distinct.size()) distinct.push_back(source);
  return number;
}

}  // namespace

Dataset Dataset::concat(std::span<const Dataset> parts) {
  if (parts.empty()) fail_input("there are no datasets to join; give at least one");
  struct Part {
    std::int64_t first_index;
    std::uint32_t first_list_index;
    std::function<Impl::Entry(std::int64_t)> entry;
  };
  const auto table = std::make_shared<std::vector<Part>>();
  std::map<SharedSource, std::uint32_t> numbers;  // Many parts may share a source, and comparing specs is slow.
  Impl joined{.ego = parts[0].impl_->ego};
  for (const Dataset& dataset : parts) {
    const Impl& part = *dataset.impl_;
    if (part.ego != joined.ego) {
      fail_input(
          "an agent dataset and an ego dataset cannot be joined, since their extents differ in type; use two loaders");
    }
    table->push_back({joined.size, static_cast<std::uint32_t>(joined.listed.size()), part.entry});
    for (const Impl::ListedSource& source : part.listed) {
      const SharedSource& open = part.sources[source.number];
      if (!numbers.contains(open)) numbers[open] = number_among(joined.sources, open);
      joined.listed.emplace_back(source).number = numbers[open];
    }
    // A source without a `max_agents` takes the greatest of any part, whether automatic or set by the user.
    if (part.needs_agent_capacity())
      joined.agent_capacity =
          std::max({joined.agent_capacity, part.agent_capacity, part.sources[0]->spec.config.max_agents});
    joined.ascending &= part.ascending;
    joined.size += part.size;
    joined.data_version = mix(joined.data_version ^ part.data_version);
  }
  require_same_samples(joined);
  joined.entry = [table](std::int64_t index) {
    const Part& part = *std::prev(std::ranges::upper_bound(*table, index, {}, &Part::first_index));
    Impl::Entry entry = part.entry(index - part.first_index);
    entry.list_index += part.first_list_index;
    return entry;
  };
  return Dataset(std::move(joined));
}

Dataset Dataset::subset(std::vector<std::int64_t> indices) const {
  for (std::int64_t& index : indices) index = impl_->normalised(index);
  const auto chosen = std::make_shared<const std::vector<std::int64_t>>(std::move(indices));
  Impl part = *impl_;
  part.size = std::ssize(*chosen);
  part.entry = [whole = impl_, chosen](std::int64_t index) { return whole->entry((*chosen)[index]); };
  part.ascending &= std::ranges::is_sorted(*chosen);
  for (std::uint32_t list_index = 0; list_index < part.listed.size(); ++list_index) {
    Impl::ListedSource& source = part.listed[list_index];
    if (source.chosen_from) continue;
    source.chosen_from = impl_;
    source.list_index_there = list_index;
  }
  return Dataset(std::move(part));
}

Dataset DatasetInternals::with_stores(const Dataset& dataset, StoreNeeds needs,
                                      const std::function<void()>& while_waiting) {
  Dataset::Impl same = *dataset.impl_;
  for (SharedSource& source : same.sources) {
    if ((source->request.needs | needs) == source->request.needs) continue;
    source = std::make_shared<const OpenSource>(*source, needs, while_waiting);
  }
  return Dataset(std::move(same));
}

Dataset Dataset::perturbed(const std::shared_ptr<const Perturbation>& perturbation) const {
  Impl same = *impl_;
  for (Impl::ListedSource& source : same.listed) source.perturbation = perturbation;
  return Dataset(std::move(same));
}

}  // namespace rasterfeed
