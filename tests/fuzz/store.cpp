// A store with one file replaced. The parts are its name and its bytes. After a name that ends in "+", the bytes are
// rows, and get right checksums and a right manifest, so that the search reaches what lies behind those.
#include "producer/sources/lyft/lyft_scenes.h"
#include "producer/sources/store/folder_writer.h"
#include "tests/fuzz/read_scenes.h"
#include "tests/fuzz/small_zarr.h"

namespace rasterfeed::fuzz {
namespace {

struct SoundStore {
  SoundStore() {
    FolderWriter writer(folder, Scenes::kind, "a.zarr");
    convert_lyft_scenes(write_small_zarr("none"), writer);
    writer.finish();
    for (const auto& entry : fs::directory_iterator(folder)) files[entry.path().filename()] = read_file(entry, 1 << 20);
  }

  fs::path folder = scratch("store");
  std::map<std::string, std::string, std::less<>> files;
};

const SoundStore& sound() {
  static const SoundStore store;
  return store;
}

void write_rows(const std::string& name, std::string_view rows) {
  std::string manifest = sound().files.at(manifest_name);
  const std::size_t entry = manifest.find('"' + name + '"');
  const std::size_t row_bytes = std::stoul(manifest.substr(manifest.find("\"row_bytes\":", entry) + 12));
  const std::size_t count = std::min(rows.size(), checksum_block_bytes) / row_bytes;
  const std::size_t count_at = manifest.find("\"rows\":", entry) + 7;
  manifest.replace(count_at, manifest.find('}', count_at) - count_at, std::to_string(count));
  write_file(sound().folder / manifest_name, manifest);

  std::string bytes(rows.substr(0, count * row_bytes));
  const std::uint64_t checksum = hash_bytes(bytes.data(), bytes.size());
  if (count > 0) bytes.append(reinterpret_cast<const char*>(&checksum), sizeof checksum);
  write_file(sound().folder / name, bytes);
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> inputs;
  for (const auto& [name, bytes] : sound().files) {
    inputs.push_back(join_parts({name, bytes}));
    if (name != manifest_name) inputs.push_back(join_parts({name + "+", bytes.substr(0, bytes.size() - 8)}));
  }
  return inputs;
}

void read(std::string_view input) {
  const std::vector<std::string_view> parts = split_parts(input);
  if (parts.size() != 2) return;
  const bool as_rows = parts[0].ends_with('+');
  const std::string name(parts[0].substr(0, parts[0].size() - (as_rows ? 1 : 0)));
  const auto& [folder, files] = sound();
  if (!files.contains(name) || (as_rows && name == manifest_name)) return;

  static std::string changed = manifest_name;
  for (const std::string& file : {std::exchange(changed, name), std::string(manifest_name)}) {
    write_file(folder / file, files.at(file));
  }
  fs::remove(folder / damage_mark_name);
  as_rows ? write_rows(name, parts[1]) : write_file(folder / name, parts[1]);
  read_scenes(folder);
}

}  // namespace rasterfeed::fuzz
