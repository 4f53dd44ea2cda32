#pragma once

#include "producer/sample/world/view.h"

/// Finding many tracks in the frames around a sample's.
namespace rasterfeed {

/// The frame of a step, which is negative for the past. Returns nullopt if the sample cannot see that frame.
inline std::optional<std::uint64_t> frame_of_step(const View& view, int step) {
  const std::uint64_t now = view.subject.frame;
  if (step <= 0) {
    const std::uint64_t back = std::uint64_t{1} * -step * view.config.history_step_size;
    return back <= view.frames_before() ? std::optional(now - back) : std::nullopt;
  }
  const std::uint64_t frame = now + std::uint64_t{1} * step * view.config.future_step_size;
  return frame < view.world.frames() ? std::optional(frame) : std::nullopt;
}

/// Maps chosen tracks to their indices in a sample's arrays, so that one pass over a frame's rows finds them all.
class TrackPlaces {
 public:
  void reset(const World& world) {
    places_.assign(world.scene().track_ids.size(), none);
    tracks_.clear();
  }

  std::size_t size() const { return tracks_.size(); }
  std::uint32_t track_at(std::size_t place) const { return tracks_[place]; }
  bool has(std::uint32_t track) const { return track < places_.size() && places_[track] != none; }
  std::size_t place_of(std::uint32_t track) const { return places_[track]; }

  /// Assigns the track the next index. `no_track` uses up an index too, but is never found.
  void add(const World& world, std::uint32_t track) {
    if (track != no_track) {
      world.track_id(track);  // Called only to check that the scene has the track.
      places_[track] = tracks_.size();
    }
    tracks_.push_back(track);
  }

  /// Calls `visit(place, row)` for each of the frame's rows that belongs to a chosen track, from the last to the first.
  /// So where a track has several rows, what is written for its first one stays.
  template <typename Visit>
  void visit_rows(const World& world, std::uint64_t frame, const Visit& visit) const {
    const std::span<const std::uint32_t> tracks = world.scene().agents.tracks;
    const std::span<const std::uint32_t> places = places_;
    // A branch on whether a row is wanted would be unpredictable. So the loop writes every row, and counts the wanted.
    std::array<std::uint64_t, 128> wanted;
    for (auto [begin, end] = world.rows_in(frame); end > begin;) {
      std::size_t count = 0;
      for (std::size_t left = std::min<std::size_t>(end - begin, wanted.size()); left > 0; --left) {
        wanted[count] = --end;
        count += tracks[end] < places.size() && places[tracks[end]] != none ? 1 : 0;
      }
      for (const std::uint64_t row : std::span(wanted).first(count)) visit(places[tracks[row]], row);
    }
  }

 private:
  static constexpr std::uint32_t none = UINT32_MAX;

  std::vector<std::uint32_t> places_;  ///< By track.
  std::vector<std::uint32_t> tracks_;  ///< By place.
};

}  // namespace rasterfeed
