#include "producer/sources/store/index_writer.h"

#include <set>

#include "common/base/fail.h"
#include "common/base/wire.h"
#include "common/store/details.h"
#include "common/store/part_list.h"
#include "producer/sources/store/progress.h"

namespace rasterfeed {
namespace {

/// Lists where each part's rows of one kind begin.
class PlaceWriter {
 public:
  /// The columns in `whole` are left out, because the index holds them itself.
  PlaceWriter(const IndexedParts& parts, std::string_view kind, std::set<std::string> whole)
      : source_(parts.source), kind_(kind), whole_(std::move(whole)) {}

  /// Unless it `has_rows`, the part adds none, because an earlier part has the same.
  void add(const ColumnFolder& part, bool has_rows = true) {
    std::vector<PartColumn> own;
    std::vector<PartPlace> sizes;
    for (const auto& [name, shape] : part.columns()) {
      if (whole_.contains(name)) continue;
      const std::uint32_t is_offsets = shape.is_offsets ? 1 : 0;
      own.push_back({fixed_name<48>(name), static_cast<std::uint32_t>(shape.row_bytes), is_offsets});
      sizes.push_back(has_rows ? PartPlace{shape.rows - is_offsets, shape.last_offset} : PartPlace{});
    }
    if (places_.empty()) {
      columns_ = own;
      places_.resize(own.size());
    }
    if (wire::encode(own) != wire::encode(columns_)) {
      fail_input("{}: different releases of rasterfeed have written its {}; give its paths as a list", source_, kind_);
    }
    for (const PartPlace size : sizes) {
      const PartPlace before = places_[places_.size() - columns_.size()];
      places_.push_back({before.first_row + size.first_row, before.base + size.base});
    }
  }

  void write(PackWriter& index) const {
    index.columns_of("parts").append(kind_ + "_column", columns_);
    index.columns_of("parts").append(kind_ + "_place", places_);
  }

 private:
  std::string source_;
  std::string kind_;
  std::set<std::string> whole_;
  std::vector<PartColumn> columns_;
  std::vector<PartPlace> places_;
};

/// Numbers the maps through all parts. Parts that have the same maps, as in a source on one city's map, share them.
class MapNumbers {
 public:
  /// Returns whether this part's maps are new.
  bool add(const Pack& part, std::string_view kind, std::uint64_t maps) {
    std::string hashes;
    for (const PackEntry& entry : part.entries()) {
      const std::string_view name = entry.name.view();
      if (name.starts_with(kind) && !name.ends_with("/scene_map")) hashes += wire::encode(entry.hash);
    }
    const auto [known, is_new] = first_maps_.try_emplace(std::move(hashes), count_);
    first_ = known->second;
    if (is_new) count_ += maps;
    return is_new;
  }

  /// The latest part's `scene_map`, counted through all parts.
  std::vector<std::uint32_t> renumbered(const Column<std::uint32_t>& scene_map) const {
    std::vector<std::uint32_t> numbers(scene_map.size());
    for (std::size_t scene = 0; scene < numbers.size(); ++scene) numbers[scene] = first_ + scene_map[scene];
    return numbers;
  }

 private:
  std::map<std::string, std::uint64_t> first_maps_;
  std::uint64_t count_ = 0;
  std::uint64_t first_ = 0;
};

/// Stores each attribute once, and numbers the attributes and the words through all parts.
class AttributeNumbers {
 public:
  explicit AttributeNumbers(ColumnWriter& whole) : whole_(whole) {
    whole_.append_texts("attribute_name", {});
    whole_.append("attribute_kind", std::vector<AttributeKind>());
  }

  void add(const Details& part) {
    std::vector<std::uint32_t> numbers;
    for (std::uint64_t own = 0; own < part.attribute_name.size(); ++own) {
      const AttributeKind kind = part.attribute_kind[own];
      const auto [known, is_new] = numbers_.try_emplace(wire::encode(kind) + part.attribute_name[own], numbers_.size());
      numbers.push_back(known->second);
      if (!is_new) continue;
      whole_.append_texts("attribute_name", {part.attribute_name[own]});
      whole_.append("attribute_kind", std::vector{kind});
    }
    std::vector<std::uint32_t> blocks(part.block_attribute.size());
    for (std::size_t block = 0; block < blocks.size(); ++block) blocks[block] = numbers.at(part.block_attribute[block]);
    whole_.append("block_attribute", blocks);
    whole_.append("scene_first_word", std::vector<std::uint64_t>(part.scene_blocks.size(), words_));
    words_ += part.attribute_word.size();
  }

 private:
  ColumnWriter& whole_;
  std::map<std::string, std::uint32_t> numbers_;
  std::uint64_t words_ = 0;
};

void list_part(const IndexedParts& parts, const Pack& part, bool is_first, PackWriter& index) {
  note_progress();
  ColumnWriter& list = index.columns_of("parts");
  if (is_first) list.append("folder", std::vector(parts.folder.begin(), parts.folder.end()));
  list.append("file", std::vector{PartFile{fixed_name<112>(part.file()->path().filename().string()), part.listed()}});
}

std::vector<std::uint64_t> lengths_in(const Offsets& offsets) {
  std::vector<std::uint64_t> lengths(offsets.size());
  for (std::size_t row = 0; row < lengths.size(); ++row) lengths[row] = offsets[row].size();
  return lengths;
}

std::vector<std::uint32_t> copy_of(const Column<std::uint32_t>& column) {
  std::vector<std::uint32_t> rows(column.size());
  for (std::size_t row = 0; row < rows.size(); ++row) rows[row] = column[row];
  return rows;
}

}  // namespace

void write_scene_index(const IndexedParts& parts, const NameShard& name_shard, PackWriter& index) {
  PlaceWriter scene_places(parts, Scenes::kind,
                           {"scene_frames", "scene_agents", "scene_tracks", "scene_map", "scene_present",
                            "scene_ego_track", "skipped_error", "skipped_error_text"});
  PlaceWriter map_places(parts, Maps::kind, {});
  MapNumbers map_numbers;
  ColumnWriter& whole = index.columns_of(Scenes::kind);
  whole.append_texts("skipped_error", {});
  for (std::size_t number = 0; number < parts.files.size(); ++number) {
    const fs::path& file = parts.files[number];
    const Pack part(file);
    const Scenes scenes(file);
    const ScenarioColumns columns(scenes.folder);
    const Maps maps(file);
    list_part(parts, part, number == 0, index);
    scene_places.add(scenes.folder);
    map_places.add(maps.folder, map_numbers.add(part, Maps::kind, maps.map_shapes.size()));
    whole.append_runs("scene_frames", lengths_in(scenes.scene_frames));
    whole.append_runs("scene_agents", lengths_in(scenes.scene_agents));
    whole.append_runs("scene_tracks", lengths_in(scenes.scene_tracks));
    whole.append("scene_map", map_numbers.renumbered(scenes.scene_map));
    whole.append("scene_present", copy_of(columns.scene_present));
    whole.append("scene_ego_track", copy_of(scenes.scene_ego_track.value()));
    if (columns.skipped_error.size() == 0) continue;
    const Column<std::uint32_t> shards(ColumnFolder(file, shards_kind).open<std::uint32_t>("skipped_shard"));
    for (std::uint64_t i = 0; i < columns.skipped_error.size(); ++i) {
      whole.append_texts("skipped_error", {name_shard(number, shards[i]) + columns.skipped_error[i]});
    }
  }
  scene_places.write(index);
  map_places.write(index);
}

void write_detail_index(const IndexedParts& parts, const std::vector<fs::path>& scenes, PackWriter& index) {
  PlaceWriter detail_places(parts, Details::kind,
                            {"attribute_name", "attribute_name_text", "attribute_kind", "block_attribute"});
  PlaceWriter feature_places(parts, Features::kind, {"scene_map"});
  MapNumbers map_numbers;
  AttributeNumbers attributes(index.columns_of(Details::kind));
  for (std::size_t number = 0; number < parts.files.size(); ++number) {
    const fs::path& file = parts.files[number];
    const Pack part(file);
    const Details details(file);
    const Features features(file);
    // The two files of a part may come from two readings of its shards, and their rows must lie beside each other.
    if (const Scenes beside(scenes[number]); beside.scene_frames.size() != details.scene_blocks.size() ||
                                             beside.agent_yaw.size() != details.agent_velocity.size()) {
      fail_system("{}: a second reading found other scenarios than its store has; run `rasterfeed cache --prune`",
                  parts.source);
    }
    list_part(parts, part, number == 0, index);
    detail_places.add(details.folder);
    feature_places.add(features.folder, map_numbers.add(part, Features::kind, features.map_features.size()));
    index.columns_of(Features::kind).append("scene_map", map_numbers.renumbered(features.scene_map.value()));
    attributes.add(details);
  }
  detail_places.write(index);
  feature_places.write(index);
}

}  // namespace rasterfeed
