#include "producer/sources/cache/claim.h"

#include <fcntl.h>

#include <fstream>
#include <mutex>
#include <set>
#include <thread>

#include "common/base/log.h"
#include "common/os/thread_pool.h"
#include "common/os/watchdog.h"
#include "common/store/process_tag.h"
#include "producer/sources/cache/layout.h"
#include "producer/sources/store/progress.h"

namespace rasterfeed {
namespace {

using namespace std::chrono_literals;

/// The file is opened and closed each time, because that is when a network disk shows a change to other nodes.
bool write_claim(const fs::path& file, int flags) {
  const Descriptor claim(::open(file.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666));
  if (!claim) return false;
  const std::string line = fmt::format("{} {:020}\n", ProcessTag::own().text(), progress_count());
  // On a full disk the claim stays empty. Waiters then take it for stalled, which is harmless.
  [[maybe_unused]] const ssize_t written = ::write(claim.get(), line.data(), line.size());
  return true;
}

/// Rewrites all of this process's claims, on one thread. A thread for each would slow an import of small shards.
class Reporter {
 public:
  static Reporter& own() {
    static auto* const reporter = new Reporter;  // Its thread outlives main().
    return *reporter;
  }

  void add(const fs::path& claim) {
    const std::lock_guard lock(mutex_);
    claims_.insert(claim);
  }
  void remove(const fs::path& claim) {
    const std::lock_guard lock(mutex_);
    claims_.erase(claim);
  }

 private:
  Reporter() {
    background_thread([this] {
      while (true) {
        std::this_thread::sleep_for(200ms);
        const std::lock_guard lock(mutex_);
        for (const fs::path& claim : claims_) write_claim(claim, 0);
      }
    }).detach();
  }

  std::mutex mutex_;
  std::set<fs::path> claims_;
};

std::optional<ProcessTag> holder_in(const std::string& line) {
  return ProcessTag::parse(line.substr(0, line.find(' ')));
}

}  // namespace

// Taking over too early only does some work twice, so a waiter need not be as patient as RASTERFEED_TIMEOUT allows.
std::chrono::seconds patience_with_claims(int timeout_s) { return std::min(std::chrono::seconds(timeout_s), 30s); }

bool is_ended_claim(const fs::path& file) {
  if (!file.filename().string().starts_with(cache_layout::claim_prefix)) return false;
  std::ifstream claim(file);
  std::string line;
  std::getline(claim, line);
  const auto holder = holder_in(line);
  return holder && holder->has_ended();
}

Claim::Claim(const fs::path& folder, const std::string& name, const std::string& work, int timeout_s, bool waits)
    : stem_(folder / (std::string(cache_layout::claim_prefix) + name)) {
  Reporter& reporter = Reporter::own();
  while (true) {
    make_cache_folder(folder);
    if (write_claim(file(number_), O_CREAT | O_EXCL)) break;
    if (errno != EEXIST) return;
    if (is_given_up(number_)) {
      ++number_;
    } else if (waits) {
      number_ = wait_for_release(number_, work, timeout_s) ? 0 : number_ + 1;
    } else {
      is_taken_ = true;
      return;
    }
  }
  reporter.add(file(number_));
  is_held_ = true;
}

Claim::~Claim() {
  if (!is_held_) return;
  Reporter::own().remove(file(number_));
  // The stale files go first, so that no waiter is sent back to a holder that has already been given up.
  for (int number = 0; number <= number_; ++number) ::unlink(file(number).c_str());
}

fs::path Claim::file(int number) const { return fmt::format("{}.{}", stem_.string(), number); }

bool Claim::is_given_up(int number) const { return path_exists(file(number + 1)) || is_ended_claim(file(number)); }

bool Claim::wait_for_release(int number, const std::string& work, int timeout_s) const {
  const std::chrono::seconds patience = patience_with_claims(timeout_s);
  Watchdog silence(patience);
  std::optional<NoticeIfSlow> notice;
  std::string last_line;
  while (true) {
    note_progress();
    std::this_thread::sleep_for(20ms);
    std::ifstream claim(file(number));
    if (!claim && errno == ENOENT) return true;
    std::string line;
    std::getline(claim, line);
    if (is_given_up(number)) return false;

    const auto holder = holder_in(line);
    const std::string who = holder ? holder->description() : "another process";
    if (holder && !notice) notice.emplace(fmt::format("waiting for {}, which is to {}", who, work));
    if (line != last_line) silence.reset();
    last_line = line;
    if (silence.expired()) {
      log::warn("{}, which is to {}, has made no progress for {} s; taking over", who, work, patience.count());
      return false;
    }
  }
}

void make_cache_folder(const fs::path& folder) {
  std::error_code ignored;
  if (!fs::create_directories(folder, ignored)) return;
  fs::permissions(folder, fs::status(folder.parent_path(), ignored).permissions() | fs::perms::owner_all, ignored);
}

}  // namespace rasterfeed
