#include "producer/sources/scenario/logs.h"

#include "producer/sources/formats/json_file.h"

namespace rasterfeed {
namespace {

constexpr int logs_version = 1;
constexpr const char* logs_format = "rasterfeed logs";

ColumnWriter writer_in(const fs::path& folder, std::string_view kind, const std::string& name) {
  make_folders(folder / kind);
  return {folder / kind, kind, name};
}

}  // namespace

LogsWriter::LogsWriter(const fs::path& folder, const std::string& name)
    : folder_(folder), scenes_(writer_in(folder, Scenes::kind, name)), maps_(writer_in(folder, Maps::kind, name)) {}

void LogsWriter::finish() {
  scenes_.finish();
  maps_.finish();
  const std::string text = nlohmann::json{{"format", logs_format}, {"version", logs_version}}.dump() + '\n';
  OutputFile marker(folder_ / logs_marker_name);
  marker.append(text.data(), text.size());
  marker.sync();
}

ImportedFolders open_logs(const fs::path& folder) {
  const fs::path file = folder / logs_marker_name;
  nlohmann::json marker = read_json(file);
  if (!marker.is_object() || marker["format"] != logs_format || !marker["version"].is_number_integer()) {
    fail_input("{}: its format or version is wrong; restore the folder, or write the logs again", file.string());
  }
  if (marker["version"] != logs_version) {
    fail_input("{}: the logs have format version {}, and this rasterfeed reads {}; upgrade rasterfeed", file.string(),
               marker["version"].dump(), logs_version);
  }
  ImportedFolders folders{folder / Scenes::kind, folder / Maps::kind};
  const Scenes scenes(folders.scenes);
  const ScenarioColumns columns(scenes.folder);
  const Maps maps(folders.maps);
  return folders;
}

std::uint64_t stamp_of_logs(const fs::path& folder) {
  std::uint64_t stamp = 0;
  for (const auto& entry : fs::directory_iterator(folder / Scenes::kind)) {
    if (!entry.is_regular_file()) continue;
    // Copying and unpacking may give different logs the same times, but not the same last checksum.
    const MappedFile file(entry.path());
    const auto tail = file.bytes().last(std::min(file.bytes().size(), sizeof stamp));
    stamp += stamp_of_file(entry.path(), entry.path().filename()) + hash_bytes(tail.data(), tail.size());
  }
  return stamp;
}

}  // namespace rasterfeed
