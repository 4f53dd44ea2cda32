#pragma once

#include "producer/sample/subject.h"

namespace rasterfeed {

/// Writes every key of the sample but its image.
void write_record(const Scenes& scenes, const Config& config, const RecordLayout& layout, const Subject& subject,
                  std::byte* record);

}  // namespace rasterfeed
