#include "consumer/read/open_builders.h"

#include <atomic>

namespace rasterfeed {

OpenBuilders& OpenBuilders::of_this_process() {
  // None is ever destroyed: threads may read during exit, and a parent's may be in the middle of a change.
  static std::atomic<OpenBuilders*> latest = nullptr;
  OpenBuilders* found = latest.load();
  if (found != nullptr && found->process_ == ::getpid()) return *found;
  auto made = std::make_unique<OpenBuilders>();
  return latest.compare_exchange_strong(found, made.get()) ? *made.release() : *found;
}

std::shared_ptr<OpenBuilders::Open> OpenBuilders::open(const Stream& stream, std::uint32_t source, bool as_batches) {
  constexpr std::size_t most_open_sources = 384;
  const std::lock_guard lock(mutex_);
  if (open_sources_ >= most_open_sources && !entries_[&stream].sources.contains(source)) {
    entries_.clear();
    open_sources_ = 0;
  }
  Entry& entry = entries_[&stream];
  if (!entry.open) entry.open = std::make_shared<Open>(stream);
  if (entry.sources.insert(source).second) ++open_sources_;
  if (as_batches && !entry.spares) entry.spares = pool_->keep_spares();
  return entry.open;
}

void OpenBuilders::close(const Stream& stream) {
  const std::lock_guard lock(mutex_);
  if (const auto closed = entries_.extract(&stream)) open_sources_ -= closed.mapped().sources.size();
}

}  // namespace rasterfeed
