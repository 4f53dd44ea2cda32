#include "consumer/dataset/source_columns.h"

#include "common/store/contents.h"
#include "consumer/dataset/dataset_impl.h"
#include "consumer/dataset/dataset_internals.h"
#include "consumer/locate/locate.h"

namespace rasterfeed {

struct SourceColumns::Impl {
  const ColumnBytes* find(const std::string& store, const std::string& column, std::size_t row_bytes) {
    if (const auto open = columns.find({store, column}); open != columns.end()) return &open->second;
    const ColumnFolder* folder = store == Scenes::kind ? &source->scenes.folder : nullptr;
    if (store == Features::kind && source->features) folder = &source->features->folder;
    if (store == Details::kind && source->details) folder = &source->details->folder;
    if (folder == nullptr || !folder->has(column)) return nullptr;
    ColumnBytes bytes = folder->open(column, row_bytes);
    // The file is opened by its path, where other data may have come to lie since the source was opened.
    require_same_contents(source->spec, source->request.source);
    return &columns.emplace(std::pair(store, column), std::move(bytes)).first->second;
  }

  std::shared_ptr<const OpenSource> source;
  std::map<std::pair<std::string, std::string>, ColumnBytes> columns = {};
  std::vector<std::byte> scratch = {};
};

SourceColumns::SourceColumns(const Source& source) {
  Source scenes_only = source;
  scenes_only.config = {.map_type = MapType::box_debug};
  const PrepareRequest request = request_for(scenes_only, std::nullopt);
  impl_ = std::make_shared<Impl>(
      Impl{std::make_shared<const OpenSource>(request, scenes_only.config, 0, source.while_waiting)});
}

SourceColumns::SourceColumns(const Dataset& dataset, std::int64_t source) {
  const Dataset::Impl& whole = DatasetInternals::impl(dataset);
  if (source < 0 || source >= std::ssize(whole.listed)) {
    fail(ErrorKind::index, "there is no source {}; the dataset has {}", source, whole.listed.size());
  }
  whole.require_unchanged(static_cast<std::size_t>(source));
  impl_ = std::make_shared<Impl>(Impl{whole.sources[whole.listed[source].number]});
}

void SourceColumns::add_stores(StoreNeeds needs, const fs::path& data_root,
                               const std::function<void()>& while_waiting) {
  const OpenSource& before = *impl_->source;
  PrepareRequest request = before.request;
  if ((request.needs | needs) == request.needs) return;
  request.needs = request.needs | needs;
  if (needs.features && request.map.empty()) {
    Config with_map = before.spec.config;
    with_map.map_type = MapType::py_semantic;
    const Source located = with_absolute_paths({.config = with_map, .data_root = data_root, .path = request.source});
    const MapFiles files = map_files(located.data_root, with_map);
    request.map = files.map;
    request.meta = files.meta;
  }
  auto after = std::make_shared<const OpenSource>(request, before.spec.config, 0, while_waiting);
  after->require_data_of(before);
  *impl_ = {std::move(after)};
}

const ShardSet& SourceColumns::shards() const { return impl_->source->folders.shards; }

std::uint64_t SourceColumns::data_id() const { return impl_->source->folders.data_id; }

const std::string& SourceColumns::importer() const { return impl_->source->folders.importer; }

std::optional<std::uint64_t> SourceColumns::rows(const std::string& store, const std::string& column,
                                                 std::size_t row_bytes) {
  const ColumnBytes* bytes = impl_->find(store, column, row_bytes);
  return bytes != nullptr ? std::optional(bytes->size() / row_bytes) : std::nullopt;
}

std::span<const std::byte> SourceColumns::read(const std::string& store, const std::string& column,
                                               std::size_t row_bytes, std::uint64_t begin, std::uint64_t end) {
  const ColumnBytes* bytes = impl_->find(store, column, row_bytes);
  if (bytes == nullptr) fail_system("{}: its {} lack the column {}", impl_->source->request.source, store, column);
  if (begin > end || end > bytes->size() / row_bytes) bytes->damaged("an offset points outside it");
  return bytes->joined(begin * row_bytes, end * row_bytes, impl_->scratch);
}

}  // namespace rasterfeed
