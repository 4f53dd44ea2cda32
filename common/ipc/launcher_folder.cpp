#include "common/ipc/launcher_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <xxhash.h>

#include <cstdlib>
#include <fstream>
#include <vector>

#include "common/base/fail.h"
#include "common/base/shortage.h"
#include "common/ipc/side_socket.h"

namespace rasterfeed {
namespace {

constexpr const char* control_name = "rasterfeed-control.socket";
constexpr const char* side_name = "rasterfeed-side.socket";
/// A symbolic link whose target is the name of the node that owns the folder. Making a link is atomic on NFS too.
constexpr const char* mark_name = "rasterfeed-node";

/// Names the running kernel, which is as far as a lock or a Unix socket reaches. Containers on one machine agree on it.
std::string node_name() {
  std::string boot;
  if (!(std::ifstream("/proc/sys/kernel/random/boot_id") >> boot) && (errno == EMFILE || errno == ENFILE))
    fail_to_make("a descriptor");
  return "node-" + boot;
}

/// The host's name is part of it, because machines that were restored from one snapshot have the same boot id.
std::string temporary_prefix() {
  utsname host{};
  ::uname(&host);
  const std::string node = node_name() + host.nodename;
  return fmt::format("rasterfeed-launcher-{:08x}-", XXH32(node.data(), node.size(), 0));
}

/// Empty if the folder itself cannot be opened. Throws if the process is out of descriptors.
Descriptor open_folder(const fs::path& path) {
  Descriptor folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (const int error = errno; !folder && (error == EMFILE || error == ENFILE))
    fail_system("{}: cannot open it ({}); {}", path.string(), errno_text(error), descriptor_advice(error));
  return folder;
}

bool is_private(const Descriptor& folder) {
  struct stat status {};
  return ::fstat(folder.get(), &status) == 0 && status.st_uid == ::geteuid() && (status.st_mode & 077) == 0;
}

/// Marks the folder as this node's, unless another node was first. Says whether it is this node's.
bool mark_for(const std::string& node, const fs::path& path) {
  std::error_code error;
  fs::create_symlink(node, path / mark_name, error);
  return error != std::errc::file_exists || fs::read_symlink(path / mark_name, error) == node;
}

std::vector<fs::path> temporary_places() {
  std::vector<fs::path> places = {"/tmp", "/dev/shm"};
  if (const char* chosen = std::getenv("TMPDIR"); chosen != nullptr && *chosen != '\0')
    places.emplace(places.begin(), chosen);
  return places;
}

void remove_stale_folders(const fs::path& parent) {
  const std::string prefix = temporary_prefix();
  std::error_code ignored;
  for (fs::directory_iterator entry(parent, ignored), end; entry != end; entry.increment(ignored)) {
    if (entry->path().filename().string().starts_with(prefix) && !entry->is_symlink(ignored))
      LauncherFolder::remove_if_stale(entry->path());
  }
}

fs::path make_temporary_folder() {
  for (const fs::path& parent : temporary_places()) {
    remove_stale_folders(parent);
    std::string name = (fs::absolute(parent) / temporary_prefix()).string() + "XXXXXX";
    if (::mkdtemp(name.data()) != nullptr) return name;
  }
  fail_system("cannot make a temporary folder ({}); set TMPDIR to a writable one", errno_text());
}

}  // namespace

LauncherFolder LauncherFolder::claim(const fs::path& path) {
  if (!path.empty()) {
    LauncherFolder folder(fs::absolute(path), {});
    folder.keep_folder_ = true;
    folder.make_and_lock();
    remove_stale_folders(temporary_places().front());
    return folder;
  }
  // Another launcher may take a new temporary folder for a stale one, and remove it before it is locked.
  for (int attempt = 0; attempt < 100; ++attempt) {
    const fs::path made = make_temporary_folder();
    LauncherFolder folder(made, open_folder(made));
    folder.is_temporary_ = true;
    if (folder.lock()) return folder;
  }
  fail_system("cannot lock a temporary folder; set TMPDIR to a folder on a local disk");
}

void LauncherFolder::claim_again() {
  owned_ = false;
  folder_.reset();
  std::error_code ignored;
  if (!is_temporary_) fs::create_directories(path_.parent_path(), ignored);
  make_and_lock();
}

void LauncherFolder::make_and_lock() {
  const bool made = ::mkdir(path_.c_str(), 0700) == 0;
  if (!made && errno != EEXIST)
    fail_input("{}: cannot make the launcher's folder ({}); choose another", path_.string(), errno_text());
  if (made) keep_folder_ = false;
  folder_ = open_folder(path_);
  if (!is_private(folder_))
    fail_input("{}: the launcher's folder must be your own, with mode 0700; name a new folder", path_.string());
  const std::string node = node_name();
  in_subfolder_ = !is_temporary_ && (::access((path_ / node).c_str(), F_OK) == 0 || !mark_for(node, path_));
  if (in_subfolder_) {
    ::mkdir((path_ / node).c_str(), 0700);
    folder_ = open_folder(path_ / node);
    if (!folder_) fail_input("{}: cannot make a folder in it ({}); choose another", path_.string(), errno_text());
  }
  if (!lock()) fail_input("{}: a launcher already runs here; use it, or name another folder", path_.string());
  remove_sockets();
}

std::optional<LauncherFolder> LauncherFolder::open(const fs::path& path) {
  Descriptor folder = open_folder(path / node_name());
  if (!folder) folder = open_folder(path);
  if (!folder && errno == ENOENT) return std::nullopt;
  if (!is_private(folder)) {
    fail_input("{}: this is not the folder of a launcher that you started; check the path", path.string());
  }
  return LauncherFolder(path, std::move(folder));
}

void LauncherFolder::remove_if_stale(const fs::path& path) noexcept try {
  // Whoever gets the lock owns the folder, and so removes it on destruction. Where the file system has no locks, a
  // launcher that is just starting would look dead, so nothing is removed.
  LauncherFolder folder(path, open_folder(path));
  if (is_private(folder.folder_) && ::flock(folder.folder_.get(), LOCK_EX | LOCK_NB) == 0) folder.lock();
} catch (const std::exception&) {
  return;  // The next launcher tries again.
}

bool LauncherFolder::has_sockets(const fs::path& path) {
  std::error_code ignored;
  return fs::is_socket(path / side_name, ignored);
}

LauncherFolder::~LauncherFolder() {
  if (!owned_ || !folder_) return;
  remove_sockets();
  ::unlinkat(folder_.get(), mark_name, 0);
  std::error_code ignored;
  if (in_subfolder_) ::rmdir(fs::read_symlink(fmt::format("/proc/self/fd/{}", folder_.get()), ignored).c_str());
  if (!keep_folder_) ::rmdir(path_.c_str());
}

bool LauncherFolder::lock() {
  // Some cluster file systems have no locks, or grant every one. There, only its socket shows a launcher to be alive.
  const bool held = ::flock(folder_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  owned_ = folder_ && !held && ::access(path_.c_str(), F_OK) == 0 && !SideSocket::connect(side_address());
  return owned_;
}

void LauncherFolder::remove_sockets() const {
  ::unlinkat(folder_.get(), control_name, 0);
  ::unlinkat(folder_.get(), side_name, 0);
}

// A socket's address holds 107 characters. Through the descriptor, a folder of any length fits.
std::string LauncherFolder::control_address() const {
  return fmt::format("/proc/self/fd/{}/{}", folder_.get(), control_name);
}

std::string LauncherFolder::side_address() const {
  return fmt::format("/proc/self/fd/{}/{}", folder_.get(), side_name);
}

}  // namespace rasterfeed
