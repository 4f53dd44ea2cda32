#include "formats/core/formats.h"

#include <algorithm>

namespace rasterfeed {

Formats::Formats(Config config) : config_(std::move(config)) {
  if (config_.formats.empty()) fail_input("the config names no format; give it one, such as raster");
  for (const auto& [name, settings] : config_.formats) {
    const auto found = std::ranges::find(format_table(), name, &FormatType::name);
    if (found == format_table().end()) fail_input("this build of rasterfeed has no format '{}'", name.substr(0, 60));
    chosen_.push_back((*found)->make(settings, {config_, fields_, common_}));
  }
}

Needs Formats::needs() const {
  Needs all{.stores = {.details = !config_.attributes.empty()}};
  for (const auto& format : chosen_) {
    const Needs own = format->needs();
    all = {all.stores | own.stores, all.agent_paths || own.agent_paths, all.room_for_agents || own.room_for_agents,
           all.recorded || own.recorded};
  }
  return all;
}

StreamSpec stream_spec(std::vector<SourceSpec> sources, const RecordLayout& layout, bool with_picture) {
  constexpr std::size_t first_ragged_room = 1 << 20;
  return {.sources = std::move(sources),
          .groups = layout.groups,
          .layout_digest = layout.digest,
          .record_bytes = layout.record_bytes,
          .ragged_room = std::min(layout.most_ragged_bytes, first_ragged_room),
          .picture = with_picture ? layout.picture : ImageShape{}};
}

StreamSpec stream_spec(std::vector<SourceSpec> sources, std::optional<Groups> groups) {
  const Formats formats(sources.at(0).config);
  const Fields& fields = formats.fields();
  const RecordLayout layout(fields, groups ? *groups : fields.groups_of(fields.wanted(false, {})));
  return stream_spec(std::move(sources), layout, true);
}

}  // namespace rasterfeed
