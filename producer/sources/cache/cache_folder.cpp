#include "producer/sources/cache/cache_folder.h"

#include "common/base/aliases.h"
#include "common/base/log.h"
#include "common/os/clock.h"
#include "producer/sources/cache/claim.h"
#include "producer/sources/cache/layout.h"
#include "producer/sources/cache/upkeep.h"
#include "producer/sources/store/folder_writer.h"
#include "producer/sources/store/progress.h"

namespace rasterfeed {
namespace {

constexpr std::size_t most_name_bytes = 100;

/// `folder` lies at the top of the cache, or of a prepared dataset.
[[noreturn]] void report_deleted(const fs::path& folder) {
  throw StoreDamaged(one_line(folder.parent_path().string()) +
                     ": this folder is deleted while a store is built in it; stop that, or choose another");
}

[[noreturn]] void report_unwritable(const fs::path& folder, const std::error_code& error, bool is_in_cache = true) {
  fail_input("{}: cannot write the store here ({}); {} a writable folder", folder.string(), error.message(),
             is_in_cache ? "set RASTERFEED_CACHE to" : "give --out");
}

/// Another machine may have the damaged store mapped. On a network disk, deleting it would raise SIGBUS there.
void move_aside(const fs::path& store) {
  const std::string aside = fmt::format("{}{}-{}", cache_layout::replaced_prefix, now_ns(), ProcessTag::own().text());
  std::error_code ignored;
  fs::rename(store, store.parent_path() / aside, ignored);
}

}  // namespace

std::string ImportJob::store_name(int version, std::string_view name) const {
  const std::string of_variant = variant.empty() ? "" : fmt::format(".{:016x}", Hash128::of(variant).low);
  return fmt::format("v{}-r{}{}-{}", version, revision, of_variant, name);
}

bool opens(const std::function<void()>& open) try {
  open();
  return true;
} catch (const Damaged&) {
  return false;
} catch (const Error& error) {
  if (error.kind() == ErrorKind::system) throw;
  return false;
}

BuildFolder::BuildFolder(const ImportJob& job, const fs::path& parent)
    : source_(job.source),
      is_in_cache_(parent == job.request.cache),
      own_{parent / fmt::format("{}{}{}", job.source.filename().string().substr(0, most_name_bytes),
                                cache_layout::build_infix, ProcessTag::own().text())} {
  remove_abandoned_builds(parent);
}

void BuildFolder::make() const {
  std::error_code error;
  // A deletion of the cache may take away a parent that has just been made.
  for (int tries = 0; tries < 3; ++tries) {
    fs::create_directories(own_.folder / cache_layout::unfinished_folder, error);
    if (!error) return;
  }
  report_unwritable(own_.folder.parent_path(), error, is_in_cache_);
}

void BuildFolder::run(const std::function<void(const fs::path&)>& build) {
  make();
  const fs::path unfinished = own_.folder / cache_layout::unfinished_folder;
  try {
    build(unfinished);
  } catch (const std::bad_alloc&) {
    fail_system("{}: there is no memory to build its store; allow more memory, or fewer cores", source_.string());
  } catch (const Damaged&) {
    throw;
  } catch (const Error& error) {
    if (!path_exists(unfinished)) report_deleted(own_.folder);
    if (!is_in_cache_ || !std::string_view(error.what()).starts_with(one_line(own_.folder.string()))) throw;
    fail(error.kind(), "{} (RASTERFEED_CACHE says where stores go)", error.what());
  }
}

void BuildFolder::run_with_file(const std::function<void(const fs::path&)>& build) {
  run([&](const fs::path& folder) {
    const RemovedAtEnd file{folder / std::to_string(files_++)};
    build(file.folder);
  });
}

std::string name_of_pack(const ImportJob& job, ListedPack pack, std::string_view kind) {
  return job.store_name(cache_layout::pack_names_version, fmt::format("{:016x}-{}", pack.digest, kind));
}

void publish_pack(const fs::path& built, const fs::path& place) {
  if (path_exists(place)) {
    const ListedPack listed = Pack(built).listed();
    bool is_same = false;
    if (opens([&] { is_same = Pack(place).listed() == listed; }) && is_same) return;
    move_aside(place);
  }
  make_cache_folder(place.parent_path());
  ::unlink(mark_of_pack(place).c_str());
  // Unlike a rename, a link never replaces what another builder has just put there. Some disks have no links.
  if (::link(built.c_str(), place.c_str()) == 0 || errno == EEXIST) return;
  std::error_code error;
  fs::rename(built, place, error);
  if (error == std::errc::no_such_file_or_directory && !path_exists(built)) report_deleted(place.parent_path());
  if (error) report_unwritable(place.parent_path(), error);
}

fs::path CacheFolder::path_for(const ImportJob& job, const Hash128& contents) {
  return fs::path(job.request.cache) / fmt::format("{}-{}", job.importer, contents.hex());
}

CacheFolder::CacheFolder(const ImportJob& job, const Hash128& contents)
    : job_(job), folder_(path_for(job, contents)), lease_(folder_) {
  renew();
  remove_leftovers_in(folder_);
}

void CacheFolder::renew() const {
  make_cache_folder(folder_);
  lease_.renew();
}

fs::path CacheFolder::find_or_build(const std::string& name, std::string_view kind, const Build& build,
                                    Open open) const {
  fs::path store = folder_ / job_.store_name(store_version, name);
  const auto is_there = [&] { return path_exists(store) && opens([&] { open(store); }); };
  if (is_there()) return store;
  const std::string source = with_aliases(job_.source.string());
  const Claim claim(folder_, store.filename(), "build the store of " + source, job_.request.timeout_s);
  if (is_there()) return store;

  if (path_exists(store)) log::warn("{} is damaged, and is built again", store.string());
  const NoticeIfSlow notice(fmt::format("building the store of {} in {}", source, folder_.string()));
  BuildFolder(job_, job_.request.cache).run([&](const fs::path& unfinished) {
    FolderWriter writer(unfinished, kind, source);
    build(writer);
    // A list of paths has thousands of selections, and one that a power cut damages is soon built again.
    writer.finish(kind != Selection::kind);
    if (!opens([&] { open(unfinished); })) report_deleted(folder_);
    publish(unfinished, store, open);
  });
  return store;
}

void CacheFolder::publish(const fs::path& built, const fs::path& store, Open open) const {
  renew();
  // A rename never replaces a folder that has files, so the first builder's store stays.
  std::error_code error;
  fs::rename(built, store, error);
  if (!error || opens([&] { open(store); })) return;

  move_aside(store);
  fs::rename(built, store, error);
  remove_leftovers_in(folder_);
  if (!error || opens([&] { open(store); })) return;
  if (error == std::errc::no_such_file_or_directory || error == std::errc::directory_not_empty) report_deleted(folder_);
  report_unwritable(folder_, error);
}

}  // namespace rasterfeed
