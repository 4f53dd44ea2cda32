#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "common/os/files.h"
#include "common/store/process_tag.h"

/// Everything that deletes from the cache. Nothing that a process may still use is ever deleted.
namespace rasterfeed {

/// Removes the leases of this machine's ended processes, and the replaced stores that no other machine can have mapped.
void remove_leftovers_in(const fs::path& cache_folder);

/// The same for an importer's folder of parts. It also removes the claims of this machine's ended processes.
void remove_leftovers_of_parts(const fs::path& parts_folder);

/// Removes the stores that earlier releases made in place of an index, unless a process holds a lease on them.
void remove_stores_before_parts(const fs::path& cache_folder);

using Days = std::chrono::duration<double, std::chrono::days::period>;

/// Removes the folders of builds that were killed. A build writes all the time, so one on another machine that has
/// written nothing for `longest_pause` counts as killed.
void remove_abandoned_builds(const fs::path& parent, Days longest_pause = Days(2));

/// One folder at the top of the cache.
struct CacheItem {
  enum class Kind {
    stores,  ///< Its bytes include the parts that its indexes list, and that no earlier item has counted.
    build,
    parts,  ///< Its bytes are those of the parts that no index lists, as a killed import leaves them.
  };
  struct User {
    ProcessTag process;
    Days since;
  };

  fs::path folder;
  Kind kind = Kind::stores;
  std::string source;  ///< The copy of the data that it was built from.
  std::uint64_t bytes = 0;
  Days unused_for{};
  std::vector<User> users;  ///< The holders of leases that are not known to have ended.
};

/// The most recently used come first, and the folders of parts last. Files and folders that rasterfeed did not make are
/// skipped.
std::vector<CacheItem> survey_cache(const fs::path& cache);

struct PruneRule {
  Days unused_for{};
  /// A lease of another machine that is older than this counts as ended. Without it, such a lease never does.
  std::optional<Days> longest_job;
};

/// Removes the item if the rule allows that, and says whether it did. The parts of removed stores go only when their
/// own item is pruned afterwards.
bool prune(const CacheItem& item, const PruneRule& rule);

/// Removes the notes on copies that this host no longer has, and on data that has no store.
void prune_notes(const fs::path& cache);

}  // namespace rasterfeed
