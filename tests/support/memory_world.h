#pragma once

#include "demo/recording.h"
#include "producer/sample/world/subject.h"
#include "rasterfeed/augmentation.h"
#include "rasterfeed/batch.h"

namespace rasterfeed::test {

/// A scene and a map as arrays in memory. Its samples need no file and no other process.
class MemoryWorld {
 public:
  explicit MemoryWorld(const demo::Scene& scene);

  /// A lane's points are its left boundary, and then its right one reversed.
  void add_shape(ShapeKind kind, const std::vector<Point>& points,
                 const std::vector<std::pair<std::string, FaceColour>>& faces = {});

  /// A batch of one sample with every key that a record holds, and a uint8 image. Track -1 is the ego.
  Batch sample(const Config& config, std::int64_t track, std::uint64_t frame, const Augmentation& augment = {},
               std::uint64_t random_key = 0) const;

  Conventions conventions = lyft_conventions;
  std::optional<std::uint64_t> ego_track_id;

 private:
  World world() const;
  std::uint32_t track_of(std::uint64_t id) const;

  HostName host_{};
  std::vector<std::int64_t> timestamps_;
  std::vector<EgoPose> ego_poses_;
  std::vector<std::uint64_t> track_ids_, agent_starts_{0}, active_starts_{0}, active_faces_;
  std::vector<Point> centroids_;
  std::vector<Extent> extents_;
  std::vector<float> yaws_, probabilities_;
  std::vector<std::uint32_t> tracks_;
  std::vector<AgentClass> classes_;

  std::vector<ShapeKind> kinds_;
  std::vector<Bounds> bounds_;
  std::vector<std::uint64_t> point_starts_{0}, face_starts_{0}, face_ids_;
  std::vector<double> x_, y_;
  std::vector<FaceColour> face_colours_;
};

}  // namespace rasterfeed::test
