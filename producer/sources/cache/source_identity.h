#pragma once

#include <functional>

#include "common/store/prepare_request.h"
#include "producer/sources/cache/source_files.h"

namespace rasterfeed {

/// The data is no longer what it was when it was identified. Starting again finds out what it is now.
struct SourceChanged : Error {
  explicit SourceChanged(const std::string& message) : Error(ErrorKind::input, message) {}
};

/// Which data a source holds: a hash of all its bytes, by which the cache names the data's stores.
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
  void save_note() const;

  SourceFiles files_;
  fs::path note_;
  Hash128 contents_;
  Hash128 stamp_;
};

/// What the cache knows of one copy of some data.
struct CopyNote {
  /// Returns nullopt if the file is absent, cut or of another version.
  static std::optional<CopyNote> read(const fs::path& file);

  Hash128 contents;
  std::string root;
  std::string host;
};

}  // namespace rasterfeed
