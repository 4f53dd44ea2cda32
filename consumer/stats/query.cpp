#include "consumer/stats/query.h"

#include <sys/stat.h>

#include <fstream>
#include <set>

#include "common/ipc/launcher_folder.h"
#include "common/ipc/side_socket.h"
#include "common/os/ancestors.h"
#include "common/protocol/messages.h"

namespace rasterfeed {
namespace {

bool may_be_own_launcher(const fs::path& process) {
  struct stat status {};
  std::string name;
  std::getline(std::ifstream(process / "comm"), name);
  return (name == "rasterfeed" || name.starts_with("rasterfeed-l")) && ::stat(process.c_str(), &status) == 0 &&
         status.st_uid == ::geteuid();
}

bool descends_from(pid_t process, pid_t ancestor) {
  while (process != ancestor && process != 0) process = status_of(process).parent;
  return process == ancestor;
}

}  // namespace

std::optional<Report> query_launcher(const fs::path& folder) {
  const auto opened = LauncherFolder::open(folder);
  auto side = opened ? SideSocket::connect(opened->side_address()) : std::nullopt;
  if (!side) return std::nullopt;
  side->send(encode_message(message::Query{}));
  for (int silent_tenths = 0; silent_tenths < 20 && !side->peer_closed();) {
    const auto packet = side->receive(100);
    if (!packet) {
      ++silent_tenths;
      continue;
    }
    Message message = decode_message(packet->bytes);
    if (const auto* fatal = std::get_if<message::Fatal>(&message)) throw Error(fatal->kind, fatal->text);
    if (auto* report = std::get_if<Report>(&message)) return std::move(*report);
  }
  return std::nullopt;
}

std::vector<fs::path> find_launchers(pid_t ancestor) {
  // A launcher's TMPDIR may not be ours, so its folder is found among the descriptors that it holds.
  std::set<fs::path> folders;
  std::error_code ignored;
  const fs::directory_iterator end;
  for (fs::directory_iterator process("/proc", ignored); process != end; process.increment(ignored)) {
    const pid_t id = std::atoi(process->path().filename().c_str());
    if (id <= 0 || !may_be_own_launcher(process->path()) || !descends_from(id, ancestor)) continue;
    for (fs::directory_iterator held(process->path() / "fd", ignored); held != end; held.increment(ignored)) {
      const fs::path target = fs::read_symlink(held->path(), ignored);
      if (target.is_absolute() && LauncherFolder::has_sockets(target)) folders.insert(target);
    }
  }
  return {folders.begin(), folders.end()};
}

}  // namespace rasterfeed
