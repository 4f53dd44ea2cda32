#pragma once

#include <unordered_map>

#include "common/store/details.h"
#include "producer/sources/store/column_writer.h"

namespace rasterfeed {

/// One attribute's values in one scene.
struct AttributeBlock {
  std::string name;
  AttributeKind kind;
  std::vector<std::int64_t> values;
  std::vector<std::string> words;  ///< For a text, the values are places in this list.
};

/// An agent row of Lyft's whose labels are not a single 1, so that its class and probability do not tell them.
struct MixedLabels {
  std::uint32_t frame, track;
  std::array<float, 17> probabilities;
};

/// Whole scenes in the columns of `Details`, as store_rows.h has those of `Scenes`.
struct DetailRows {
  std::vector<Velocity> agent_velocity;
  std::vector<double> agent_z;
  std::vector<TrackDetail> track_detail;
  std::vector<std::string> track_type;
  std::vector<std::uint64_t> scene_raw_states;
  std::vector<RawState> raw_state;
  std::vector<std::uint64_t> scene_lights;
  std::vector<Light> light;
  std::vector<std::string> light_id;
  std::vector<std::uint64_t> frame_signals;
  std::vector<Signal> signal;
  std::vector<std::uint64_t> scene_blocks;
  std::vector<AttributeBlock> blocks;
  std::vector<std::uint64_t> scene_mixed_labels;  ///< Only Lyft's importer stores these two.
  std::vector<MixedLabels> mixed_labels;
};

/// Streams details into a column folder. It stores each attribute's name, and each word, once.
class DetailsWriter {
 public:
  DetailsWriter(ColumnWriter& writer, bool with_z);

  void append(const DetailRows& rows);

 private:
  void append_block(const AttributeBlock& block);

  ColumnWriter& writer_;
  bool with_z_;
  std::unordered_map<std::string, std::uint32_t> attributes_;  ///< By kind and name.
  std::unordered_map<std::string, std::int64_t> words_;
};

}  // namespace rasterfeed
