#pragma once

#include <functional>

#include "common/store/prepare_request.h"
#include "producer/sources/cache/source_files.h"

namespace rasterfeed {

/// The data is no longer what it was when it was identified. Starting again finds out what it is now.
struct SourceChanged : Error {
  explicit SourceChanged(const fs::path& source)
      : Error(ErrorKind::input,
              one_line(source.string()) + ": it changes while it is read; wait until its download or copy has ended") {}
};

/// Call this before reading the stamped files. File times advance in ticks, so a second edit within the tick of the
/// first would leave the stamp as it is. Once that tick is over, any edit shows.
void wait_for_next_tick(const Stamp& stamp);

/// Which data a source holds, if its store is not in parts: a hash of all its bytes, by which the cache names the
/// store.
///
/// Each copy of the data is read for that only once. The result goes into a *note* in the cache, under the copy's
/// stamp, and later starts need only the stamp to find it.
class SourceIdentity {
 public:
  /// `check` runs before unknown data is read, so that a plain mistake is refused without that wait.
  SourceIdentity(const PrepareRequest& request, SourceFiles files, const std::function<void()>& check = {});

  const SourceFiles& files() const { return files_; }
  const Hash128& contents() const { return contents_; }

  /// Runs `read`, and throws SourceChanged unless the files were the identified ones throughout. Without this, a store
  /// of edited data could get the name of the original, and every other copy would then use it.
  void read_unchanged(const std::function<void()>& read) const;

 private:
  void require_unchanged() const;
  bool load_note();

  SourceFiles files_;
  fs::path note_;
  Hash128 contents_;
  Hash128 stamp_;
};

/// What the cache knows of one copy of some data: of a whole source, or of the shards of one part.
struct CopyNote {
  static fs::path file_for(const fs::path& cache, const Hash128& stamp);
  /// Returns nullopt if the file is absent, cut or of another version.
  static std::optional<CopyNote> read(const fs::path& file);
  /// A failure is no error, because a cache that is read-only may still have the store. Pruning removes the note once
  /// `root` is gone.
  static void write(const fs::path& file, const Hash128& contents, const fs::path& root);

  Hash128 contents;
  std::string root;
  std::string host;
};

}  // namespace rasterfeed
