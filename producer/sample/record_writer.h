#pragma once

#include "producer/sample/view.h"

namespace rasterfeed {

void write_record(const View& view, const Config& config, const RecordLayout& layout, std::byte* record);

}  // namespace rasterfeed
