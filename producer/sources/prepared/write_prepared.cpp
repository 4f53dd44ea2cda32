#include "producer/sources/prepared/write_prepared.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <utime.h>

#include <set>

#include "common/store/details.h"
#include "common/store/part_list.h"
#include "common/store/satellite_image.h"
#include "producer/sources/cache/claim.h"
#include "producer/sources/cache/layout.h"
#include "producer/sources/cache/upkeep.h"
#include "producer/sources/lyft/agent_selection.h"
#include "producer/sources/store/in_order.h"
#include "producer/sources/store/pack_writer.h"

namespace rasterfeed {
namespace {

fs::path parts_in(const ImportJob& job) { return fs::path(job.request.out) / dataset_parts_folder; }

std::optional<Manifest> earlier_manifest(const ImportJob& job) try {
  return read_manifest(fs::path(job.request.out) / dataset_manifest_name);
} catch (const Damaged&) {
  return std::nullopt;
}

/// The name of the source as a manifest gives it back, which is valid UTF-8.
std::string name_of_source(const ImportJob& job) { return one_line(job.source.filename().string()); }

bool is_own_file(const std::string& name) {
  return ::fnmatch(cache_layout::store_pattern, name.c_str(), 0) == 0 ||
         name.starts_with(cache_layout::replaced_prefix);
}

void remove_files(const fs::path& folder, const std::function<bool(const std::string&)>& is_needless) {
  for (const std::string& name : names_in(folder)) {
    if (is_own_file(name) && is_needless(name)) ::unlink((folder / name).c_str());
  }
}

fs::file_time_type time_of(const fs::path& file) {
  std::error_code ignored;
  return fs::last_write_time(file, ignored);
}

/// The files that hold a dataset's scenes, sorted.
std::vector<std::string> files_of_scenes(const fs::path& folder, const Manifest& manifest) {
  const std::string& store = manifest.stores.at(std::string(Scenes::kind));
  std::vector<std::string> names;
  for (const auto& [part, listed] : parts_of(Pack(folder / store))) names.push_back(part.filename());
  if (names.empty()) names = {store};
  std::ranges::sort(names);
  return names;
}

/// What identifies each scenario in those of the files that are not among the `others`. Two datasets may both have the
/// ids 0, 1 and so on, so `with_start` adds each one's first timestamp and position.
std::multiset<std::string> scenarios_in(const fs::path& folder, const std::vector<std::string>& files,
                                        const std::vector<std::string>& others, bool with_start) {
  std::vector<std::string> own;
  std::ranges::set_difference(files, others, std::back_inserter(own));
  std::multiset<std::string> scenarios;
  for (const std::string& name : own) {
    const Scenes scenes(folder / name);
    const ScenarioColumns columns(scenes.folder);
    for (std::uint64_t scene = 0; scene < columns.scene_name.size(); ++scene) {
      note_progress();
      std::string key = columns.scene_name[scene];
      const Rows frames = scenes.scene_frames[scene], agents = scenes.scene_agents[scene];
      if (with_start && frames.size() > 0) key += fmt::format(" {}", scenes.frame_timestamp[frames.begin]);
      if (with_start && agents.size() > 0) {
        const Point first = scenes.agent_centroid[agents.begin];
        key += fmt::format(" {} {}", first.x, first.y);
      }
      scenarios.insert(std::move(key));
    }
  }
  return scenarios;
}

/// Waits until the folder's names are on the disk. Some network disks cannot do that, and need not.
void sync_names(const fs::path& folder) {
  const Descriptor open(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (open) ::fsync(open.get());
}

void replace_manifest(const ImportJob& job, const std::string& text, BuildFolder& build_folder) {
  const fs::path out = job.request.out;
  build_folder.run_with_file([&](const fs::path& file) {
    OutputFile written(file);
    written.append(text.data(), text.size());
    written.sync();
    sync_names(parts_in(job));
    std::error_code error;
    fs::rename(file, out / dataset_manifest_name, error);
    if (error) fail_system("{}: cannot write its manifest ({}); write elsewhere", out.string(), error.message());
    sync_names(out);
  });
}

void publish_manifest(const ImportJob& job, const Manifest& manifest, BuildFolder& build_folder) {
  const fs::path out = job.request.out, parts = parts_in(job), file = out / dataset_manifest_name;
  const Claim claim(fs::path(job.request.cache) / cache_layout::notes_folder, Hash128::of(out.string()).hex(),
                    "finish " + out.string(), job.request.timeout_s);
  for (const auto& [name, listed] : manifest.files) {
    note_progress();
    if (is_whole(parts / name, listed)) continue;
    throw StoreDamaged(one_line((parts / name).string()) + ": another process has removed this file; try again");
  }
  const std::string text = manifest.text();
  const std::optional<Manifest> earlier = earlier_manifest(job);
  const bool is_first = !path_exists(file);
  // A manifest that is damaged may have listed any file.
  const auto was_listed = [&](const std::string& name) { return earlier ? earlier->files.contains(name) : !is_first; };
  if (earlier && !loses_nothing(parts, *earlier, parts, manifest)) {
    remove_files(parts, [&](const auto& name) {
      return manifest.files.contains(name) && !was_listed(name) && time_of(parts / name) > time_of(file);
    });
    refuse_overwriting(job.request.out, *earlier, "and has data that this source lacks");
  }
  if (!earlier || earlier->text() != text) {
    // Jobs may still be reading earlier versions, and hold no lease here. So a file's time says when it was last part
    // of the dataset, and the file stays for longer than a job runs.
    constexpr std::chrono::days longest_job(30);
    for (const std::string& name : names_in(parts)) {
      if (was_listed(name) && !manifest.files.contains(name)) ::utime((parts / name).c_str(), nullptr);
    }
    replace_manifest(job, text, build_folder);
    remove_files(parts, [&](const auto& name) {
      if (manifest.files.contains(name) || was_listed(name)) return false;
      return is_first || time_of(parts / name) < time_of(file) - longest_job;
    });
  }
  remove_files(parts, [](const std::string& name) { return name.starts_with(cache_layout::replaced_prefix); });
  // Every part is there, so a builder that has been silent for this long has lost its claim.
  remove_abandoned_builds(out, patience_with_claims(job.request.timeout_s));
}

}  // namespace

void require_room_for_dataset(const ImportJob& job) {
  const fs::path out = job.request.out;
  std::error_code ignored;
  const fs::path within = fs::weakly_canonical(out, ignored).lexically_relative(job.source);
  if (!within.empty() && *within.begin() != "..") {
    fail_input("{}: it lies within the source, which is only read; give --out another folder", out.string());
  }
  if (path_exists(out) && !is_folder(out)) fail_input("{}: this is a file; give --out a folder", out.string());
  if (fs::weakly_canonical(out, ignored) / "" == fs::weakly_canonical(job.request.cache, ignored) / "") {
    fail_input("{}: this is the cache, which may be deleted; give --out another folder", out.string());
  }
  const auto refuse_other = [&out](const fs::path& name) {
    if (path_exists(out / dataset_manifest_name)) return;
    fail_input("{}: it holds other files, such as {}; give --out a new or empty folder", out.string(), name.string());
  };
  for (const std::string& name : names_in(out)) {
    const bool is_own = name == dataset_manifest_name || name == dataset_parts_folder ||
                        name.find(cache_layout::build_infix) != std::string::npos;
    if (!is_own && name != "lost+found") refuse_other(name);
  }
  for (const std::string& name : names_in(parts_in(job))) {
    // NFS and rsync leave hidden files.
    if (!is_own_file(name) && !name.starts_with('.')) refuse_other(fs::path(dataset_parts_folder) / name);
  }
  if (const std::optional<Manifest> earlier = earlier_manifest(job)) require_same_source(job, *earlier);
}

void require_same_source(const ImportJob& job, const Manifest& earlier) {
  const bool is_copy = path_exists(job.source / dataset_manifest_name);
  if (!is_copy && (earlier.source != name_of_source(job) || earlier.importer != job.importer)) {
    refuse_overwriting(job.request.out, earlier, "which is another source");
  }
}

bool loses_nothing(const fs::path& earlier_folder, const Manifest& earlier, const fs::path& later_folder,
                   const Manifest& later) {
  const auto is_kept = [&later](const auto& store) { return later.stores.contains(store.first); };
  if (!std::ranges::all_of(earlier.stores, is_kept)) return false;
  const std::string kind(Scenes::kind);
  if (earlier.stores.at(kind) == later.stores.at(kind)) return true;
  const bool is_same_source = earlier.data_id == later.data_id;
  const auto has_ids = [&kind](const fs::path& folder, const Manifest& manifest) {
    return ScenarioColumns::of(Scenes(folder / manifest.stores.at(kind))).has_value();
  };
  if (!has_ids(earlier_folder, earlier) || !has_ids(later_folder, later)) return is_same_source;
  // A corrected importer may give other positions for the same bytes.
  const auto before = files_of_scenes(earlier_folder, earlier), after = files_of_scenes(later_folder, later);
  const std::multiset<std::string> replaced = scenarios_in(earlier_folder, before, after, !is_same_source);
  return replaced.empty() ||
         std::ranges::includes(scenarios_in(later_folder, after, before, !is_same_source), replaced);
}

[[noreturn]] void refuse_overwriting(const std::string& out, const Manifest& earlier, std::string_view why) {
  fail_input("{}: it holds the dataset that was prepared from {}, {}; give --out a new folder, or delete this one", out,
             earlier.source, why);
}

void write_prepared(const ImportJob& job, const PrepareReply& reply) {
  Manifest manifest{.source = name_of_source(job),
                    .importer = job.importer,
                    .revision = job.revision,
                    .data_id = reply.data_id,
                    .has_nominal_rate = reply.has_nominal_rate != 0,
                    .shards = reply.shards,
                    .skipped_prefix = fs::path(reply.skipped_prefix).filename(),
                    .stores = {},
                    .files = {}};
  BuildFolder build_folder(job, job.request.out);
  const auto add = [&](std::string_view key, std::string_view kind, fs::path store) {
    if (store.empty()) return;
    if (is_folder(store)) {
      build_folder.run_with_file([&](const fs::path& file) {
        PackWriter writer(file);
        pack_folder(store, kind, writer);
        store = parts_in(job) / name_of_pack(job, writer.finish(true), kind);
        publish_pack(file, store);
      });
    }
    const Pack pack(store);
    manifest.stores[std::string(key)] = store.filename();
    manifest.files[store.filename()] = pack.listed();
    for (const auto& [part, listed] : parts_of(pack)) manifest.files[part.filename()] = listed;
  };
  for (const auto& [kind, store] : {std::pair{Scenes::kind, reply.scenes},
                                    {Maps::kind, reply.maps},
                                    {SatelliteImage::kind, reply.satellite},
                                    {Features::kind, reply.features},
                                    {Details::kind, reply.details}}) {
    add(kind, kind, store);
  }
  for (const StoredMask& mask : reply.masks) add(name_of_mask(mask.threshold), Mask::kind, mask.store);
  publish_manifest(job, manifest, build_folder);
}

void copy_prepared(const ImportJob& job, const Manifest& manifest, const fs::path& parts_folder) {
  BuildFolder build_folder(job, job.request.out);
  const std::vector<std::pair<std::string, ListedPack>> files(manifest.files.begin(), manifest.files.end());
  const auto copy = [&](std::size_t i) {
    const std::string& name = files[i].first;
    if (is_whole(parts_in(job) / name, files[i].second)) return 0;
    if (path_exists(parts_in(job) / name) && earlier_manifest(job)) {
      report_damage(parts_in(job) / name, "it differs from the source's file of this name");
    }
    build_folder.run_with_file([&](const fs::path& file) {
      copy_pack(parts_folder / name, file);
      publish_pack(file, parts_in(job) / name);
    });
    return 0;
  };
  make_in_order("copying the files", files.size(), copy, [](int) {});
  publish_manifest(job, manifest, build_folder);
}

}  // namespace rasterfeed
