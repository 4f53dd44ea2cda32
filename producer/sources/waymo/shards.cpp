#include "producer/sources/waymo/shards.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <optional>

#include "common/base/fail.h"
#include "common/base/log.h"
#include "producer/sources/formats/tfrecord.h"

namespace rasterfeed {
namespace {

constexpr const char* digits = "0123456789";
constexpr std::string_view count_infix = "-of-";

bool matches(const char* pattern, const std::string& name) { return ::fnmatch(pattern, name.c_str(), FNM_PERIOD) == 0; }

/// Such as training.tfrecord-00007-of-01000 or a.tfrecord, but not what an unfinished download leaves.
bool is_shard_name(const std::string& name) {
  return matches("*.tfrecord", name) || matches("*.tfrecords", name) || matches("*.tfrecord*-of-*[0-9]", name);
}

SourceFiles shards_matching(const fs::path& pattern) {
  std::vector<fs::path> found = expand_pattern(pattern);
  const auto has_shard_name = [](const fs::path& path) { return is_shard_name(path.filename()); };
  const bool go_by_names = std::ranges::any_of(found, has_shard_name);
  std::erase_if(
      found, [&](const fs::path& path) { return !(go_by_names ? has_shard_name(path) : tfrecord::recognise(path)); });

  SourceFiles shards{.source = pattern, .root = pattern};
  while (is_pattern(shards.root)) shards.root = shards.root.parent_path();
  for (const fs::path& path : found) shards.parts.push_back(path.lexically_relative(shards.root));
  return shards;
}

/// A pattern for all the shards of this one's split, or nothing if its name does not show a split.
std::optional<std::string> split_of(const std::string& name) {
  if (const std::size_t count_at = name.rfind(count_infix); count_at != std::string::npos && count_at > 0) {
    const std::size_t number_at = name.find_last_not_of(digits, count_at - 1) + 1;
    if (number_at < count_at) return name.substr(0, number_at) + '*' + name.substr(count_at);
  }
  std::string lower = name;
  for (char& letter : lower) letter = static_cast<char>(std::tolower(std::uint8_t(letter)));
  // The longer names come first, since they start with the shorter ones.
  for (const std::string_view split : {"training_20s", "validation_interactive", "testing_interactive", "training",
                                       "validation", "testing", "train", "valid", "val", "test"}) {
    const std::size_t at = lower.find(split);
    if (at == std::string::npos) continue;
    const auto is_letter = [&name](std::size_t i) {
      return i < name.size() && std::isalpha(std::uint8_t(name[i])) != 0;
    };
    const bool is_whole_word = (at == 0 || !is_letter(at - 1)) && !is_letter(at + split.size());
    if (is_whole_word) return fmt::format("*{}*", name.substr(at, split.size()));
  }
  return std::nullopt;
}

}  // namespace

SourceFiles find_shards(const fs::path& source) {
  if (is_pattern(source)) return shards_matching(source);
  SourceFiles shards = files_named(source, is_shard_name);
  std::error_code ignored;
  if (fs::is_directory(source, ignored)) return shards;
  const bool is_shard = fs::is_regular_file(source, ignored) && is_shard_name(source.filename());
  if (!is_shard && !tfrecord::recognise(source)) shards.parts.clear();
  return shards;
}

void require_one_split(const SourceFiles& shards) {
  constexpr std::size_t most_listed = 6;
  std::map<std::string, std::size_t> splits;
  for (const fs::path part : shards.parts) {
    // A pattern may span folders, and then those may name the splits.
    std::optional<std::string> split = split_of(part.filename());
    const std::optional<std::string> of_folder = split_of(part.parent_path());
    if (of_folder) split = (fs::path(*of_folder) / split.value_or("*")).string();
    if (split) ++splits[*split];
  }
  if (splits.size() == 1 && splits.begin()->second < shards.parts.size()) {
    log::warn(
        "{}: beside the shards of {}, there are files whose names state no split, and all are read as one; if they "
        "do not belong together, give a pattern",
        shards.source.string(), splits.begin()->first);
  }
  if (splits.size() < 2) return;
  std::string list;
  for (auto split = splits.begin(); split != std::next(splits.begin(), std::min(splits.size(), most_listed)); ++split) {
    list += fmt::format("{}{} of {}", list.empty() ? "" : ", ", split->second, split->first);
  }
  fail_input(
      "{}: these are shards of {} splits ({}); name one split by a pattern, such as '{}', and join splits as a list",
      shards.source.string(), splits.size(), list, (shards.root / splits.begin()->first).string());
}

void report_missing_shards(const SourceFiles& shards) {
  const std::string& last = shards.parts.back();
  const std::size_t at = last.rfind(count_infix);
  if (at == std::string::npos || fs::is_regular_file(shards.source)) return;
  const std::uint64_t whole = std::strtoull(last.c_str() + at + count_infix.size(), nullptr, 10);
  if (shards.parts.size() < whole) {
    log::info("{} holds {} of {} shards", shards.source.string(), shards.parts.size(), whole);
  }
}

}  // namespace rasterfeed
