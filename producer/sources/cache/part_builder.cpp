#include "producer/sources/cache/part_builder.h"

#include <numeric>

#include "common/base/log.h"
#include "common/os/cores.h"
#include "common/store/details.h"
#include "producer/sources/cache/claim.h"
#include "producer/sources/cache/layout.h"
#include "producer/sources/cache/source_identity.h"
#include "producer/sources/cache/upkeep.h"
#include "producer/sources/store/index_writer.h"

namespace rasterfeed {
namespace {

constexpr int most_threads = 64;
/// Each holds up to about 60 MB of rows, and a remote one its download.
constexpr std::size_t most_parts_at_once = 16;

bool opens_as_part(const fs::path& file, std::string_view kind) {
  return path_exists(file) && opens([&] {
           if (kind == Details::kind) return void(std::pair<Details, Features>(file, file));
           const std::pair<Scenes, Maps> drawn(file, file);
           const ScenarioColumns columns(drawn.first.folder);
         });
}

/// A file's first and last bytes. It is empty if the file cannot be read.
std::string ends_of(const fs::path& path, std::uint64_t size) try {
  const std::uint64_t bytes = std::min<std::uint64_t>(size, 512);
  std::string ends(2 * bytes, '\0');
  const Descriptor file = open_for_reading(path);
  const bool is_read = ::pread(file.get(), ends.data(), bytes, 0) >= 0 &&
                       ::pread(file.get(), ends.data() + bytes, bytes, static_cast<off_t>(size - bytes)) >= 0;
  return is_read ? ends : "";
} catch (const Error&) {
  return "";
}

}  // namespace

/// The files of one part's shards, as they are now.
struct PartBuilder::Shards {
  Shards(const SourceFiles& whole, Rows own) : source(whole), numbers(own) {
    for (std::size_t shard = own.begin; shard < own.end; ++shard) {
      stamp.hash += Hash128::of(fmt::format("shard {} {} {}", shard - own.begin, source.path_of(shard).string(),
                                            source.names_are_data ? source.shards[shard] : ""));
      for (DataFile& file : files_in(source, shard)) stamp += files.emplace_back(std::move(file)).stamp;
    }
  }

  /// A hash of where each file lies in the part, and of what `describe` says of it.
  template <typename Describe>
  Hash128 hash_with(const Describe& describe) const {
    Hasher hasher;
    hasher.add(wire::encode(numbers.size()));
    for (std::size_t shard = numbers.begin; source.names_are_data && shard < numbers.end; ++shard) {
      hasher.add(wire::encode(source.shards[shard]));
    }
    for (std::size_t i = 0; i < files.size(); ++i) {
      hasher.add(wire::encode(files[i].shard - numbers.begin) + wire::encode(files[i].name) + describe(i));
    }
    return hasher.hash();
  }

  Hash128 contents(const std::vector<Hash128>& file_hashes) const {
    return hash_with([&](std::size_t file) { return wire::encode(file_hashes[file]); });
  }

  /// A hash that is quick to take, and that copies share. Shards that differ seldom do.
  Hash128 likeness() const {
    if (source.remote) return Hash128::of("like " + stamp.hash.hex());
    return hash_with([this](std::size_t i) {
      const bool is_at_end = i == 0 || i + 1 == files.size();
      return wire::encode(files[i].bytes) + (is_at_end ? ends_of(path_of(i, source.root), files[i].bytes) : "");
    });
  }

  fs::path path_of(std::size_t file, const fs::path& root) const {
    return files[file].within(root / source.shards[files[file].shard]);
  }

  /// Without this, a part of edited data could get the name of the original, and every other copy would then use it.
  void require_unchanged() const {
    if (Shards(source, numbers).stamp.hash != stamp.hash) throw SourceChanged(source.source);
  }

  /// An index needs these for the hash of the whole source.
  void describe(const std::vector<Hash128>& file_hashes, ColumnWriter& columns) const {
    std::vector<std::uint32_t> shards;
    std::vector<std::string> names;
    for (const DataFile& file : files) {
      shards.push_back(file.shard - numbers.begin);
      names.push_back(file.name);
    }
    columns.append("file_shard", shards);
    columns.append_texts("file_name", names);
    columns.append("file_hash", file_hashes);
  }

  const SourceFiles& source;
  Rows numbers;
  std::vector<DataFile> files;
  Stamp stamp;
};

std::vector<Part> plan_parts(const SourceFiles& files) {
  const std::size_t least = files.shards_a_part / 2;
  const std::size_t usual_more = files.shards_a_part - least;
  std::vector<Part> parts;
  for (std::size_t first = 0, shard = 0; shard < files.shards.size(); ++shard) {
    const std::size_t count = shard + 1 - first;
    const bool name_ends_part = Hash128::of(files.shards[shard]).low % usual_more == 0;
    if ((count > least && name_ends_part) || count == 4 * files.shards_a_part || shard + 1 == files.shards.size()) {
      parts.push_back({{std::exchange(first, shard + 1), shard + 1}});
    }
  }
  return parts;
}

PartBuilder::PartBuilder(const ImportJob& job, const SourceFiles& files, bool with_details, MakePart make)
    : job_(job),
      files_(files),
      kinds_{Scenes::kind},
      make_(std::move(make)),
      cache_folder_(fs::path(job.request.cache) / (job.importer + std::string(cache_layout::parts_suffix))),
      folder_(job.request.out.empty() ? cache_folder_ : fs::path(job.request.out) / dataset_parts_folder),
      is_durable_(!job.request.out.empty()),
      lease_(cache_folder_),
      build_folder_(job, job.request.out.empty() ? job.request.cache : job.request.out),
      parts_(plan_parts(files)),
      cores_(std::min(usable_cores(), most_threads)),
      progress_("importing", files.shards.size()),
      helpers_(static_cast<int>(cores_)) {
  if (with_details) kinds_.push_back(Details::kind);
  make_cache_folder(cache_folder_);
  lease_.renew();
}

fs::path PartBuilder::file_of(const Hash128& contents, std::string_view kind) const {
  return folder_ / job_.store_name(cache_layout::pack_names_version, fmt::format("{}-{}", contents.hex(), kind));
}

std::vector<Part> PartBuilder::build_all() {
  const NoticeIfSlow notice(fmt::format("building the store of {} in {}", job_.source.string(), folder_.string()));
  ThreadPool workers(static_cast<int>(std::min({parts_.size(), cores_, most_parts_at_once})) - 1);
  std::vector<std::size_t> missing(parts_.size());
  std::iota(missing.begin(), missing.end(), 0);
  for (const bool waits : {false, true}) {
    workers.for_each(missing.size(), [&](std::size_t i) {
      const std::size_t number = missing[i];
      // Only the earliest failure is reported. The parts before it go on, so that the next try finds them.
      if (number > first_failure_) return;
      try {
        if (obtain(number, waits)) missing[i] = SIZE_MAX;
      } catch (...) {
        for (std::size_t first = first_failure_; number < first;) first_failure_.compare_exchange_weak(first, number);
        throw;
      }
    });
    std::erase(missing, SIZE_MAX);
  }
  remove_leftovers_of_parts(cache_folder_);
  return parts_;
}

bool PartBuilder::obtain(std::size_t number, bool waits) {
  Part& part = parts_[number];
  const Shards shards(files_, part.shards);
  const fs::path note = CopyNote::file_for(job_.request.cache, shards.stamp.hash);
  std::optional<Hash128> known;
  const auto is_done = [&] {
    if (const auto noted = known ? std::nullopt : CopyNote::read(note)) known = noted->contents;
    if (!known || !has(*known)) return false;
    part.contents = *known;
    show_progress(part.shards.size());
    return true;
  };
  if (is_done()) return true;

  // A fresh copy of shards that have a part needs only to be hashed, which is several times as quick as an import.
  const Hash128 likeness = shards.likeness();
  const fs::path note_of_likeness = CopyNote::file_for(job_.request.cache, likeness);
  const auto looks_imported = [&] {
    const auto like = known || files_.remote ? std::nullopt : CopyNote::read(note_of_likeness);
    return like && can_do_without_import(like->contents);
  };
  const auto hash_and_note = [&] {
    known = identify(shards);
    CopyNote::write(note, *known, files_.root);
  };
  const std::string work = "build the store of " + files_.path_of(part.shards.begin).string();
  if (looks_imported()) {
    const Claim claim(cache_folder_, shards.stamp.hash.hex(), work, job_.request.timeout_s, waits);
    if (claim.is_taken()) return false;
    if (is_done()) return true;
    if (!known) hash_and_note();
    if (is_done()) return true;
  }

  // The claim goes by the likeness, so that nodes that each have their own copy of the data share the work too.
  const Claim claim(cache_folder_, likeness.hex(), work, job_.request.timeout_s, waits);
  if (claim.is_taken()) return false;
  if (is_done()) return true;
  if (looks_imported()) hash_and_note();
  if (known) copy_from_cache(*known);
  if (is_done()) return true;
  part.contents = build(number, shards, known);
  CopyNote::write(note, part.contents, files_.remote ? cache_folder_ : files_.root);
  if (known && part.contents != *known) throw SourceChanged(files_.source);
  if (!files_.remote) CopyNote::write(note_of_likeness, part.contents, cache_folder_);
  return true;
}

bool PartBuilder::has(const Hash128& contents, std::string_view kind) const {
  return opens_as_part(file_of(contents, kind), kind);
}

bool PartBuilder::has(const Hash128& contents) const {
  return std::ranges::all_of(kinds_, [&](std::string_view kind) { return has(contents, kind); });
}

bool PartBuilder::can_do_without_import(const Hash128& contents) const {
  return std::ranges::all_of(kinds_, [&](std::string_view kind) {
    return has(contents, kind) || opens_as_part(cache_folder_ / file_of(contents, kind).filename(), kind);
  });
}

void PartBuilder::copy_from_cache(const Hash128& contents) {
  for (const std::string_view kind : kinds_) {
    const fs::path cached = cache_folder_ / file_of(contents, kind).filename();
    if (has(contents, kind) || !opens_as_part(cached, kind)) continue;
    try {
      build_folder_.run_with_file([&](const fs::path& file) {
        copy_pack(cached, file);
        publish_pack(file, file_of(contents, kind));
      });
    } catch (const StoreDamaged& error) {
      log::debug("importing in place of a copy: {}", error.what());
    }
  }
}

Hash128 PartBuilder::identify(const Shards& shards) {
  wait_for_next_tick(shards.stamp);
  std::vector<Hash128> hashes(shards.files.size());
  helpers_.for_each(hashes.size(), [&](std::size_t file) {
    hashes[file] = hash_file(shards.path_of(file, files_.root), files_.most_file_bytes);
  });
  shards.require_unchanged();
  return shards.contents(hashes);
}

Hash128 PartBuilder::build(std::size_t number, const Shards& shards, const std::optional<Hash128>& known) {
  const std::shared_ptr<void> counted((++importing_, nullptr), [this](void*) { --importing_; });
  Hash128 contents;
  build_folder_.run_with_file([&](const fs::path& download) {
    if (files_.remote) make_folders(download);
    const fs::path root = files_.remote ? download : files_.root;
    const auto unfinished = [&](std::string_view kind) { return fmt::format("{}-{}", download.string(), kind); };
    const RemovedAtEnd scenes_file{unfinished(Scenes::kind)}, details_file{unfinished(Details::kind)};
    files_.remote ? files_.remote->fetch(shards.numbers, root) : wait_for_next_tick(shards.stamp);
    std::map<std::string_view, PackWriter> packs;
    for (const std::string_view kind : kinds_) {
      if (known && has(*known, kind)) continue;
      if (known && path_exists(file_of(*known, kind))) {
        log::warn("{} is damaged, and is built again", file_of(*known, kind).string());
      }
      packs.try_emplace(kind, unfinished(kind));
    }
    const auto pack_of = [&packs](std::string_view kind) { return packs.contains(kind) ? &packs.at(kind) : nullptr; };
    std::vector<Hash128> hashes;
    const auto finish_shard = [&](std::size_t shard, std::optional<Hash128> hash) {
      while (hashes.size() < shards.files.size() && shards.files[hashes.size()].shard == shard) {
        hashes.push_back(hash ? *hash : hash_file(shards.path_of(hashes.size(), root), files_.most_file_bytes));
      }
      show_progress(1);
    };
    const auto most_tasks = [this] {
      const std::size_t parts = importing_;
      return parts >= cores_ ? 0 : 2 * cores_ / parts;
    };
    const auto stop_if_needless = [&] {
      note_progress();
      if (number > first_failure_) fail_system("an earlier part has failed");
    };
    try {
      make_({files_, shards.numbers, root, pack_of(Scenes::kind), pack_of(Details::kind), helpers_, most_tasks,
             finish_shard, stop_if_needless});
    } catch (const Error& error) {
      // A shard that is still being copied looks broken.
      if (error.kind() == ErrorKind::input) shards.require_unchanged();
      throw;
    }
    shards.require_unchanged();
    contents = shards.contents(hashes);
    if (PackWriter* scenes = pack_of(Scenes::kind)) shards.describe(hashes, scenes->columns_of(shards_kind));
    for (auto& [kind, pack] : packs) {
      pack.finish(is_durable_);
      if (!has(contents, kind)) publish_pack(unfinished(kind), file_of(contents, kind));
    }
  });
  return contents;
}

void PartBuilder::show_progress(std::size_t more_shards) {
  const std::lock_guard lock(progress_mutex_);
  shards_done_ += more_shards;
  progress_.reach(shards_done_);
}

}  // namespace rasterfeed
