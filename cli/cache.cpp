#include "cli/commands.h"
#include "consumer/locate/locate.h"
#include "producer/sources/cache/upkeep.h"

namespace rasterfeed::cli {
namespace {

struct CacheOptions {
  bool prune = false;
  double unused_days = 0;
  double longest_job_days = -1;  ///< Negative if the flag is absent.
};

std::string size_in_words(std::uint64_t bytes) {
  const auto size = static_cast<double>(bytes);
  return size < 1e9 ? fmt::format("{:.1f} MB", size / 1e6) : fmt::format("{:.1f} GB", size / 1e9);
}

std::string age_in_words(Days age) {
  const double hours = age.count() * 24;
  if (hours < 2) return fmt::format("{:.0f} min", hours * 60);
  return hours < 48 ? fmt::format("{:.0f} h", hours) : fmt::format("{:.0f} days", age.count());
}

std::string state_of(const CacheItem& item) {
  const bool is_build = item.kind == CacheItem::Kind::build;
  if (item.kind == CacheItem::Kind::parts && item.users.empty()) return "parts that no dataset lists";
  if (item.users.empty()) return is_build ? "left by a killed build" : "unused for " + age_in_words(item.unused_for);
  const CacheItem::User& user = item.users.front();
  return fmt::format("{} {} for {}{}", item.kind != CacheItem::Kind::stores ? "being built by" : "in use by",
                     user.process.description(), age_in_words(user.since),
                     item.users.size() > 1 ? fmt::format(", and by {} more", item.users.size() - 1) : "");
}

void run_cache(const CacheOptions& options) {
  const bool has_rule = options.unused_days > 0 || options.longest_job_days >= 0;
  if (has_rule && !options.prune) fail_input("these options choose what --prune removes; add --prune");
  PruneRule rule{.unused_for = Days(options.unused_days)};
  if (options.longest_job_days >= 0) rule.longest_job = Days(options.longest_job_days);

  const fs::path cache = cache_folder();
  std::error_code error;
  if (const fs::directory_iterator listing(cache, error); error && error != std::errc::no_such_file_or_directory) {
    fail_input("{}: cannot list it ({}); check RASTERFEED_CACHE", cache.string(), error.message());
  }
  std::uint64_t kept = 0;
  std::uint64_t freed = 0;
  for (const CacheItem& item : survey_cache(cache)) {
    stop_if_interrupted();
    const bool removed = options.prune && prune(item, rule);
    if (item.kind == CacheItem::Kind::parts && item.bytes == 0) continue;
    (removed ? freed : kept) += item.bytes;
    fmt::print("{:>9}  {}  {}\n{:11}{}{}\n", size_in_words(item.bytes), one_line(item.folder.filename().string()),
               one_line(item.source), "", removed ? "removed: " : "", state_of(item));
  }
  if (options.prune) prune_notes(cache);
  fmt::print("{} holds {}{}\n", one_line(cache.string()), size_in_words(kept),
             options.prune ? fmt::format(", and {} were removed", size_in_words(freed)) : "");
}

}  // namespace

void add_cache(Command program) {
  constexpr double most_days = 36500;
  static CacheOptions options;
  const Command command = program.add(
      "cache", "List the stores in the cache, or remove those that nothing uses",
      "The cache is $RASTERFEED_CACHE, else ~/.cache/rasterfeed. A removed store is built again on its next use.");
  command.toggle("--prune", options.prune, "Remove the stores that no process on any machine uses");
  command.number("--unused-days", options.unused_days, 0, most_days,
                 "With --prune, keep the stores that were used in the last N days");
  command.number("--longest-job-days", options.longest_job_days, 0, most_days,
                 "Assume that a job on another machine has died if it has held a store for N days");
  command.on_run([] { run_cache(options); });
}

}  // namespace rasterfeed::cli
