#include <csignal>

#include "cli/commands.h"
#include "common/base/fail.h"
#include "common/os/resources.h"

namespace rasterfeed::cli {
namespace {

int run(int argc, char** argv) try {
  const int status = run_command_line(
      argc, argv,
      {add_demo, add_prepare, add_cache, add_preview, add_export, add_bench, add_serve, add_stats, add_doctor});
  if (std::fflush(stdout) != 0) fail_system("cannot write the standard output ({})", errno_text());
  return status;
} catch (...) {
  if (stop_signal == 0) fmt::print(stderr, "rasterfeed: error: {}\n", current_error().what());
  return 1;
}

}  // namespace
}  // namespace rasterfeed::cli

int main(int argc, char** argv) {
  using rasterfeed::cli::stop_signal;
  rasterfeed::reserve_standard_streams();
  struct sigaction note {};
  note.sa_handler = [](int signal) { stop_signal = signal; };
  note.sa_flags = SA_RESETHAND;  // A second Ctrl-C ends the program at once.
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &note, nullptr);
  // A terminal that closes sends SIGHUP twice, so its handler stays. Under nohup the signal stays ignored.
  note.sa_flags = 0;
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) ::sigaction(SIGHUP, &note, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);
  const int status = rasterfeed::cli::run(argc, argv);
  if (stop_signal != 0) {
    // The program ends by the signal, so that a calling script stops too.
    std::signal(stop_signal, SIG_DFL);
    std::raise(stop_signal);
  }
  return status;
}
