#include "producer/sources/python/python_shards.h"

#include <fnmatch.h>

#include <algorithm>

#include "common/base/fail.h"
#include "producer/sources/store/progress.h"

namespace rasterfeed {
namespace {

bool matches(const std::string& pattern, const std::string& name) {
  return ::fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD) == 0;
}

struct ShardPattern {
  explicit ShardPattern(const std::string& pattern)
      : is_of_folders(pattern.starts_with("*/")), file_name(pattern.substr(is_of_folders ? 2 : 0)) {}

  bool matches_file(const std::string& name) const { return matches(file_name, name); }
  bool is_shard(const fs::path& path) const {
    if (!is_of_folders) return matches_file(path.filename()) && is_file(path);
    std::error_code ignored;
    const fs::directory_iterator entries(path, ignored);
    return std::any_of(begin(entries), end(entries),
                       [this](const auto& one) { return matches_file(one.path().filename()); });
  }

  bool is_of_folders;
  std::string file_name;
};

/// A link counts even if it leads nowhere, and a folder even if it lacks the pattern's file, so that they are reported.
bool may_be_shard(const ShardPattern& pattern, const fs::directory_entry& entry) {
  const std::string name = entry.path().filename();
  std::error_code ignored;
  if (!pattern.is_of_folders) return pattern.matches_file(name) && !entry.is_directory(ignored);
  const bool is_folder = entry.is_symlink(ignored) ? !entry.is_regular_file(ignored) : entry.is_directory(ignored);
  return is_folder && !name.starts_with('.') && name != "lost+found" && name != "__pycache__";
}

void list_matches(const ShardPattern& pattern, SourceFiles& files) {
  while (is_pattern(files.root)) files.root = files.root.parent_path();
  for (const fs::path& path : expand_pattern(files.source)) {
    note_progress();
    std::error_code ignored;
    const fs::directory_entry entry(path, ignored);
    const bool is_there = entry.exists(ignored) || entry.is_symlink(ignored);
    if (is_there && may_be_shard(pattern, entry)) files.shards.push_back(path.lexically_relative(files.root));
  }
}

/// Lists nothing if the folder is itself a shard.
void list_folder(const ShardPattern& pattern, SourceFiles& files) {
  std::string own_file;
  for (const auto& entry : fs::directory_iterator(files.source)) {
    note_progress();
    std::string name = entry.path().filename();
    if (pattern.is_of_folders && pattern.matches_file(name)) own_file = name;
    if (may_be_shard(pattern, entry)) files.shards.push_back(std::move(name));
  }
  std::ranges::sort(files.shards);
  if (own_file.empty()) return;
  if (std::ranges::any_of(files.shards, [&](const std::string& name) { return pattern.is_shard(files.root / name); })) {
    fail_input("{}: {} lies among the scenarios' folders; move it into its own folder, or away", files.source.string(),
               own_file);
  }
  files.shards.clear();
}

}  // namespace

bool has_shards(const PythonImporter& importer, const fs::path& source) {
  const ShardPattern pattern(importer.pattern);
  const auto is_shard = [&pattern](const fs::path& path) { return pattern.is_shard(path); };
  if (is_pattern(source)) return std::ranges::any_of(expand_pattern(source), is_shard);
  if (!is_folder(source)) return is_shard(source);
  int folders_left = 100;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(source, ignored)) {
    if (pattern.matches_file(entry.path().filename()) && !entry.is_directory(ignored)) return true;
    if (!pattern.is_of_folders || folders_left == 0 || !entry.is_directory(ignored)) continue;
    --folders_left;
    if (is_shard(entry)) return true;
  }
  return false;
}

SourceFiles list_shards(const PythonImporter& importer, const fs::path& source) {
  const ShardPattern pattern(importer.pattern);
  SourceFiles files{.source = source, .root = source};
  if (is_pattern(source)) list_matches(pattern, files);
  if (is_folder(source)) list_folder(pattern, files);
  if (files.shards.empty()) {
    files.root = source.parent_path();
    files.shards = {source.filename()};
  }
  if (pattern.is_of_folders) {
    files.is_data = [wanted = importer.files](const std::string& name) {
      const auto is_match = [&name](const std::string& one) { return matches(one, name); };
      return wanted.empty() || std::ranges::any_of(wanted, is_match);
    };
  }
  return files;
}

}  // namespace rasterfeed
