#include "producer/sources/lyft/lyft_satellite.h"

#include "common/store/satellite_image.h"
#include "producer/sources/formats/json_matrix.h"
#include "producer/sources/formats/png_reader.h"
#include "producer/sources/store/progress.h"

namespace rasterfeed {
namespace {

Matrix<4> read_matrix(const nlohmann::json& root, const char* key, const fs::path& meta) {
  const auto matrix = matrix_in(root, key);
  if (!matrix) fail_input("{}: {} must be a 4 x 4 matrix; use the dataset's own meta.json", meta.string(), key);
  return *matrix;
}

}  // namespace

void convert_lyft_satellite(const fs::path& satellite, const fs::path& meta, ColumnWriter& writer) {
  const nlohmann::json root = read_json(meta);
  const Matrix<4> matrix = product(read_matrix(root, "ecef_to_aerial", meta), read_matrix(root, "world_to_ecef", meta));
  for (const int axis : {0, 1}) {
    const double length = std::hypot(matrix[axis][0], matrix[axis][1], matrix[axis][2]);
    if (!(length > 0 && std::isfinite(length + matrix[axis][3]))) {
      fail_input("{}: ecef_to_aerial does not place the world on the satellite image; use the dataset's own meta.json",
                 meta.string());
    }
  }
  PngReader reader(satellite);
  writer.append("photo_head", std::vector{SatelliteHead{reader.rows(), reader.columns(), {matrix[0], matrix[1]}}});
  ProgressBar progress("decoding the satellite image", reader.rows());
  for (std::uint64_t row = 0; row < reader.rows(); ++row) {
    note_progress();
    writer.append("pixel", reader.next_row());
    progress.reach(row + 1);
  }
}

}  // namespace rasterfeed
