#include "producer/sources/prepared/manifest.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "common/base/fail.h"
#include "common/store/store.h"

namespace rasterfeed {
namespace {

using nlohmann::json;

constexpr const char* dataset_format = "rasterfeed dataset";
constexpr int dataset_version = 1;
constexpr std::size_t most_manifest_bytes = 1 << 26;

/// Many readers of JSON round a number of 64 bits.
std::string as_hex(std::uint64_t number) { return fmt::format("{:016x}", number); }

[[noreturn]] void refuse_manifest(const fs::path& file, std::string_view why) {
  throw Damaged(one_line(fmt::format(
      "{}: the prepared dataset is damaged or half-copied ({}); copy it again, or repeat `rasterfeed prepare --out`",
      file.string(), why)));
}

Manifest parse_manifest(const fs::path& file, const json& root) {
  const auto from_hex = [&file](const std::string& text) {
    std::uint64_t number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number, 16);
    if (as_hex(number) != text) refuse_manifest(file, "a hash in it is no hash");
    return number;
  };
  if (root.at("format") != dataset_format) refuse_manifest(file, "it is of another format");
  if (const int version = root.at("version"); version != dataset_version) {
    fail_input("{}: the dataset has format version {}, and this rasterfeed reads {}; upgrade rasterfeed", file.string(),
               version, dataset_version);
  }
  const json& shards = root.at("shards");
  Manifest manifest{.source = root.at("source"),
                    .importer = root.at("importer"),
                    .revision = root.at("revision"),
                    .data_id = from_hex(root.at("data_id")),
                    .has_nominal_rate = root.at("nominal_rate"),
                    .shards = {shards.at("split"), shards.at("total"), shards.at("numbers")},
                    .skipped_prefix = root.at("skipped_prefix"),
                    .stores = root.at("stores"),
                    .files = {}};
  for (const auto& [name, listed] : root.at("files").items()) {
    if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos) {
      refuse_manifest(file, "it lists a path in place of a file's name");
    }
    manifest.files[name] = {listed.at("bytes"), from_hex(listed.at("digest"))};
  }
  const auto is_listed = [&manifest](const auto& store) { return manifest.files.contains(store.second); };
  if (!manifest.stores.contains(std::string(Scenes::kind)) || !std::ranges::all_of(manifest.stores, is_listed)) {
    refuse_manifest(file, "its stores are not among its files");
  }
  return manifest;
}

}  // namespace

std::string Manifest::text() const {
  json root = {{"format", dataset_format},
               {"version", dataset_version},
               {"source", source},
               {"importer", importer},
               {"revision", revision},
               {"data_id", as_hex(data_id)},
               {"nominal_rate", has_nominal_rate},
               {"shards", {{"split", shards.split}, {"total", shards.total}, {"numbers", shards.numbers}}},
               {"skipped_prefix", skipped_prefix},
               {"stores", stores}};
  for (const auto& [name, listed] : files) {
    root["files"][name] = {{"bytes", listed.bytes}, {"digest", as_hex(listed.digest)}};
  }
  return root.dump(1, ' ', false, json::error_handler_t::replace) + '\n';
}

std::string name_of_mask(double threshold) { return fmt::format("mask {}", threshold); }

Manifest read_manifest(const fs::path& file) try {
  if (!path_exists(file)) refuse_manifest(file, "this file, which is written last, is missing");
  constexpr int most_nesting = 16;
  const auto limit_nesting = [&file](int depth, json::parse_event_t, json&) {
    if (depth > most_nesting) refuse_manifest(file, "it is nested too deeply");
    return true;
  };
  return parse_manifest(file, json::parse(read_file(file, most_manifest_bytes), limit_nesting));
} catch (const json::exception&) {
  refuse_manifest(file, "it is cut, or lacks a value");
}

}  // namespace rasterfeed
