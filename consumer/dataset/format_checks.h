#pragma once

#include "consumer/dataset/open_source.h"

/// The checks and filters that a config's formats apply when a dataset is opened.
namespace rasterfeed {

/// Whether any format may leave out samples of the ego, or of agents.
bool selects(const OpenSource& source, bool ego);

/// The ascending agent rows that the formats allow as subjects, or nullopt if they allow all.
std::optional<std::vector<std::uint64_t>> allowed_agents(const OpenSource& source, std::span<const std::uint64_t> rows);
/// The same for samples of the ego, among all frame rows.
std::optional<std::vector<std::uint64_t>> allowed_ego_frames(const OpenSource& source);

/// Refuses a config whose attributes the source lacks, or has with another owner or a type that the key cannot hold.
void require_attributes(const OpenSource& source);

}  // namespace rasterfeed
