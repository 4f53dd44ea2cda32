#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "consumer/dataset/open_source.h"
#include "producer/sample/world/store_reader.h"

namespace rasterfeed {

/// A row of the column `mixed_labels`: one of Lyft's agents whose labels are not a single 1.
struct LabelRow {
  std::uint32_t frame, track;
  std::array<float, 17> probabilities;
};

/// One of a dataset's distinct sources, as this process reads it. It must belong to a shared pointer, so that its
/// episodes can outlive their rollout. Any thread may use it.
///
/// The stores that samples do not need are opened at their first use, since they may have to be built.
class RASTERFEED_API RolloutSource : public std::enable_shared_from_this<RolloutSource> {
 public:
  /// `data_root` is where Lyft's map lies, if the source was opened without it.
  RolloutSource(std::shared_ptr<const OpenSource> source, bool with_image, fs::path data_root = {});

  /// The source with all that the rules of the road read, whatever the config draws.
  struct Road {
    explicit Road(std::shared_ptr<const OpenSource> source);

    std::shared_ptr<const OpenSource> open;
    StoreReader reader;
    bool has_lights;  ///< Whether any frame of any scene has a light that is lit.
  };
  const Road& road(const std::function<void()>& while_waiting = {}) const;

  bool has_open_labels() const { return has_labels_ || open->scenarios; }
  void open_labels(const std::function<void()>& while_waiting) const;
  /// By ascending frame. Only Lyft's scenes have any.
  std::span<const LabelRow> mixed_labels(std::uint64_t scene) const;

  std::shared_ptr<const OpenSource> open;
  StoreReader reader;

 private:
  struct Labels {
    std::shared_ptr<const OpenSource> open;
    Offsets scene_rows{open->details.value().folder.open<std::uint64_t>("scene_mixed_labels")};
    Column<LabelRow> rows{open->details.value().folder.open<LabelRow>("mixed_labels")};
  };
  std::shared_ptr<const OpenSource> open_with_road(const std::function<void()>& while_waiting) const;

  fs::path data_root_;
  mutable std::mutex mutex_;  ///< Guards the making of the two below. Once its flag is set, each is constant.
  mutable std::optional<Road> road_;
  mutable std::optional<Labels> labels_;
  mutable std::atomic<bool> has_road_ = false, has_labels_ = false;
};

}  // namespace rasterfeed
