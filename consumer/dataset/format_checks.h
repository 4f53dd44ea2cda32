#pragma once

#include "consumer/dataset/open_source.h"

/// What a dataset must settle with its config's formats before it has any sample.
namespace rasterfeed {

/// Whether any of them may leave out samples of the ego, or of agents.
bool selects(const OpenSource& source, bool ego);

/// Those of the ascending agent rows that the formats allow as subjects. Nothing if that is all of them.
std::optional<std::vector<std::uint64_t>> allowed_agents(const OpenSource& source, std::span<const std::uint64_t> rows);
/// The same for samples of the ego, among all frame rows.
std::optional<std::vector<std::uint64_t>> allowed_ego_frames(const OpenSource& source);

/// Refuses a config whose attributes the source lacks, or has with another owner or a type that the key cannot hold.
void require_attributes(const OpenSource& source);

}  // namespace rasterfeed
