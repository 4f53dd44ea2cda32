#include "producer/sources/scenarionet/scenarionet.h"

#include <unordered_map>
#include <unordered_set>

#include "common/base/log.h"
#include "producer/sources/scenarionet/scenarionet_scenario.h"
#include "producer/sources/store/progress.h"

// A dataset's summary lists its scenarios' files in order, and its mapping gives each one's folder, which may lie
// anywhere. Either may be absent.
namespace rasterfeed {
namespace {

constexpr const char* summary_name = "dataset_summary.pkl";
constexpr const char* mapping_name = "dataset_mapping.pkl";

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

bool is_scenario_name(const std::string& name) {
  return name.ends_with(".pkl") && (name.starts_with("sd_") || is_digits(name.substr(0, name.size() - 4)));
}

/// Each worker of ScenarioNet's converters fills a folder NAME_N. Other folders may be other splits, and are left out.
bool is_worker_folder_name(const std::string& name) {
  return name.find('_') != std::string::npos && !name.starts_with('.') && is_digits(name.substr(name.rfind('_') + 1));
}

std::vector<std::string> scenario_files_in(const fs::path& folder) {
  std::vector<std::string> files;
  for (const std::string& name : names_in(folder)) {
    note_progress();
    if (is_scenario_name(name)) files.push_back(name);
    if (!is_worker_folder_name(name)) continue;
    for (const std::string& inner : names_in(folder / name)) {
      if (is_scenario_name(inner)) files.push_back(fs::path(name) / inner);
    }
  }
  return files;
}

using Listed = std::vector<std::pair<std::string, std::string>>;

/// The keys of a summary or a mapping, each with its value if that is a text.
Listed read_listing(const fs::path& file, Pickle::Keep keep) {
  const MappedFile mapped(file);
  try {
    const Pickle pickle({reinterpret_cast<const char*>(mapped.bytes().data()), mapped.bytes().size()}, keep);
    if (pickle.root().kind != PickledValue::Kind::dict) fail_input("it holds no dict");
    Listed listed;
    PickleQuery query;
    for (const auto& [key, value] : query.entries(pickle.root())) {
      const auto& [name, folder] = listed.emplace_back(query.name(*key), query.name(*value));
      if (!name.ends_with(".pkl") || (name + folder).find('\0') != std::string::npos) {
        fail_input("its key {} is no name of a .pkl file", listed.size() - 1);
      }
      if (keep == Pickle::Keep::all && value->kind != PickledValue::Kind::text) {
        fail_input("its value {} is no name of a folder", listed.size() - 1);
      }
    }
    return listed;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::input) throw;
    fail_input("{}: {}; copy it again, or delete it", file.string(), error.what());
  }
}

/// The names in a summary. A summary may take gigabytes, so the names are cached.
struct SummaryNames {
  static constexpr std::string_view kind = "summary";
  explicit SummaryNames(const fs::path& path) : folder(path, kind) {}

  ColumnFolder folder;
  Texts file_name{folder, "file_name"};
};

std::vector<std::string> names_in_summary(const ImportJob& job, const fs::path& file) {
  constexpr std::uintmax_t most_bytes_to_read_again = 16 << 20;
  std::vector<std::string> names;
  const auto read = [&] {
    for (auto& [name, folder] : read_listing(file, Pickle::Keep::file_names)) names.push_back(std::move(name));
  };
  if (std::error_code error; fs::file_size(file, error) <= most_bytes_to_read_again || error) {
    read();
    return names;
  }
  const SourceIdentity data(job.request, {file, file.parent_path(), {file.filename()}});
  const CacheFolder folder(job, data.contents());
  const SummaryNames stored(folder.find_or_build<SummaryNames>("summary", [&](ColumnWriter& writer) {
    data.read_unchanged(read);
    writer.append_texts("file_name", names);
  }));
  for (std::uint64_t i = names.size(); i < stored.file_name.size(); ++i) names.push_back(stored.file_name[i]);
  return names;
}

/// The workers of one conversion share a NAME. Folders such as train_0 and val_0 would put validation into training.
void refuse_several_splits(const fs::path& source, const std::vector<std::string>& files) {
  const auto split_of = [](const std::string& folder) { return folder.substr(0, folder.rfind('_')); };
  std::string first;
  for (const std::string& file : files) {
    const std::string folder = fs::path(file).parent_path();
    if (first.empty()) first = folder;
    if (folder.empty() || split_of(folder) == split_of(first)) continue;
    fail_input("{}: it holds the folders {} and {}, which may be different splits; name one, or give a list of them",
               source.string(), first, folder);
  }
}

/// A name that starts with sd_ holds the scenario's id. A summary would list such a scenario once, however many of
/// the folders have a copy of it.
void drop_copies(const fs::path& source, std::vector<std::string>& files) {
  std::unordered_set<std::string> names;
  std::string first_copy;
  const std::size_t copies = std::erase_if(files, [&](const std::string& file) {
    const std::string name = fs::path(file).filename();
    const bool is_copy = name.starts_with("sd_") && !names.insert(name).second;
    if (is_copy && first_copy.empty()) first_copy = file;
    return is_copy;
  });
  if (copies == 0) return;
  log::warn("{}: files left out, because an earlier folder has the same scenario: {}. The first is {}", source.string(),
            copies, first_copy);
}

/// ScenarioNet's filters choose scenarios by leaving them out of the summary, so such files are no error.
void report_unlisted(const fs::path& source, const std::vector<std::string>& listed) {
  const auto name_of = [](std::string_view file) { return file.substr(file.rfind('/') + 1); };
  std::unordered_set<std::string_view> names;
  for (const std::string& file : listed) names.insert(name_of(file));
  std::vector<std::string> others = scenario_files_in(source);
  std::erase_if(others, [&](const std::string& file) { return names.contains(name_of(file)); });
  if (others.empty()) return;
  log::warn("{}: files left out, because its summary or mapping does not list them: {}. The first is {}",
            one_line(source.string()), others.size(), one_line(others[0]));
}

std::vector<std::string> list_scenarios(const ImportJob& job) {
  const fs::path summary = job.source / summary_name;
  const fs::path mapping = job.source / mapping_name;
  for (const fs::path& listing : {summary, mapping}) {
    if (job.remote != nullptr && path_exists(listing)) job.remote->fetch_matching(listing);
  }
  std::vector<std::string> files;
  if (!path_exists(mapping)) files = scenario_files_in(job.source);
  if (path_exists(mapping)) {
    for (const auto& [name, folder] : read_listing(mapping, Pickle::Keep::all))
      files.push_back(fs::path(folder) / name);
  }
  if (!path_exists(summary) && !path_exists(mapping)) {
    refuse_several_splits(job.source, files);
    drop_copies(job.source, files);
  }
  if (!path_exists(summary)) return files;
  std::unordered_map<std::string, std::string> by_name;
  for (std::string& file : files) by_name[fs::path(file).filename()] = file;
  files = names_in_summary(job, job.remote != nullptr ? resolved(summary) : summary);
  for (std::string& file : files) {
    if (const auto found = by_name.find(file); found != by_name.end()) file = found->second;
  }
  return files;
}

SourceFiles files_matching(const fs::path& pattern) {
  SourceFiles files{.source = pattern, .root = pattern};
  while (is_pattern(files.root)) files.root = files.root.parent_path();
  for (const fs::path& file : expand_pattern(pattern)) {
    if (is_scenario_name(file.filename())) files.shards.push_back(file.lexically_relative(files.root));
  }
  files.root = resolved(files.root);
  return files;
}

Scenario read_scenario_file(ShardPass& shard) {
  const fs::path& file = shard.path();
  std::string bytes;
  try {
    bytes = read_file(file, limits::scenario_bytes);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::input) throw;
    // This message is stored, and every copy of the data shares the store, so it has no path.
    if (!path_exists(file)) fail_input("it is listed in {} or {}, but is not there", summary_name, mapping_name);
    fail_input("it must be a readable file of at most {} bytes", limits::scenario_bytes);
  }
  shard.set_hash(Hash128::of(bytes));
  return parse_scenarionet_scenario(bytes, shard.lossless());
}

}  // namespace

bool is_scenarionet(const fs::path& path) {
  if (is_pattern(path)) return !files_matching(path).shards.empty();
  if (!is_folder(path)) return path.extension() == ".pkl" && path_exists(path);
  return path_exists(path / summary_name) || path_exists(path / mapping_name) || !scenario_files_in(path).empty();
}

PrepareReply open_scenarionet(const ImportJob& job) {
  SourceFiles files{job.source, job.source.parent_path(), {job.source.filename()}};
  if (files.shards[0] == summary_name || files.shards[0] == mapping_name) {
    fail_input("{}: this file only lists scenarios; name its folder", job.request.source);
  }
  if (is_folder(job.source)) files = {job.source, job.source, list_scenarios(job)};
  if (is_pattern(job.source)) {
    files = files_matching(job.source);
    refuse_several_splits(job.source, files.shards);
    drop_copies(job.source, files.shards);
  }
  if (files.shards.empty())
    fail_input("{}: its summary or mapping lists no scenarios; name another folder", job.request.source);
  if (path_exists(job.source / summary_name) || path_exists(job.source / mapping_name))
    report_unlisted(job.source, files.shards);
  files.most_file_bytes = limits::scenario_bytes;
  const auto read = [](ShardPass& shard) {
    shard.run(std::nullopt, [&shard](ScenarioSink& sink) { sink.add(read_scenario_file(shard)); });
  };
  return import_shards(job, files, read, true);
}

}  // namespace rasterfeed
