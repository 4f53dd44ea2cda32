#pragma once

#include "producer/sample/world/view.h"

namespace rasterfeed {

void write_record(const View& view, const Config& config, const RecordLayout& layout, std::byte* record);

}  // namespace rasterfeed
