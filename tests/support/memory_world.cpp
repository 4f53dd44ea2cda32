#include "tests/support/memory_world.h"

#include <numeric>

#include "consumer/assemble/batch_format.h"
#include "formats/core/formats.h"
#include "producer/sample/layers/layers.h"
#include "producer/shape_list/project.h"
#include "tests/support/pictures.h"

namespace rasterfeed::test {

MemoryWorld::MemoryWorld(const demo::Scene& scene) {
  std::ranges::copy(scene.host, host_.begin());
  for (const demo::Frame& frame : scene.frames) {
    const auto [x, y, z] = frame.ego_translation;
    timestamps_.push_back(frame.timestamp);
    ego_poses_.push_back({x, y, z, std::atan2(frame.ego_rotation[3], frame.ego_rotation[0])});
    for (const demo::Agent& agent : frame.agents) {
      const auto& labels = agent.label_probabilities;
      if (track_of(agent.track_id) == track_ids_.size()) track_ids_.push_back(agent.track_id);
      centroids_.push_back({agent.centroid[0], agent.centroid[1]});
      extents_.push_back(agent.extent);
      yaws_.push_back(agent.yaw);
      probabilities_.push_back(std::accumulate(&labels[demo::label::car], &labels.back(), 0.0F));
      tracks_.push_back(track_of(agent.track_id));
      classes_.push_back(static_cast<AgentClass>(std::ranges::max_element(labels) - labels.begin()));
    }
    agent_starts_.push_back(tracks_.size());
    for (const demo::LightFace& face : frame.faces) {
      if (face.status[0] > 0) active_faces_.push_back(std::hash<std::string>()(face.face_id));
    }
    active_starts_.push_back(active_faces_.size());
  }
}

void MemoryWorld::add_shape(ShapeKind kind, const std::vector<Point>& points,
                            const std::vector<std::pair<std::string, FaceColour>>& faces) {
  kinds_.push_back(kind);
  Bounds& bounds = bounds_.emplace_back(Bounds{points[0].x, points[0].y, points[0].x, points[0].y});
  for (const auto [x, y] : points) {
    x_.push_back(x);
    y_.push_back(y);
    bounds = {std::min(bounds.min_x, x), std::min(bounds.min_y, y), std::max(bounds.max_x, x),
              std::max(bounds.max_y, y)};
  }
  point_starts_.push_back(x_.size());
  for (const auto& [id, colour] : faces) {
    face_ids_.push_back(std::hash<std::string>()(id));
    face_colours_.push_back(colour);
  }
  face_starts_.push_back(face_ids_.size());
}

std::uint32_t MemoryWorld::track_of(std::uint64_t id) const {
  return std::ranges::find(track_ids_, id) - track_ids_.begin();
}

World MemoryWorld::world() const {
  return World({.name = "memory",
                .conventions = conventions,
                .host = host_,
                .track_ids = track_ids_,
                .ego_track = ego_track_id ? track_of(*ego_track_id) : no_track,
                .timestamps = timestamps_,
                .ego_poses = ego_poses_,
                .agent_starts = agent_starts_,
                .agents = {centroids_, extents_, yaws_, probabilities_, tracks_, classes_},
                .face_starts = active_starts_,
                .active_faces = active_faces_},
               {"memory", kinds_, bounds_, point_starts_, x_, y_, face_starts_, face_ids_, face_colours_});
}

Batch MemoryWorld::sample(const Config& config, std::int64_t track, std::uint64_t frame, const Augmentation& augment,
                          std::uint64_t random_key) const {
  const World seen = world();
  Focus focus{frame};
  if (track >= 0) focus.row = seen.find_row(track_of(track), seen.rows_in(frame)).value();
  const View view(seen, config, focus, augment, random_key);
  const Formats formats(config);
  LoaderOptions options{.image_dtype = DType::uint8};
  for (const std::size_t place : formats.fields().offered(track < 0)) {
    const Field& field = formats.fields().all()[place];
    if (field.origin != Origin::dataset) options.keys.push_back(field.key);
  }
  const BatchFormat format(config, track < 0, options);
  const RecordLayout& layout = format.layout;
  std::vector<std::byte> bytes(layout.record_bytes + std::min<std::size_t>(layout.most_ragged_bytes, 8 << 20));
  Record record(layout, bytes.data(), std::span(bytes).subspan(layout.record_bytes));
  formats.write(view, record);
  ShapeList shapes;
  Layers(config, layout.picture).choose(view, shapes);
  DrawList list;
  if (project(shapes, list)) throw std::logic_error("a shape is out of range");

  Batch batch = format.make_batch(1);
  RaggedRows ragged = format.make_ragged_rows(1);
  format.scatter(bytes.data(), batch, 0, ragged);
  format.join(ragged, batch);
  const auto image = std::make_shared<Bytes>(paint_list(list, layout.picture));
  for (const auto& [entry, first_channel, shape] : format.images()) {
    batch.arrays[entry].owner = image;
    batch.arrays[entry].data = image->data() + std::size_t{1} * first_channel * shape.height * shape.width;
  }
  return batch;
}

}  // namespace rasterfeed::test
