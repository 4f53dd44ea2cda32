#include "producer/sources/cache/upkeep.h"

#include <fnmatch.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "common/store/lease.h"
#include "producer/sources/cache/layout.h"
#include "producer/sources/cache/source_identity.h"

namespace rasterfeed {
namespace {

constexpr std::size_t hash_digits = 32;
constexpr std::string_view pruned_prefix = "pruned-";
/// A build writes all the time. So one on another machine that has written nothing for this long was killed.
constexpr Days longest_pause_of_a_build{2};

Days age_of(const fs::path& path) {
  std::error_code error;
  const fs::file_time_type time = fs::last_write_time(path, error);
  return error ? Days{} : std::max<Days>(fs::file_time_type::clock::now() - time, {});
}

struct Usage {
  std::uint64_t bytes = 0;
  Days unchanged_for{};
};

Usage usage_of(const fs::path& path) {
  std::error_code error;
  Usage usage{0, age_of(path)};
  if (!fs::is_directory(fs::symlink_status(path, error))) {
    const std::uint64_t bytes = fs::file_size(path, error);
    return {error ? 0 : bytes, usage.unchanged_for};
  }
  for (const std::string& name : names_in(path)) {
    const Usage inner = usage_of(path / name);
    usage = {usage.bytes + inner.bytes, std::min(usage.unchanged_for, inner.unchanged_for)};
  }
  return usage;
}

void remove_quietly(const fs::path& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

bool ends_with_hash(const std::string& name) {
  return name.size() > hash_digits && name.find_last_not_of("0123456789abcdef") == name.size() - hash_digits - 1 &&
         name[name.size() - hash_digits - 1] == '-';
}

bool is_store_name(const std::string& name) { return ::fnmatch("v[0-9]*-r[0-9]*-*", name.c_str(), 0) == 0; }

std::optional<ProcessTag> builder_of(const std::string& folder_name) {
  const std::size_t at = folder_name.rfind(cache_layout::build_infix);
  if (at == std::string::npos) return std::nullopt;
  return ProcessTag::parse(folder_name.substr(at + cache_layout::build_infix.size()));
}

bool is_abandoned(const fs::path& build_folder, const ProcessTag& builder) {
  if (builder.is_on_this_machine()) return builder.has_ended();
  return usage_of(build_folder).unchanged_for > longest_pause_of_a_build;
}

std::vector<CacheItem::User> users_of(const fs::path& folder) {
  std::vector<CacheItem::User> users;
  for (const auto& [holder, files] : leases_on(folder)) {
    if (holder.has_ended()) continue;
    users.push_back({holder, age_of(std::ranges::min(files, {}, age_of))});
  }
  return users;
}

bool is_in_use(const std::vector<CacheItem::User>& users, const PruneRule& rule) {
  return std::ranges::any_of(users, [&rule](const CacheItem::User& user) {
    return user.process.is_on_this_machine() || !rule.longest_job || user.since < *rule.longest_job;
  });
}

std::string source_in_manifest(const fs::path& store) try {
  return nlohmann::json::parse(read_file(store / manifest_name, 1 << 20)).at("source");
} catch (const std::exception&) {
  return "";  // A damaged store is listed all the same.
}

std::optional<CacheItem> survey_item(const fs::path& folder) {
  const std::string name = folder.filename();
  std::error_code ignored;
  if (!fs::is_directory(fs::symlink_status(folder, ignored))) return std::nullopt;
  CacheItem item{.folder = folder, .unused_for = age_of(folder)};
  if (const auto builder = builder_of(name)) {
    item.kind = CacheItem::Kind::build;
    item.source = name.substr(0, name.rfind(cache_layout::build_infix));
    if (!is_abandoned(folder, *builder)) item.users = {{*builder, item.unused_for}};
  } else if (ends_with_hash(name)) {
    item.users = users_of(folder);
  } else {
    return std::nullopt;
  }
  item.bytes = usage_of(folder).bytes;
  for (const std::string& store : names_in(folder)) {
    if (item.source.empty() && is_store_name(store)) item.source = source_in_manifest(folder / store);
  }
  return item;
}

/// A process may take a lease at any moment, and it opens the stores only afterwards. So the stores are first moved out
/// of its reach. If there is still no lease then, nobody has them open or can open them; otherwise they go back.
bool withdraw_stores(const fs::path& folder, const PruneRule& rule) {
  std::vector<std::pair<fs::path, fs::path>> moves;
  for (const std::string& name : names_in(folder)) {
    if (!is_store_name(name)) continue;
    moves.emplace_back(folder / name, folder / (std::string(pruned_prefix) + name));
  }
  std::error_code error;
  for (const auto& [from, to] : moves) {
    remove_quietly(to);  // An earlier pruning may have been killed.
    fs::rename(from, to, error);
  }
  if (!is_in_use(users_of(folder), rule)) return true;
  for (const auto& [from, to] : moves) fs::rename(to, from, error);
  return false;
}

bool prune_stores(const fs::path& folder, const PruneRule& rule) {
  // Leases that are taken from here on are not in this list, and stay.
  const auto old_leases = leases_on(folder);
  if (!withdraw_stores(folder, rule)) return false;
  for (const auto& [holder, files] : old_leases) std::ranges::for_each(files, remove_quietly);
  bool is_empty = true;
  for (const std::string& name : names_in(folder)) {
    for (const auto prefix : {pruned_prefix, cache_layout::replaced_prefix, cache_layout::claim_prefix}) {
      if (name.starts_with(prefix)) remove_quietly(folder / name);
    }
    is_empty &= !is_store_name(name);
  }
  ::rmdir(folder.c_str());
  return is_empty;
}

}  // namespace

void remove_leftovers_in(const fs::path& cache_folder) {
  // These are listed before the leases, because a process that maps a store took its lease before it was replaced.
  const std::vector<std::string> names = names_in(cache_folder);
  bool is_used_elsewhere = false;
  for (const auto& [holder, files] : leases_on(cache_folder)) {
    is_used_elsewhere |= !holder.is_on_this_machine();
    if (holder.has_ended()) std::ranges::for_each(files, remove_quietly);
  }
  if (is_used_elsewhere) return;
  for (const std::string& name : names) {
    if (name.starts_with(cache_layout::replaced_prefix)) remove_quietly(cache_folder / name);
  }
}

void remove_abandoned_builds(const fs::path& cache) {
  for (const std::string& name : names_in(cache)) {
    const auto builder = builder_of(name);
    if (builder && is_abandoned(cache / name, *builder)) remove_quietly(cache / name);
  }
}

std::vector<CacheItem> survey_cache(const fs::path& cache) {
  std::vector<CacheItem> items;
  for (const std::string& name : names_in(cache)) {
    if (const auto item = survey_item(cache / name)) items.push_back(*item);
  }
  std::ranges::stable_sort(items, {}, &CacheItem::unused_for);
  return items;
}

bool prune(const CacheItem& item, const PruneRule& rule) {
  if (is_in_use(item.users, rule)) return false;
  if (item.kind == CacheItem::Kind::build) {
    remove_quietly(item.folder);
    return ::access(item.folder.c_str(), F_OK) != 0;
  }
  return item.unused_for >= rule.unused_for && prune_stores(item.folder, rule);
}

void prune_notes(const fs::path& cache) {
  std::set<std::string> stored;
  for (const std::string& name : names_in(cache)) {
    if (ends_with_hash(name)) stored.insert(name.substr(name.size() - hash_digits));
  }
  const fs::path folder = cache / cache_layout::notes_folder;
  const std::string host = ProcessTag::own().host;
  for (const std::string& name : names_in(folder)) {
    const std::optional<CopyNote> note = CopyNote::read(folder / name);
    const bool is_gone = note && note->host == host && ::access(note->root.c_str(), F_OK) != 0;
    const bool is_unneeded = note && !stored.contains(note->contents.hex());
    const bool is_stale_claim =
        name.starts_with(cache_layout::claim_prefix) && age_of(folder / name) > longest_pause_of_a_build;
    if (is_gone || is_unneeded || is_stale_claim) remove_quietly(folder / name);
  }
}

}  // namespace rasterfeed
