#pragma once

#include "common/protocol/stream_spec.h"

namespace rasterfeed {

/// What `SourceSpec::contents` must be for the spec's stores as they are now.
std::uint64_t contents_of(const SourceSpec& source);

/// Throws if the folders no longer hold what they did when the spec was made.
void require_same_contents(const SourceSpec& source, std::string_view name);

[[noreturn]] void report_changed_data(std::string_view name);

}  // namespace rasterfeed
