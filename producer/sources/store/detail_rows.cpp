#include "producer/sources/store/detail_rows.h"

#include "common/base/wire.h"

namespace rasterfeed {

// Appending no rows creates every column, so that even a store without attributes has them all.
DetailsWriter::DetailsWriter(ColumnWriter& writer, bool with_z) : writer_(writer), with_z_(with_z) {
  append({});
  writer_.append_texts("attribute_name", {});
  writer_.append("attribute_kind", std::vector<AttributeKind>());
  writer_.append_texts("attribute_word", {});
  writer_.append("block_attribute", std::vector<std::uint32_t>());
  writer_.append_runs("block_values", {});
  writer_.append("value", std::vector<std::int64_t>());
}

void DetailsWriter::append(const DetailRows& rows) {
  writer_.append("agent_velocity", rows.agent_velocity);
  if (with_z_) writer_.append("agent_z", rows.agent_z);
  writer_.append("track_detail", rows.track_detail);
  writer_.append_texts("track_type", rows.track_type);
  writer_.append_runs("scene_raw_states", rows.scene_raw_states);
  writer_.append("raw_state", rows.raw_state);
  writer_.append_runs("scene_lights", rows.scene_lights);
  writer_.append("light", rows.light);
  writer_.append_texts("light_id", rows.light_id);
  writer_.append_runs("frame_signals", rows.frame_signals);
  writer_.append("signal", rows.signal);
  writer_.append_runs("scene_blocks", rows.scene_blocks);
  for (const AttributeBlock& block : rows.blocks) append_block(block);
}

void DetailsWriter::append_block(const AttributeBlock& block) {
  const auto [attribute, is_new] = attributes_.try_emplace(wire::encode(block.kind) + block.name, attributes_.size());
  if (is_new) {
    writer_.append_texts("attribute_name", {block.name});
    writer_.append("attribute_kind", std::vector{block.kind});
  }
  std::vector<std::int64_t> values = block.values;
  if (block.kind.type == AttributeType::text) {
    std::vector<std::int64_t> stored;
    for (const std::string& text : block.words) {
      const auto [word, is_new_word] = words_.try_emplace(text, words_.size());
      if (is_new_word) writer_.append_texts("attribute_word", {text});
      stored.push_back(word->second);
    }
    for (std::int64_t& value : values) value = value >= 0 && value < std::ssize(stored) ? stored[value] : no_value;
  }
  writer_.append("block_attribute", std::vector{attribute->second});
  writer_.append_runs("block_values", {values.size()});
  writer_.append("value", values);
}

}  // namespace rasterfeed
