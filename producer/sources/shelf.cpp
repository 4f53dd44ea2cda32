#include "producer/sources/shelf.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <thread>

#include "common/fail.h"
#include "common/log.h"
#include "common/store/store.h"
#include "producer/sources/progress.h"

namespace rasterfeed {
namespace {

constexpr std::string_view unfinished_name = "unfinished";

std::uint64_t hash_text(const std::string& text) { return hash_bytes(text.data(), text.size()); }

bool opens(void (*open)(const fs::path&), const fs::path& entry) {
  try {
    open(entry);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::uint64_t stamp_of_file(const fs::path& file, const std::string& name) {
  struct stat status {};
  ::stat(file.c_str(), &status);
  return hash_text(fmt::format("{} {} {} {}", name, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec));
}

std::uint64_t stamp_of_array(const fs::path& folder) {
  std::uint64_t stamp = 0;
  std::error_code ignored;
  for (const auto& entry : fs::recursive_directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (name == ".zarray" || name.find_first_not_of("0123456789.") == std::string::npos) {
      stamp += stamp_of_file(entry.path(), (entry.path().parent_path().filename() / name).string());
    }
  }
  return stamp;
}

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

  if (kind == Scenes::kind) log::info("building the store of {} in {}", source_, folder_.string());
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
    throw;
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
  for (const fs::path& other : std::vector<fs::path>(fs::directory_iterator(folder_), {})) {
    const std::string name = other.filename();
    const bool outdated = name.starts_with(version) && !name.starts_with(prefix_);
    if (other == entry) log::warn("{} is damaged, and is built again", entry.string());
    if (outdated || other == entry || name == unfinished_name) fs::remove_all(other);
  }
}

}  // namespace rasterfeed
