#include "launcher/share/sample_pool.h"

#include <algorithm>

#include "common/sample/tiles.h"

namespace rasterfeed {
namespace {

constexpr std::size_t most_opening_samples = 1024;
constexpr std::int64_t credit_a_take = 4;   // So sharing stays on while a fifth of the samples find a taker.
constexpr std::uint64_t jobs_a_probe = 16;  // Without credit: to notice when streams fall into step.

}  // namespace

void SamplePool::Parcel::settle(const message::Filled* filled) {
  being_drawn_ = page_->being_written = false;
  count_ = filled != nullptr ? filled->count : 0;
  if (filled == nullptr) return;
  place_.planned = filled->planned;
  place_.bytes = filled->bytes;
  page_->used += (filled->bytes + tile_bytes - 1) / tile_bytes * tile_bytes;
}

bool SamplePool::Parcel::offers(StreamId stream, std::uint32_t row) const {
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
      opening_(std::min(window, most_opening_samples)),
      pages_(pages.slots) {
  std::ranges::generate(pages_, [] { return std::make_shared<Page>(); });
}

void SamplePool::leave(StreamId stream) {
  const auto left = members_.extract(stream);
  if (members_.empty()) return;
  // Those who follow a trainer to its end still want its last samples.
  Member& heir = members_.begin()->second;
  for (const auto& parcel : left.mapped().kept) {
    parcel->expiry_ = heir.clock + window_;
    heir.kept.push_back(parcel);
  }
  // The heir's clock may stand still, so it keeps only the newest window of all that it has inherited.
  std::size_t inherited = 0;
  for (std::size_t position = heir.kept.size(); position-- > 0;) {
    const Parcel& parcel = *heir.kept[position];
    if (members_.contains(parcel.drawn_for_)) continue;
    if (std::exchange(inherited, inherited + parcel.samples_.size()) >= window_) expire(heir, position);
  }
}

bool SamplePool::is_spent() const {
  return index_.empty() && members_.size() == 1 && members_.begin()->second.clock >= opening_;
}

const SamplePool::Row* SamplePool::find(StreamId stream, const SampleRef& sample) const {
  const Row* oldest = nullptr;
  for (auto [entry, end] = index_.equal_range(sample); entry != end; ++entry) {
    const Row& found = entry->second;
    const bool older = oldest == nullptr || found.parcel->number_ < oldest->parcel->number_;
    if (older && found.parcel->offers(stream, found.row)) oldest = &found;
  }
  return oldest;
}

std::optional<SamplePool::Row> SamplePool::take(StreamId stream, const SampleRef& sample) {
  const Row* found = find(stream, sample);
  if (found == nullptr) return std::nullopt;
  Parcel& parcel = *found->parcel;
  parcel.taken_.try_emplace(stream, parcel.samples_.size()).first->second[found->row] = true;
  if (const auto giver = members_.find(parcel.drawn_for_); giver != members_.end()) {
    giver->second.credit = std::min<std::int64_t>(giver->second.credit + credit_a_take, window_);
  }
  return *found;
}

std::shared_ptr<SamplePool::Parcel> SamplePool::keep(StreamId stream, const std::vector<SampleRef>& samples,
                                                     std::size_t slot_bytes, std::size_t under_way) {
  Member& member = members_.at(stream);
  const bool is_opening = member.clock + under_way < opening_;
  if (members_.size() == 1 && !is_opening) return nullptr;
  if (member.credit == 0 && ++member.jobs % jobs_a_probe != 0) return nullptr;
  const std::optional<std::size_t> page = page_with_room(slot_bytes);
  if (!page) return nullptr;
  auto parcel = std::make_shared<Parcel>();
  parcel->page_ = pages_[*page];
  parcel->page_->being_written = true;
  parcel->place_ = {id_, *page * page_bytes_ + parcel->page_->used};
  parcel->drawn_for_ = stream;
  parcel->is_opening_ = is_opening;
  parcel->samples_ = samples;
  parcel->count_ = samples.size();
  parcel->number_ = ++parcels_;
  parcel->expiry_ = member.clock + under_way + samples.size() + window_;
  for (std::uint32_t row = 0; row < samples.size(); ++row) index_.emplace(samples[row], Row{parcel, row});
  member.kept.push_back(parcel);
  return parcel;
}

std::optional<std::size_t> SamplePool::page_with_room(std::size_t bytes) {
  if (bytes > page_bytes_ || std::ranges::all_of(pages_, &Page::being_written)) return std::nullopt;
  while (true) {
    // The lowest, so that pages which are not needed never take memory.
    for (std::size_t i = 0; i < pages_.size(); ++i) {
      if (pages_[i].use_count() == 1) *pages_[i] = {};
      if (!pages_[i]->being_written && pages_[i]->used + bytes <= page_bytes_) return i;
    }
    const auto oldest = std::ranges::min_element(members_, {}, [](const auto& entry) {
      return entry.second.kept.empty() ? UINT64_MAX : entry.second.kept.front()->number_;
    });
    if (oldest->second.kept.empty()) return std::nullopt;
    expire(oldest->second, 0);
  }
}

// Streams in step then use a few pages again and again, which are in the caches and cost no page faults.
void SamplePool::copied(Parcel& parcel, std::size_t count) {
  parcel.copied_ += count;
  const auto keeper = members_.find(parcel.drawn_for_);
  if (parcel.is_opening_ || keeper == members_.end()) return;
  std::size_t taken = 0;
  for (const auto& [stream, rows] : parcel.taken_) taken += std::ranges::count(rows, true);
  if (parcel.copied_ < taken) return;
  for (const auto& [stream, member] : members_) {
    for (std::uint32_t row = 0; row < parcel.count_; ++row) {
      if (parcel.offers(stream, row)) return;
    }
  }
  const auto& kept = keeper->second.kept;
  const auto found = std::ranges::find_if(kept, [&parcel](const auto& other) { return other.get() == &parcel; });
  if (found != kept.end()) expire(keeper->second, found - kept.begin());
}

void SamplePool::advance(StreamId stream, std::size_t count) {
  Member& member = members_.at(stream);
  member.clock += count;
  while (!member.kept.empty() && member.kept.front()->expiry_ < member.clock) expire(member, 0);
}

void SamplePool::expire(Member& keeper, std::size_t position) {
  const std::shared_ptr<Parcel> parcel = std::move(keeper.kept[position]);
  keeper.kept.erase(keeper.kept.begin() + static_cast<std::ptrdiff_t>(position));
  const auto giver = members_.find(parcel->drawn_for_);
  for (std::uint32_t row = 0; row < parcel->samples_.size(); ++row) {
    const auto [first, end] = index_.equal_range(parcel->samples_[row]);
    index_.erase(std::find_if(first, end, [&](const auto& entry) { return entry.second.parcel == parcel; }));
    const bool taken = std::ranges::any_of(parcel->taken_, [row](const auto& entry) { return entry.second[row]; });
    if (!taken && parcel->holds(row) && giver != members_.end() && giver->second.credit > 0) --giver->second.credit;
  }
}

}  // namespace rasterfeed
