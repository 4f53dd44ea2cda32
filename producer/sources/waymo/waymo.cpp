#include "producer/sources/waymo/waymo.h"

#include "producer/sources/formats/tfrecord.h"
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
  bool has_scenario = false;
  int records = 0;
  tfrecord::read_records(shard, [&](const tfrecord::Record& record) {
    std::optional<std::string_view> product;
    try {
      product = other_waymo_product(record.verified());
    } catch (const Error&) {
      return false;
    }
    has_scenario = !product;
    if (!first_product) first_product = product;
    return !has_scenario && ++records < most_records;
  });
  if (first_product && !has_scenario) refuse_product(shard, *first_product);
}

bool is_scenario(const tfrecord::Record& record) try {
  return !other_waymo_product(record.verified());
} catch (const Error&) {
  return false;
}

void read_shard(ShardPass& shard) {
  Hasher hasher;
  bool has_all_bytes = true;
  std::size_t number = 0;
  tfrecord::read_records(shard.path(), [&](tfrecord::Record read) {
    const auto record = std::make_shared<const tfrecord::Record>(std::move(read));
    hasher.add(record->framed());
    has_all_bytes &= !record->framed().empty();
    if (number == 0 && !is_scenario(*record)) refuse_other_products(shard.path());
    shard.run(number++, [record, lossless = shard.lossless()](ScenarioSink& sink) {
      sink.add(parse_waymo_scenario(record->verified(), lossless));
    });
    return true;
  });
  if (has_all_bytes) shard.set_hash(hasher.hash());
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
  files.shards_a_part = 1;
  ShardSet numbered;
  try {
    require_one_split(files);
    numbered = count_shards(files, job.request.skip_broken != 0);
  } catch (const Error&) {
    // Splitting a folder or finishing its download is the wrong advice for another product's files.
    refuse_other_products(files.path_of(0));
    throw;
  }
  PrepareReply reply = import_shards(job, files, read_shard);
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
