#pragma once

#include <optional>

#include "common/base/matrix.h"
#include "common/store/store.h"
#include "rasterfeed/augmentation.h"

namespace rasterfeed {

/// One sample's augmentation, with its random values chosen. It moves the whole scene within the sample's own
/// coordinates, so raster_from_agent stays as it is, and picture and targets keep their relation.
class SampleAugmentation {
 public:
  SampleAugmentation(const Augmentation& augment, const Config& config, std::uint64_t random_key);

  bool drops_any() const { return drop_chance_ > 0; }
  bool drops(std::uint32_t track) const { return drops_any() && chance_for(track) < drop_chance_; }
  Matrix<3> matrix() const;

  bool moves = false;
  // These four take effect in this order.
  bool mirrored = false;
  double turn = 0;
  double scale = 1;
  Point shift{};

  /// If the history is cut, the share of its steps that stay, and the frames that the config's steps then span.
  std::optional<double> share_remembered;
  std::uint64_t frames_remembered = UINT64_MAX;

 private:
  double chance_for(std::uint32_t track) const;

  double drop_chance_;
  std::uint64_t key_;
};

}  // namespace rasterfeed
