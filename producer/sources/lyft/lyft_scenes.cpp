#include "producer/sources/lyft/lyft_scenes.h"

#include <cmath>
#include <unordered_map>

#include "common/base/fail.h"
#include "common/base/limits.h"
#include "common/os/archive.h"
#include "common/store/l5kit_records.h"
#include "producer/sources/formats/zarr_array.h"
#include "producer/sources/store/in_order.h"
#include "producer/sources/store/store_rows.h"

namespace rasterfeed {
namespace {

constexpr std::size_t label_count = std::tuple_size_v<LabelProbabilities>;
constexpr std::uint64_t rows_a_task = 100'000;

struct Tables {
  explicit Tables(const fs::path& zarr)
      : scenes(zarr / "scenes"),
        frames(zarr / "frames"),
        agents(zarr / "agents"),
        faces(zarr / "traffic_light_faces") {}

  ZarrArray scenes, frames, agents, faces;
  ZarrField frame_interval = scenes.integers("frame_index_interval", 2);
  ZarrField host = scenes.text("host");
  ZarrField timestamp = frames.integers("timestamp", 1);
  ZarrField agent_interval = frames.integers("agent_index_interval", 2);
  ZarrField face_interval = frames.integers("traffic_light_faces_index_interval", 2);
  ZarrField translation = frames.reals("ego_translation", 3, 8);
  ZarrField rotation = frames.reals("ego_rotation", 9, 8);
  ZarrField centroid = agents.reals("centroid", 2, 8);
  ZarrField extent = agents.reals("extent", 3, 4);
  ZarrField yaw = agents.reals("yaw", 1, 4);
  ZarrField track_id = agents.number("track_id");
  ZarrField labels = agents.reals("label_probabilities", label_count, 4, "fiu");
  ZarrField face_id = faces.text("face_id");
  ZarrField face_status = faces.reals("traffic_light_face_status", 3, 4, "fiu");
};

/// The rows of `target` that row `row` of `table` names. l5kit's numbering needs them to start at `expected_begin`.
Rows read_interval(const ZarrArray& table, std::uint64_t row, const std::byte* record, const ZarrField& field,
                   const ZarrArray& target, std::optional<std::uint64_t> expected_begin, std::uint64_t most_rows) {
  const std::int64_t begin = field.integer(record, 0);
  const std::int64_t end = field.integer(record, 1);
  const auto refuse = [&](const std::string& fault) {
    fail_input("{}: {} of row {} is [{}, {}), {}; repair the zarr or download it again", table.folder().string(),
               field.name, row, begin, end, fault);
  };
  if (end < begin) refuse("which runs backward");
  if (begin < 0 || static_cast<std::uint64_t>(end) > target.rows()) {
    refuse(fmt::format("but {} has {} rows", target.folder().filename().string(), target.rows()));
  }
  const Rows rows{static_cast<std::uint64_t>(begin), static_cast<std::uint64_t>(end)};
  if (expected_begin && rows.begin != *expected_begin) refuse(fmt::format("but must start at {}", *expected_begin));
  if (rows.size() > most_rows) refuse(fmt::format("which is past the limit of {} rows", most_rows));
  return rows;
}

Rows read_agent_rows(const Tables& tables, std::uint64_t frame, const std::byte* record, std::uint64_t first) {
  return read_interval(tables.frames, frame, record, tables.agent_interval, tables.agents, first,
                       limits::agents_a_frame);
}

Rows read_face_rows(const Tables& tables, std::uint64_t frame, const std::byte* record) {
  return read_interval(tables.frames, frame, record, tables.face_interval, tables.faces, std::nullopt,
                       limits::agents_a_frame);
}

/// Consecutive scenes that one thread converts.
struct Task {
  std::vector<Rows> scene_frames;
  std::vector<HostName> scene_host;
  std::uint64_t first_agent = 0;
};

HostName read_host(const Tables& tables, const std::byte* record, std::uint64_t scene) {
  const std::string text = tables.host.text(record);
  HostName host{};
  if (text.size() > host.size()) {
    fail_input("{}: host of row {} has {} bytes; shorten it to {}", tables.scenes.folder().string(), scene, text.size(),
               host.size());
  }
  text.copy(host.data(), host.size());
  return host;
}

std::vector<Task> plan_tasks(const Tables& tables) {
  ZarrArray::Cursor scenes(tables.scenes);
  ZarrArray::Cursor frames(tables.frames);
  std::vector<Task> tasks;
  std::uint64_t next_frame = 0;
  std::uint64_t next_agent = 0;
  std::uint64_t last_face = 0;
  std::uint64_t task_rows = rows_a_task;
  for (std::uint64_t scene = 0; scene < tables.scenes.rows(); ++scene) {
    note_progress();
    if (task_rows >= rows_a_task) {
      tasks.push_back({.first_agent = next_agent});
      task_rows = 0;
    }
    const Rows rows = read_interval(tables.scenes, scene, scenes[scene], tables.frame_interval, tables.frames,
                                    next_frame, limits::rows_a_scene);
    tasks.back().scene_frames.push_back(rows);
    tasks.back().scene_host.push_back(read_host(tables, scenes[scene], scene));
    const std::uint64_t first_agent = next_agent;
    std::uint64_t face_rows = 0;
    for (next_frame = rows.begin; next_frame < rows.end; ++next_frame) {
      next_agent = read_agent_rows(tables, next_frame, frames[next_frame], next_agent).end;
      const Rows faces = read_face_rows(tables, next_frame, frames[next_frame]);
      face_rows += faces.size();
      if (faces.size() > 0) last_face = std::max(last_face, faces.end);
    }
    const std::uint64_t agent_rows = next_agent - first_agent;
    if (std::max(agent_rows, face_rows) > limits::rows_a_scene) {
      fail_input("{}: row {} has {} agent rows and {} light faces, and the limit is {} of each; split the scene",
                 tables.scenes.folder().string(), scene, agent_rows, face_rows, limits::rows_a_scene);
    }
    task_rows += 1 + rows.size() + agent_rows + face_rows;
  }
  if (next_frame != tables.frames.rows()) {
    fail_input("{}: frame_index_interval covers {} frames, but there are {}; repair the zarr or download it again",
               tables.scenes.folder().string(), next_frame, tables.frames.rows());
  }
  tables.agents.require_chunks(next_agent);
  tables.faces.require_chunks(last_face);
  return tasks;
}

class TaskReader {
 public:
  explicit TaskReader(const Tables& tables) : tables_(tables) {}

  SceneRows read(const Task& task) && {
    rows_.scene_host = task.scene_host;
    next_agent_ = task.first_agent;
    for (const Rows frames : task.scene_frames) {
      const std::uint64_t first_agent = next_agent_;
      tracks_.clear();
      for (std::uint64_t frame = frames.begin; frame < frames.end; ++frame) read_frame(frame);
      rows_.scene_frames.push_back(frames.size());
      rows_.scene_agents.push_back(next_agent_ - first_agent);
      rows_.scene_tracks.push_back(tracks_.size());
      rows_.scene_map.push_back(0);
    }
    return std::move(rows_);
  }

 private:
  void read_frame(std::uint64_t frame) {
    const std::byte* record = frames_[frame];
    const auto at = [&](int axis) { return tables_.translation.real(record, axis); };
    const double yaw = yaw_of_rotation(tables_.rotation.real(record, 0), tables_.rotation.real(record, 3));
    rows_.frame_ego.push_back({at(0), at(1), at(2), yaw});
    rows_.frame_timestamp.push_back(tables_.timestamp.integer(record));

    const Rows agents = read_agent_rows(tables_, frame, record, next_agent_);
    for (; next_agent_ < agents.end; ++next_agent_) read_agent(agents_[next_agent_]);
    rows_.frame_agents.push_back(agents.size());

    const Rows faces = read_face_rows(tables_, frame, record);
    const std::size_t before = rows_.active_face.size();
    for (std::uint64_t row = faces.begin; row < faces.end; ++row) {
      const std::byte* face = faces_[row];
      if (tables_.face_status.real(face, 0) > 0) rows_.active_face.push_back(face_number(tables_.face_id.text(face)));
    }
    rows_.frame_faces.push_back(rows_.active_face.size() - before);
  }

  /// Ids that have passed through a data frame are often floats.
  std::uint64_t read_track_id(const std::byte* record) const {
    if (tables_.track_id.kind != 'f') return tables_.track_id.integer(record);
    const double id = tables_.track_id.real(record);
    if (id != std::floor(id) || std::abs(id) > 0x1p53) {
      fail_input("{}: the field 'track_id' of row {} is {}; write it as uint64", tables_.agents.folder().string(),
                 next_agent_, id);
    }
    return static_cast<std::int64_t>(id);
  }

  void read_agent(const std::byte* record) {
    const auto single = [record](const ZarrField& field, int i) { return static_cast<float>(field.real(record, i)); };
    rows_.agent_centroid.push_back({tables_.centroid.real(record, 0), tables_.centroid.real(record, 1)});
    rows_.agent_extent.push_back({single(tables_.extent, 0), single(tables_.extent, 1), single(tables_.extent, 2)});
    rows_.agent_yaw.push_back(single(tables_.yaw, 0));

    LabelProbabilities labels{};
    for (std::size_t i = 0; i < label_count; ++i) labels[i] = single(tables_.labels, i);
    rows_.agent_probability.push_back(agent_probability(labels));
    rows_.agent_class.push_back(most_probable_class(labels));

    const std::uint64_t id = read_track_id(record);
    const auto [track, is_new] = tracks_.try_emplace(id, tracks_.size());
    if (is_new) rows_.track_id.push_back(id);
    rows_.agent_track.push_back(track->second);
  }

  const Tables& tables_;
  ZarrArray::Cursor frames_{tables_.frames};
  ZarrArray::Cursor agents_{tables_.agents};
  ZarrArray::Cursor faces_{tables_.faces};
  std::unordered_map<std::uint64_t, std::uint32_t> tracks_;
  std::uint64_t next_agent_ = 0;
  SceneRows rows_;
};

}  // namespace

void require_lyft_zarr(const fs::path& zarr) {
  const std::string name = zarr.string();
  const auto is_there = [](const fs::path& path) {
    std::error_code error;
    const bool found = fs::exists(path, error);
    if (error)
      fail_input("{}: cannot open it ({}); check the path and its permissions", path.string(), error.message());
    return found;
  };
  if (!is_there(zarr) || !is_folder(zarr)) {
    refuse_if_archived(zarr);
    fail_input("{}: there is no such folder; check the data folder and the zarr's key, such as scenes/train.zarr",
               name);
  }
  if (path_exists(zarr / "zarr.json")) fail_input("{}: this is zarr version 3; write it as version 2", name);
  for (const char* table : lyft_tables) {
    if (!is_there(zarr / table / ".zarray")) {
      fail_input("{}: {}/.zarray is missing; name a whole Lyft zarr, copied with its hidden files", name, table);
    }
  }
}

void require_lyft_types(const fs::path& zarr) { const Tables tables(zarr); }

std::uint64_t inspect_lyft_zarr(const fs::path& zarr) {
  require_lyft_zarr(zarr);
  const Tables tables(zarr);
  for (const ZarrArray* table : {&tables.scenes, &tables.frames, &tables.agents, &tables.faces}) {
    table->require_chunks(table->rows());
  }
  return tables.scenes.rows();
}

void convert_lyft_scenes(const fs::path& zarr, ColumnWriter& writer) {
  const Tables tables(zarr);
  const std::vector<Task> tasks = plan_tasks(tables);
  SceneRows().append_to(writer);
  make_in_order(
      "reading scenes", tasks.size(), [&](std::size_t task) { return TaskReader(tables).read(tasks[task]); },
      [&writer](const SceneRows& rows) { rows.append_to(writer); });
}

}  // namespace rasterfeed
