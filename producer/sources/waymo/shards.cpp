#include "producer/sources/waymo/shards.h"

#include <fnmatch.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <cctype>
#include <charconv>
#include <map>
#include <optional>

#include "common/base/fail.h"
#include "common/base/log.h"
#include "common/base/shell.h"
#include "producer/sources/formats/tfrecord.h"

namespace rasterfeed {
namespace {

constexpr const char* digits = "0123456789";
constexpr std::string_view count_infix = "-of-";
constexpr std::uint32_t most_shards = 99'999;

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

  SourceFiles files{.source = pattern, .root = pattern};
  while (is_pattern(files.root)) files.root = files.root.parent_path();
  for (const fs::path& path : found) files.shards.push_back(path.lexically_relative(files.root));
  return files;
}

/// A pattern that matches only this text.
std::string literally(std::string_view text) {
  std::string pattern;
  for (const char letter : text) {
    pattern += letter == '*' || letter == '?' || letter == '[' ? fmt::format("[{}]", letter) : std::string(1, letter);
  }
  return pattern;
}

/// A name such as training.tfrecord-00007-of-01000, in the parts around its number.
struct NumberedName {
  static std::optional<NumberedName> of(const std::string& name) {
    const std::size_t count_at = name.rfind(count_infix);
    if (count_at == std::string::npos || count_at == 0) return std::nullopt;
    const std::size_t number_at = name.find_last_not_of(digits, count_at - 1) + 1;
    NumberedName parts{name.substr(0, number_at), name.substr(count_at), count_at - number_at};
    const auto read = [&name](std::size_t at, std::uint32_t& value) {
      return std::from_chars(name.data() + at, name.data() + name.size(), value).ec == std::errc();
    };
    if (!read(number_at, parts.number) || !read(count_at + count_infix.size(), parts.total)) return std::nullopt;
    return parts.total <= most_shards ? std::optional(parts) : std::nullopt;
  }

  std::string with_number(std::uint32_t other) const { return fmt::format("{}{:0{}}{}", start, other, width, end); }
  std::string pattern() const { return literally(start) + '*' + literally(end); }

  std::string start, end;
  std::size_t width;
  std::uint32_t number = 0, total = 0;
};

/// A pattern for all the shards of this one's split, or nothing if its name does not show a split.
std::optional<std::string> split_of(const std::string& name) {
  if (const auto numbered = NumberedName::of(name)) return numbered->pattern();
  const std::string lower = boost::to_lower_copy(name);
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
  SourceFiles files = files_named(source, is_shard_name);
  if (is_folder(source)) return files;
  const bool is_shard = is_file(source) && is_shard_name(source.filename());
  if (!is_shard && !tfrecord::recognise(source)) files.shards.clear();
  return files;
}

void require_one_split(const SourceFiles& files) {
  constexpr std::size_t most_listed = 6;
  std::map<std::string, std::size_t> splits;
  std::string stray;
  for (const fs::path shard : files.shards) {
    // A pattern may span folders, and then those may name the splits.
    std::optional<std::string> split = split_of(shard.filename());
    const std::optional<std::string> of_folder = split_of(shard.parent_path());
    if (of_folder) split = (fs::path(*of_folder) / split.value_or("*")).string();
    if (split) ++splits[*split];
    if (!split && stray.empty()) stray = shard;
  }
  if (splits.empty() || (splits.size() == 1 && stray.empty())) return;
  const std::string first_split = shell_quoted((files.root / splits.begin()->first).string());
  if (splits.size() == 1) {
    fail_input(
        "{}: {} lies among the shards of a split, and is none of them; move it away, or name the split by a "
        "pattern, such as {}",
        files.source.string(), stray, first_split);
  }
  std::string list;
  for (auto split = splits.begin(); split != std::next(splits.begin(), std::min(splits.size(), most_listed)); ++split) {
    list += fmt::format("{}{} of {}", list.empty() ? "" : ", ", split->second, split->first);
  }
  fail_input(
      "{}: these are shards of {} splits ({}); name one split by a pattern, such as {}, and join splits as a list",
      files.source.string(), splits.size(), list, first_split);
}

ShardSet count_shards(const SourceFiles& files, bool skip_broken) {
  const std::string source = files.source.string();
  std::map<std::uint32_t, std::string> by_number;
  std::optional<NumberedName> name;
  for (const std::string& shard : files.shards) {
    name = NumberedName::of(fs::path(shard).filename());
    if (!name) return {};
    if (const auto [other, is_new] = by_number.emplace(name->number, shard); !is_new) {
      fail_input("{}: {} and {} are the same shard; move one away", source, other->second, shard);
    }
  }
  if (!name) return {};
  // Waymo counts from 0, and some tools that write shards count from 1.
  const std::uint32_t first = !by_number.contains(0) && by_number.contains(name->total) ? 1 : 0;
  ShardSet set{name->pattern(), name->total, {}};
  for (const auto& [number, shard] : by_number) {
    if (number - first >= set.total) {
      fail_input("{}: {} cannot be one of {} shards; move it away", source, shard, set.total);
    }
    set.numbers.push_back(number - first);
  }

  if (is_file(files.source)) return set;
  const std::string wanted = is_pattern(files.source) ? files.source.filename().string() : "*";
  std::vector<std::string> missing;
  for (std::uint32_t number = first; number < first + set.total; ++number) {
    if (by_number.contains(number)) continue;
    if (std::string absent = name->with_number(number); matches(wanted.c_str(), absent)) {
      missing.push_back(std::move(absent));
    }
  }
  if (missing.empty()) return set;
  const std::string fault = fmt::format("{}: it lacks {} of the split's {} shards, starting with {}", source,
                                        missing.size(), set.total, missing[0]);
  if (!skip_broken) {
    fail_input("{}; finish the download, or use the shards that are there with skip_broken (--skip-broken)", fault);
  }
  log::warn("{}", one_line(fault));
  return set;
}

}  // namespace rasterfeed
