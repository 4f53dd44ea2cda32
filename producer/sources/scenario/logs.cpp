#include "producer/sources/scenario/logs.h"

#include <algorithm>
#include <bit>

#include "common/sample/units.h"
#include "producer/sources/scenario/outlines.h"
#include "producer/sources/store/feature_rows.h"
#include "producer/sources/store/json_file.h"
#include "producer/sources/store/progress.h"

namespace rasterfeed {
namespace {

constexpr int logs_version = 2;
constexpr const char* logs_format = "rasterfeed logs";

FolderWriter writer_in(const fs::path& folder, std::string_view kind, const std::string& name) {
  make_folders(folder / kind);
  return {folder / kind, kind, name};
}

int read_logs_version(const fs::path& folder) {
  const fs::path file = folder / logs_marker_name;
  nlohmann::json marker = read_json(file);
  if (!marker.is_object() || marker["format"] != logs_format || !marker["version"].is_number_integer()) {
    fail_input("{}: its format or version is wrong; restore the folder, or write the logs again", file.string());
  }
  if (marker["version"] < 1 || marker["version"] > logs_version) {
    fail_input("{}: the logs have format version {}, and this rasterfeed reads 1 to {}; upgrade rasterfeed",
               file.string(), marker["version"].dump(), logs_version);
  }
  return marker["version"];
}

/// The manifest holds a hash of the store, so the store need not be read. Only the earliest logs lack that hash.
Hash128 contents_of_logs(const ImportJob& job, const ColumnFolder& store, std::string_view kind) {
  if (store.digest() != 0) return Hash128::of(std::to_string(store.digest()));
  const auto is_column = [](const std::string& name) { return name.find('.') == std::string::npos; };
  return SourceIdentity(job.request, {job.source, job.source, {std::string(kind)}, is_column}).contents();
}

MapFeature feature_of_shape(const Maps& maps, std::uint64_t shape) {
  using enum FeatureKind;
  constexpr std::array kinds = {lane,      crosswalk,  drivable_area, lane,     road_line,
                                road_edge, speed_bump, driveway,      stop_sign};
  const ShapeKind kind = maps.shape_kind[shape];
  const auto x = maps.point_x.rows(maps.shape_points[shape]);
  const auto y = maps.point_y.rows(maps.shape_points[shape]);
  std::vector<Point> points(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) points[i] = {x[i], y[i]};

  MapFeature source;
  source.feature.kind = static_cast<std::size_t>(kind) < kinds.size() ? kinds[static_cast<std::size_t>(kind)] : other;
  if (maps.shape_faces[shape].size() > 0) source.feature.flags = Feature::has_traffic_light;
  if (kind == ShapeKind::lane) {
    const auto half = std::ssize(points) / 2;
    source.parts = {{PartRole::left, {points.begin(), points.begin() + half}},
                    {PartRole::right, {points.rbegin(), points.rbegin() + half}}};
  } else {
    source.parts = {{is_line(kind) ? PartRole::line : PartRole::outline, points}};
  }
  return source;
}

/// Writes `Features` for logs of version 1, which hold only what is drawn. Each drawn shape becomes a feature of an
/// unknown type, whose id is its number.
void write_drawn_features(const Scenes& scenes, const Maps& maps, ColumnWriter& writer) {
  const auto scene_map = scenes.scene_map.all();
  writer.append("scene_map", std::vector<std::uint32_t>(scene_map.begin(), scene_map.end()));
  FeatureRows().append_to(writer);
  for (std::uint64_t map = 0; map < maps.map_shapes.size(); ++map) {
    note_progress();
    const Rows shapes = maps.map_shapes[map];
    std::vector<MapFeature> features;
    for (std::uint64_t shape = shapes.begin; shape < shapes.end; ++shape) {
      features.push_back(feature_of_shape(maps, shape));
      features.back().id = std::to_string(shape - shapes.begin);
    }
    FeatureRows rows(features);
    for (std::uint64_t shape = shapes.begin; shape < shapes.end; ++shape) {
      const Rows faces = maps.shape_faces[shape];
      rows.shape_feature.push_back(shape - shapes.begin);
      rows.feature_faces.push_back(faces.size());
      std::ranges::copy(maps.face_id.rows(faces), std::back_inserter(rows.face_id));
      std::ranges::copy(maps.face_colour.rows(faces), std::back_inserter(rows.face_colour));
    }
    rows.append_to(writer);
  }
}

bool has_marker(const fs::path& folder) { return path_exists(folder / logs_marker_name); }

/// A manifest holds a hash of its store, so the columns' files need not be looked at.
bool is_store_or_manifest(const std::string& name) {
  return name == manifest_name || name == Scenes::kind || name == Maps::kind || name == Details::kind ||
         name == Features::kind;
}

SourceFiles folders_matching(const fs::path& pattern) {
  SourceFiles files{.source = pattern, .root = pattern, .is_data = is_store_or_manifest, .shards_a_part = 1};
  while (is_pattern(files.root)) files.root = files.root.parent_path();
  for (const fs::path& match : expand_pattern(pattern)) {
    if (has_marker(match)) {
      files.shards.push_back(match.lexically_relative(files.root));
    } else if (is_folder(match)) {
      fail_input("{}: it matches {}, which holds no logs; narrow the pattern", pattern.string(), match.string());
    }
  }
  if (files.shards.empty()) fail_input("{}: its logs have gone; check the path", pattern.string());
  files.root = resolved(files.root);
  return files;
}

void pack_logs(const PartPass& pass) {
  const fs::path folder = pass.files.path_of(pass.shards.begin);
  if (read_logs_version(folder) < 2) {
    fail_input("{}: logs of version 1 cannot be joined by a pattern; give a list of the folders", folder.string());
  }
  for (const auto& [kind, pack] : {std::pair{Scenes::kind, pass.scenes},
                                   {Maps::kind, pass.scenes},
                                   {Details::kind, pass.details},
                                   {Features::kind, pass.details}}) {
    if (pack != nullptr) pack_folder(folder / kind, kind, *pack);
  }
  pass.finish_shard(pass.shards.begin, std::nullopt);
}

PrepareReply open_many_logs(const ImportJob& job) {
  const SourceFiles files = folders_matching(job.source);
  PrepareRequest request = job.request;
  request.needs.details = needs_details(request, ScenarioColumns(Scenes(files.path_of(0) / Scenes::kind).folder));
  const ImportJob whole{request, job.source, job.importer, job.revision};
  return reply_for(whole, files, open_in_parts(whole, files, pack_logs));
}

}  // namespace

LogsWriter::LogsWriter(const fs::path& folder, const std::string& name)
    : folder_(folder),
      scenes_(writer_in(folder, Scenes::kind, name)),
      maps_(writer_in(folder, Maps::kind, name)),
      details_(writer_in(folder, Details::kind, name)),
      features_(writer_in(folder, Features::kind, name)) {}

void LogsWriter::append(const ScenarioRows& rows) {
  drawn_.append(rows);
  lossless_.append(rows);
  const std::uint64_t count = checkpoints_.empty() ? 1 : checkpoints_.back().scenes + 1;
  checkpoints_.push_back({count, scenes_.sizes(), maps_.sizes(), details_.sizes(), features_.sizes()});
  // Older checkpoints lie ever further apart, so that their number grows only with the logarithm of the scenes'.
  std::erase_if(checkpoints_, [count](const Checkpoint& old) {
    return count - old.scenes > std::uint64_t{8} << std::countr_zero(old.scenes);
  });
}

std::uint64_t LogsWriter::salvage() {
  for (; !checkpoints_.empty(); checkpoints_.pop_back()) {
    const Checkpoint& last = checkpoints_.back();
    try {
      scenes_.rewind(last.scenes_sizes);
      maps_.rewind(last.maps_sizes);
      details_.rewind(last.details_sizes);
      features_.rewind(last.features_sizes);
      finish();
      return last.scenes;
    } catch (const Error&) {
      continue;  // The next checkpoint frees more room.
    }
  }
  return 0;
}

void LogsWriter::finish() {
  for (FolderWriter* writer : {&scenes_, &maps_, &details_, &features_}) writer->finish();
  const std::string text = nlohmann::json{{"format", logs_format}, {"version", logs_version}}.dump() + '\n';
  OutputFile marker(folder_ / logs_marker_name);
  marker.append(text.data(), text.size());
  marker.sync();
}

void check_own_scenario(const Scenario& scenario) {
  check_scenario(scenario);
  std::vector<PoseList> tracks;
  for (const ScenarioTrack& track : scenario.tracks) {
    PoseList& poses = tracks.emplace_back();
    for (std::size_t i = 0; i < track.states.size(); ++i) {
      const double seconds = static_cast<double>(scenario.timestamps[track.frames[i]]) / 1e9;
      poses.push_back({seconds, track.states[i].x, track.states[i].y, track.states[i].yaw});
    }
  }
  if (const std::string fault = fault_of_time_unit(scenario.timestamps, tracks); !fault.empty())
    fail_input("{}", fault);
  if (const std::optional<std::size_t> track = find_yaws_in_degrees(tracks, false)) {
    fail_input("track '{}' has yaws that look like degrees, and they must be radians, anticlockwise from the x axis",
               scenario.tracks[*track].name);
  }
}

bool is_logs(const fs::path& path) { return std::ranges::any_of(expand_pattern(path), has_marker); }

PrepareReply open_logs(const ImportJob& job) {
  refuse_satellite(job);
  if (is_pattern(job.source)) return open_many_logs(job);
  const bool is_lossless = read_logs_version(job.source) >= 2;
  const fs::path scenes_folder = job.source / Scenes::kind;
  const fs::path maps_folder = job.source / Maps::kind;
  const Scenes scenes(scenes_folder);
  const ScenarioColumns columns(scenes.folder);
  const Maps maps(maps_folder);
  const Hash128 contents = contents_of_logs(job, scenes.folder, Scenes::kind);
  PrepareReply reply{.scenes = scenes_folder,
                     .maps = job.request.wants_shapes == 0 ? fs::path() : maps_folder,
                     .paths = {job.source, job.source},
                     .data_id = contents.low};
  const StoreNeeds needs = job.request.needs;
  if (is_lossless && needs.features) reply.features = job.source / Features::kind;
  if (is_lossless && needs_details(job.request, columns)) reply.details = job.source / Details::kind;
  const bool derives_features = !is_lossless && needs.features;
  if (job.request.wants_selection == 0 && !derives_features) return reply;
  const CacheFolder folder(job, contents);
  if (job.request.wants_selection != 0) reply.selection = open_track_selection(job, folder, scenes_folder);
  if (derives_features) {
    reply.features =
        folder.find_or_build<Features>("features-" + contents_of_logs(job, maps.folder, Maps::kind).hex(),
                                       [&](ColumnWriter& writer) { write_drawn_features(scenes, maps, writer); });
  }
  reply.cache_folders = {folder.path()};
  return reply;
}

}  // namespace rasterfeed
