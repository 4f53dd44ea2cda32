#include "producer/sources/lyft/lyft_map.h"

#include <numbers>

#include "common/base/limits.h"
#include "common/base/matrix.h"
#include "common/os/archive.h"
#include "common/store/satellite_image.h"
#include "producer/sources/formats/png_reader.h"
#include "producer/sources/formats/protobuf_fields.h"
#include "producer/sources/lyft/lyft_map_reader.h"
#include "producer/sources/store/json_file.h"
#include "producer/sources/store/progress.h"
#include "producer/sources/store/store_rows.h"

// The order of every operation here is l5kit's: points that are a nanometre off change some images.
namespace rasterfeed {
namespace {

using Point3 = std::array<double, 3>;
using Line = std::vector<Point3>;

constexpr double most_metres = 1e9;

/// The matrix under that key, or nothing unless it has four rows of four numbers.
std::optional<Matrix<4>> matrix_in(const nlohmann::json& root, const char* key) try {
  const auto rows = root.at(key).get<std::vector<std::vector<double>>>();
  Matrix<4> matrix{};
  for (std::size_t i = 0; i < 4; ++i) {
    if (rows.size() != 4 || rows[i].size() != 4) return std::nullopt;
    std::ranges::copy(rows[i], matrix[i].begin());
  }
  return matrix;
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

Matrix<4> read_matrix(const nlohmann::json& root, const char* key, const fs::path& meta) {
  const auto matrix = matrix_in(root, key);
  if (!matrix) fail_input("{}: {} must be a 4 x 4 matrix; use the dataset's own meta.json", meta.string(), key);
  return *matrix;
}

Matrix<4> read_world_from_ecef(const fs::path& meta) {
  const Matrix<4> matrix = inverse(matrix_in(read_json(meta), "world_to_ecef").value_or(Matrix<4>{}));
  for (const auto& row : matrix) {
    if (!std::isfinite(row[0] + row[1] + row[2] + row[3])) {
      fail_input("{}: world_to_ecef must be an invertible 4 x 4 matrix; use the dataset's own meta.json",
                 meta.string());
    }
  }
  return matrix;
}

Line to_world(const MapElement& element, const Deltas& deltas, const Matrix<4>& world_from_ecef) {
  constexpr double a = 6378137;  // WGS 84.
  constexpr double b = 6356752.31424518;
  const double latitude = element.latitude_e7 / 1e7 * (std::numbers::pi / 180);
  const double longitude = element.longitude_e7 / 1e7 * (std::numbers::pi / 180);
  const double cos_lat = std::cos(latitude);
  const double sin_lat = std::sin(latitude);
  const double cos_lon = std::cos(longitude);
  const double sin_lon = std::sin(longitude);
  const double radius = a * a / std::hypot(a * cos_lat, b * sin_lat);
  Line line;
  double east = 0;
  double north = 0;
  double up = 0;
  for (std::size_t i = 0; i < deltas.cm[0].size(); ++i) {
    east += deltas.cm[0][i] / 100.0;
    north += deltas.cm[1][i] / 100.0;
    up += deltas.cm[2][i] / 100.0;
    const double outward = cos_lat * up - sin_lat * north;
    const double x = radius * cos_lat * cos_lon + (cos_lon * outward - sin_lon * east);
    const double y = radius * cos_lat * sin_lon + (sin_lon * outward + cos_lon * east);
    const double z = radius * ((b / a) * (b / a)) * sin_lat + (sin_lat * up + cos_lat * north);
    Point3& point = line.emplace_back();
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const auto& row = world_from_ecef[axis];
      point[axis] = ((row[0] * x + row[1] * y) + row[2] * z) + row[3];
    }
  }
  return line;
}

Line resample(const Line& line) {
  std::vector<double> distance{0};
  for (std::size_t j = 1; j < line.size(); ++j) {
    const auto step = [&](int axis) { return line[j][axis] - line[j - 1][axis]; };
    distance.push_back(distance.back() + std::sqrt((step(0) * step(0) + step(1) * step(1)) + step(2) * step(2)));
  }
  Line even(boundary_points, line.back());
  for (std::size_t i = 0; i + 1 < boundary_points; ++i) {
    const double along = static_cast<double>(i) * (distance.back() / (boundary_points - 1));
    const std::size_t j = std::ranges::upper_bound(distance, along) - distance.begin() - 1;
    for (std::size_t axis = 0; axis < 3 && j + 1 < line.size(); ++axis) {
      const double slope = (line[j + 1][axis] - line[j][axis]) / (distance[j + 1] - distance[j]);
      even[i][axis] = slope * (along - distance[j]) + line[j][axis];
    }
  }
  return even;
}

Bounds bounds_of(const Line& first, const Line& second) {
  Bounds bounds = empty_bounds;
  for (const auto& [x, y, z] : first) grow(bounds, x, y);
  for (const auto& [x, y, z] : second) grow(bounds, x, y);
  return bounds;
}

void check_points(const fs::path& map, const MapElement& element, const Deltas& deltas, std::size_t most) {
  if (std::abs(element.latitude_e7 / 1e7) > 90) {
    fail_input("{}: element '{}' has a geo_frame at latitude {}; download or unpack the map again", map.string(),
               element.id.substr(0, 60), element.latitude_e7 / 1e7);
  }
  const auto& [x, y, z] = deltas.cm;
  if (x.empty() || x.size() > most || y.size() != x.size() || z.size() != x.size()) {
    fail_input("{}: element '{}' has {}, {} and {} deltas for x, y and z; give it 1 to {} of each", map.string(),
               element.id.substr(0, 60), x.size(), y.size(), z.size(), most);
  }
}

/// The map's file, parsed. Its elements point into its bytes.
class LyftMap {
 public:
  LyftMap(const fs::path& map, const fs::path& meta) : map_(map), meta_(meta) {
    refuse_if_archived(map);
    world_from_ecef_ = read_world_from_ecef(meta);
    bytes_ = read_file(map, limits::map_bytes);
    elements = parse_lyft_map(bytes_, map.string());
    for (const MapElement& element : elements) by_id[element.id] = &element;
  }
  LyftMap(const LyftMap&) = delete;

  /// The element that is drawn for a listed lane or crosswalk, checked. l5kit looks every element up by its id. If two
  /// share an id, it therefore draws the later one twice.
  const MapElement& drawn_for(const MapElement& listed) {
    const MapElement& element = *by_id.at(listed.id);
    if (element.shape != listed.shape) {
      fail_input("{}: two elements of different kinds have the id '{}'; rename one", map_.string(),
                 listed.id.substr(0, 60));
    }
    const bool is_lane = element.shape == ShapeKind::lane;
    check_points(map_, element, element.left, is_lane ? limits::map_points : limits::points_a_shape);
    if (is_lane) check_points(map_, element, element.right, limits::map_points);
    count_points(element.left.cm[0].size() + element.right.cm[0].size() + element.controls.size());
    return element;
  }

  void count_points(std::size_t more) {
    points_ += more;
    if (points_ <= limits::map_points) return;
    fail_input("{}: the map is past the limit of {} points and traffic controls; split it", map_.string(),
               limits::map_points);
  }

  Line line_of(const MapElement& element, const Deltas& deltas) const {
    Line line = to_world(element, deltas, world_from_ecef_);
    for (const auto& [x, y, z] : line) {
      if (std::abs(x) + std::abs(y) < most_metres) continue;
      fail_input("{}: world_to_ecef puts element '{}' of {} at ({}, {}); use the dataset's own meta.json",
                 meta_.string(), element.id.substr(0, 60), map_.filename().string(), x, y);
    }
    return line;
  }

  /// Adds a lane's controls to the faces of `rows`, and returns their number.
  template <typename Rows>
  std::uint64_t add_faces(const MapElement& element, Rows& rows) const {
    for (const std::string_view id : element.controls) {
      const auto control = by_id.find(id);
      rows.face_id.push_back(face_number(id));
      rows.face_colour.push_back(control == by_id.end() ? FaceColour::none : control->second->colour);
    }
    return element.controls.size();
  }

  std::vector<MapElement> elements;
  ElementsById by_id;

 private:
  fs::path map_, meta_;
  Matrix<4> world_from_ecef_;
  std::string bytes_;
  std::size_t points_ = 0;
};

FeaturePart part_of_line(PartRole role, const Line& line) {
  FeaturePart part{role};
  for (const auto& [x, y, z] : line) {
    part.points.push_back({x, y});
    part.z.push_back(z);
  }
  return part;
}

/// The points of a traffic control that is not drawn. If they are invalid it has none, so that the map still opens.
std::vector<FeaturePart> parts_of_control(LyftMap& map, MapElement control, FeatureKind kind) {
  protobuf::read_optional([&control] { read_control_points(control.body, control); });
  const auto& [x, y, z] = control.left.cm;
  if (x.empty() || y.size() != x.size() || z.size() != x.size()) return {};
  map.count_points(x.size());
  const bool is_line = x.size() < 3 || kind == FeatureKind::stop_line;
  return {part_of_line(is_line ? PartRole::line : PartRole::outline, map.line_of(control, control.left))};
}

}  // namespace

void convert_lyft_map(const fs::path& map_file, const fs::path& meta, ColumnWriter& writer) {
  LyftMap map(map_file, meta);
  MapRows rows;
  for (const MapElement& listed : map.elements) {
    if (!listed.shape) continue;
    const MapElement& element = map.drawn_for(listed);
    Line outline = map.line_of(element, element.left);
    const Line right = map.line_of(element, element.right);
    rows.shape_kind.push_back(*element.shape);
    rows.shape_bounds.push_back(bounds_of(outline, right));
    if (element.shape == ShapeKind::lane) {
      outline = resample(outline);
      const Line even = resample(right);
      outline.insert(outline.end(), even.rbegin(), even.rend());
    }
    rows.shape_points.push_back(outline.size());
    for (const auto& [x, y, z] : outline) {
      rows.point_x.push_back(x);
      rows.point_y.push_back(y);
    }
    rows.shape_faces.push_back(map.add_faces(element, rows));
  }
  rows.map_shapes.push_back(rows.shape_kind.size());
  rows.append_to(writer);
}

void convert_lyft_features(const fs::path& map_file, const fs::path& meta, ColumnWriter& writer) {
  LyftMap map(map_file, meta);
  std::vector<MapFeature> features;
  std::vector<const MapElement*> sources;
  for (const MapElement& listed : map.elements) {
    if (!listed.shape && listed.type != ElementType::traffic_control) continue;
    const MapElement& element = listed.shape ? map.drawn_for(listed) : listed;
    sources.push_back(&element);
    MapFeature& feature = features.emplace_back(read_lyft_feature(element, map.by_id));
    const auto part = [&](PartRole role, const Deltas& deltas) {
      return part_of_line(role, map.line_of(element, deltas));
    };
    if (element.shape == ShapeKind::lane) {
      feature.parts = {part(PartRole::left, element.left), part(PartRole::right, element.right)};
    } else if (element.shape) {
      feature.parts = {part(PartRole::outline, element.left)};
    } else {
      feature.parts = parts_of_control(map, element, feature.feature.kind);
    }
  }
  FeatureRows rows(features);
  for (std::uint32_t feature = 0; feature < sources.size(); ++feature) {
    if (sources[feature]->shape) rows.shape_feature.push_back(feature);
    rows.feature_faces.push_back(map.add_faces(*sources[feature], rows));
  }
  rows.append_to(writer);
}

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
