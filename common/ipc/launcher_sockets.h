#pragma once

#include <array>

#include "common/ipc/control_socket.h"
#include "common/ipc/launcher_folder.h"
#include "common/ipc/side_socket.h"

namespace rasterfeed {

/// A launcher's folder, and its ends of the two sockets in it.
///
/// A cleaner of /tmp may remove the files at any time. Peers that are connected notice nothing, but no new trainer or
/// renderer can connect until repair() has made the files again.
class LauncherSockets {
 public:
  /// An empty `folder` asks for a temporary one.
  explicit LauncherSockets(const fs::path& folder);

  const fs::path& path() const { return folder_.path(); }
  ControlSocket& control() { return control_; }
  const SideSocket& listener() const { return listener_; }

  /// Whether a new peer that opens path() reaches these sockets.
  bool is_intact() const;
  /// Does nothing if they are intact. Throws if they cannot be made again, and may then be called again.
  void repair();
  /// The number of repairs. Each one leaks a descriptor, since ZeroMQ cannot close an address without dropping the
  /// peers that came through it.
  std::size_t repairs() const { return repairs_; }

 private:
  using Inodes = std::array<ino_t, 2>;
  static Inodes inodes_in(const LauncherFolder& folder);

  LauncherFolder folder_;
  ControlSocket control_;
  SideSocket listener_;
  Inodes inodes_;
  std::size_t repairs_ = 0;
};

}  // namespace rasterfeed
