// A map, into a store. The parts are meta.json and semantic_map.pb.
#include <cmath>

#include "common/store/features.h"
#include "demo/map_writer.h"
#include "producer/sources/lyft/lyft_map.h"
#include "producer/sources/store/folder_writer.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/small_zarr.h"

namespace rasterfeed::fuzz {

std::vector<std::string> seeds() {
  const fs::path data = scratch("seed");
  demo::write_map(data, {{{"lane",
                           {{0, 4, 0}, {9, 4, 0}, {30, 5, 1}},
                           {{0, -4, 0}, {30, -4, 0}},
                           {"red", "light"},
                           {"lane"},
                           "lane",
                           "",
                           demo::Marking::curb,
                           demo::Marking::none,
                           9}},
                         {{"walk", {{10, 8, 0}, {20, 8, 0}, {20, 12, 0}}}},
                         {{"red", demo::Colour::red}},
                         {{"light", {"red"}}}});
  return {join_parts({compact_json(data / "meta.json"), read_file(data / "semantic_map/semantic_map.pb", 1 << 20)})};
}

void read(std::string_view input) {
  const std::vector<std::string_view> parts = split_parts(input);
  if (parts.size() != 2) return;
  static const fs::path data = scratch("data");
  static const fs::path store = scratch("store");
  write_file(data / "meta.json", parts[0]);
  write_file(data / "map.pb", parts[1]);
  FolderWriter writer(store, Maps::kind, "");
  convert_lyft_map(data / "map.pb", data / "meta.json", writer);
  writer.finish();

  const Maps maps(store);
  require(maps.shape_points.total() == maps.point_x.size(), "the shapes own all points");
  for (const Bounds& bounds : maps.shape_bounds.all()) {
    require(std::isfinite(bounds.min_x + bounds.min_y + bounds.max_x + bounds.max_y), "bounds are finite");
  }
  for (const double x : maps.point_x.all()) require(std::isfinite(x), "points are finite");
  std::vector<std::uint32_t> near;
  items_near(maps.shape_bounds.all(), BuiltGrid(maps.shape_bounds.all()).view(), {0, 0}, 80, near);

  static const fs::path features_store = scratch("features");
  FolderWriter features_writer(features_store, Features::kind, "");
  convert_lyft_features(data / "map.pb", data / "meta.json", features_writer);
  features_writer.finish();
  const Features features(features_store);
  require(features.shape_feature.size() == maps.shape_kind.size(), "each shape has a feature");
  require(features.part_points.total() == features.point_z.size(), "the parts own all points");
}

}  // namespace rasterfeed::fuzz
