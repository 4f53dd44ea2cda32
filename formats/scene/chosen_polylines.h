#pragma once

#include <deque>

#include "formats/core/lane_lines.h"
#include "formats/scene/settings.h"
#include "producer/sample/world/recorded_reader.h"

namespace rasterfeed::scene {

/// One polyline of a sample: a whole line of the map, or a stretch of one. Neighbouring pieces share a point.
struct Piece {
  static constexpr std::uint32_t not_chosen = UINT32_MAX;

  std::uint32_t line;                       ///< Among the lines that were cut.
  std::uint32_t number;                     ///< Along its line, from 0.
  std::uint32_t first, count;               ///< Its points among those of the whole line, as resampled.
  std::uint32_t first_source, last_source;  ///< The source's points that enclose it.
  /// From the centre. For a piece that is not resampled yet, the distance lies between these two.
  float least_distance, distance;
  std::uint32_t row = not_chosen;
  Polyline points = {};
};

/// Finds the polylines that are nearest to a sample's centre. A shuffled sample's map is mostly a new one, so nothing
/// is cached, and the work is kept to the features that could be among the nearest.
class ChosenPolylines {
 public:
  struct CutLine {
    std::uint32_t feature;
    PartRole part;
    Polyline source;
    std::uint32_t pieces = 0;  ///< Of the whole line. Only those near enough are in `kept`.
    Rows kept = {};
    // These three are 0 for a line that keeps the source's points.
    std::size_t first_length = 0;  ///< Where its points' distances from its start lie in `lengths_`.
    std::uint32_t steps = 0;
    double spacing = 0;
  };

  void choose(const World& world, const Settings& settings, Point centre, const RecordedScene& recorded);

  /// What the map says of a feature, or what its file said.
  const Feature& description_of(std::uint32_t feature) const;

  std::size_t size() const { return chosen_.size(); }
  const Piece& operator[](std::size_t row) const { return pieces_[chosen_[row]]; }
  const CutLine& line_of(const Piece& piece) const { return lines_[piece.line]; }
  /// The pieces of a lane's centre line, in order. Some may not be chosen, and far ones are missing.
  std::span<const Piece> pieces_of_lane(std::uint32_t lane) const;

 private:
  void clear(std::size_t features);
  void add_feature(std::uint32_t feature);
  void add_line(std::uint32_t feature, PartRole part, Polyline source);
  Polyline as_recorded(std::uint32_t feature, PartRole part, Polyline line);
  void add_piece(const Piece& piece);
  void cut_source(CutLine& line);
  void cut_evenly(CutLine& line, double length);
  double measure(CutLine& line);
  bool has_enough_within(float distance);
  void resample_candidates();
  void resample_piece(Piece& piece, std::size_t first_point);
  void pick_nearest();
  Line& spare_line();

  const World* world_ = nullptr;
  const Settings* settings_ = nullptr;
  Point centre_{};
  RecordedScene recorded_;

  std::vector<std::uint64_t> order_;  ///< Distances with indices, packed for sorting.
  std::vector<CutLine> lines_;
  std::vector<Piece> pieces_;
  std::vector<std::uint32_t> chosen_;        ///< By row, an index into `pieces_`.
  std::vector<std::uint32_t> centre_lines_;  ///< By feature, 1 more than an index into `lines_`, or 0.
  std::vector<double> lengths_;              ///< It never shrinks, since growing writes zeros.
  std::size_t lengths_used_ = 0;
  Line resampled_;
  std::deque<Line> made_;  ///< Lines that the map does not hold as they are needed, such as closed outlines.
  std::size_t made_used_ = 0;
  LaneLines lane_;
  std::size_t points_cut_ = 0;

  /// For each whole metre from the centre, how many pieces surely lie within its end.
  std::array<std::uint32_t, 512> pieces_by_metre_{};
  std::size_t metres_counted_ = 0;
  std::size_t pieces_counted_ = 0;
};

}  // namespace rasterfeed::scene
