#include "producer/sources/scenario/scenario_import.h"

#include "common/base/log.h"
#include "producer/sources/scenario/scenario_writer.h"
#include "producer/sources/scenario/track_selection.h"
#include "producer/sources/store/in_order.h"

// Every copy of the data uses the same store, so the store must not depend on where the data lies. It therefore holds
// only the end of each message about a broken scenario, and the reply gives the path that goes in front.
namespace rasterfeed {
namespace {

constexpr const char* maps_name = "maps";
constexpr std::size_t scenarios_a_task = 4;

/// The maps lie within the scenes' folder, so that one rename makes both appear.
struct Imported {
  static constexpr std::string_view kind = Scenes::kind;
  explicit Imported(const fs::path& store) : scenes(store), maps(store / maps_name) {}

  Scenes scenes;
  Maps maps;
  ScenarioColumns columns{scenes.folder};
};

/// Likewise the features lie within the details' folder.
struct ImportedLossless {
  static constexpr std::string_view kind = Details::kind;
  explicit ImportedLossless(const fs::path& store) : details(store), features(store / Features::kind) {}

  Details details;
  Features features;
};

std::string message_start(const SourceFiles& files) {
  return one_line(files.shards.size() == 1 ? files.path_of(0).string() : (files.root / "").string());
}

std::string message_end(const SourceFiles& files, const ScenarioPlace& place, std::string_view text) {
  const std::string part = files.shards.size() == 1 ? "" : one_line(files.shards[place.part]);
  return fmt::format("{}: {}{}", part, place.record ? fmt::format("record {}: ", *place.record) : "", text);
}

struct Converted {
  std::vector<ScenarioRows> scenarios;
  std::vector<std::string> skipped_error;
  std::vector<std::string> turned_lanes;  ///< The end of a message for each.
};

[[noreturn]] void refuse_broken(const SourceFiles& files, const std::string& error) {
  fail_input("{}{}; download it again, or leave broken scenarios out with skip_broken (--skip-broken)",
             message_start(files), error);
}

/// How often something happened, and the message of the first occurrence.
struct Tally {
  void add(const std::vector<std::string>& messages) {
    if (count == 0 && !messages.empty()) first = messages[0];
    count += messages.size();
  }

  std::size_t count = 0;
  std::string first;
};

/// One pass over a source's scenarios.
struct ImportPass {
  void convert(const ScenarioPlace& place, bool lossless, Converted& converted) const {
    note_progress();
    try {
      const ScenarioRows& rows = converted.scenarios.emplace_back(
          reader.read(files.path_of(place.part), place.start, lossless), Conversion{lossless, shares_maps});
      for (const std::string& lane : rows.map->turned_lanes) {
        converted.turned_lanes.push_back(message_end(files, place, lane));
      }
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::input) throw;
      const std::string message = message_end(files, place, error.what());
      if (!skip_broken) refuse_broken(files, message);
      converted.skipped_error.push_back(message);
    }
  }

  /// Passes the scenarios to `take` in order, a few at a time.
  void convert_all(bool lossless, const std::function<void(const Converted&)>& take) const {
    const std::size_t count = reader.places.size();
    const auto make = [&](std::size_t task) {
      Converted converted;
      for (std::size_t i = task * scenarios_a_task; i < std::min(count, (task + 1) * scenarios_a_task); ++i) {
        convert(reader.places[i], lossless, converted);
      }
      return converted;
    };
    make_in_order("reading scenarios", (count + scenarios_a_task - 1) / scenarios_a_task, make, take);
  }

  /// If there is a `lossless` writer, the same pass serves it too.
  void write_drawn(ColumnWriter& scenes, LosslessWriter* lossless) const {
    ColumnWriter maps = scenes.nested(maps_name, Maps::kind);
    ScenarioWriter writer(scenes, maps, shares_maps);
    Tally skipped, turned;
    const auto take = [&](const Converted& converted) {
      for (const ScenarioRows& rows : converted.scenarios) {
        writer.append(rows);
        if (lossless != nullptr) lossless->append(rows);
      }
      scenes.append_texts("skipped_error", converted.skipped_error);
      skipped.add(converted.skipped_error);
      turned.add(converted.turned_lanes);
    };
    take({});
    convert_all(lossless != nullptr, take);
    if (skipped.count > 0 && skipped.count == reader.places.size()) {
      fail_input("{}{}; every scenario is broken, so check the path, or download the data again", message_start(files),
                 skipped.first);
    }
    if (turned.count > 0) {
      log::warn("lanes whose boundaries run against each other, so that one was turned round: {}. The first is {}{}",
                turned.count, message_start(files), turned.first);
    }
    maps.finish();
  }

  /// For scenarios that an earlier pass has stored. The rows of the two stores must lie beside each other.
  void write_lossless(const Imported& stored, LosslessWriter& lossless) const {
    std::uint64_t scene = 0;
    const auto require = [this](bool is_same) {
      if (is_same) return;
      fail_system("{}: a second reading found other scenarios than its store has; run `rasterfeed cache --prune`",
                  files.source.string());
    };
    convert_all(true, [&](const Converted& converted) {
      for (const ScenarioRows& rows : converted.scenarios) {
        require(scene < stored.columns.scene_name.size() && stored.columns.scene_name[scene] == rows.scene_name[0] &&
                stored.scenes.scene_agents[scene].size() == rows.scene.scene_agents[0]);
        lossless.append(rows);
        ++scene;
      }
    });
    require(scene == stored.columns.scene_name.size());
  }

  const SourceFiles& files;
  ScenarioReader reader;
  bool skip_broken;
  bool shares_maps;
};

void report_skipped(const Imported& store, const SourceFiles& files, bool skip_broken) {
  const Texts& errors = store.columns.skipped_error;
  if (errors.size() == 0) return;
  if (!skip_broken) refuse_broken(files, errors[0]);
  log::warn("broken scenarios left out: {}; Dataset's `skipped` and `rasterfeed prepare` list them. The first is {}{}",
            errors.size(), message_start(files), errors[0]);
}

}  // namespace

PrepareReply import_scenarios(const ImportJob& job, SourceFiles files, const ReadScenario& read, bool shares_maps) {
  refuse_satellite(job);
  const SourceIdentity data(job.request, std::move(files));
  const auto open = [&] {
    ScenarioReader reader{{}, [&](const fs::path& part, std::uint64_t, bool lossless) { return read(part, lossless); }};
    for (std::size_t part = 0; part < data.files().shards.size(); ++part) reader.places.push_back({part});
    return reader;
  };
  return import_scenarios(job, data, open, shares_maps);
}

PrepareReply import_scenarios(const ImportJob& job, const SourceIdentity& data,
                              const std::function<ScenarioReader()>& open, bool shares_maps) {
  const bool skip_broken = job.request.skip_broken != 0;
  const CacheFolder folder(job, data.contents());
  const auto start_pass = [&] { return ImportPass{data.files(), open(), skip_broken, shares_maps}; };
  bool has_built_scenes = false;
  const auto find_scenes = [&](LosslessWriter* lossless) {
    return folder.find_or_build<Imported>("scenes", [&](ColumnWriter& writer) {
      data.read_unchanged([&] { start_pass().write_drawn(writer, lossless); });
      has_built_scenes = true;
    });
  };
  const auto build_details = [&](ColumnWriter& writer) {
    ColumnWriter features = writer.nested(std::string(Features::kind), Features::kind);
    LosslessWriter lossless(writer, features);
    const fs::path scenes = find_scenes(&lossless);
    if (!has_built_scenes) {
      data.read_unchanged([&] { start_pass().write_lossless(Imported(scenes), lossless); });
    }
    features.finish();
  };
  // The details are opened with the features, since they say which lanes have signals.
  const StoreNeeds needs = job.request.needs;
  const fs::path details =
      needs != StoreNeeds{} ? folder.find_or_build<ImportedLossless>("details", build_details) : fs::path();
  const fs::path store = find_scenes(nullptr);
  report_skipped(Imported(store), data.files(), skip_broken);
  return {.scenes = store,
          .maps = job.request.wants_shapes == 0 ? fs::path() : store / maps_name,
          .selection = job.request.wants_selection != 0 ? open_track_selection(job, folder, store) : fs::path(),
          .features = needs.features ? details / Features::kind : fs::path(),
          .details = details,
          .paths = {job.source, job.source},
          .cache_folders = {folder.path()},
          .data_id = data.contents().low,
          .skipped_prefix = message_start(data.files())};
}

void refuse_satellite(const ImportJob& job) {
  if (job.request.satellite.empty()) return;
  fail_input("{}: only Lyft's data has a satellite image; set map_type to py_semantic", job.request.source);
}

fs::path open_track_selection(const ImportJob& job, const CacheFolder& folder, const fs::path& scenes) {
  const SelectionRule& rule = job.request.rule;
  const std::string name =
      fmt::format("tracks-{}-{}-{}-{}-{}-{}-{}-{}-{}-{}", static_cast<int>(rule.least_role), rule.every_frame,
                  rule.min_frame_history, rule.min_frame_future, rule.min_present_history, rule.min_present_future,
                  rule.chop_frames, rule.prefers_focal, rule.seen_after, rule.whole_future);
  return folder.find_or_build<Selection>(name, [&](ColumnWriter& writer) {
    Scenes opened(scenes);
    opened.folder.set_source(job.source);
    select_tracks(opened, rule, writer);
  });
}

}  // namespace rasterfeed
