#pragma once

#include <optional>
#include <string>

#include "common/os/files.h"

namespace rasterfeed {

/// The folder that holds a launcher's two sockets. Its mode, 0700, keeps other users out, and a lock on it shows that
/// the launcher lives.
///
/// The folder may be on a file system that several nodes share. Neither the lock nor a socket reaches from one node to
/// another, so no node can tell whether another's launcher lives, and each leaves the others' files alone. A temporary
/// folder has its node in its name. A folder that the user names belongs to the first node that marks it, and each
/// further node uses a subfolder.
class LauncherFolder {
 public:
  /// For a launcher: makes and locks `path`, or a temporary folder if that is empty. Destruction removes it.
  static LauncherFolder claim(const fs::path& path);
  /// For trainers and renderers. Returns nullopt if there is no such folder.
  static std::optional<LauncherFolder> open(const fs::path& path);
  /// Removes what a killed launcher of this node left at `path`, and nothing of a live one.
  static void remove_if_stale(const fs::path& path) noexcept;
  static bool has_sockets(const fs::path& path);

  LauncherFolder(LauncherFolder&&) noexcept = default;
  ~LauncherFolder();

  /// Claims the same path again, after something has removed the folder or its sockets. The addresses change.
  void claim_again();

  const fs::path& path() const { return path_; }
  std::string control_address() const;
  std::string side_address() const;

 private:
  LauncherFolder(fs::path path, Descriptor folder) : path_(std::move(path)), folder_(std::move(folder)) {}
  void make_and_lock();
  bool lock();
  void remove_sockets() const;

  fs::path path_;
  Descriptor folder_;  ///< Where the sockets are: `path_`, or this node's subfolder of it.
  bool is_temporary_ = false;
  bool owned_ = false;
  bool in_subfolder_ = false;
  bool keep_folder_ = false;  ///< The user made the folder, so only its contents are ours to remove.
};

}  // namespace rasterfeed
