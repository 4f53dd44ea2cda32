// A prepared dataset with its index or one part replaced. The input is which of the two, and its bytes. Those get right
// checksums, and a part gets its place in the index, so that the search reaches what lies behind those checks.
#include <cstring>

#include "common/store/part_list.h"
#include "producer/sources/scenario/scenario_writer.h"
#include "producer/sources/store/index_writer.h"
#include "tests/fuzz/read_scenes.h"

namespace rasterfeed::fuzz {
namespace {

template <typename Value>
std::string bytes_of_value(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <typename Value>
Value value_at(const std::string& bytes, std::size_t at) {
  Value value;
  std::memcpy(&value, &bytes[at], sizeof value);
  return value;
}

/// Corrects the checksums of the chunks of one block, and the digest.
std::string with_right_checksums(std::string pack) {
  if (pack.size() < sizeof(PackEnd)) return pack;
  const std::size_t end = pack.size() - sizeof(PackEnd), digest_at = pack.size() - sizeof(PackEnd::digest);
  const std::uint64_t entries = value_at<PackEnd>(pack, end).entries;
  if (entries > end / sizeof(PackEntry)) return pack;
  const std::size_t list = end - entries * sizeof(PackEntry);
  const auto put_hash = [&pack](std::size_t begin, std::size_t stop) {
    pack.replace(stop, sizeof(std::uint64_t), bytes_of_value(hash_bytes(&pack[begin], stop - begin)));
  };
  for (std::size_t at = list; at < end; at += sizeof(PackEntry)) {
    const auto entry = value_at<PackEntry>(pack, at);
    const std::uint64_t bytes = entry.rows * entry.row_bytes;
    const bool fits =
        bytes <= checksum_block_bytes && entry.start < list && entry.start + with_checksums(bytes) <= list;
    if (bytes > 0 && fits) put_hash(entry.start, entry.start + bytes);
  }
  put_hash(list, digest_at);
  return pack;
}

std::string listing_of(const std::string& pack) {
  const std::uint64_t digest = pack.size() < 8 ? 0 : value_at<std::uint64_t>(pack, pack.size() - 8);
  return bytes_of_value(ListedPack{pack.size(), digest});
}

void write_part(const fs::path& file, const std::string& name) {
  const ScenarioTrack car{.name = "car",
                          .agent_class = AgentClass::car,
                          .role = TrackRole::scored,
                          .frames = {0, 1},
                          .states = {{0, 0, 0, 4, 2, 1}, {1, 0, 0, 4, 2, 1}}};
  PackWriter part(file);
  ScenarioWriter(part.columns_of(Scenes::kind), part.columns_of(Maps::kind), false)
      .append({{.name = name, .timestamps = {0, 100'000'000}, .ego_track = 0, .tracks = {car}}, {}});
  part.finish(false);
}

struct SoundDataset {
  SoundDataset() {
    make_folders(folder);
    write_file(folder.parent_path() / dataset_manifest_name, "");
    for (const char* name : {"part", "other"}) write_part(folder / name, name);
    PackWriter writer(folder / "index");
    write_scene_index({{folder / "part", folder / "other"}, "", ""}, {}, writer);
    writer.finish(false);
    index = read_file(folder / "index", 1 << 20);
    part = read_file(folder / "part", 1 << 20);
  }

  fs::path folder = scratch("dataset") / dataset_parts_folder;
  std::string index, part;
};

const SoundDataset& sound() {
  static const SoundDataset dataset;
  return dataset;
}

}  // namespace

std::vector<std::string> seeds() { return {join_parts({"index", sound().index}), join_parts({"part", sound().part})}; }

void read(std::string_view input) {
  const std::vector<std::string_view> fields = split_parts(input);
  if (fields.size() != 2) return;
  auto [folder, index, part] = sound();
  const std::string listing = listing_of(part);
  if (fields[0] == "index") {
    index = fields[1];
  } else {
    part = with_right_checksums(std::string(fields[1]));
    index.replace(index.find(listing), listing.size(), listing_of(part));
  }
  write_file(folder / "part", part);
  write_file(folder / "index", with_right_checksums(index));

  for (const char* name : {"part", "index"}) verify_pack(Pack(folder / name));
  Scenes(folder / "index").folder.require_parts();
  read_scenes(folder / "index");
  // This is how Python's tables read.
  for (const std::string_view kind : {Scenes::kind, Maps::kind}) {
    const ColumnFolder store(folder / "index", kind);
    for (const auto& [name, shape] : store.columns()) {
      const ColumnBytes column = store.open(name, shape.row_bytes);
      std::vector<std::byte> scratch;
      const std::span<const std::byte> bytes = column.joined(0, column.size(), scratch);
      hash_bytes(bytes.data(), bytes.size());
    }
  }
}

}  // namespace rasterfeed::fuzz
