#include "producer/shape_list/satellite_sampling.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "producer/shape_list/satellite_sampling.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace rasterfeed::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

/// Works a row at a time. Pixels are fetched in neighbouring pairs by plain loads, which beat a gather.
class SatelliteSampler {
 public:
  void sample(const SatelliteCrop& crop, std::uint8_t* planes, std::ptrdiff_t pitch, std::ptrdiff_t plane_bytes) {
    set_up(crop);
    const std::size_t height = crop.row_taps.size();
    const std::size_t width = crop.column_taps.size();
    for (std::size_t y = 0; y < height; ++y) {
      const Tap& tap = crop.row_taps[y];
      const std::uint16_t* HWY_RESTRICT upper = scaled_row(crop, tap.at[0]);
      const std::uint16_t* HWY_RESTRICT lower = scaled_row(crop, tap.at[1]);
      const auto upper_weight = static_cast<std::uint16_t>(tap.weight[0]);
      const auto lower_weight = static_cast<std::uint16_t>(tap.weight[1]);
      for (int channel = 0; channel < 3; ++channel, upper += padded_width_, lower += padded_width_) {
        std::uint8_t* HWY_RESTRICT out =
            planes + channel * plane_bytes + (crop.upside_down ? height - 1 - y : y) * pitch;
        for (std::size_t x = 0; x < width; ++x) {
          const auto sum = static_cast<std::uint16_t>((std::uint32_t{upper[x]} * upper_weight >> 16) +
                                                      (std::uint32_t{lower[x]} * lower_weight >> 16) + 2);
          out[x] = static_cast<std::uint8_t>(sum >> 2);
        }
      }
    }
  }

 private:
  using Tag = hn::CappedTag<std::uint32_t, 8>;
  using WordTag = hn::Repartition<std::int16_t, Tag>;
  static constexpr std::size_t padding = hn::MaxLanes(Tag());

  static int fixed(double value) { return static_cast<int>(std::rint(value * 1024)); }

  void set_up(const SatelliteCrop& crop) {
    first_column_ = crop.column_taps.front().at[0];
    columns_ = crop.column_taps.back().at[1] + 1 - first_column_;
    padded_width_ = crop.column_taps.size() + padding;
    for (auto* values : {&step_u_, &step_v_, &offsets_, &turned_}) values->resize(columns_ + padding);
    for (auto* values : {&upper_pairs_, &lower_pairs_}) values->resize(2 * std::max(columns_ + padding, padded_width_));
    for (auto& weights : weights_) weights.resize(padded_width_);
    for (auto& row : scaled_) row.resize(3 * padded_width_);
    scaled_numbers_ = {-1, -1};
    for (std::size_t i = 0; i < columns_; ++i) {
      step_u_[i] = fixed(crop.cosine * static_cast<double>(first_column_ + i));
      step_v_[i] = fixed(crop.sine * static_cast<double>(first_column_ + i));
    }
    for (std::size_t x = 0; x < crop.column_taps.size(); ++x) {
      for (const int side : {0, 1}) weights_[side][x] = crop.column_taps[x].weight[side];
    }
  }

  /// Row `row` of the turned window, scaled along x: three runs of values times 128.
  const std::uint16_t* scaled_row(const SatelliteCrop& crop, int row) {
    std::uint16_t* const scaled = scaled_[row & 1].data();
    if (std::exchange(scaled_numbers_[row & 1], row) == row) return scaled;
    turn_row(crop, row);
    // A second tap that is not the first one's neighbour has no weight.
    const std::size_t width = crop.column_taps.size();
    std::uint32_t* const pairs = upper_pairs_.data();
    const std::uint32_t* const turned = turned_.data();
    const Tap* const taps = crop.column_taps.data();
    const int first = first_column_;
    HWY_UNROLL(4)
    for (std::size_t x = 0; x < width; ++x) std::memcpy(pairs + 2 * x, turned + (taps[x].at[0] - first), 8);
    const Tag d;
    const hn::RebindToSigned<Tag> di;
    const hn::Rebind<std::uint16_t, Tag> narrow;
    const auto byte = hn::Set(d, 0xff);
    for (std::size_t x = 0; x < width; x += hn::Lanes(d)) {
      hn::Vec<Tag> left, right;
      hn::LoadInterleaved2(d, pairs + 2 * x, left, right);
      for (int channel = 0; channel < 3; ++channel) {
        const auto sum = (left & byte) * hn::LoadU(d, &weights_[0][x]) + (right & byte) * hn::LoadU(d, &weights_[1][x]);
        hn::StoreU(hn::DemoteTo(narrow, hn::BitCast(di, hn::ShiftRight<4>(sum))), narrow,
                   scaled + channel * padded_width_ + x);
        left = hn::ShiftRight<8>(left);
        right = hn::ShiftRight<8>(right);
      }
    }
    return scaled;
  }

  void turn_row(const SatelliteCrop& crop, int row) {
    const std::uint32_t start_u = fixed(-crop.sine * row + crop.origin[0]) + 16;
    const std::uint32_t start_v = fixed(crop.cosine * row + crop.origin[1]) + 16;
    fetch_pairs(crop, start_u, start_v);
    const Tag d;
    const WordTag words;
    const auto fraction_of = [&](std::uint32_t start, const std::uint32_t* steps) HWY_ATTR {
      const auto fraction = hn::ShiftRight<5>(hn::Set(d, start) + hn::LoadU(d, steps)) & hn::Set(d, 31);
      return hn::BitCast(words, fraction | hn::ShiftLeft<16>(fraction));
    };
    for (std::size_t i = 0; i < columns_; i += hn::Lanes(d)) {
      const auto across = fraction_of(start_u, &step_u_[i]);
      const auto down = hn::ShiftLeft<10>(fraction_of(start_v, &step_v_[i]));
      hn::Vec<Tag> corners[4];
      hn::LoadInterleaved2(d, &upper_pairs_[2 * i], corners[0], corners[1]);
      hn::LoadInterleaved2(d, &lower_pairs_[2 * i], corners[2], corners[3]);
      // Two channels at once, in 16 bits each. Dropping five bits before the last rounding leaves it the same.
      const auto blend = [&](int shift) HWY_ATTR {
        const auto value = [&](int corner) HWY_ATTR {
          return hn::BitCast(words, hn::ShiftRightSame(corners[corner], shift) & hn::Set(d, 0x00ff00ff));
        };
        const auto upper = hn::ShiftLeft<5>(value(0)) + (value(1) - value(0)) * across;
        const auto lower = hn::ShiftLeft<5>(value(2)) + (value(3) - value(2)) * across;
        const auto mixed = upper + hn::MulHigh(hn::ShiftLeft<1>(lower - upper), down);
        return hn::BitCast(d, hn::ShiftRight<5>(mixed + hn::Set(words, 16)));
      };
      hn::StoreU(blend(0) | hn::ShiftLeft<8>(blend(8)), d, &turned_[i]);
    }
  }

  void fetch_pairs(const SatelliteCrop& crop, std::uint32_t start_u, std::uint32_t start_v) {
    const std::size_t count = columns_;
    const std::uint32_t* HWY_RESTRICT step_u = step_u_.data();
    const std::uint32_t* HWY_RESTRICT step_v = step_v_.data();
    std::uint32_t* HWY_RESTRICT upper = upper_pairs_.data();
    std::uint32_t* HWY_RESTRICT lower = lower_pairs_.data();
    const std::uint32_t* const window = crop.window;
    const std::ptrdiff_t pitch = crop.pitch;
    const auto u_at = [=](std::size_t i) { return static_cast<std::int32_t>(start_u + step_u[i]) >> 10; };
    const auto v_at = [=](std::size_t i) { return static_cast<std::int32_t>(start_v + step_v[i]) >> 10; };
    const auto is_within = [&](int u, int v) { return std::min(u, v) >= 0 && std::max(u, v) < crop.side; };
    const auto is_inner = [&](std::size_t i) {
      return is_within(u_at(i), v_at(i)) && is_within(u_at(i) + 1, v_at(i) + 1);
    };
    if (is_inner(0) && is_inner(count - 1) && crop.side * pitch <= UINT32_MAX) {
      std::uint32_t* HWY_RESTRICT offsets = offsets_.data();
      for (std::size_t i = 0; i < count; ++i) offsets[i] = v_at(i) * static_cast<std::uint32_t>(pitch) + u_at(i);
      HWY_UNROLL(4)
      for (std::size_t i = 0; i < count; ++i) {
        std::memcpy(upper + 2 * i, window + offsets[i], 8);
        std::memcpy(lower + 2 * i, window + pitch + offsets[i], 8);
      }
      return;
    }
    const auto pixel = [&](int u, int v) { return is_within(u, v) ? window[v * pitch + u] : 0; };
    for (std::size_t i = 0; i < 2 * count; ++i) {
      upper[i] = pixel(u_at(i / 2) + static_cast<int>(i % 2), v_at(i / 2));
      lower[i] = pixel(u_at(i / 2) + static_cast<int>(i % 2), v_at(i / 2) + 1);
    }
  }

  int first_column_ = 0;
  std::size_t columns_ = 0;
  std::size_t padded_width_ = 0;
  std::vector<std::uint32_t> step_u_, step_v_;  ///< In 1024ths of a pixel.
  std::vector<std::uint32_t> offsets_, upper_pairs_, lower_pairs_, turned_;
  std::array<std::vector<std::uint32_t>, 2> weights_;
  std::array<std::vector<std::uint16_t>, 2> scaled_;
  std::array<int, 2> scaled_numbers_{};
};

void sample_crop(const SatelliteCrop& crop, std::uint8_t* planes, std::ptrdiff_t pitch, std::ptrdiff_t plane_bytes) {
  static thread_local SatelliteSampler sampler;
  sampler.sample(crop, planes, pitch, plane_bytes);
}

}  // namespace rasterfeed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rasterfeed {

HWY_EXPORT(sample_crop);

void sample_satellite(const SatelliteCrop& crop, std::uint8_t* planes, std::ptrdiff_t pitch,
                      std::ptrdiff_t plane_bytes) {
  HWY_DYNAMIC_DISPATCH(sample_crop)(crop, planes, pitch, plane_bytes);
}

}  // namespace rasterfeed
#endif
