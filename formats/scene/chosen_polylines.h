#pragma once

#include "formats/scene/cut_map.h"

namespace rasterfeed::scene {

/// The polylines of one sample, in the order of their rows. Features are taken nearest first, and only until no further
/// one could have a piece among the nearest.
class ChosenPolylines {
 public:
  static constexpr std::uint32_t no_row = UINT32_MAX;

  void choose(const FeatureMap& map, const Settings& settings, Point centre, const RecordedScene& recorded);

  std::size_t size() const { return chosen_.size(); }
  /// The piece's number in the cut map.
  std::uint32_t number_at(std::size_t row) const { return chosen_[row].number; }
  const Piece& operator[](std::size_t row) const { return cut_->piece(number_at(row)); }
  const CutLine& line_at(std::size_t row) const { return cut_->line_of((*this)[row]); }
  float distance_at(std::size_t row) const { return chosen_[row].distance; }
  std::uint32_t row_of(std::size_t piece) const { return rows_[piece]; }
  std::span<const std::uint32_t> rows_of(Rows pieces) const { return {&rows_[pieces.begin], pieces.size()}; }
  CutMap& cut() const { return *cut_; }

 private:
  /// A feature or a piece, with its distance from the centre.
  struct Ranked {
    float distance;
    std::uint32_t number;
  };

  void list_features(const FeatureMap& map);
  void add_candidates(std::uint32_t feature);
  bool has_enough_within(float distance);
  void measure_candidates();
  void sort_by_distance(std::vector<Ranked>& items);

  const Settings* settings_ = nullptr;
  Point centre_{};
  CutMap* cut_ = nullptr;

  std::vector<Ranked> features_;
  std::vector<Ranked> candidates_;  ///< Each has the least distance that it may have.
  std::vector<Ranked> chosen_;
  std::vector<Ranked> sorted_;
  std::vector<std::uint32_t> rows_;  ///< By piece.
  std::size_t points_ = 0;

  /// For each whole metre from the centre, how many pieces surely lie within its end.
  std::array<std::uint32_t, 512> pieces_by_metre_{};
  std::size_t metres_counted_ = 0;
  std::size_t pieces_counted_ = 0;
};

}  // namespace rasterfeed::scene
