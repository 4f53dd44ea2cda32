#pragma once

#include <mutex>
#include <optional>

#include "common/os/thread_pool.h"
#include "producer/sources/cache/cache_folder.h"
#include "producer/sources/store/pack_writer.h"
#include "producer/sources/store/progress.h"

/// Finds or builds the parts of a source. A part is named by the hash of its shards' bytes, which is known only once
/// they have been read. So the cache has a note for each copy of those shards that it has seen, under their stamp.
///
/// Any number of processes may do this at once, and need only share the cache. Each goes through the parts in order,
/// and passes over those that another has claimed. At the end it waits for those, and builds any whose holder has died.
namespace rasterfeed {

/// What an importer gets, in order to read the shards of one part.
struct PartPass {
  const SourceFiles& files;
  Rows shards;
  fs::path root;  ///< Where the shards lie now. Remote ones have been downloaded.
  /// One of these is null if that file of the part exists, or is not needed.
  PackWriter* scenes;
  PackWriter* details;
  /// The importer may give these threads up to `most_tasks()` at a time. If that is 0, all cores have a part each.
  ThreadPool& helpers;
  std::function<std::size_t()> most_tasks;
  /// Call this for each shard in order, as soon as it has been read. Give its hash, if it is one file whose bytes you
  /// have seen. Otherwise its files are read here, while the page cache still has them.
  std::function<void(std::size_t shard, std::optional<Hash128> hash)> finish_shard;
  /// Call this often. It throws if an earlier part has failed.
  std::function<void()> stop_if_needless;
};

/// Any thread may call it. The threads that it runs on live until all parts are done.
using MakePart = std::function<void(const PartPass&)>;

struct Part {
  Rows shards;
  Hash128 contents = {};
};

/// Divides the shards into parts. A cut depends on the names near it, so a new shard changes only the part it falls in.
std::vector<Part> plan_parts(const SourceFiles& files);

class PartBuilder {
 public:
  /// The parts go into the cache, or into the request's prepared dataset.
  PartBuilder(const ImportJob& job, const SourceFiles& files, bool with_details, MakePart make);

  /// Returns the parts once all are there.
  std::vector<Part> build_all();

  const fs::path& folder() const { return folder_; }
  fs::path file_of(const Hash128& contents, std::string_view kind) const;
  BuildFolder& build_folder() { return build_folder_; }

 private:
  struct Shards;

  /// Returns false if another process is at work on the part, and this one is not to wait.
  bool obtain(std::size_t number, bool waits);
  bool has(const Hash128& contents, std::string_view kind) const;
  bool has(const Hash128& contents) const;
  bool can_do_without_import(const Hash128& contents) const;
  void copy_from_cache(const Hash128& contents);
  Hash128 identify(const Shards& shards);
  Hash128 build(std::size_t number, const Shards& shards, const std::optional<Hash128>& known);
  void show_progress(std::size_t more_shards);

  const ImportJob& job_;
  const SourceFiles& files_;
  std::vector<std::string_view> kinds_;
  MakePart make_;
  fs::path cache_folder_;
  fs::path folder_;
  bool is_durable_;
  Lease lease_;
  BuildFolder build_folder_;
  std::vector<Part> parts_;

  std::size_t cores_;
  std::atomic<std::size_t> importing_ = 0;
  std::atomic<std::size_t> first_failure_ = SIZE_MAX;
  std::mutex progress_mutex_;
  ProgressBar progress_;
  std::size_t shards_done_ = 0;
  ThreadPool helpers_;
};

}  // namespace rasterfeed
