#include "producer/sources/store_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <functional>
#include <thread>

#include "common/log.h"
#include "producer/sources/agent_selection.h"
#include "producer/sources/lyft_map.h"
#include "producer/sources/lyft_scenes.h"
#include "producer/sources/progress.h"

namespace rasterfeed {
namespace {

constexpr std::string_view unfinished_name = "unfinished";

std::uint64_t hash_text(const std::string& text) { return hash_bytes(text.data(), text.size()); }

std::uint64_t stamp_of_file(const fs::path& file, const std::string& name) {
  struct stat status {};
  ::stat(file.c_str(), &status);
  return hash_text(fmt::format("{} {} {} {}", name, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec));
}

/// Changes when a zarr array's metadata or a chunk does. Stray files do not count.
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

/// The cache's folder for one source. Each entry's name starts with the stamp of the data that it was built from.
class Shelf {
 public:
  Shelf(const fs::path& cache, const fs::path& source, const std::string& identity, std::uint64_t stamp)
      : source_(source.string()),
        folder_(cache / fmt::format("{}-{:016x}", source.filename().string().substr(0, 100), hash_text(identity))),
        prefix_(fmt::format("v{}-{:016x}-", store_version, stamp)) {}

  template <typename Kind>
  fs::path find_or_build(const std::string& name, const std::function<void(ColumnWriter&)>& build) const {
    fs::path entry = folder_ / (prefix_ + name);
    if (opens<Kind>(entry)) return entry;
    const Descriptor lock = take_lock();
    if (opens<Kind>(entry)) return entry;

    if (Kind::kind == Scenes::kind) log::info("building the store of {} in {}", source_, folder_.string());
    remove_outdated(entry);
    const fs::path unfinished = folder_ / unfinished_name;
    try {
      make_folders(unfinished);
      ColumnWriter writer(unfinished, Kind::kind, source_);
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

 private:
  template <typename Kind>
  static bool opens(const fs::path& entry) {
    try {
      const Kind opened(entry);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  Descriptor take_lock() const {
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

  /// Other format versions stay: another rasterfeed may share the cache.
  void remove_outdated(const fs::path& entry) const {
    const std::string version = fmt::format("v{}-", store_version);
    for (const fs::path& other : std::vector<fs::path>(fs::directory_iterator(folder_), {})) {
      const std::string name = other.filename();
      const bool outdated = name.starts_with(version) && !name.starts_with(prefix_);
      if (other == entry) log::warn("{} is damaged, and is built again", entry.string());
      if (outdated || other == entry || name == unfinished_name) fs::remove_all(other);
    }
  }

  std::string source_;
  fs::path folder_;
  std::string prefix_;
};

std::string prepare_map(const PrepareRequest& request) {
  open_for_reading(request.map);
  open_for_reading(request.meta);
  const fs::path map = resolved(request.map);
  const fs::path meta = resolved(request.meta);
  const Shelf shelf(request.cache, map, map.string() + '\n' + meta.string(),
                    stamp_of_file(map, "map") + stamp_of_file(meta, "meta"));
  return shelf.find_or_build<Maps>("maps", [&](ColumnWriter& writer) { convert_lyft_map(map, meta, writer); });
}

}  // namespace

PrepareReply prepare_store(const PrepareRequest& request) {
  PrepareReply reply;
  require_lyft_zarr(request.zarr);
  if (!request.map.empty()) reply.maps = prepare_map(request);

  const fs::path zarr = resolved(request.zarr);
  std::uint64_t stamp = 0;
  for (const char* table : lyft_tables) stamp += stamp_of_array(zarr / table);
  const Shelf shelf(request.cache, zarr, zarr.string(), stamp);
  reply.scenes =
      shelf.find_or_build<Scenes>("scenes", [&](ColumnWriter& writer) { convert_lyft_scenes(zarr, writer); });
  if (request.wants_selection == 0) return reply;

  const SelectionRule& rule = request.rule;
  const std::optional<fs::path> mask = find_stored_mask(zarr, rule.threshold);
  const std::string name = fmt::format("selection-{}-{}-{}-{}-{:x}", rule.threshold, rule.min_frame_history,
                                       rule.min_frame_future, rule.chop_frames, mask ? stamp_of_array(*mask) : 0);
  reply.selection = shelf.find_or_build<Selection>(
      name, [&](ColumnWriter& writer) { select_agents(Scenes(reply.scenes), mask, rule, writer); });
  return reply;
}

}  // namespace rasterfeed
