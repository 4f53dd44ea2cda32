#include "producer/sources/python/python_import.h"

#include <algorithm>
#include <deque>
#include <future>
#include <map>

#include "producer/sources/python/python_pool.h"
#include "producer/sources/python/python_shards.h"
#include "producer/sources/scenario/logs.h"

namespace rasterfeed {
namespace {

constexpr std::size_t most_processes = 32;  // Each takes 100 to 300 MB.

/// Converts the maps that scenarios share. A city's takes seconds, so the latest few are kept for other shards.
class SharedMaps {
 public:
  using Map = std::shared_ptr<const ScenarioMap>;

  Map get(const std::string& encoded, bool lossless) {
    constexpr std::size_t most_kept = 8;
    const Key key{Hash128::of(encoded), lossless};
    std::unique_lock lock(mutex_);
    const auto known = std::ranges::find(latest_, key, &Entry::first);
    const std::shared_future<Map> map = known != latest_.end() ? known->second : convert_later(encoded, lossless);
    if (known != latest_.end()) latest_.erase(known);
    latest_.emplace_front(key, map);
    if (latest_.size() > most_kept) latest_.pop_back();
    lock.unlock();
    return map.get();
  }

 private:
  using Key = std::pair<Hash128, bool>;
  using Entry = std::pair<Key, std::shared_future<Map>>;

  /// The first thread that waits for the result does the work, and its caller keeps `encoded` alive meanwhile.
  static std::shared_future<Map> convert_later(const std::string& encoded, bool lossless) {
    return std::async(std::launch::deferred, [&encoded, lossless] {
      return std::make_shared<const ScenarioMap>(wire::decode<std::vector<MapFeature>>(encoded),
                                                 std::span<const ScenarioLight>(), Conversion{lossless, true});
    });
  }

  std::mutex mutex_;
  std::deque<Entry> latest_;
};

/// The files that any shard may need. They are part of the name of every part.
class SideFiles {
 public:
  SideFiles(const PythonImporter& importer, const ImportJob& job, const fs::path& root) : source_(job.source) {
    for (const std::string& given : importer.side_files) {
      const fs::path pattern = (root / given).lexically_normal();
      if (job.remote != nullptr) job.remote->fetch_matching(pattern);
      const std::size_t before = paths.size();
      for (const fs::path& file : expand_pattern(pattern)) {
        if (is_file(file)) add(job.request, file, fs::path(given).is_absolute() ? file : file.lexically_relative(root));
      }
      if (paths.size() > before || !importer.is_users()) continue;
      fail_input("{}: no file matches this pattern; correct the side_files of the importer {}", pattern.string(),
                 importer.name);
    }
  }

  /// Without this, a part that was made with an edited file could get the name that the original gives.
  void require_unchanged() const {
    for (const auto& [file, stamp] : stamps_) {
      // It is no input error, which would be taken for a broken shard.
      if (files_in(file, 0).at(0).stamp.hash == stamp) continue;
      fail_system("{}: it has changed while {} was imported; try again", file.source.string(), source_.string());
    }
  }

  std::vector<std::string> paths;
  std::string identity;

 private:
  /// Each file is identified alone and where it really lies, so that it is read only when it is new.
  void add(const PrepareRequest& request, const fs::path& file, const fs::path& name) {
    const fs::path real = resolved(file);
    const SourceFiles alone{real, real.parent_path(), {real.filename()}};
    stamps_.emplace_back(alone, files_in(alone, 0).at(0).stamp.hash);
    identity += fmt::format("{} {} ", name.string(), SourceIdentity(request, alone).contents().hex());
    paths.push_back(file);
  }

  fs::path source_;
  std::vector<std::pair<SourceFiles, Hash128>> stamps_;
};

/// A user's shards may have any size. The first stands for them all, so that a new shard does not regroup the others.
std::size_t shards_a_part(const PythonImporter& importer, SourceFiles files, const ImportJob& job) {
  if (!importer.is_users()) return importer.shards_a_part;
  files.shards.resize(1);
  if (job.remote != nullptr) job.remote->attach_to(files);
  std::uint64_t bytes = 0;
  for (const DataFile& file : files_in(files, 0)) bytes += file.bytes;
  return bytes >= (16U << 20) ? 1 : bytes >= (1U << 20) ? 16 : 256;
}

void read_shard(const PythonImporter& importer, const fs::path& path, const std::string& subject, bool lossless,
                PythonPool& python, SharedMaps& maps, ScenarioSink& sink) {
  std::string encoded_map;
  SharedMaps::Map map;
  python.ask(subject, {"read", path, lossless ? "1" : ""}, [&](PythonMessage kind, std::string body) {
    if (kind == PythonMessage::broken) sink.add_broken(one_line(body));
    if (kind == PythonMessage::map) {
      encoded_map = std::move(body);
      map = nullptr;
      return;
    }
    if (kind != PythonMessage::scenario) return;
    Scenario scenario = wire::decode<Scenario>(body);
    try {
      if (importer.shares_maps && !map) map = maps.get(encoded_map, lossless);
      if (importer.is_users()) check_own_scenario(scenario);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::input) throw;
      return sink.add_broken(fmt::format("scene '{}': {}", one_line(scenario.name), error.what()));
    }
    sink.add(std::move(scenario), map);
  });
}

}  // namespace

PrepareReply open_with_python(const PythonImporter& importer, const ImportJob& given) {
  refuse_satellite(given);
  // Side files lie beside the path that the user gave, and not beside the place to which a link leads.
  const bool keeps_links = importer.is_users() || !importer.side_files.empty();
  SourceFiles files =
      list_shards(importer, keeps_links ? fs::path(given.request.source).lexically_normal() : given.source);
  files.names_are_data = importer.is_users();
  files.shards_a_part = shards_a_part(importer, files, given);
  const SideFiles side_files(importer, given, files.root);

  PythonPool::Request load = {"load", importer.module, importer.install, importer.code};
  load.insert(load.end(), side_files.paths.begin(), side_files.paths.end());
  // One process opens all sources of a list, and asks only once for a fingerprint.
  static std::map<Hash128, std::optional<std::string>> fingerprints;
  std::optional<std::string>& fingerprint = fingerprints[Hash128::of(importer.code)];
  PythonPool python(given.request,
                    {"_serve", "imports " + importer.title, most_processes, std::move(load), fingerprint});
  ImportJob job = given;
  job.variant = side_files.identity;
  // An importer may take a scene's id or city from the name of the shard's folder.
  if (importer.is_users())
    job.variant += fingerprint.emplace(python.first_answer(files.source)) + files.root.filename().string();

  SharedMaps maps;
  const auto read = [&](ShardPass& shard) {
    const fs::path place = files.path_of(shard.number());
    const bool is_put_in_place = job.remote != nullptr && importer.is_users();
    if (is_put_in_place) {  // The importer looks for its side files from its shard's path.
      fs::remove_all(place);
      fs::create_symlink(shard.path(), place);
    }
    shard.run(std::nullopt, [&, place, path = is_put_in_place ? place : shard.path()](ScenarioSink& sink) {
      read_shard(importer, path, place, shard.lossless(), python, maps, sink);
      side_files.require_unchanged();
    });
  };
  return import_shards(job, files, read, importer.shares_maps);
}

}  // namespace rasterfeed
