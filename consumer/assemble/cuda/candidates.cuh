#pragma once

#include "consumer/assemble/cuda/warp.cuh"

namespace rasterfeed::cuda {

/// The edges of one stage whose bands meet a patch. They are handed out in order, one to each lane of the warp.
class Candidates {
 public:
  /// `queue` is shared memory for 64 numbers.
  __device__ Candidates(const std::uint32_t* in_row, const std::uint32_t* in_column, int first_edge, int end_edge,
                        int* queue)
      : in_row_(in_row + first_edge / 32 + threadIdx.x),
        in_column_(in_column + first_edge / 32 + threadIdx.x),
        first_edge_(first_edge),
        end_edge_(end_edge),
        queue_(queue),
        next_edge_(first_edge / 32 * 32) {
    load();
  }

  /// False when none is left. Otherwise `edge` is this lane's, or -1 if it has none.
  __device__ bool take(int& edge) {
    const int lane = threadIdx.x;
    while (count_ < 32 && (busy_lanes_ != 0 || read_on())) {
      const int giver = __ffs(busy_lanes_) - 1;
      busy_lanes_ &= busy_lanes_ - 1;
      const std::uint32_t bits = __shfl_sync(all_lanes, bits_, giver);
      const int place = (front_ + count_ + __popc(bits & ((1U << lane) - 1))) & 63;
      if ((bits & 1U << lane) != 0) queue_[place] = next_edge_ - edges_a_read + 32 * giver + lane;
      count_ += __popc(bits);
    }
    if (count_ == 0) return false;
    __syncwarp();
    edge = lane < count_ ? queue_[front_ + lane] : -1;
    if (edge < first_edge_ || edge >= end_edge_)
      edge = -1;  // The first and the last word are shared with other stages.
    __syncwarp();
    front_ ^= 32;
    count_ = max(count_ - 32, 0);
    return true;
  }

 private:
  static constexpr int edges_a_read = 32 * 32;

  /// The two words are combined only when they are needed, so that the warp does not wait for them here.
  __device__ void load() {
    next_in_row_ = 0;
    if (next_edge_ + 32 * static_cast<int>(threadIdx.x) >= end_edge_) return;
    next_in_row_ = __ldg(in_row_);
    next_in_column_ = __ldg(in_column_);
  }

  /// Gives each lane its next word, until one of them has a bit. False at the stage's end.
  __device__ bool read_on() {
    while (next_edge_ < end_edge_) {
      bits_ = next_in_row_ & next_in_column_;
      next_edge_ += edges_a_read;
      in_row_ += 32;
      in_column_ += 32;
      load();
      busy_lanes_ = __ballot_sync(all_lanes, bits_ != 0);
      if (busy_lanes_ != 0) return true;
    }
    return false;
  }

  const std::uint32_t* in_row_;
  const std::uint32_t* in_column_;
  int first_edge_, end_edge_;
  int* queue_;
  int next_edge_;  ///< The first of the words that are being loaded.
  std::uint32_t next_in_row_ = 0, next_in_column_ = 0;
  std::uint32_t bits_ = 0;
  std::uint32_t busy_lanes_ = 0;  ///< Those whose `bits_` are not yet in the queue.
  int front_ = 0, count_ = 0;
};

}  // namespace rasterfeed::cuda
