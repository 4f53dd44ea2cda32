#include "producer/sources/cache/cache_folder.h"

#include "common/base/log.h"
#include "common/os/clock.h"
#include "common/store/damage.h"
#include "common/store/details.h"
#include "producer/sources/cache/claim.h"
#include "producer/sources/cache/layout.h"
#include "producer/sources/cache/upkeep.h"
#include "producer/sources/store/progress.h"

namespace rasterfeed {
namespace {

bool opens(void (*open)(const fs::path&), const fs::path& store) {
  try {
    open(store);
    return true;
  } catch (const StoreDamaged&) {
    return false;
  } catch (const Error& error) {
    // A lack of memory or descriptors must not make an intact store count as damaged.
    if (error.kind() == ErrorKind::system) throw;
    return false;
  }
}

[[noreturn]] void report_deleted_cache(const fs::path& folder) {
  throw StoreDamaged(one_line(folder.parent_path().string()) +
                     ": the cache is deleted while a store is built in it; stop that, or set RASTERFEED_CACHE");
}

/// Throws the current exception again, with the fix that applies to a build.
[[noreturn]] void explain_failed_build(const fs::path& build_folder, const fs::path& source) try {
  throw;
} catch (const std::bad_alloc&) {
  fail_system("{}: there is no memory to build its store; allow more memory, or fewer cores", source.string());
} catch (const StoreDamaged&) {
  throw;
} catch (const Error& error) {
  if (!std::string_view(error.what()).starts_with(one_line(build_folder.string()))) throw;
  fail(error.kind(), "{} (RASTERFEED_CACHE says where stores go)", error.what());
}

}  // namespace

CacheFolder::CacheFolder(const ImportJob& job, const Hash128& contents)
    : job_(job),
      folder_(fs::path(job.request.cache) / fmt::format("{}-{}", job.importer, contents.hex())),
      lease_(folder_) {
  make_cache_folder(folder_);
  lease_.renew();
  remove_leftovers_in(folder_);
}

fs::path CacheFolder::find_or_build(const std::string& name, std::string_view kind, const Build& build,
                                    Open open) const {
  fs::path store = folder_ / fmt::format("v{}-r{}-{}", store_version, job_.revision, name);
  if (opens(open, store)) return store;
  const std::string source = job_.source.string();
  const Claim claim(folder_, store.filename(), "build the store of " + source, job_.request.timeout_s);
  if (opens(open, store)) return store;

  if (path_exists(store)) log::warn("{} is damaged, and is built again", store.string());
  const NoticeIfSlow notice(fmt::format("building the store of {} in {}", source, folder_.string()));
  remove_abandoned_builds(job_.request.cache);
  const RemovedAtEnd build_folder{make_build_folder(kind)};
  const fs::path unfinished = build_folder.folder / cache_layout::unfinished_folder;
  try {
    ColumnWriter writer(unfinished, kind, source);
    build(writer);
    writer.finish();
  } catch (...) {
    if (!path_exists(unfinished)) report_deleted_cache(folder_);
    explain_failed_build(build_folder.folder, job_.source);
  }
  if (!opens(open, unfinished)) report_deleted_cache(folder_);
  publish(unfinished, store, open);
  return store;
}

fs::path CacheFolder::make_build_folder(std::string_view kind) const {
  constexpr std::size_t most_name_bytes = 100;
  const fs::path& cache = folder_.parent_path();
  // One pass over the data may build its scenes and their details, so those need two folders at once.
  fs::path folder =
      cache / fmt::format("{}{}{}{}", job_.source.filename().string().substr(0, most_name_bytes),
                          kind == Details::kind ? ".details" : "", cache_layout::build_infix, ProcessTag::own().text());
  std::error_code error;
  // A deletion of the cache may take away a parent that has just been made.
  for (int tries = 0; tries < 3; ++tries) {
    if (fs::create_directories(folder / cache_layout::unfinished_folder, error)) break;
  }
  if (error) {
    fail_input("{}: cannot write the store here ({}); set RASTERFEED_CACHE to a writable folder", cache.string(),
               error.message());
  }
  return folder;
}

void CacheFolder::publish(const fs::path& built, const fs::path& store, Open open) const {
  make_cache_folder(folder_);
  lease_.renew();
  // A rename never replaces a folder that has files, so the first builder's store stays.
  std::error_code error;
  fs::rename(built, store, error);
  if (!error || opens(open, store)) return;

  // Another machine may have the damaged store mapped. On a network disk, deleting it would raise SIGBUS there.
  const std::string aside = fmt::format("{}{}-{}", cache_layout::replaced_prefix, now_ns(), ProcessTag::own().text());
  std::error_code ignored;
  fs::rename(store, folder_ / aside, ignored);
  fs::rename(built, store, error);
  remove_leftovers_in(folder_);
  if (!error || opens(open, store)) return;
  if (error == std::errc::no_such_file_or_directory || error == std::errc::directory_not_empty) {
    report_deleted_cache(folder_);
  }
  fail_input("{}: cannot write the store here ({}); set RASTERFEED_CACHE to a writable folder", folder_.string(),
             error.message());
}

}  // namespace rasterfeed
