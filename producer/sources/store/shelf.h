#pragma once

#include <functional>

#include "producer/sources/store/column_writer.h"
#include "rasterfeed/error.h"

namespace rasterfeed {

/// Changes with the file's size or modification time. Stamps of several files may be added.
std::uint64_t stamp_of_file(const fs::path& file, const std::string& name);
/// Changes when a zarr array's metadata or a chunk does. Stray files do not count.
std::uint64_t stamp_of_array(const fs::path& folder);
/// Without links, if it exists.
fs::path resolved(const fs::path& path);

/// The cache's folder for one source. Each entry's name starts with the stamp of the data that it was built from.
class Shelf {
 public:
  using Build = std::function<void(ColumnWriter&)>;

  Shelf(const fs::path& cache, const fs::path& source, const std::string& identity, std::uint64_t stamp);

  template <typename Kind>
  fs::path find_or_build(const std::string& name, const Build& build) const {
    return find_or_build(name, Kind::kind, build, [](const fs::path& entry) { const Kind opened(entry); });
  }

 private:
  fs::path find_or_build(const std::string& name, std::string_view kind, const Build& build,
                         void (*open)(const fs::path&)) const;
  Descriptor take_lock() const;
  void remove_outdated(const fs::path& entry) const;

  std::string source_;
  fs::path folder_;
  std::string prefix_;
};

}  // namespace rasterfeed
