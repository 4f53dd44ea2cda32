#pragma once

#include <atomic>

#include "producer/draw_list/draw_list.h"

namespace rasterfeed::gl {

/// Packs a job's draw lists into the layout of shaders/interface.glsl. Threads may add lists at once.
class ListUpload {
 public:
  ListUpload(std::span<std::byte> memory, std::size_t samples) : memory_(memory), needed_(samples * quad_bytes) {}

  /// Writes nothing if the list does not fit; needed() then says what would hold all.
  void add(std::size_t sample, const DrawList& list);

  std::size_t needed() const { return needed_; }
  bool fits() const { return needed_ <= memory_.size(); }
  /// The most layers of any list. Joined sources can divide the same channels into different layers.
  std::size_t layers() const { return layers_; }

 private:
  static constexpr std::size_t quad_bytes = 16;

  std::span<std::byte> memory_;
  std::atomic<std::size_t> needed_;
  std::atomic<std::size_t> layers_ = 0;
};

}  // namespace rasterfeed::gl
