#include "producer/sources/lyft/lyft_details.h"

#include "common/base/fail.h"
#include "producer/sources/formats/zarr_array.h"
#include "producer/sources/store/detail_rows.h"
#include "producer/sources/store/in_order.h"
#include "producer/sources/store/store_rows.h"

// The import of the scenes has checked the zarr's intervals.
namespace rasterfeed {
namespace {

struct DetailTables {
  explicit DetailTables(const fs::path& zarr)
      : frames(zarr / "frames"), agents(zarr / "agents"), faces(zarr / "traffic_light_faces") {}

  ZarrArray frames, agents, faces;
  ZarrField face_interval = frames.integers("traffic_light_faces_index_interval", 2);
  ZarrField velocity = agents.reals("velocity", 2, 4);
  ZarrField labels = agents.reals("label_probabilities", MixedLabels{}.probabilities.size(), 4, "fiu");
  ZarrField face_id = faces.text("face_id");
  ZarrField face_status = faces.reals("traffic_light_face_status", 3, 4, "fiu");
};

class DetailReader {
 public:
  DetailReader(const DetailTables& tables, const Scenes& scenes) : tables_(tables), scenes_(scenes) {}

  DetailRows read(Rows scenes) && {
    for (std::uint64_t scene = scenes.begin; scene < scenes.end; ++scene) {
      read_agents(scene);
      rows_.track_detail.resize(rows_.track_detail.size() + scenes_.scene_tracks[scene].size());
      lights_.clear();
      for (auto [frame, end] = scenes_.scene_frames[scene]; frame < end; ++frame) read_signals(scene, frame);
      rows_.scene_lights.push_back(lights_.size());
    }
    rows_.track_type.resize(rows_.track_detail.size());
    rows_.scene_raw_states = rows_.scene_blocks = std::vector<std::uint64_t>(scenes.size());
    return std::move(rows_);
  }

 private:
  void read_agents(std::uint64_t scene) {
    const std::size_t before = rows_.mixed_labels.size();
    const Rows frames = scenes_.scene_frames[scene];
    for (std::uint32_t frame = 0; frame < frames.size(); ++frame) {
      for (auto [row, end] = scenes_.frame_agents[frames.begin + frame]; row < end; ++row) {
        const std::byte* record = agents_[row];
        const auto single = [record](const ZarrField& field, int i) { return float(field.real(record, i)); };
        rows_.agent_velocity.push_back({single(tables_.velocity, 0), single(tables_.velocity, 1)});
        MixedLabels mixed{frame, scenes_.agent_track[row], {}};
        auto& labels = mixed.probabilities;
        for (int i = 0; i < std::ssize(labels); ++i) labels[i] = single(tables_.labels, i);
        if (std::ranges::count(labels, 1.0F) != 1 || std::ranges::count(labels, 0.0F) != std::ssize(labels) - 1) {
          rows_.mixed_labels.push_back(mixed);
        }
      }
    }
    rows_.scene_mixed_labels.push_back(rows_.mixed_labels.size() - before);
  }

  void read_signals(std::uint64_t scene, std::uint64_t frame) {
    const auto bound = [&](int i) {
      return static_cast<std::uint64_t>(tables_.face_interval.integer(frames_[frame], i));
    };
    const std::size_t before = rows_.signal.size();
    for (std::uint64_t row = bound(0), end = std::min(bound(1), tables_.faces.rows()); row < end; ++row) {
      const std::byte* record = faces_[row];
      const std::string id = tables_.face_id.text(record);
      const auto [light, is_new] = lights_.try_emplace(id, lights_.size());
      if (lights_.size() > most_lights_a_scene) {
        fail_input("{}: scene {} has over {} different face ids, which is the limit; split the scene",
                   tables_.faces.folder().string(), scene, most_lights_a_scene);
      }
      if (is_new) {
        rows_.light.push_back({face_number(id)});
        rows_.light_id.push_back(id);
      }
      const auto has = [&](int status) { return tables_.face_status.real(record, status) > 0; };
      const SignalState unless_lit = has(1) ? SignalState::dark : SignalState::unknown;
      rows_.signal.push_back({static_cast<std::uint16_t>(light->second), has(0) ? SignalState::lit : unless_lit});
    }
    rows_.frame_signals.push_back(rows_.signal.size() - before);
  }

  const DetailTables& tables_;
  const Scenes& scenes_;
  ZarrArray::Cursor frames_{tables_.frames};
  ZarrArray::Cursor agents_{tables_.agents};
  ZarrArray::Cursor faces_{tables_.faces};
  std::unordered_map<std::string, std::size_t> lights_;
  DetailRows rows_;
};

}  // namespace

void convert_lyft_details(const fs::path& zarr, const Scenes& scenes, ColumnWriter& writer) {
  constexpr std::uint64_t least_rows_a_task = 100'000;
  const DetailTables tables(zarr);
  std::vector<Rows> tasks;
  std::uint64_t task_rows = least_rows_a_task;
  for (std::uint64_t scene = 0; scene < scenes.scene_frames.size(); ++scene) {
    if (task_rows >= least_rows_a_task) {
      tasks.push_back({scene, scene});
      task_rows = 0;
    }
    ++tasks.back().end;
    task_rows += 1 + scenes.scene_frames[scene].size() + scenes.scene_agents[scene].size();
  }
  DetailsWriter details(writer, false);
  const auto append = [&](const DetailRows& rows) {
    details.append(rows);
    writer.append_runs("scene_mixed_labels", rows.scene_mixed_labels);
    writer.append("mixed_labels", rows.mixed_labels);
  };
  append({});
  make_in_order(
      "reading velocities and signals", tasks.size(),
      [&](std::size_t task) { return DetailReader(tables, scenes).read(tasks[task]); }, append);
}

}  // namespace rasterfeed
