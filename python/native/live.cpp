// Python checks the arrays' shapes and dtypes.
#include "rasterfeed/live.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>

#include "arrays.h"
#include "common/base/fail.h"
#include "common/store/l5kit_records.h"
#include "consumer/live/live_internals.h"
#include "gil.h"

namespace rasterfeed::python {
namespace {

using namespace nb::literals;

LiveFrame make_frame(const Column<std::int64_t>& ids, const RowsOf<double, 2>& positions, const Column<double>& yaws,
                     const RowsOf<float, 3>& extents, const Column<std::int64_t>& classes,
                     const Column<float>& probabilities, const RowsOf<float, 2>& velocities,
                     const std::vector<std::string>& light_ids, const std::vector<int>& colours,
                     std::optional<std::int64_t> timestamp, double ego_z, const Column<double>& z) {
  LiveFrame frame{std::vector<Agent>(ids.size()), {}, timestamp, ego_z, copy_of(z)};
  for (std::size_t i = 0; i < ids.size(); ++i) {
    frame.agents[i] = {ids(i),
                       {positions(i, 0), positions(i, 1), yaws(i)},
                       {extents(i, 0), extents(i, 1), extents(i, 2)},
                       static_cast<AgentClass>(classes(i)),
                       probabilities(i),
                       {velocities(i, 0), velocities(i, 1)}};
  }
  for (std::size_t i = 0; i < light_ids.size(); ++i)
    frame.lights.push_back({light_ids[i], static_cast<LightColour>(colours.at(i))});
  return frame;
}

template <typename T>
void add_attribute(LiveFrame& frame, std::string name, const Column<T>& values) {
  frame.attributes.push_back({std::move(name), copy_of(values)});
}

// l5kit's record types, as rasterfeed.data has them.
#pragma pack(push, 1)
struct FrameRecord {
  std::int64_t timestamp;
  std::int64_t intervals[4];
  double translation[3];
  double rotation[3][3];
};
struct AgentRecord {
  double centroid[2];
  float extent[3];
  float yaw;
  float velocity[2];
  std::int64_t track_id;
  float labels[std::tuple_size_v<LabelProbabilities>];
};
#pragma pack(pop)

template <typename Record>
std::span<const Record> records_in(const Column<std::uint8_t>& bytes) {
  return {reinterpret_cast<const Record*>(bytes.data()), bytes.size() / sizeof(Record)};
}

Agent agent_of(const AgentRecord& record) {
  LabelProbabilities labels{};
  std::memcpy(labels.data(), record.labels, sizeof labels);
  return {record.track_id,
          {record.centroid[0], record.centroid[1], record.yaw},
          {record.extent[0], record.extent[1], record.extent[2]},
          most_probable_class(labels),
          agent_probability(labels),
          {record.velocity[0], record.velocity[1]}};
}

/// l5kit's history begins with the present, and has a frame for each step of `stride` frames.
Arrays rasterize(const LiveSampler& sampler, const Config& config, const Column<std::uint8_t>& history,
                 const std::vector<Column<std::uint8_t>>& agents, const std::vector<std::string>& active_faces,
                 const std::optional<Column<std::uint8_t>>& centre_record) {
  Batch batch;
  {
    const WithoutGil released;
    const auto threshold = static_cast<float>(config.filter_agents_threshold);
    std::vector<LiveFrame> frames;
    const std::span<const FrameRecord> records = records_in<FrameRecord>(history);
    if (records.size() > 1 && records.front().timestamp < records.back().timestamp) {
      fail_input("history_frames begins with its oldest frame; give the present first, as l5kit does");
    }
    for (const FrameRecord& record : records) {
      const std::span<const AgentRecord> rows = records_in<AgentRecord>(agents.at(frames.size()));
      LiveFrame& frame = frames.emplace_back(LiveFrame{{}, {}, std::nullopt, record.translation[2]});
      frame.agents.reserve(rows.size() + 1);
      // l5kit never looks at the other rows, so they may hold anything.
      for (const AgentRecord& row : rows) {
        if (const Agent agent = agent_of(row); agent.probability > threshold) frame.agents.push_back(agent);
      }
      const double yaw = yaw_of_rotation(record.rotation[0][0], record.rotation[1][0]);
      frame.agents.push_back({ego_track_id, {record.translation[0], record.translation[1], yaw}});
    }
    for (const std::string& face : active_faces) frames.at(0).lights.push_back({face});
    std::vector<const LiveFrame*> oldest_first;
    std::deque<LiveFrame> skipped;
    for (std::size_t step = frames.size(); step-- > 0;) {
      oldest_first.push_back(&frames[step]);
      // No skipped frame is drawn. But the ego's speed comes from the frame before, so it must move through them.
      for (int i = 1; step > 0 && i < config.history_step_size; ++i) {
        Pose& ego = skipped.emplace_back(frames[step]).agents.back().pose;
        const Pose& next = frames[step - 1].agents.back().pose;
        const double share = static_cast<double>(i) / config.history_step_size;
        ego = {std::lerp(ego.x, next.x, share), std::lerp(ego.y, next.y, share), ego.yaw};
        oldest_first.push_back(&skipped.back());
      }
    }
    std::optional<Agent> centre;
    if (centre_record) centre = agent_of(records_in<AgentRecord>(*centre_record).front());
    batch = LiveInternals::sample(sampler, oldest_first, std::array{ego_track_id}, centre ? &*centre : nullptr, true);
  }
  return arrays_of(std::move(batch));
}

using Frames = std::vector<const LiveFrame*>;

Batch sample_frames(const LiveSampler& sampler, const Frames& frames, const std::vector<std::int64_t>& track_ids) {
  const WithoutGil released;
  return LiveInternals::sample(sampler, frames, track_ids);
}

}  // namespace

void bind_live(nb::module_& module) {
  nb::class_<LiveFrame>(module, "LiveFrame")
      .def_static("of", &make_frame, "ids"_a, "positions"_a, "yaws"_a, "extents"_a, "classes"_a, "probabilities"_a,
                  "velocities"_a, "light_ids"_a, "colours"_a, "timestamp"_a.none(), "ego_z"_a, "z"_a)
      .def("add_route",
           [](LiveFrame& frame, std::int64_t track_id, std::vector<std::string> lanes) {
             frame.routes.push_back({track_id, std::move(lanes)});
           })
      .def("add_whole_attribute", &add_attribute<std::int64_t>)
      .def("add_real_attribute", &add_attribute<double>);
  nb::class_<LiveOptions>(module, "LiveOptions")
      .def(nb::init<DType, bool, std::vector<std::string>, std::optional<std::int64_t>, std::int64_t>(), "dtype"_a,
           "channels_last"_a, "keys"_a, "scene"_a.none(), "source"_a);
  nb::class_<LiveSampler>(module, "LiveSampler")
      .def(nb::init<const Dataset&, const LiveOptions&>(), nb::call_guard<WithoutGil>())
      .def_static("on_encoded_map",
                  [](const Config& config, const nb::bytes& features, const LiveOptions& options) {
                    return LiveInternals::on_encoded_map(config, {features.c_str(), features.size()}, options);
                  })
      .def("frames_needed", &LiveSampler::frames_needed)
      .def("sample", [](const LiveSampler& sampler, const Frames& frames,
                        std::int64_t track_id) { return sample_of(sample_frames(sampler, frames, {track_id})); })
      .def("batch",
           [](const LiveSampler& sampler, const Frames& frames, const std::vector<std::int64_t>& track_ids) {
             return arrays_of(sample_frames(sampler, frames, track_ids));
           })
      .def("rasterize", &rasterize, "config"_a, "history"_a, "agents"_a, "active_faces"_a, "centre"_a.none());
}

}  // namespace rasterfeed::python
