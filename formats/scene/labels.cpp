// Writes what the source calls a scene and its tracks, and how its benchmark marks them.
#include <algorithm>
#include <bit>
#include <string>

#include "formats/scene/chosen_agents.h"
#include "formats/scene/writers.h"
#include "producer/sample/world/store_reader.h"

namespace rasterfeed::scene {
namespace {

/// A text that is too long is cut between two of its UTF-8 characters.
void write_text(std::string_view text, std::uint8_t* to, std::size_t room) {
  std::size_t length = std::min(text.size(), room);
  while (length > 0 && length < text.size() && (static_cast<std::uint8_t>(text[length]) & 0xc0) == 0x80) --length;
  std::ranges::copy(text.substr(0, length), to);
}

}  // namespace

void write_origins(const Sample& sample) {
  const Keys& keys = sample.keys;
  const Record& record = sample.record;
  if (!record.has(keys.origins)) return;
  const SceneArrays& scene = sample.view.world.scene();
  const std::string number = std::to_string(scene.number);
  write_text(scene.id.empty() ? number : scene.id, record.values(keys.scenario_id), limits::name_bytes);
  std::ranges::copy(scene.host, record.values(keys.host));
  if (scene.reader != nullptr)
    write_text(scene.reader->word_of(scene.number, scene.details.attribute("dataset")),
               record.values(keys.dataset_name), word_bytes);
  double* coordinate = record.values(keys.map_origin);
  for (const char* name : {"map_center_x", "map_center_y", "map_center_z"}) {
    const auto [kind, values] = scene.details.attribute(name);
    const bool is_known = kind == AttributeKind{AttributeScope::scene, AttributeType::real} && !values.empty();
    *coordinate++ = is_known && values[0] != no_value ? std::bit_cast<double>(values[0]) : NAN;
  }
}

void write_track_labels(const Sample& sample, const ChosenAgents& chosen, std::size_t room) {
  const Keys& keys = sample.keys;
  const Record& record = sample.record;
  const SceneArrays& scene = sample.view.world.scene();
  const std::span<const ChosenAgent> agents = chosen.all();
  for (std::size_t row = 0; record.has(keys.track_names) && row < agents.size(); ++row) {
    const std::string_view name =
        scene.reader != nullptr ? scene.reader->track_name(scene.number, agents[row].track) : "";
    const std::string number = std::to_string(agents[row].id);
    write_text(name.empty() ? number : name, keys.names.in(record) + row * limits::name_bytes, limits::name_bytes);
  }
  if (!record.has(keys.track_labels)) return;
  std::fill_n(keys.categories.in(record), room, -1);
  double* const summaries = keys.track_summaries.in(record);
  std::fill_n(summaries, 2 * room, NAN);
  if (scene.reader == nullptr) return;
  for (std::size_t row = 0; row < agents.size(); ++row) {
    const std::uint32_t track = agents[row].track;
    write_text(scene.reader->track_type(scene.number, track), keys.types.in(record) + row * word_bytes, word_bytes);
    keys.categories.in(record)[row] = std::int64_t{scene.details.track(track).category};
    keys.of_interest.in(record)[row] = scene.details.track(track).of_interest != 0;
  }
  for (const auto& [track, moving_distance, valid_share] : scene.reader->recorded(scene.number).tracks) {
    if (track >= chosen.rows().size() || chosen.rows()[track] == ChosenAgents::no_row) continue;
    summaries[2 * std::size_t{chosen.rows()[track]}] = moving_distance;
    summaries[2 * std::size_t{chosen.rows()[track]} + 1] = valid_share;
  }
}

}  // namespace rasterfeed::scene
