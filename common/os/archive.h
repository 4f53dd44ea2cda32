#pragma once

#include <filesystem>

namespace rasterfeed {

/// Throws if `path` is an archive, lies within one, or is absent beside an archive that has its name.
void refuse_if_archived(const std::filesystem::path& path);

}  // namespace rasterfeed
