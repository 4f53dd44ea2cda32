#pragma once

#include "formats/scene/chosen_polylines.h"
#include "formats/scene/frame.h"
#include "formats/scene/keys.h"
#include "formats/scene/timeline.h"

/// The parts that write one record. Each skips the groups of keys that the record lacks.
namespace rasterfeed::scene {

struct Sample {
  const View& view;
  const Keys& keys;
  const SampleFrame& frame;
  const Timeline& timeline;
  Record& record;
};

void write_agents(const Sample& sample);
void write_map(const Sample& sample, const ChosenPolylines& polylines);
void write_links(const Sample& sample, const ChosenPolylines& polylines);
/// `polylines` is null if the sample has no map.
void write_route(const Sample& sample, const ChosenPolylines* polylines);

/// Kinds of link beyond those of LinkKind that a sample has.
inline constexpr std::int64_t next_piece_link = 4;

}  // namespace rasterfeed::scene
