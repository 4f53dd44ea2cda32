#include "producer/sources/scenario/scenario_import.h"

#include <sys/stat.h>

#include "common/base/log.h"
#include "producer/sources/scenario/scenario_rows.h"
#include "producer/sources/store/in_order.h"

namespace rasterfeed {
namespace {

constexpr const char* maps_name = "maps";
constexpr std::size_t scenarios_a_task = 4;

std::uint64_t stamp_of_status(const fs::path& path) {
  struct stat status {};
  ::stat(path.c_str(), &status);
  return stamp_of_file(path, fmt::format("{} {} {}", path.filename().string(), status.st_mode, status.st_uid));
}

/// Of a file, or of a folder with its files. A repair may only change the permissions.
std::uint64_t stamp_of_broken(const fs::path& path) {
  std::uint64_t stamp = stamp_of_status(path);
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(path, ignored)) stamp += stamp_of_status(entry.path());
  return stamp;
}

/// The maps lie within the scenes' folder, so that one rename makes both appear.
struct Imported {
  static constexpr std::string_view kind = Scenes::kind;
  explicit Imported(const fs::path& entry) : scenes(entry), maps(entry / maps_name), columns(scenes.folder) {
    const Texts paths(scenes.folder, "skipped_path");
    const Column<std::uint64_t> stamps(scenes.folder.open<std::uint64_t>("skipped_stamp"));
    for (std::uint64_t i = 0; i < paths.size(); ++i) {
      if (stamp_of_broken(paths[i]) != stamps[i]) fail_input("{}: it may be repaired", paths[i]);
    }
  }

  Scenes scenes;
  Maps maps;
  ScenarioColumns columns;
};

struct Converted {
  std::vector<ScenarioRows> scenarios;
  std::vector<std::string> skipped_error, skipped_path;
  std::vector<std::uint64_t> skipped_stamp;
};

[[noreturn]] void refuse_broken(const std::string& error) {
  fail_input("{}; download it again, or leave broken scenarios out with skip_broken (--skip-broken)", error);
}

void convert(const ScenarioReader& reader, std::size_t number, bool skip_broken, Converted& converted) {
  try {
    converted.scenarios.emplace_back(reader.read(number));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::input) throw;
    const std::string message = one_line(reader.place_of(number)) + ": " + error.what();
    if (!skip_broken) refuse_broken(message);
    converted.skipped_error.push_back(message);
    converted.skipped_path.push_back(reader.path_of(number));
    converted.skipped_stamp.push_back(stamp_of_broken(reader.path_of(number)));
  }
}

void import_all(const ScenarioReader& reader, bool skip_broken, ColumnWriter& scenes) {
  ColumnWriter maps = scenes.nested(maps_name, Maps::kind);
  ScenarioWriter writer(scenes, maps);
  std::size_t imported = 0;
  std::string first_error;
  const auto make = [&](std::size_t task) {
    Converted converted;
    for (std::size_t i = task * scenarios_a_task; i < std::min(reader.size(), (task + 1) * scenarios_a_task); ++i) {
      convert(reader, i, skip_broken, converted);
    }
    return converted;
  };
  const auto take = [&](const Converted& converted) {
    for (const ScenarioRows& rows : converted.scenarios) writer.append(rows);
    imported += converted.scenarios.size();
    if (first_error.empty() && !converted.skipped_error.empty()) first_error = converted.skipped_error[0];
    scenes.append_texts("skipped_error", converted.skipped_error);
    scenes.append_texts("skipped_path", converted.skipped_path);
    scenes.append("skipped_stamp", converted.skipped_stamp);
  };
  take({});
  make_in_order("reading scenarios", (reader.size() + scenarios_a_task - 1) / scenarios_a_task, make, take);
  if (imported == 0 && !first_error.empty()) {
    fail_input("{}; no scenario is sound, so check the path, or download the data again", first_error);
  }
  maps.finish();
}

}  // namespace

ImportedFolders find_or_import(const Shelf& shelf, const std::function<std::unique_ptr<ScenarioReader>()>& open,
                               bool skip_broken) {
  const fs::path entry =
      shelf.find_or_build<Imported>("scenes", [&](ColumnWriter& writer) { import_all(*open(), skip_broken, writer); });
  const Scenes scenes(entry);
  const Texts skipped = ScenarioColumns(scenes.folder).skipped_error;
  if (skipped.size() > 0 && !skip_broken) refuse_broken(skipped[0]);
  if (skipped.size() > 0) {
    log::warn("broken scenarios left out: {}; Dataset's `skipped` and `rasterfeed prepare` list them. The first is {}",
              skipped.size(), skipped[0]);
  }
  return {entry, entry / maps_name};
}

}  // namespace rasterfeed
