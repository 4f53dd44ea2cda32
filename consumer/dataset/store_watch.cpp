#include "consumer/dataset/store_watch.h"

#include <set>

namespace rasterfeed {

StoreWatch::StoreWatch(std::vector<std::shared_ptr<const OpenSource>> sources) {
  std::set<std::vector<std::string>> known;
  for (auto& source : sources) {
    if (known.insert(source->folders.stores()).second) sources_.push_back(std::move(source));
  }
  seen_ = build_times();
  // The cache may have been deleted and filled again since the sources were opened.
  for (const auto& source : sources_) source->renew_leases();
}

bool StoreWatch::repair(const Error& failure, const std::function<void()>& while_waiting) {
  using namespace std::chrono_literals;
  constexpr int most_repairs_in_a_row = 10;
  // A check opens every store, which is slow with many sources. A bad sample is an input error and needs none, because
  // a store always fails with a system error.
  if (failure.kind() != ErrorKind::system) return false;
  const Clock::duration since_last_check = Clock::now() - last_check_;
  if (failure.what() == unrelated_failure_ && since_last_check < 1s) return false;
  // After a pause the repair is tried again, since the disk's fault may have cleared.
  if (repairs_in_a_row_ >= most_repairs_in_a_row && since_last_check < 5s) return false;

  bool rebuilt = false;
  for (const auto& source : sources_) {
    if (source->is_valid()) continue;
    source->rebuilder(while_waiting)();
    rebuilt = true;
  }
  std::vector<fs::file_time_type> times = build_times();
  const bool repaired = rebuilt || times != seen_;
  seen_ = std::move(times);
  last_check_ = Clock::now();
  unrelated_failure_ = repaired ? "" : failure.what();
  if (!repaired) return false;
  ++repairs_in_a_row_;
  for (const auto& source : sources_) source->renew_leases();
  return true;
}

std::vector<fs::file_time_type> StoreWatch::build_times() const {
  std::vector<fs::file_time_type> times;
  for (const auto& source : sources_) {
    const std::vector<std::string> stores = source->folders.stores();
    for (const std::string& store : std::set(stores.begin(), stores.end())) {
      if (!store.empty()) times.push_back(last_built(store));
    }
  }
  return times;
}

}  // namespace rasterfeed
