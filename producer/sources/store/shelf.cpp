#include "producer/sources/store/shelf.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <thread>

#include "common/base/fail.h"
#include "common/base/log.h"
#include "common/store/damage.h"
#include "common/store/store.h"
#include "producer/sources/store/progress.h"

namespace rasterfeed {
namespace {

constexpr std::string_view unfinished_name = "unfinished";

std::uint64_t hash_text(const std::string& text) { return hash_bytes(text.data(), text.size()); }

bool opens(void (*open)(const fs::path&), const fs::path& entry) {
  try {
    open(entry);
    return true;
  } catch (const StoreDamaged&) {
    return false;
  } catch (const Error& error) {
    // A lack of memory or descriptors must not cost a sound store.
    if (error.kind() == ErrorKind::system) throw;
    return false;
  }
}

/// Throws the current exception again, with the fix that applies to a build.
[[noreturn]] void explain_failed_build(const fs::path& unfinished, const std::string& source) try {
  throw;
} catch (const std::bad_alloc&) {
  fail_system("{}: there is no memory to build its store; allow more memory, or fewer cores", source);
} catch (const Error& error) {
  if (!std::string_view(error.what()).starts_with(one_line(unfinished.string()))) throw;
  fail(error.kind(), "{} (RASTERFEED_CACHE says where stores go)", error.what());
}

std::uint64_t stamp_of_chunks(const fs::path& folder, bool is_nested) {
  std::uint64_t stamp = 0;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (name != ".zarray" && name.find_first_not_of("0123456789.") != std::string::npos) continue;
    stamp += stamp_of_file(entry.path(), (entry.path().parent_path().filename() / name).string());
    if (!is_nested && entry.is_directory(ignored)) stamp += stamp_of_chunks(entry.path(), true);
  }
  return stamp;
}

}  // namespace

std::uint64_t stamp_of_file(const fs::path& file, const std::string& name) {
  struct stat status {};
  ::stat(file.c_str(), &status);
  return hash_text(fmt::format("{} {} {} {}", name, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec));
}

std::uint64_t stamp_of_array(const fs::path& folder) { return stamp_of_chunks(folder, false); }

fs::path resolved(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return error ? path : real;
}

Shelf::Shelf(const fs::path& cache, const fs::path& source, const std::string& identity, std::uint64_t stamp)
    : source_(source.string()),
      folder_(cache / fmt::format("{}-{:016x}", source.filename().string().substr(0, 100), hash_text(identity))),
      prefix_(fmt::format("v{}-{:016x}-", store_version, stamp)) {}

fs::path Shelf::find_or_build(const std::string& name, std::string_view kind, const Build& build,
                              void (*open)(const fs::path&)) const {
  fs::path entry = folder_ / (prefix_ + name);
  if (opens(open, entry)) return entry;
  const Descriptor lock = take_lock();
  if (opens(open, entry)) return entry;

  const NoticeIfSlow notice(fmt::format("building the store of {} in {}", source_, folder_.string()));
  remove_outdated(entry);
  const fs::path unfinished = folder_ / unfinished_name;
  try {
    make_folders(unfinished);
    ColumnWriter writer(unfinished, kind, source_);
    build(writer);
    writer.finish();
    fs::rename(unfinished, entry);
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(unfinished, ignored);
    explain_failed_build(unfinished, source_);
  }
  return entry;
}

Descriptor Shelf::take_lock() const {
  std::error_code error;
  fs::create_directories(folder_, error);
  Descriptor lock(::open((folder_ / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!lock) {
    fail_input("{}: cannot write the store here ({}); set RASTERFEED_CACHE to a writable folder", folder_.string(),
               error ? error.message() : errno_text());
  }
  for (int tries = 0; ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK && errno != EINTR) {
      fail_input("{}: cannot lock it ({}); set RASTERFEED_CACHE to a disk that has locks", folder_.string(),
                 errno_text());
    }
    if (tries == 100) log::info("waiting for another process that builds the store of {}", source_);
    stop_if_abandoned();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return lock;
}

// Other format versions stay: another rasterfeed may share the cache.
void Shelf::remove_outdated(const fs::path& entry) const {
  const std::string version = fmt::format("v{}-", store_version);
  const fs::path unfinished = folder_ / unfinished_name;
  fs::remove_all(unfinished);
  for (const fs::path& other : std::vector<fs::path>(fs::directory_iterator(folder_), {})) {
    const std::string name = other.filename();
    const bool outdated = name.starts_with(version) && !name.starts_with(prefix_);
    if (other == entry) log::warn("{} is damaged, and is built again", entry.string());
    if (!outdated && other != entry) continue;
    // In one step, so that nobody opens or marks an entry that is half gone.
    fs::rename(other, unfinished);
    fs::remove_all(unfinished);
  }
}

}  // namespace rasterfeed
