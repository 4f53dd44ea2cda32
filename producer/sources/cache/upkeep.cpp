#include "producer/sources/cache/upkeep.h"

#include <fnmatch.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "common/store/lease.h"
#include "common/store/part_list.h"
#include "producer/sources/cache/claim.h"
#include "producer/sources/cache/layout.h"
#include "producer/sources/cache/source_identity.h"

namespace rasterfeed {
namespace {

constexpr std::size_t hash_digits = 32;
constexpr std::string_view pruned_prefix = "pruned-";
constexpr std::string_view capacity_prefix = "agent-room-";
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

bool is_store_name(const std::string& name) { return ::fnmatch(cache_layout::store_pattern, name.c_str(), 0) == 0; }

std::optional<ProcessTag> builder_of(const std::string& folder_name) {
  const std::size_t at = folder_name.rfind(cache_layout::build_infix);
  if (at == std::string::npos) return std::nullopt;
  return ProcessTag::parse(folder_name.substr(at + cache_layout::build_infix.size()));
}

bool is_abandoned(const fs::path& build_folder, const ProcessTag& builder, Days longest_pause) {
  if (builder.is_on_this_machine()) return builder.has_ended();
  return usage_of(build_folder).unchanged_for > longest_pause;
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

std::string source_of_store(const fs::path& store) try {
  if (const fs::path file = store.parent_path() / cache_layout::source_file; is_file(file))
    return read_file(file, 1 << 16);
  return nlohmann::json::parse(read_file(store / manifest_name, 1 << 20)).at("source");
} catch (const std::exception&) {
  return "";  // A damaged store is listed all the same.
}

/// Parts by their paths, with their bytes.
using PartSizes = std::map<fs::path, std::uint64_t>;

/// The parts that the indexes in one folder of stores list.
PartSizes parts_listed_in(const fs::path& folder) {
  PartSizes parts;
  for (const std::string& name : names_in(folder)) {
    if (!is_store_name(name) || !is_file(folder / name)) continue;
    try {
      for (const auto& [part, listed] : parts_of(Pack(folder / name))) parts[part] = listed.bytes;
    } catch (const Damaged&) {
      continue;  // A damaged index keeps no parts.
    }
  }
  return parts;
}

/// The folders of stores whose indexes may list these parts.
std::vector<fs::path> folders_that_use(const fs::path& parts_folder) {
  const std::string own = parts_folder.filename();
  const std::string prefix = own.substr(0, own.size() - cache_layout::parts_suffix.size() + 1);
  std::vector<fs::path> folders;
  for (const std::string& name : names_in(parts_folder.parent_path())) {
    if (name.starts_with(prefix) && ends_with_hash(name)) folders.push_back(parts_folder.parent_path() / name);
  }
  return folders;
}

std::vector<fs::path> unlisted_parts(const fs::path& parts_folder) {
  PartSizes listed;
  for (const fs::path& folder : folders_that_use(parts_folder)) listed.merge(parts_listed_in(folder));
  std::vector<fs::path> parts;
  for (const std::string& name : names_in(parts_folder)) {
    // The mark of a damaged part goes with the part.
    const fs::path part = parts_folder / name.substr(0, name.rfind(mark_of_pack("").string()));
    if (is_store_name(name) && !listed.contains(part)) parts.push_back(parts_folder / name);
  }
  return parts;
}

std::optional<CacheItem> survey_item(const fs::path& folder) {
  const std::string name = folder.filename();
  std::error_code ignored;
  if (!fs::is_directory(fs::symlink_status(folder, ignored))) return std::nullopt;
  CacheItem item{.folder = folder, .unused_for = age_of(folder)};
  if (const auto builder = builder_of(name)) {
    item.kind = CacheItem::Kind::build;
    item.source = name.substr(0, name.rfind(cache_layout::build_infix));
    if (!is_abandoned(folder, *builder, longest_pause_of_a_build)) item.users = {{*builder, item.unused_for}};
  } else if (name.ends_with(cache_layout::parts_suffix)) {
    item.kind = CacheItem::Kind::parts;
    item.users = users_of(folder);
    for (const fs::path& part : unlisted_parts(folder)) item.bytes += usage_of(part).bytes;
    return item;
  } else if (ends_with_hash(name)) {
    item.users = users_of(folder);
  } else {
    return std::nullopt;
  }
  item.bytes = usage_of(folder).bytes;
  for (const std::string& store : names_in(folder)) {
    if (item.source.empty() && is_store_name(store)) item.source = source_of_store(folder / store);
  }
  return item;
}

/// A process may take a lease at any moment, and it opens the stores only afterwards. So the stores are first moved out
/// of its reach. If `is_needed` is still false then, nobody has them open or can open them; otherwise they go back.
bool withdraw(const std::vector<fs::path>& stores, const std::function<bool()>& is_needed) {
  const auto aside = [](const fs::path& store) {
    return store.parent_path() / (std::string(pruned_prefix) + store.filename().string());
  };
  std::error_code error;
  for (const fs::path& store : stores) {
    remove_quietly(aside(store));  // An earlier pruning may have been killed.
    fs::rename(store, aside(store), error);
  }
  const bool go_back = is_needed();
  for (const fs::path& store : stores) go_back ? fs::rename(aside(store), store, error) : remove_quietly(aside(store));
  return !go_back;
}

std::vector<fs::path> paths_matching(const fs::path& folder, const char* pattern) {
  std::vector<fs::path> paths;
  for (const std::string& name : names_in(folder)) {
    if (::fnmatch(pattern, name.c_str(), 0) == 0) paths.push_back(folder / name);
  }
  return paths;
}

bool prune_stores(const fs::path& folder, const PruneRule& rule) {
  // Leases that are taken from here on are not in this list, and stay.
  const auto old_leases = leases_on(folder);
  const auto is_leased = [&] { return is_in_use(users_of(folder), rule); };
  if (!withdraw(paths_matching(folder, cache_layout::store_pattern), is_leased)) return false;
  for (const auto& [holder, files] : old_leases) std::ranges::for_each(files, remove_quietly);
  bool is_empty = true;
  for (const std::string& name : names_in(folder)) {
    for (const auto prefix :
         {pruned_prefix, cache_layout::replaced_prefix, cache_layout::claim_prefix, capacity_prefix}) {
      if (name.starts_with(prefix)) remove_quietly(folder / name);
    }
    if (name == cache_layout::source_file) remove_quietly(folder / name);
    is_empty &= !is_store_name(name);
  }
  ::rmdir(folder.c_str());
  return is_empty;
}

/// An import holds a lease on the folder of parts from before it looks for one until its index lists them.
bool prune_parts(const fs::path& folder, const PruneRule& rule) {
  const auto old_leases = leases_on(folder);
  std::vector<fs::path> parts = unlisted_parts(folder);
  const std::size_t recent = std::erase_if(parts, [&](const fs::path& part) { return age_of(part) < rule.unused_for; });
  const auto is_needed = [&] {
    if (is_in_use(users_of(folder), rule)) return true;
    return std::ranges::any_of(folders_that_use(folder), [&parts](const fs::path& stores) {
      const auto is_withdrawn = [&parts](const auto& part) { return std::ranges::binary_search(parts, part.first); };
      return std::ranges::any_of(parts_listed_in(stores), is_withdrawn);
    });
  };
  if (!withdraw(parts, is_needed)) return false;
  for (const auto& [holder, files] : old_leases) std::ranges::for_each(files, remove_quietly);
  for (const std::string& name : names_in(folder)) {
    if (name.starts_with(pruned_prefix) || name.starts_with(cache_layout::claim_prefix)) remove_quietly(folder / name);
  }
  remove_leftovers_of_parts(folder);
  ::rmdir(folder.c_str());
  return recent == 0;
}

/// Removes the leases of this machine's ended processes, and says whether another machine holds one.
bool is_leased_elsewhere(const fs::path& folder) {
  bool is_leased = false;
  for (const auto& [holder, files] : leases_on(folder)) {
    is_leased |= !holder.is_on_this_machine();
    if (holder.has_ended()) std::ranges::for_each(files, remove_quietly);
  }
  return is_leased;
}

}  // namespace

void remove_leftovers_in(const fs::path& cache_folder) {
  // These are listed before the leases, because a process that maps a store took its lease before it was replaced.
  const std::vector<std::string> names = names_in(cache_folder);
  if (is_leased_elsewhere(cache_folder)) return;
  for (const std::string& name : names) {
    if (name.starts_with(cache_layout::replaced_prefix)) remove_quietly(cache_folder / name);
  }
}

void remove_leftovers_of_parts(const fs::path& parts_folder) {
  std::vector<fs::path> replaced;
  for (const std::string& name : names_in(parts_folder)) {
    if (name.starts_with(cache_layout::replaced_prefix)) replaced.push_back(parts_folder / name);
    if (is_ended_claim(parts_folder / name)) remove_quietly(parts_folder / name);
  }
  if (is_leased_elsewhere(parts_folder) || replaced.empty()) return;
  if (std::ranges::any_of(folders_that_use(parts_folder), is_leased_elsewhere)) return;
  std::ranges::for_each(replaced, remove_quietly);
}

void remove_stores_before_parts(const fs::path& cache_folder) {
  std::vector<fs::path> stores = paths_matching(cache_folder, "v1-r*-scenes");
  std::ranges::copy(paths_matching(cache_folder, "v1-r*-details"), std::back_inserter(stores));
  const auto is_leased = [&cache_folder] { return !users_of(cache_folder).empty(); };
  if (!stores.empty() && !is_leased()) withdraw(stores, is_leased);
}

void remove_abandoned_builds(const fs::path& parent, Days longest_pause) {
  for (const std::string& name : names_in(parent)) {
    const auto builder = builder_of(name);
    if (builder && is_abandoned(parent / name, *builder, longest_pause)) remove_quietly(parent / name);
  }
}

std::vector<CacheItem> survey_cache(const fs::path& cache) {
  std::vector<CacheItem> items;
  for (const std::string& name : names_in(cache)) {
    if (const auto item = survey_item(cache / name)) items.push_back(*item);
  }
  std::ranges::stable_sort(
      items, {}, [](const CacheItem& item) { return std::pair(item.kind == CacheItem::Kind::parts, item.unused_for); });
  PartSizes counted;
  for (CacheItem& item : items) {
    if (item.kind != CacheItem::Kind::stores) continue;
    for (const auto& part : parts_listed_in(item.folder)) item.bytes += counted.insert(part).second ? part.second : 0;
  }
  return items;
}

bool prune(const CacheItem& item, const PruneRule& rule) {
  if (is_in_use(item.users, rule)) return false;
  if (item.kind == CacheItem::Kind::build) {
    remove_quietly(item.folder);
    return ::access(item.folder.c_str(), F_OK) != 0;
  }
  if (item.kind == CacheItem::Kind::parts) return prune_parts(item.folder, rule);
  return item.unused_for >= rule.unused_for && prune_stores(item.folder, rule);
}

void prune_notes(const fs::path& cache) {
  std::set<std::string> stored;
  for (const std::string& name : names_in(cache)) {
    if (ends_with_hash(name)) stored.insert(name.substr(name.size() - hash_digits));
    if (!name.ends_with(cache_layout::parts_suffix)) continue;
    for (const std::string& part : names_in(cache / name)) {
      const std::string stem = part.substr(0, part.rfind('-'));
      if (ends_with_hash(stem)) stored.insert(stem.substr(stem.size() - hash_digits));
    }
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
