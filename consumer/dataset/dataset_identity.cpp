// Telling whether a dataset still has the samples that it had before.
#include "common/base/random.h"
#include "common/store/contents.h"
#include "consumer/dataset/dataset_impl.h"
#include "consumer/dataset/dataset_internals.h"

namespace rasterfeed {

std::optional<fs::file_time_type> logs_write_time(const OpenSource& source) {
  std::error_code error;
  const auto time = fs::last_write_time(fs::path(source.folders.scenes) / manifest_name, error);
  return error ? std::nullopt : std::optional(time);
}

void Dataset::Impl::require_unchanged(std::size_t list_index) const {
  const auto& written = listed[list_index].logs_written;
  if (!written) return;
  const OpenSource& source = source_at(list_index);
  // A deleted file stays mapped unchanged. So only a manifest that exists and has a new time needs a closer look.
  if (const auto now = logs_write_time(source); now && now != written) {
    require_same_contents(source.spec, source.request.source);
  }
}

void Dataset::Impl::require_unchanged(std::span<const std::int64_t> indices) const {
  if (listed.size() == 1) return require_unchanged(std::size_t{0});
  std::vector<bool> checked(sources.size());
  for (const std::int64_t index : indices) {
    const std::uint32_t list_index = list_index_of(index);
    if (checked[listed[list_index].number]) continue;
    checked[listed[list_index].number] = true;
    require_unchanged(std::size_t{list_index});
  }
}

// Resume states store the result, so this arithmetic may never change.
std::uint64_t Dataset::fingerprint() const {
  std::vector<std::uint64_t> of_source;
  of_source.reserve(impl_->listed.size());
  for (const Impl::ListedSource& source : impl_->listed) {
    of_source.push_back(mix(impl_->sources[source.number]->folders.data_id ^ mix(source.chop)));
  }
  std::uint64_t hash = mix(impl_->ego ? 1 : 0);
  for (std::int64_t index = 0; index < impl_->size; ++index) {
    const Impl::Entry entry = impl_->entry(index);
    hash = mix(hash ^ (of_source[entry.list_index] + entry.row));
  }
  return hash;
}

std::uint64_t DatasetInternals::data_version(const Dataset& dataset) { return dataset.impl_->data_version; }

void DatasetInternals::require_unchanged(const Dataset& dataset) {
  for (std::size_t i = 0; i < dataset.impl_->listed.size(); ++i) dataset.impl_->require_unchanged(i);
}

}  // namespace rasterfeed
