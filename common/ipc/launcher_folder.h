#pragma once

#include <optional>
#include <string>

#include "common/os/files.h"

namespace rasterfeed {

/// The folder that holds a launcher's two sockets. Its mode, 0700, is what keeps other users out, and a lock on it
/// shows that the launcher lives.
class LauncherFolder {
 public:
  /// For a launcher: makes and locks `path`, or a temporary folder if that is empty. Destruction removes it.
  static LauncherFolder claim(const fs::path& path);
  /// For the others. Nothing if there is no such folder.
  static std::optional<LauncherFolder> open(const fs::path& path);
  /// Removes what a killed launcher left at `path`, and nothing of a live one.
  static void remove_if_stale(const fs::path& path);
  static bool has_sockets(const fs::path& path);

  LauncherFolder(LauncherFolder&&) noexcept = default;
  ~LauncherFolder();

  const fs::path& path() const { return path_; }
  std::string control_address() const;
  std::string side_address() const;

 private:
  LauncherFolder(fs::path path, Descriptor folder) : path_(std::move(path)), folder_(std::move(folder)) {}
  bool lock();
  void remove_sockets() const;

  fs::path path_;
  Descriptor folder_;
  bool owned_ = false;
  bool keep_folder_ = false;
};

}  // namespace rasterfeed
