#include "common/ipc/launcher_sockets.h"

#include <sys/stat.h>

#include "common/os/resources.h"

namespace rasterfeed {

LauncherSockets::LauncherSockets(const fs::path& folder)
    : folder_(LauncherFolder::claim(folder)),
      control_(ControlSocket::bind(folder_.control_address())),
      listener_(SideSocket::listen(folder_.side_address())),
      inodes_(inodes_in(folder_)) {}

LauncherSockets::Inodes LauncherSockets::inodes_in(const LauncherFolder& folder) {
  const auto inode_at = [](const std::string& address) -> ino_t {
    struct stat status {};
    return ::stat(address.c_str(), &status) == 0 ? status.st_ino : 0;
  };
  return {inode_at(folder.control_address()), inode_at(folder.side_address())};
}

bool LauncherSockets::is_intact() const {
  if (inodes_[0] == 0 || inodes_[1] == 0) return false;  // The sockets were removed as soon as they were made.
  try {
    const std::optional<LauncherFolder> found = LauncherFolder::open(path());
    return found && inodes_in(*found) == inodes_;
  } catch (const Error& error) {
    // A folder that is not ours any more is bad input. A lack of descriptors says nothing about the sockets.
    return error.kind() != ErrorKind::input;
  }
}

void LauncherSockets::repair() {
  if (is_intact()) return;
  require_descriptors(4);
  listener_ = {};  // A listener that answers would make the folder look like a live launcher's.
  inodes_ = {};
  folder_.claim_again();
  listener_ = SideSocket::listen(folder_.side_address());
  control_.bind_also(folder_.control_address());
  ++repairs_;
  inodes_ = inodes_in(folder_);
}

}  // namespace rasterfeed
