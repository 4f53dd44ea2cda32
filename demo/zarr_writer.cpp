#include "demo/zarr_writer.h"

#include <blosc.h>

#include <algorithm>
#include <bit>
#include <boost/nowide/utf/convert.hpp>
#include <nlohmann/json.hpp>

#include "common/base/fail.h"

namespace rasterfeed::demo {
namespace {

using nlohmann::json;

static_assert(std::endian::native == std::endian::little, "values are copied into little-endian dtypes");

struct Layout {
  const char* dtype;  // JSON
  std::size_t row_bytes;
  std::size_t chunk_rows;
  std::size_t columns = 0;  // 0 for a one-dimensional array of records
};

constexpr Layout kScenes{
    R"([["frame_index_interval", "<i8", [2]], ["host", "<U16"], ["start_time", "<i8"], ["end_time", "<i8"]])", 96,
    10'000};
constexpr Layout kFrames{R"([["timestamp", "<i8"], ["agent_index_interval", "<i8", [2]],
                             ["traffic_light_faces_index_interval", "<i8", [2]],
                             ["ego_translation", "<f8", [3]], ["ego_rotation", "<f8", [3, 3]]])",
                         136, 10'000};
constexpr Layout kAgents{R"([["centroid", "<f8", [2]], ["extent", "<f4", [3]], ["yaw", "<f4"],
                             ["velocity", "<f4", [2]], ["track_id", "<u8"], ["label_probabilities", "<f4", [17]]])",
                         116, 20'000};
constexpr Layout kFaces{
    R"([["face_id", "<U16"], ["traffic_light_id", "<U16"], ["traffic_light_face_status", "<f4", [3]]])", 140, 10'000};
constexpr Layout kMask{R"("<u4")", 8, 10'000, 2};

constexpr int kBloscLevel = 5;

void write_json(const fs::path& path, const json& value) { write_file(path, value.dump(4)); }

void write_group(const fs::path& folder) {
  make_folders(folder);
  write_json(folder / ".zgroup", {{"zarr_format", 2}});
}

json attributes() {
  json labels;
  for (const char* name :
       {"NOT_SET", "UNKNOWN", "DONTCARE", "CAR", "VAN", "TRAM", "BUS", "TRUCK", "EMERGENCY_VEHICLE", "OTHER_VEHICLE",
        "BICYCLE", "MOTORCYCLE", "CYCLIST", "MOTORCYCLIST", "PEDESTRIAN", "ANIMAL"}) {
    labels.push_back(fmt::format("PERCEPTION_LABEL_{}", name));
  }
  labels.push_back("AVRESEARCH_LABEL_DONTCARE");
  return {{"format_version", 2}, {"labels", labels}};
}

std::string base64_of_zeros(std::size_t bytes) {
  std::string text((bytes * 4 + 2) / 3, 'A');
  text.resize((bytes + 2) / 3 * 4, '=');
  return text;
}

/// UTF-8 as NumPy's "<U16".
std::array<char32_t, 16> wide(std::string_view text) {
  std::array<char32_t, 16> result{};
  const auto letters = boost::nowide::utf::convert_string<char32_t>(text.data(), text.data() + text.size());
  if (letters.size() > result.size()) fail_input("\"{}\" is longer than the 16 characters that the zarr holds", text);
  letters.copy(result.data(), result.size());
  return result;
}

/// One zarr array, written a chunk at a time.
class ArrayWriter {
 public:
  ArrayWriter(fs::path folder, const Layout& layout, const ZarrOptions& options)
      : folder_(std::move(folder)), layout_(layout), compressor_(options.compressor) {
    if (options.chunk_rows != 0) layout_.chunk_rows = options.chunk_rows;
    if (layout_.chunk_rows > BLOSC_MAX_BUFFERSIZE / layout_.row_bytes) {
      fail_input("a chunk of {} rows is too large", layout_.chunk_rows);
    }
    make_folders(folder_);
  }

  std::int64_t rows() const { return static_cast<std::int64_t>(rows_); }

  template <typename... Fields>
  void add_row(const Fields&... fields) {
    (chunk_.append(reinterpret_cast<const char*>(&fields), sizeof fields), ...);
    if (++rows_ % layout_.chunk_rows == 0) write_chunk();
  }

  void finish() {
    if (!chunk_.empty()) write_chunk();
    json header = {{"zarr_format", 2},
                   {"shape", json::array({rows_})},
                   {"chunks", json::array({layout_.chunk_rows})},
                   {"dtype", json::parse(layout_.dtype)},
                   {"fill_value", base64_of_zeros(layout_.row_bytes)},
                   {"order", "C"},
                   {"filters", nullptr},
                   {"compressor", nullptr}};
    if (layout_.columns != 0) {
      header["shape"].push_back(layout_.columns);
      header["chunks"].push_back(layout_.columns);
      header["fill_value"] = 0;
    }
    if (compressor_ != "none") {
      header["compressor"] = {
          {"id", "blosc"}, {"cname", compressor_}, {"clevel", kBloscLevel}, {"shuffle", 1}, {"blocksize", 0}};
    }
    write_json(folder_ / ".zarray", header);
  }

 private:
  void write_chunk() {
    chunk_.resize(layout_.chunk_rows * layout_.row_bytes);  // zarr stores the last chunk at full size too
    const auto name = fmt::format("{}{}", (rows_ - 1) / layout_.chunk_rows, layout_.columns != 0 ? ".0" : "");
    write_file(folder_ / name, compressor_ == "none" ? chunk_ : compressed());
    chunk_.clear();
  }

  std::string compressed() const {
    std::string packed(chunk_.size() + BLOSC_MAX_OVERHEAD, '\0');
    const std::size_t item_bytes = layout_.row_bytes / std::max<std::size_t>(layout_.columns, 1);
    const int bytes = blosc_compress_ctx(kBloscLevel, BLOSC_SHUFFLE, item_bytes, chunk_.size(), chunk_.data(),
                                         packed.data(), packed.size(), compressor_.c_str(), 0, 1);
    if (bytes <= 0) fail_system("blosc cannot compress a chunk of {} (code {})", folder_.string(), bytes);
    packed.resize(bytes);
    return packed;
  }

  fs::path folder_;
  Layout layout_;
  std::string compressor_;
  std::string chunk_;
  std::size_t rows_ = 0;
};

/// The index interval that `count` more rows will take.
std::array<std::int64_t, 2> next_rows(const ArrayWriter& array, std::size_t count) {
  return {array.rows(), array.rows() + static_cast<std::int64_t>(count)};
}

}  // namespace

void write_zarr(const fs::path& zarr, std::span<const Scene> scenes, const ZarrOptions& options) {
  if (options.compressor != "none" && blosc_compname_to_compcode(options.compressor.c_str()) < 0) {
    fail_input("unknown compressor \"{}\"; use none or one of {}", options.compressor, blosc_list_compressors());
  }
  write_group(zarr);
  write_json(zarr / ".zattrs", attributes());
  // l5kit would trust a mask that an earlier recording left here.
  std::error_code error;
  fs::remove_all(zarr / "agents_mask", error);
  if (error) fail_system("cannot remove the old masks of {}: {}", zarr.string(), error.message());

  ArrayWriter scene_rows(zarr / "scenes", kScenes, options);
  ArrayWriter frames(zarr / "frames", kFrames, options);
  ArrayWriter agents(zarr / "agents", kAgents, options);
  ArrayWriter faces(zarr / "traffic_light_faces", kFaces, options);
  for (const Scene& scene : scenes) {
    const std::int64_t start = scene.frames.empty() ? 0 : scene.frames.front().timestamp;
    const std::int64_t end = scene.frames.empty() ? 0 : scene.frames.back().timestamp;
    scene_rows.add_row(next_rows(frames, scene.frames.size()), wide(scene.host), start, end);
    for (const Frame& frame : scene.frames) {
      frames.add_row(frame.timestamp, next_rows(agents, frame.agents.size()), next_rows(faces, frame.faces.size()),
                     frame.ego_translation, frame.ego_rotation);
      for (const Agent& a : frame.agents) {
        agents.add_row(a.centroid, a.extent, a.yaw, a.velocity, a.track_id, a.label_probabilities);
      }
      for (const LightFace& f : frame.faces) faces.add_row(wide(f.face_id), wide(f.traffic_light_id), f.status);
    }
  }
  for (ArrayWriter* array : {&scene_rows, &frames, &agents, &faces}) array->finish();
}

void write_agents_mask(const fs::path& zarr, std::string_view threshold,
                       std::span<const std::array<std::uint32_t, 2>> mask) {
  write_group(zarr / "agents_mask");
  ArrayWriter array(zarr / "agents_mask" / threshold, kMask, {});
  for (const auto& row : mask) array.add_row(row);
  array.finish();
}

}  // namespace rasterfeed::demo
