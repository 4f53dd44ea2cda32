#include <thread>

#include "cli/commands.h"
#include "common/base/fail.h"
#include "common/base/log.h"
#include "common/os/clock.h"
#include "consumer/stats/formats.h"
#include "consumer/stats/query.h"

namespace rasterfeed::cli {
namespace {

struct StatsOptions {
  fs::path launcher;
  pid_t process = 0;
  double interval = 1;
  std::int64_t count = 0;
  bool json = false;
  bool csv = false;
};

using Reports = std::map<fs::path, Report>;

/// Searches for launchers on every call, because trainers replace dead ones and start more for new loaders.
Reports gather(const StatsOptions& options) {
  const bool named = !options.launcher.empty();
  Reports reports;
  for (const fs::path& folder : named ? std::vector{options.launcher} : find_launchers(options.process)) {
    try {
      if (auto report = query_launcher(folder)) reports.emplace(folder, std::move(*report));
    } catch (const Error& error) {
      if (named) throw;
      log::warn_once(fmt::format("{}: {}", folder.string(), error.what()));
    }
  }
  return reports;
}

[[noreturn]] void fail_to_find(const StatsOptions& options) {
  if (!options.launcher.empty()) {
    fail_input("{}: no launcher answers here; check the folder, or leave out --launcher to search",
               options.launcher.string());
  }
  if (options.process != 0) {
    fail_input("process {} has no launcher that answers; if it uses a `rasterfeed serve`, give --launcher",
               options.process);
  }
  fail_input("no launcher of yours answers on this host; start a trainer or `rasterfeed serve` first");
}

void sleep_until(std::uint64_t deadline_ns) {
  constexpr std::uint64_t longest_ns = 100'000'000;
  for (std::uint64_t now = now_ns(); now < deadline_ns; now = now_ns()) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(std::min(deadline_ns - now, longest_ns)));
    stop_if_interrupted();
  }
}

void print(const StatsOptions& options, const Reports& before, const Reports& now) {
  const bool redraws = !options.json && !options.csv && options.count != 1 && ::isatty(STDOUT_FILENO) != 0;
  std::string text = redraws ? "\x1b[H\x1b[2J" : "";
  const Gpus gpus = read_gpus();
  for (const auto& [folder, report] : now) {
    const Summary summary = summarise(before.contains(folder) ? before.at(folder) : Report{}, report, gpus);
    text += options.csv ? as_csv(summary) : (options.json ? as_json(summary) : as_view(summary)) + '\n';
  }
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    fail_system("cannot write the standard output ({})", errno_text());
  }
}

void run_stats(const StatsOptions& options) {
  constexpr std::uint64_t patience_ns = 3'000'000'000;
  Reports before = gather(options);
  if (before.empty()) fail_to_find(options);
  if (options.csv) fmt::print("{}", csv_header());
  std::uint64_t last_seen = now_ns();
  std::int64_t printed = 0;
  for (bool missed = false; options.count == 0 || printed < options.count;) {
    sleep_until(now_ns() + static_cast<std::uint64_t>(options.interval * 1e9));
    Reports now = gather(options);
    if (now.empty() && missed && now_ns() - last_seen > patience_ns) {
      if (printed == 0) fail_to_find(options);
      return log::info("no launcher answers any more");
    }
    missed = now.empty();
    if (missed) continue;
    print(options, before, now);
    before = std::move(now);
    last_seen = now_ns();
    ++printed;
  }
}

}  // namespace

void add_stats(Command program) {
  static StatsOptions v;
  const Command command = program.add("stats", "Show how fast running feeds are, and what limits them");
  command.path("--launcher", v.launcher, "DIR", "Show only the launcher at this folder (default: all of yours)");
  command.number("--pid", v.process, 1, INT32_MAX, "Show only the launchers that this process started")
      .excludes("--launcher");
  command.number("--interval", v.interval, 0.05, 86400, "Seconds between reports (default: 1)");
  command.number("--count", v.count, 1, 1e15, "Stop after this many reports (default: when the launchers have gone)");
  command.toggle("--json", v.json, "Print a line of JSON for each launcher and interval");
  command.toggle("--csv", v.csv, "Print a row of CSV for each trainer and interval").excludes("--json");
  command.on_run([] { run_stats(v); });
}

}  // namespace rasterfeed::cli
