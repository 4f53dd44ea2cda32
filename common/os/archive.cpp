#include "common/os/archive.h"

#include <algorithm>
#include <array>
#include <vector>

#include "common/base/fail.h"

namespace rasterfeed {
namespace {

namespace fs = std::filesystem;

constexpr std::array endings = {".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.zst", ".zip"};

void refuse_if_archive(const fs::path& file, const fs::path& wanted) {
  const std::string name = file.string();
  if (std::ranges::none_of(endings, [&name](const char* ending) { return name.ends_with(ending); })) return;
  if (std::error_code ignored; !fs::is_regular_file(file, ignored)) return;
  const bool is_zip = name.ends_with(".zip");
  fail_input("{}: the data is still in its {}; unpack it with `{}`, {}", name, is_zip ? "zip" : "tar",
             is_zip ? "unzip" : "tar -xf",
             file == wanted ? "and name what comes out" : fmt::format("so that there is {}", wanted.string()));
}

}  // namespace

void refuse_if_archived(const fs::path& path) {
  std::error_code ignored;
  std::vector<std::string> names;
  fs::path present = path;
  for (; present.has_relative_path() && !fs::exists(present, ignored); present = present.parent_path()) {
    names.insert(names.end(), {present.filename(), present.stem()});
  }
  refuse_if_archive(present, path);
  if (names.empty()) return;
  if (fs::is_empty(present, ignored)) names.push_back(present.filename());
  // Downloads tend to lie in the data folder, one above where their contents belong.
  for (const fs::path& folder : {present, present.parent_path()}) {
    for (const std::string& name : names) {
      for (const char* ending : endings) refuse_if_archive(folder / (name + ending), path);
    }
  }
}

}  // namespace rasterfeed
