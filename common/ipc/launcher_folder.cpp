#include "common/ipc/launcher_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstdlib>
#include <vector>

#include "common/base/fail.h"

namespace rasterfeed {
namespace {

constexpr const char* control_name = "rasterfeed-control.socket";
constexpr const char* side_name = "rasterfeed-side.socket";
constexpr std::string_view temporary_prefix = "rasterfeed-launcher-";

Descriptor open_folder(const fs::path& path) {
  return Descriptor(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

bool is_private(const Descriptor& folder) {
  struct stat status {};
  return ::fstat(folder.get(), &status) == 0 && status.st_uid == ::geteuid() && (status.st_mode & 077) == 0;
}

std::vector<fs::path> temporary_places() {
  std::vector<fs::path> places = {"/tmp", "/dev/shm"};
  if (const char* chosen = std::getenv("TMPDIR"); chosen != nullptr && *chosen != '\0')
    places.emplace(places.begin(), chosen);
  return places;
}

void remove_stale_folders(const fs::path& parent) {
  std::error_code ignored;
  for (fs::directory_iterator entry(parent, ignored), end; entry != end; entry.increment(ignored)) {
    if (entry->path().filename().string().starts_with(temporary_prefix) && !entry->is_symlink(ignored)) {
      LauncherFolder::remove_if_stale(entry->path());
    }
  }
}

fs::path make_temporary_folder() {
  for (const fs::path& parent : temporary_places()) {
    remove_stale_folders(parent);
    std::string name = (fs::absolute(parent) / temporary_prefix).string() + "XXXXXX";
    if (::mkdtemp(name.data()) != nullptr) return name;
  }
  fail_system("cannot make a temporary folder ({}); set TMPDIR to a writable one", errno_text());
}

}  // namespace

LauncherFolder LauncherFolder::claim(const fs::path& path) {
  // Another launcher's sweep may take a new temporary folder for a stale one before it is locked.
  for (int attempt = 0; path.empty() && attempt < 100; ++attempt) {
    const fs::path made = make_temporary_folder();
    LauncherFolder folder(made, open_folder(made));
    if (folder.lock()) return folder;
  }
  if (path.empty()) fail_system("cannot lock a temporary folder; set TMPDIR to a folder on a local disk");

  const fs::path absolute = fs::absolute(path);
  const bool made = ::mkdir(absolute.c_str(), 0700) == 0;
  if (!made && errno != EEXIST) {
    fail_input("{}: cannot make the launcher's folder ({}); choose another", path.string(), errno_text());
  }
  LauncherFolder folder(absolute, open_folder(absolute));
  if (!is_private(folder.folder_)) {
    fail_input("{}: the launcher's folder must be your own, with mode 0700; name a new folder", path.string());
  }
  if (!folder.lock()) fail_input("{}: a launcher already runs here; use it, or name another folder", path.string());
  folder.keep_folder_ = !made;
  folder.remove_sockets();
  remove_stale_folders(temporary_places().front());
  return folder;
}

std::optional<LauncherFolder> LauncherFolder::open(const fs::path& path) {
  Descriptor folder = open_folder(path);
  if (!folder && errno == ENOENT) return std::nullopt;
  if (!folder && errno == EMFILE)
    fail_system("{}: cannot open it ({}); raise `ulimit -n`", path.string(), errno_text());
  if (!is_private(folder)) {
    fail_input("{}: this is not the folder of a launcher that you started; check the path", path.string());
  }
  return LauncherFolder(path, std::move(folder));
}

void LauncherFolder::remove_if_stale(const fs::path& path) {
  LauncherFolder folder(path, open_folder(path));
  if (is_private(folder.folder_)) folder.lock();
}

bool LauncherFolder::has_sockets(const fs::path& path) {
  std::error_code ignored;
  return fs::is_socket(path / side_name, ignored);
}

LauncherFolder::~LauncherFolder() {
  if (!owned_ || !folder_) return;
  remove_sockets();
  if (!keep_folder_) ::rmdir(path_.c_str());
}

bool LauncherFolder::lock() {
  owned_ = folder_ && ::flock(folder_.get(), LOCK_EX | LOCK_NB) == 0 && ::access(path_.c_str(), F_OK) == 0;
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
