#pragma once

#include "formats/scene/chosen_polylines.h"
#include "formats/scene/frame.h"
#include "formats/scene/keys.h"
#include "formats/scene/timeline.h"

/// The parts that write one record. Each skips the groups of keys that the record lacks.
namespace rasterfeed::scene {

class ChosenAgents;
class StateReader;

struct Sample {
  const View& view;
  const Keys& keys;
  const SampleFrame& frame;
  const Timeline& timeline;
  Record& record;
  RecordedScene recorded = {};  ///< Empty unless the spec asks for the file's own values.
};

void write_origins(const Sample& sample);
void write_agents(const Sample& sample);
void write_paths(const Sample& sample, const StateReader& states, const ChosenAgents& chosen);
void write_track_labels(const Sample& sample, const ChosenAgents& chosen, std::size_t room);
void write_map(const Sample& sample, const ChosenPolylines& polylines);
void write_links(const Sample& sample, const ChosenPolylines& polylines);
/// `polylines` is null if the sample has no map.
void write_route(const Sample& sample, const ChosenPolylines* polylines);

/// Kinds of link beyond those of LinkKind that a sample has.
inline constexpr std::int64_t next_piece_link = 4;

}  // namespace rasterfeed::scene
