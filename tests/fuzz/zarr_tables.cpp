// A whole zarr, into a store. The parts are each table's .zarray and its one chunk.
#include "producer/sources/lyft/lyft_scenes.h"
#include "producer/sources/store/folder_writer.h"
#include "tests/fuzz/read_scenes.h"
#include "tests/fuzz/small_zarr.h"

namespace rasterfeed::fuzz {

std::vector<std::string> seeds() {
  std::vector<std::string> inputs;
  for (const char* compressor : {"none", "lz4"}) {
    const fs::path zarr = write_small_zarr(compressor);
    std::vector<std::string> parts;
    for (const char* table : lyft_tables) {
      parts.push_back(compact_json(zarr / table / ".zarray"));
      parts.push_back(read_file(zarr / table / "0", 1 << 20));
    }
    inputs.push_back(join_parts(parts));
  }
  return inputs;
}

void read(std::string_view input) {
  const std::vector<std::string_view> parts = split_parts(input);
  if (parts.size() != 2 * lyft_tables.size()) return;
  static const fs::path zarr = write_small_zarr("none");
  static const fs::path store = scratch("store");
  for (std::size_t i = 0; i < parts.size(); ++i) {
    write_file(zarr / lyft_tables[i / 2] / (i % 2 == 0 ? ".zarray" : "0"), parts[i]);
  }
  FolderWriter writer(store, Scenes::kind, "");
  convert_lyft_scenes(zarr, writer);
  writer.finish();
  try {
    read_scenes(store);
  } catch (const Error& error) {
    require(error.kind() == ErrorKind::input, "a zarr that is accepted gives a sound store");
  }
}

}  // namespace rasterfeed::fuzz
