#include "tests/fuzz/small_zarr.h"

#include "demo/zarr_writer.h"
#include "tests/fuzz/harness.h"

namespace rasterfeed::fuzz {

fs::path write_small_zarr(const std::string& compressor) {
  demo::Agent car{.centroid = {3, 4}, .extent = {4, 2, 1}, .track_id = 7};
  car.label_probabilities[demo::label::car] = 1;
  const demo::Frame frame{.agents = {car}, .faces = {{"face", "light", {1, 0, 0}}}};
  const std::array scenes = {demo::Scene{"a", {frame, frame}}, demo::Scene{"é", {frame}}};
  fs::path zarr = scratch("small.zarr");
  demo::write_zarr(zarr, scenes, {.chunk_rows = 3, .compressor = compressor});
  demo::write_agents_mask(zarr, "0.5", std::vector<std::array<std::uint32_t, 2>>{{0, 1}, {1, 0}, {0, 0}});
  return zarr;
}

std::string compact_json(const fs::path& file) {
  std::string text = read_file(file, 1 << 20);
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\n'; });
  return text;
}

}  // namespace rasterfeed::fuzz
