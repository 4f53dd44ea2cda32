#pragma once

#include "consumer/dataset/open_source.h"

/// What a dataset must settle about vectors and attributes before it has any sample.
namespace rasterfeed {

/// Those of the ascending agent rows that MTR's settings allow as centre objects. Nothing if that is all of them.
std::optional<std::vector<std::uint64_t>> mtr_centres(const OpenSource& source, std::span<const std::uint64_t> rows);
/// The same for samples of the recording vehicle, among all frame rows.
std::optional<std::vector<std::uint64_t>> mtr_ego_frames(const OpenSource& source);

/// Refuses a config whose attributes the source lacks, or has with another owner or a type that the key cannot hold.
void require_attributes(const OpenSource& source);

}  // namespace rasterfeed
