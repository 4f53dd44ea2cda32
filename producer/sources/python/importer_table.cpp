#include "producer/sources/python/importer_table.h"

#include <cstdlib>
#include <map>
#include <nlohmann/json.hpp>

#include "producer/sources/python/python_pool.h"
#include "table_text.h"

namespace rasterfeed {
namespace {

/// Raise this whenever the same `rasterfeed.logs.Scene` would give other stored bytes.
constexpr int users_revision = 1;

/// Each row is a name, a pattern, the code, and then the side files.
void add_encoded(std::string_view encoded, std::vector<PythonImporter>& importers) {
  if (encoded.empty()) return;
  for (const auto& row : wire::decode<std::vector<std::vector<std::string>>>(encoded)) {
    wire::expect(row.size() >= 3);
    importers.push_back({.name = row[0],
                         .revision = users_revision,
                         .title = row[0],
                         .description = fmt::format("a folder of {} for the importer {}", row[1], row[0]),
                         .pattern = row[1],
                         .side_files = {row.begin() + 3, row.end()},
                         .code = row[2]});
  }
}

}  // namespace

std::vector<PythonImporter> built_in_python_importers() {
  std::vector<PythonImporter> importers;
  static const auto table = nlohmann::ordered_json::parse(table_text);
  for (const auto& [name, row] : table.items()) {
    importers.push_back({.name = name,
                         .revision = row.at("revision"),
                         .title = row.at("title"),
                         .description = row.at("description"),
                         .pattern = row.at("pattern"),
                         .files = row.at("files"),
                         .side_files = row.at("side_files"),
                         .shards_a_part = row.at("shards_a_part"),
                         .shares_maps = row.at("shares_maps"),
                         .module = row.at("module"),
                         .install = row.at("install")});
  }
  return importers;
}

std::vector<PythonImporter> users_importers(const PrepareRequest& request) {
  std::vector<PythonImporter> importers;
  add_encoded(request.importers, importers);
  if (const char* modules = std::getenv("RASTERFEED_IMPORTERS"); modules != nullptr && *modules != '\0') {
    // One process opens all sources of a list, and starting Python for each would take minutes.
    static std::map<std::string, std::string> found_by;
    if (!found_by.contains(request.python)) {
      PythonPool python(request, {"_serve", "loads your importers", 1, {"find", modules}});
      found_by.emplace(request.python, python.first_answer(fmt::format("RASTERFEED_IMPORTERS={}", modules)));
    }
    add_encoded(found_by.at(request.python), importers);
  }
  return importers;
}

}  // namespace rasterfeed
