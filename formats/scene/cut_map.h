#pragma once

#include <memory>
#include <memory_resource>

#include "formats/core/lane_lines.h"
#include "formats/scene/settings.h"
#include "producer/sample/world/recorded_reader.h"

namespace rasterfeed::scene {

/// One polyline of a sample: a whole line of the map, or a stretch of one. Neighbouring pieces share a point.
struct Piece {
  std::uint32_t line;                       ///< Among the lines that were cut.
  std::uint32_t first, count;               ///< Its points among those of the whole line, as resampled.
  std::uint32_t first_source, last_source;  ///< The source's points that enclose it.
  // These two locate a piece without a look at all its points. `middle` is one of them, and all lie within `reach` of
  // it. With a reach of 0, that is not known.
  float reach = 0;
  Point middle = {};
  Polyline points = {};
};

struct CutLine {
  std::uint32_t feature;
  PartRole part;
  Polyline source;
  Rows pieces = {};
  /// For each of the source's points, how far along the line it lies. Null if its steps count as half a metre each.
  const double* lengths = nullptr;
  // These two are 0 unless the spec resamples.
  std::uint32_t steps = 0;
  double spacing = 0;
};

/// A map's lines, cut into pieces. A shuffled sample's map is mostly a new one, of which it needs a small part. So a
/// feature is cut only when a sample comes near it, and a piece is resampled only when a sample may choose it. Later
/// samples of the same map reuse both.
class CutMap {
 public:
  /// The calling thread's cut of this map. It is valid until the thread's next call, and so is all that it returns.
  static CutMap& of(const FeatureMap& map, const Settings& settings, const RecordedScene& recorded);

  /// What the map says of a feature, or what its file said.
  const Feature& description_of(std::uint32_t feature) const {
    const RecordedFeature* recorded = recorded_.features.empty() ? nullptr : recorded_.feature(feature);
    return recorded != nullptr ? recorded->feature : (*map_)[feature];
  }

  void prefetch(std::uint32_t feature) const;
  /// Returns the numbers of the feature's pieces. References to pieces and lines do not outlast it.
  Rows cut(std::uint32_t feature);
  void prefetch_heights(const Piece& piece) const;
  /// Gives a piece its points.
  void resample(std::uint32_t piece);

  std::size_t pieces() const { return pieces_.size(); }
  const Piece& piece(std::size_t number) const { return pieces_[number]; }
  const CutLine& line_of(const Piece& piece) const { return lines_[piece.line]; }
  /// The pieces of a lane's centre line. There are none unless the map has that lane, and it has been cut.
  Rows centre_of(std::uint32_t lane) const { return lane < features_.size() ? features_[lane].centre : Rows{}; }
  /// Those of a lane's links that lead to other lanes.
  std::span<const Link> lane_links_of(std::uint32_t lane);

 private:
  struct CutFeature {
    bool is_cut = false, has_links = false;
    Rows pieces, centre;
    std::span<const Link> links;
  };

  void reset(std::size_t features);
  template <typename Value>
  Value* allocate(std::size_t count);
  Polyline copy_of(const Polyline& line, bool is_reversed, bool is_closed);
  void add_lane(std::uint32_t feature);
  void add_shape(std::uint32_t feature);
  Polyline as_recorded(std::uint32_t feature, PartRole part, Polyline line);
  Rows add_line(std::uint32_t feature, PartRole part, Polyline source);
  double measure(CutLine& line);
  void cut_source(const CutLine& line, bool has_half_metre_steps);
  void cut_evenly(CutLine& line, double length);

  const FeatureMap* map_ = nullptr;
  const Settings* settings_ = nullptr;
  RecordedScene recorded_;

  std::vector<CutFeature> features_;
  std::vector<CutLine> lines_;
  std::vector<Piece> pieces_;
  LaneLines lane_;
  // Points are never moved, so that pieces can refer to them. The first block serves one map after another.
  std::unique_ptr<std::byte[]> first_block_;
  std::optional<std::pmr::monotonic_buffer_resource> memory_;
  std::size_t bytes_used_ = 0;
};

}  // namespace rasterfeed::scene
