#include "producer/sources/lyft_photo.h"

#include "common/store/photo.h"
#include "producer/matrix.h"
#include "producer/sources/json_file.h"
#include "producer/sources/png_reader.h"
#include "producer/sources/progress.h"
#include "producer/sources/shelf.h"

namespace rasterfeed {
namespace {

Matrix<4> read_matrix(const nlohmann::json& root, const char* key, const fs::path& meta) {
  std::vector<std::vector<double>> rows;
  try {
    rows = root.at(key).get<decltype(rows)>();
  } catch (const nlohmann::json::exception&) {
    rows = {};
  }
  Matrix<4> matrix{};
  for (std::size_t i = 0; i < 4; ++i) {
    if (rows.size() != 4 || rows[i].size() != 4) {
      fail_input("{}: {} must be a 4 x 4 matrix; use the dataset's own meta.json", meta.string(), key);
    }
    std::ranges::copy(rows[i], matrix[i].begin());
  }
  return matrix;
}

void convert_photo(const fs::path& photo, const fs::path& meta, ColumnWriter& writer) {
  const nlohmann::json root = read_json(meta);
  const Matrix<4> matrix = product(read_matrix(root, "ecef_to_aerial", meta), read_matrix(root, "world_to_ecef", meta));
  for (const int axis : {0, 1}) {
    const double length = std::hypot(matrix[axis][0], matrix[axis][1], matrix[axis][2]);
    if (!(length > 0 && std::isfinite(length + matrix[axis][3]))) {
      fail_input("{}: ecef_to_aerial does not place the world on the photograph; use the dataset's own meta.json",
                 meta.string());
    }
  }
  PngReader reader(photo);
  writer.append("photo_head", std::vector{PhotoHead{reader.rows(), reader.columns(), {matrix[0], matrix[1]}}});
  Progress progress("decoding the photograph", reader.rows());
  for (std::uint64_t row = 0; row < reader.rows(); ++row) {
    stop_if_abandoned();
    writer.append("pixel", reader.next_row());
    progress.reach(row + 1);
  }
}

}  // namespace

std::string prepare_photo(const PrepareRequest& request) {
  open_for_reading(request.photo);
  open_for_reading(request.meta);
  const fs::path photo = resolved(request.photo);
  const fs::path meta = resolved(request.meta);
  const Shelf shelf(request.cache, photo, photo.string() + '\n' + meta.string(),
                    stamp_of_file(photo, "photo") + stamp_of_file(meta, "meta"));
  return shelf.find_or_build<Photo>("photo", [&](ColumnWriter& writer) { convert_photo(photo, meta, writer); });
}

}  // namespace rasterfeed
