#pragma once

#include <filesystem>
#include <string>

namespace rasterfeed {

/// The text of a config file, or of the built-in config with that name, such as "waymo", if there is no such file.
std::string read_config_text(const std::filesystem::path& file);

}  // namespace rasterfeed
