#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "consumer/assemble/batch_format.h"
#include "consumer/dataset/open_source.h"
#include "producer/sample/world/world.h"
#include "rasterfeed/live.h"

/// What live frames must carry, so that their samples equal those that training saw.
namespace rasterfeed {

/// What a dataset holds beyond poses.
struct TrainingData {
  std::vector<double> frame_intervals;  ///< Of the sampler's scene, in seconds, the shortest first.
  bool has_velocities = false;
  bool has_z = false;
  bool has_ego_z = false;  ///< Whether the ego's poses have a height of their own, as Lyft's do.
  std::vector<std::string> attributes;
};

inline bool is_measured(Velocity velocity) { return std::isfinite(velocity.x + velocity.y); }

TrainingData survey_training_data(const OpenSource& source, const World& scene);

enum class Need {
  ignored,  ///< Training had no such values, so samples must not be made of them.
  optional,
  required,
};

struct FrameNeeds {
  /// `training` is nullopt for a map of the caller's own. Only keys that a model may see count.
  FrameNeeds(const Config& config, const BatchFormat& format, const std::optional<TrainingData>& training);

  /// How many of the latest frames a sample can see.
  std::size_t seen_among(std::span<const LiveFrame* const> given) const;
  /// The most that `seen_among` returns for frames at an accepted rate.
  std::size_t most_frames() const;

  std::size_t frames;    ///< How many frames a sample can see at the usual rate.
  double frame_seconds;  ///< The usual time between two frames.
  double past_seconds;   ///< How far a format that counts in seconds looks back, or 0.
  bool takes_any_rate;   ///< Whether no format counts in frames.
  bool timestamps;       ///< Whether they are required, because nothing else tells the rate.
  Need velocities = Need::optional;
  /// A subject that first appears in one of so many latest frames needs its measured velocity.
  std::uint64_t entry_frames = 0;
  Need z = Need::optional;
  bool ego_z = false;
  bool routes = false;
  bool order_of_tracks = false;           ///< Whether samples list agents by their tracks' places in the scene.
  std::vector<AttributeName> attributes;  ///< All are stored per state, whatever their owner.
};

/// Refuses frames that are out of order, or come at a rate that the samples cannot use. The caller counts the first of
/// them as `first_number`.
std::vector<std::int64_t> timestamps_of(std::span<const LiveFrame* const> frames, std::size_t first_number,
                                        const FrameNeeds& needs);

/// Whether each frame comes about `frame_seconds` after the one before.
bool keeps_usual_rate(std::span<const std::int64_t> timestamps, const FrameNeeds& needs);

/// Appends an attribute's value for each of a frame's agents, as a store holds it.
void append_values(const LiveFrame& frame, std::size_t number, const AttributeName& attribute, bool with_ego,
                   std::vector<std::int64_t>& values);

}  // namespace rasterfeed
