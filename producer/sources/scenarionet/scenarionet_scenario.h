#pragma once

#include "producer/sources/formats/pickle_query.h"
#include "producer/sources/scenario/scenario.h"
#include "producer/sources/scenarionet/converters.h"

namespace rasterfeed {

/// Reads one of ScenarioNet's pickles. An input error names the field.
Scenario parse_scenarionet_scenario(std::string_view bytes, bool lossless = true);

/// The part of the parser that reads `map_features` and `dynamic_map_states`.
void read_scenarionet_map(PickleQuery& query, const PickledValue& root, const Converter& converter, Scenario& scenario);

/// The value beside that name, or `otherwise`.
template <typename Value, std::size_t count>
Value value_named(const std::pair<std::string_view, Value> (&table)[count], std::string_view name, Value otherwise) {
  const auto* found = std::ranges::find(table, name, &std::pair<std::string_view, Value>::first);
  return found != std::end(table) ? found->second : otherwise;
}

}  // namespace rasterfeed
