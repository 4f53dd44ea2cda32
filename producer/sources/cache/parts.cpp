#include "producer/sources/cache/parts.h"

#include "common/base/log.h"
#include "common/store/details.h"
#include "producer/sources/cache/claim.h"
#include "producer/sources/cache/layout.h"
#include "producer/sources/cache/source_identity.h"
#include "producer/sources/cache/upkeep.h"
#include "producer/sources/store/index_writer.h"

namespace rasterfeed {
namespace {

bool opens_as_index(const fs::path& file, std::string_view kind) {
  return path_exists(file) && opens([&] {
           if (kind == Details::kind) return std::pair<Details, Features>(file, file).first.folder.require_parts();
           std::pair<Scenes, Maps>(file, file).first.folder.require_parts();
         });
}

/// One source's way to its store.
class Indexer {
 public:
  Indexer(const ImportJob& job, const SourceFiles& files) : job_(job), files_(files) {
    // A download is dear, so remote shards give all they have at once.
    if (job.request.needs != StoreNeeds{} || files.remote) kinds_.push_back(Details::kind);
  }

  PartedStore open(const MakePart& make) const {
    const Stamp stamp = stamp_of(files_);
    const fs::path note = CopyNote::file_for(job_.request.cache, stamp.hash);
    if (const std::optional<CopyNote> noted = CopyNote::read(note)) {
      if (job_.request.out.empty() && path_exists(cached_index(noted->contents, Scenes::kind))) {
        PartedStore store = in_cache(noted->contents);
        if (has_indexes(noted->contents)) return store;
      }
      // The room is freed before the parts need it.
      if (job_.request.out.empty()) remove_stores_before_parts(CacheFolder::path_for(job_, noted->contents));
    }
    PartBuilder builder(job_, files_, kinds_.size() > 1, make);
    const std::vector<Part> parts = builder.build_all();
    if (stamp_of(files_).hash != stamp.hash) throw SourceChanged(files_.source);
    const Hash128 contents = hash_source(builder, parts);
    if (!job_.request.out.empty()) {
      return {publish_index(builder, parts, Scenes::kind, {}), publish_index(builder, parts, Details::kind, {}),
              contents, nullptr};
    }
    const fs::path folder = CacheFolder::path_for(job_, contents);
    const Claim claim(folder, "index", "build the store of " + job_.source.string(), job_.request.timeout_s);
    remove_stores_before_parts(folder);
    PartedStore store = in_cache(contents);
    for (const std::string_view kind : kinds_) {
      if (opens_as_index(cached_index(contents, kind), kind)) continue;
      publish_index(builder, parts, kind, cached_index(contents, kind));
      store.folder->renew();
      name_source_in(folder);
    }
    remove_leftovers_in(folder);
    CopyNote::write(note, contents, files_.remote ? folder : files_.root);
    return store;
  }

 private:
  fs::path cached_index(const Hash128& contents, std::string_view kind) const {
    return CacheFolder::path_for(job_, contents) / job_.store_name(cache_layout::pack_names_version, kind);
  }

  bool has_indexes(const Hash128& contents) const {
    return std::ranges::all_of(
        kinds_, [&](std::string_view kind) { return opens_as_index(cached_index(contents, kind), kind); });
  }

  PartedStore in_cache(const Hash128& contents) const {
    const bool needs_details = job_.request.needs != StoreNeeds{};
    return {cached_index(contents, Scenes::kind), needs_details ? cached_index(contents, Details::kind) : fs::path(),
            contents, std::make_unique<CacheFolder>(job_, contents)};
  }

  Hash128 hash_source(const PartBuilder& builder, const std::vector<Part>& parts) const {
    ContentsHash contents(files_);
    for (const Part& part : parts) {
      note_progress();
      const ColumnFolder columns(builder.file_of(part.contents, Scenes::kind), shards_kind);
      const Column<std::uint32_t> shard(columns.open<std::uint32_t>("file_shard"));
      const Texts name(columns, "file_name");
      const Column<Hash128> hash(columns.open<Hash128>("file_hash"));
      for (std::uint64_t i = 0; i < hash.size(); ++i) contents.add(part.shards.begin + shard[i], name.view(i), hash[i]);
    }
    return contents.hash();
  }

  /// Without a `place`, the index lies among its parts, and is named by its own digest.
  fs::path publish_index(PartBuilder& builder, const std::vector<Part>& parts, std::string_view kind,
                         fs::path place) const {
    const auto files_of = [&](std::string_view of_kind) {
      std::vector<fs::path> files;
      files.reserve(parts.size());
      for (const Part& part : parts) files.push_back(builder.file_of(part.contents, of_kind));
      return files;
    };
    const IndexedParts listed{files_of(kind), place.empty() ? "" : builder.folder().filename(), job_.source};
    const auto name_shard = [&](std::size_t part, std::size_t shard) {
      if (shard >= parts[part].shards.size()) report_damage(listed.files[part], "it names a shard that it lacks");
      return name_in_messages(files_, parts[part].shards.begin + shard);
    };
    builder.build_folder().run_with_file([&](const fs::path& file) {
      PackWriter index(file);
      kind == Scenes::kind ? write_scene_index(listed, name_shard, index)
                           : write_detail_index(listed, files_of(Scenes::kind), index);
      const ListedPack written = index.finish(place.empty());
      if (place.empty()) place = builder.folder() / name_of_pack(job_, written, kind);
      publish_pack(file, place);
    });
    return place;
  }

  void name_source_in(const fs::path& folder) const try {
    write_file(folder / cache_layout::source_file, files_.remote ? files_.source.string() : job_.source.string());
  } catch (const Error& error) {
    log::debug("{}", error.what());  // Only `rasterfeed cache` reads the file, and another user may own it.
  }

  const ImportJob& job_;
  const SourceFiles& files_;
  std::vector<std::string_view> kinds_ = {Scenes::kind};
};

}  // namespace

PartedStore open_in_parts(const ImportJob& job, const SourceFiles& files, const MakePart& make) {
  return Indexer(job, files).open(make);
}

std::string start_of_messages(const SourceFiles& files) {
  return one_line(files.shards.size() == 1 ? files.path_of(0).string() : (files.root / "").string());
}

std::string name_in_messages(const SourceFiles& files, std::size_t shard) {
  return (files.shards.size() == 1 ? "" : one_line(files.shards[shard])) + ": ";
}

}  // namespace rasterfeed
