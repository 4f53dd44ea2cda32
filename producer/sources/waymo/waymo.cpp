#include "producer/sources/waymo/waymo.h"

#include "producer/sources/formats/tfrecord.h"
#include "producer/sources/store/in_order.h"
#include "producer/sources/waymo/shards.h"
#include "producer/sources/waymo/waymo_scenario.h"

namespace rasterfeed {
namespace {

[[noreturn]] void refuse_product(const fs::path& path, std::string_view product) {
  fail_input(
      "{}: this is {}, which is the wrong download; fetch Waymo Open Motion's Scenario form, from the bucket's "
      "folder uncompressed/scenario/",
      path.string(), product);
}

/// A shard whose first records are intact, but are no scenarios, is the wrong download. Fetching it again or skipping
/// it cannot help. A record that is not intact is left for the import to report.
void refuse_other_products(const fs::path& shard) {
  constexpr int most_records = 3;
  std::optional<std::string_view> first_product;
  std::error_code ignored;
  const std::uint64_t size = fs::file_size(shard, ignored);
  std::uint64_t start = 0;
  for (int i = 0; i < most_records && start < size; ++i) {
    std::string record;
    try {
      record = tfrecord::read(shard, start);
    } catch (const Error&) {
      break;
    }
    const std::optional<std::string_view> product = other_waymo_product(record);
    if (!product) return;
    if (!first_product) first_product = product;
    start += record.size() + tfrecord::framing_bytes;
  }
  if (first_product) refuse_product(shard, *first_product);
}

Scenario read_record(const fs::path& shard, std::uint64_t start, bool lossless) {
  return parse_waymo_scenario(tfrecord::read(shard, start), lossless);
}

ScenarioReader list_records(const SourceFiles& files) {
  const auto list = [&files](std::size_t shard) {
    refuse_other_products(files.path_of(shard));
    std::vector<ScenarioPlace> places;
    for (const std::uint64_t start : tfrecord::list(files.path_of(shard)))
      places.push_back({shard, places.size(), start});
    return places;
  };
  std::vector<ScenarioPlace> all;
  make_in_order("listing records", files.shards.size(), list, [&all](const std::vector<ScenarioPlace>& places) {
    all.insert(all.end(), places.begin(), places.end());
  });
  return {std::move(all), read_record};
}

}  // namespace

bool is_waymo(const fs::path& path) { return !find_shards(path).shards.empty(); }

PrepareReply open_waymo(const ImportJob& job) {
  refuse_satellite(job);
  // A link to a shard may lead to a file with any name, so the shards are found by the user's path.
  SourceFiles files = find_shards(job.request.source);
  if (files.shards.empty()) fail_input("{}: its TFRecords have gone; check the path", job.request.source);
  if (files.source == files.path_of(0)) open_for_reading(files.source);
  files.root = resolved(files.root);
  files.source = job.source;
  // This comes first, because splitting a folder is the wrong advice for another product's files.
  refuse_other_products(files.path_of(0));
  require_one_split(files);
  ShardSet numbered = count_shards(files, job.request.skip_broken != 0);
  const SourceIdentity data(job.request, std::move(files));
  PrepareReply reply = import_scenarios(job, data, [&data] { return list_records(data.files()); });
  reply.has_nominal_rate = 1;
  reply.shards = std::move(numbered);
  return reply;
}

void refuse_waymo_tables(const fs::path& folder) {
  const auto is_table = [](const std::string& name) { return name.ends_with(".parquet"); };
  for (const char* component : {"camera_box", "camera_image", "lidar", "lidar_box", "vehicle_pose"}) {
    for (const fs::path& place : {folder.parent_path(), folder, folder / "training", folder / "validation"}) {
      const bool is_beside = place == folder.parent_path() && folder.filename() != component;
      if (!is_beside && std::ranges::any_of(names_in(place / component), is_table)) {
        refuse_product(folder, "Waymo's Perception dataset");
      }
    }
  }
}

}  // namespace rasterfeed
