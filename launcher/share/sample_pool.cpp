#include "launcher/share/sample_pool.h"

#include <algorithm>

#include "common/sample/tiles.h"

namespace rasterfeed {
namespace {

constexpr std::size_t most_early_samples = 1024;
constexpr std::int64_t credit_a_take = 4;  // Sharing then stays on as long as a fifth of the samples are reused.
/// A stream without credit still shares one job in this many, to notice when another stream wants the same samples.
constexpr std::uint64_t jobs_a_probe = 16;

}  // namespace

void SamplePool::Entry::finish(const message::Filled* filled) {
  being_drawn_ = page_->being_written = false;
  count_ = filled != nullptr ? filled->count : 0;
  if (filled == nullptr) return;
  place_.planned = filled->planned;
  place_.bytes = filled->bytes;
  page_->used += (filled->bytes + tile_bytes - 1) / tile_bytes * tile_bytes;
}

bool SamplePool::Entry::offers(StreamId stream, std::uint32_t row) const {
  const auto taken = taken_.find(stream);
  return stream != drawn_for_ && holds(row) && (taken == taken_.end() || !taken->second[row]);
}

std::size_t SamplePool::Hash::operator()(const SampleRef& sample) const {
  return (sample.row ^ std::uint64_t{sample.source} << 48) * 0x9e3779b97f4a7c15 + sample.random_key;
}

SamplePool::SamplePool(StreamId id, RingShape pages, std::size_t window)
    : id_(id),
      page_bytes_(pages.slot_bytes),
      window_(window),
      early_samples_(std::min(window, most_early_samples)),
      pages_(pages.slots) {
  std::ranges::generate(pages_, [] { return std::make_shared<Page>(); });
}

void SamplePool::leave(StreamId stream) {
  const auto left = members_.extract(stream);
  if (members_.empty()) return;
  // Streams that lag behind the one that leaves still want its last samples, so another member takes them over.
  Member& successor = members_.begin()->second;
  for (const auto& entry : left.mapped().entries) {
    entry->expiry_ = successor.delivered + window_;
    successor.entries.push_back(entry);
  }
  // The successor may be idle, and its entries would then never expire. So it retains only the newest `window` samples
  // of those that it inherits.
  std::size_t inherited = 0;
  for (std::size_t position = successor.entries.size(); position-- > 0;) {
    const Entry& entry = *successor.entries[position];
    if (members_.contains(entry.drawn_for_)) continue;
    const bool is_beyond_window = inherited >= window_;
    inherited += entry.samples_.size();
    if (is_beyond_window) expire(successor, position);
  }
}

bool SamplePool::is_spent() const {
  return index_.empty() && members_.size() == 1 && members_.begin()->second.delivered >= early_samples_;
}

const SamplePool::Row* SamplePool::find(StreamId stream, const SampleRef& sample) const {
  const Row* oldest = nullptr;
  for (auto [place, end] = index_.equal_range(sample); place != end; ++place) {
    const Row& found = place->second;
    const bool older = oldest == nullptr || found.entry->number_ < oldest->entry->number_;
    if (older && found.entry->offers(stream, found.row)) oldest = &found;
  }
  return oldest;
}

std::optional<SamplePool::Row> SamplePool::take(StreamId stream, const SampleRef& sample) {
  const Row* found = find(stream, sample);
  if (found == nullptr) return std::nullopt;
  Entry& entry = *found->entry;
  std::vector<bool>& taken = entry.taken_[stream];
  taken.resize(entry.samples_.size());
  taken[found->row] = true;
  if (const auto origin = members_.find(entry.drawn_for_); origin != members_.end()) {
    origin->second.credit = std::min<std::int64_t>(origin->second.credit + credit_a_take, window_);
  }
  return *found;
}

std::shared_ptr<SamplePool::Entry> SamplePool::keep(StreamId stream, const std::vector<SampleRef>& samples,
                                                    std::size_t slot_bytes, std::size_t under_way) {
  Member& member = members_.at(stream);
  const bool is_early = member.delivered + under_way < early_samples_;
  if (members_.size() == 1 && !is_early) return nullptr;
  if (member.credit == 0) {
    ++member.jobs_without_credit;
    if (member.jobs_without_credit % jobs_a_probe != 0) return nullptr;
  }
  const std::optional<std::size_t> page = page_with_room(slot_bytes);
  if (!page) return nullptr;
  auto entry = std::make_shared<Entry>();
  entry->page_ = pages_[*page];
  entry->page_->being_written = true;
  entry->place_ = {id_, *page * page_bytes_ + entry->page_->used};
  entry->drawn_for_ = stream;
  entry->is_early_ = is_early;
  entry->samples_ = samples;
  entry->count_ = samples.size();
  entry->number_ = ++entries_made_;
  entry->expiry_ = member.delivered + under_way + samples.size() + window_;
  for (std::uint32_t row = 0; row < samples.size(); ++row) index_.emplace(samples[row], Row{entry, row});
  member.entries.push_back(entry);
  return entry;
}

std::optional<std::size_t> SamplePool::page_with_room(std::size_t bytes) {
  if (bytes > page_bytes_ || std::ranges::all_of(pages_, &Page::being_written)) return std::nullopt;
  while (true) {
    // The lowest page is taken, so that pages which are not needed never take memory.
    for (std::size_t i = 0; i < pages_.size(); ++i) {
      if (pages_[i].use_count() == 1) *pages_[i] = {};
      if (!pages_[i]->being_written && pages_[i]->used + bytes <= page_bytes_) return i;
    }
    const auto oldest = std::ranges::min_element(members_, {}, [](const auto& member) {
      return member.second.entries.empty() ? UINT64_MAX : member.second.entries.front()->number_;
    });
    if (oldest->second.entries.empty()) return std::nullopt;
    expire(oldest->second, 0);
  }
}

// An entry is dropped as soon as everyone has it. Streams in step then use a few pages again and again, which are in
// the caches and cost no page faults.
void SamplePool::copied(Entry& entry, std::size_t count) {
  entry.copied_ += count;
  const auto holder = members_.find(entry.drawn_for_);
  if (entry.is_early_ || holder == members_.end()) return;
  std::size_t taken = 0;
  for (const auto& [stream, rows] : entry.taken_) taken += std::ranges::count(rows, true);
  if (entry.copied_ < taken) return;
  for (const auto& [stream, member] : members_) {
    for (std::uint32_t row = 0; row < entry.count_; ++row) {
      if (entry.offers(stream, row)) return;
    }
  }
  const auto& entries = holder->second.entries;
  const auto found = std::ranges::find_if(entries, [&entry](const auto& other) { return other.get() == &entry; });
  if (found != entries.end()) expire(holder->second, found - entries.begin());
}

void SamplePool::advance(StreamId stream, std::size_t count) {
  Member& member = members_.at(stream);
  member.delivered += count;
  while (!member.entries.empty() && member.entries.front()->expiry_ < member.delivered) expire(member, 0);
}

void SamplePool::expire(Member& holder, std::size_t position) {
  const std::shared_ptr<Entry> entry = std::move(holder.entries[position]);
  holder.entries.erase(holder.entries.begin() + static_cast<std::ptrdiff_t>(position));
  const auto origin = members_.find(entry->drawn_for_);
  for (std::uint32_t row = 0; row < entry->samples_.size(); ++row) {
    const auto [first, end] = index_.equal_range(entry->samples_[row]);
    index_.erase(std::find_if(first, end, [&](const auto& place) { return place.second.entry == entry; }));
    const bool taken = std::ranges::any_of(entry->taken_, [row](const auto& taker) { return taker.second[row]; });
    if (!taken && entry->holds(row) && origin != members_.end() && origin->second.credit > 0) --origin->second.credit;
  }
}

}  // namespace rasterfeed
