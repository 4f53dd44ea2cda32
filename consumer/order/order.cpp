#include "consumer/order/order.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "common/base/fail.h"
#include "common/base/limits.h"
#include "common/base/random.h"

namespace rasterfeed {

std::uint64_t epoch_key(std::uint64_t seed, std::uint64_t epoch) { return mix(mix(seed) ^ epoch); }

std::uint64_t random_key(std::uint64_t seed, std::uint64_t epoch, std::uint64_t position) {
  return mix(mix(~epoch_key(seed, epoch)) ^ position);
}

// A Feistel network permutes all numbers below a power of four. Applying it again until the result lies below `count`
// gives a permutation of that smaller range.
std::uint64_t permute(std::uint64_t key, std::uint64_t count, std::uint64_t value) {
  constexpr int rounds = 6;
  constexpr int least_half_bits = 4;  // Narrower halves give visibly uneven orders.
  const int half_bits = std::max((static_cast<int>(std::bit_width(count - 1)) + 1) / 2, least_half_bits);
  const std::uint64_t mask = (1ULL << half_bits) - 1;
  do {
    std::uint64_t left = value >> half_bits;
    std::uint64_t right = value & mask;
    for (std::uint64_t round = 0; round < rounds; ++round) {
      const std::uint64_t mixed = left ^ (mix(key ^ (round << 56) ^ right) & mask);
      left = right;
      right = mixed;
    }
    value = left << half_bits | right;
  } while (value >= count);
  return value;
}

Order::Order(std::int64_t samples, bool shuffle, std::vector<double> weights)
    : samples_(samples), shuffle_(shuffle), cumulative_(std::move(weights)) {
  if (cumulative_.empty()) return;
  if (std::ssize(cumulative_) != samples) {
    fail_input("there are {} weights for {} samples; give one for each", cumulative_.size(), samples);
  }
  double sum = 0;
  for (std::size_t i = 0; i < cumulative_.size(); ++i) {
    if (!(cumulative_[i] >= 0 && std::isfinite(sum + cumulative_[i]))) {
      fail_input("weight {} is {}; give numbers from 0 with a finite sum", i, cumulative_[i]);
    }
    sum += cumulative_[i];
    cumulative_[i] = sum;
  }
  if (sum == 0) fail_input("all weights are 0; give some sample a weight");
  for (double& share : cumulative_) share /= sum;
}

std::int64_t Order::at(std::uint64_t seed, std::uint64_t epoch, std::int64_t position) const {
  const std::uint64_t key = epoch_key(seed, epoch);
  if (!cumulative_.empty()) {
    const double draw = fraction_of(mix(key ^ mix(position)));
    return std::ranges::upper_bound(cumulative_, draw) - cumulative_.begin();
  }
  return shuffle_ ? static_cast<std::int64_t>(permute(key, samples_, position)) : position;
}

Batching::Batching(std::int64_t samples, std::int64_t batch_size, bool drop_last, Shard shard)
    : samples_(samples), drop_last_(drop_last), shard_(shard.mode == ShardMode::replicated ? Shard{} : shard) {
  if (batch_size < 1 || batch_size > std::int64_t{limits::batch_size}) {
    fail_input("the batch size is {}; give 1 to {}", batch_size, limits::batch_size);
  }
  if (shard.rank < 0 || shard.rank >= shard.world_size) {
    fail_input("rank {} is not among {} ranks; number them from 0", shard.rank, shard.world_size);
  }
  if (shard.mode == ShardMode::none && shard.world_size > 1)
    fail_input("a shard has ranks but no mode; choose train or eval");
  if (shard.mode == ShardMode::eval && drop_last) fail_input("an eval shard gives every sample; leave out drop_last");
  full_step_ = batch_size * shard_.world_size;
}

std::optional<Step> Batching::step_at(std::int64_t position) const {
  const std::int64_t ranks = shard_.world_size;
  const std::int64_t left = samples_ - position;
  if (left <= 0 || (drop_last_ && left < full_step_)) return std::nullopt;
  std::int64_t taken = std::min(left, full_step_);
  if (shard_.mode == ShardMode::padded) {
    const std::int64_t size = (taken + ranks - 1) / ranks;
    return Step{position + size * shard_.rank, position + size * (shard_.rank + 1), position + taken};
  }
  // A last step with fewer samples than ranks would leave some ranks without a batch, so the last two steps share what
  // is left.
  if (!drop_last_ && left > taken && left - taken < ranks && left >= 2 * ranks) taken = (left + 1) / 2;
  Step step{position + taken * shard_.rank / ranks, position + taken * (shard_.rank + 1) / ranks, position + taken};
  if (step.begin < step.end) return step;
  if (shard_.mode == ShardMode::eval) return std::nullopt;
  ++step.end;  // Too few samples are left to share, so this rank repeats another rank's sample.
  return step;
}

std::int64_t Batching::batches() const {
  std::int64_t count = std::max<std::int64_t>(samples_ / full_step_ - 1, 0);
  for (auto step = step_at(count * full_step_); step; step = step_at(step->next)) ++count;
  return count;
}

std::int64_t Batching::position_after(std::int64_t steps) const {
  std::int64_t position = 0;
  for (auto step = step_at(0); step && steps > 0; step = step_at(position), --steps) position = step->next;
  return position;
}

}  // namespace rasterfeed
