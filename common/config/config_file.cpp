#include "common/config/config_file.h"

#include <built_in_configs.h>

#include <algorithm>
#include <cctype>

#include "common/base/fail.h"
#include "common/base/limits.h"
#include "common/os/files.h"

namespace rasterfeed {

std::string read_config_text(const fs::path& file) {
  const std::string given = file.string();
  const bool is_word = !given.empty() && std::ranges::all_of(given, [](unsigned char c) { return std::isalnum(c); });
  // A folder does not hide a built-in config, because the data's folder is often named "waymo" too.
  if (!is_word || is_file(file)) return read_file(file, limits::config_bytes);
  std::string names;
  for (const auto& [name, text] : built_in_configs) {
    if (name == given) return text;
    names += fmt::format(", {}", name);
  }
  fail_input("{}: there is no such config; give a file or one of{}", given, names.substr(1));
}

}  // namespace rasterfeed
