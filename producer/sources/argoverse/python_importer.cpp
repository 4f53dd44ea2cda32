#include "producer/sources/argoverse/python_importer.h"

#include <poll.h>
#include <sys/socket.h>

#include <cstdlib>
#include <sstream>

#include "producer/sources/store/progress.h"

// A request is a path, as a wire string. An answer is an Outcome, then a wire string: a scenario or a message.
namespace rasterfeed {
namespace {

enum class Outcome : char { done, broken, failed };

constexpr const char* package = "rasterfeed_importers";
constexpr const char* fix = "name a Python of 3.9 or later with pyarrow and NumPy in RASTERFEED_PYTHON";

std::pair<Descriptor, Descriptor> socket_pair() {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    fail_system("cannot make a socket ({}); raise `ulimit -n`", errno_text());
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

fs::path find_program(const std::string& name) {
  const char* variable = std::getenv("PATH");
  const bool is_path = name.find('/') != std::string::npos;
  std::istringstream folders(is_path ? "." : variable != nullptr ? variable : "/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    fs::path program = fs::absolute(fs::path(folder) / name);
    if (::access(program.c_str(), X_OK) == 0) return program;
  }
  fail_system("Argoverse 2 is imported with Python, and {} is not found; install it, or {}", name, fix);
}

SpawnOptions options_with(const Descriptor& socket) {
  // Without the working folder on the path, so that no file there takes a module's place.
  const std::string code = fmt::format(
      "import sys; sys.path[:] = [sys.argv[1], *filter(None, sys.path)]; from {}._argoverse import serve; serve({})",
      package, parent_socket_fd);
  return {.arguments = {"-B", "-c", code, helper_program(package).parent_path()},
          .environment = {"OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1"},
          .parent_socket = socket.get()};
}

}  // namespace

PythonImporter::PythonImporter(const std::string& python) : PythonImporter(python, socket_pair()) {
  if (!receive_answer()) fail_system("{}, which imports Argoverse 2, {}; {}", python, process_.end(1000), fix);
}

PythonImporter::PythonImporter(const std::string& python, std::pair<Descriptor, Descriptor> ends)
    : socket_(std::move(ends.first)), process_(find_program(python), options_with(ends.second)) {}

Scenario PythonImporter::read(const fs::path& folder) {
  const std::string request = wire::encode(folder.string());
  const bool sent = ::send(socket_.get(), request.data(), request.size(), MSG_NOSIGNAL) == std::ssize(request);
  const std::optional<std::string> answer = sent ? receive_answer() : std::nullopt;
  if (!answer) {
    fail_system("{}: the Python that read it {}; try again, or move this folder away", folder.string(),
                process_.end(1000));
  }
  return wire::decode<Scenario>(*answer);
}

std::optional<std::string> PythonImporter::receive_answer() {
  const auto head = receive(1 + sizeof(std::uint64_t));
  auto body = head ? receive(wire::decode<std::uint64_t>(head->substr(1))) : std::nullopt;
  if (body && Outcome{head->front()} == Outcome::broken) fail_input("{}", *body);
  if (body && Outcome{head->front()} == Outcome::failed) fail_system("{}", *body);
  return body;
}

std::optional<std::string> PythonImporter::receive(std::size_t count) const {
  std::string bytes(count, '\0');
  for (std::size_t done = 0; done < count;) {
    stop_if_abandoned();
    pollfd wait{.fd = socket_.get(), .events = POLLIN, .revents = 0};
    if (::poll(&wait, 1, 100) <= 0) continue;
    const ssize_t got = ::recv(socket_.get(), &bytes[done], count - done, 0);
    if (got == 0 || (got < 0 && errno != EINTR)) return std::nullopt;
    if (got > 0) done += got;
  }
  return bytes;
}

}  // namespace rasterfeed
