#include "producer/sources/remote/remote_prepared.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "common/base/aliases.h"
#include "common/store/damage.h"
#include "common/store/details.h"
#include "common/store/part_list.h"
#include "common/store/satellite_image.h"
#include "producer/sources/cache/claim.h"
#include "producer/sources/prepared/prepared.h"
#include "producer/sources/prepared/write_prepared.h"
#include "producer/sources/scenario/scenario_import.h"
#include "producer/sources/store/pack_writer.h"
#include "producer/sources/store/progress.h"

namespace rasterfeed {
namespace {

const RemoteObject* find_in(const std::vector<RemoteObject>& objects, const std::string& url) {
  const auto found = std::ranges::lower_bound(objects, url, {}, &RemoteObject::url);
  return found != objects.end() && found->url == url ? &*found : nullptr;
}

std::string url_of_manifest(const std::string& url) { return fmt::format("{}/{}", url, dataset_manifest_name); }

std::string url_of_file(const std::string& url, const std::string& name) {
  return fmt::format("{}/{}/{}", url, dataset_parts_folder, name);
}

/// A prepared dataset in a bucket, and those of its files that are in the cache. Files are named by their contents, so
/// all versions of the dataset share one folder there.
class CachedDataset {
 public:
  CachedDataset(Downloads& downloads, std::string url, const std::vector<RemoteObject>& objects, Manifest manifest)
      : downloads_(downloads),
        url_(std::move(url)),
        objects_(objects),
        manifest_(std::move(manifest)),
        folder_(downloads.folder_for(url_, url_)) {}

  const fs::path& folder() const { return folder_; }

  void require_complete() const {
    for (const auto& [name, listed] : manifest_.files) {
      const RemoteObject* object = find_in(objects_, url_of_file(url_, name));
      if (object == nullptr) refuse(url_of_file(url_, name), "it is missing");
      if (object->bytes != listed.bytes) refuse(object->url, "it has another size than the manifest says");
    }
  }

  /// Fetches the stores of the kinds that `is_wanted` chooses, with their parts.
  void fetch(const std::function<bool(const std::string& kind)>& is_wanted) const {
    std::set<std::string> stores, parts;
    for (const auto& [kind, name] : manifest_.stores) {
      if (is_wanted(kind)) stores.insert(name);
    }
    fetch_files(stores);
    for (const std::string& name : stores) {
      for (const auto& [part, listed] : parts_of(Pack(folder_ / name))) parts.insert(part.filename());
    }
    fetch_files(parts);
  }

 private:
  [[noreturn]] static void refuse(const std::string& url, std::string_view fault) {
    fail_system(
        "{}: the dataset is damaged or half-copied ({}); upload this file again, or delete it and repeat `rasterfeed "
        "prepare --out`",
        url, fault);
  }

  void fetch_files(const std::set<std::string>& names) const {
    std::vector<Download> wanted;
    for (const std::string& name : names) {
      const RemoteObject* object = find_in(objects_, url_of_file(url_, name));
      if (object == nullptr || !manifest_.files.contains(name)) refuse(url_of_file(url_, name), "it is missing");
      wanted.push_back({*object, folder_ / name});
    }
    const auto is_there = [this](const Download& one) {
      return is_whole(one.file, manifest_.files.at(one.file.filename()));
    };
    const auto publish = [this](const fs::path& downloaded, const Download& one) {
      // Otherwise a reader would find the damage, and take it for the cache's.
      const bool is_intact = is_whole(downloaded, manifest_.files.at(one.file.filename())) &&
                             opens([&] { verify_pack(Pack(downloaded)); });
      if (!is_intact) refuse(one.object.url, "it fails its checksum");
      publish_pack(downloaded, one.file);
    };
    downloads_.fetch(folder_, wanted, {is_there, publish});
  }

  Downloads& downloads_;
  std::string url_;
  const std::vector<RemoteObject>& objects_;
  Manifest manifest_;
  fs::path folder_;
};

}  // namespace

PrepareReply open_remote_prepared(const ImportJob& job, Mirror& mirror) {
  const PrepareRequest& request = job.request;
  mirror.fetch_matching(job.source / dataset_manifest_name);
  const Manifest manifest = read_manifest(job.source / dataset_manifest_name);
  const CachedDataset dataset(mirror.downloads(), mirror.url(), mirror.objects(), manifest);
  dataset.require_complete();
  dataset.fetch([&](const std::string& kind) {
    if (request.wants_everything != 0) return true;
    if (kind == Maps::kind) return request.wants_shapes != 0;
    if (kind == Features::kind) return request.needs.features;
    if (kind == Details::kind) return request.needs.details;
    return kind != SatelliteImage::kind || !request.satellite.empty();
  });
  const auto scenarios = ScenarioColumns::of(Scenes(dataset.folder() / manifest.stores.at(std::string(Scenes::kind))));
  if (scenarios && needs_details(request, *scenarios)) {
    dataset.fetch([](const std::string& kind) { return kind == Details::kind; });
  }
  PrepareReply reply = open_prepared_in(job, manifest, dataset.folder());
  reply.cache_folders.push_back(dataset.folder());
  return reply;
}

Upload::Upload(const PrepareRequest& request) : request_(request), downloads_(request, request.out) {
  const std::string& url = request.out;
  if ((url + '/').starts_with(request.source + '/')) {
    fail_input("{}: it lies within the source, which is only read; give --out another URL", url);
  }
  const std::vector<RemoteObject> objects = downloads_.buckets().find(url);
  earlier_ = earlier_manifest(objects);
  for (const RemoteObject& object : objects) {
    if (earlier_ || object.url.starts_with(url_of_file(url, ""))) continue;
    fail_input("{}: it holds other files, such as {}; give --out a URL that names nothing yet", url, object.url);
  }
  cached_ = downloads_.folder_for(url, url);
  // The name is that of a store, so that pruning removes it.
  folder_ = cached_ / fmt::format("v1-r1-from-{}", Hash128::of(request.source).hex());
  add_alias(folder_, url);
  // Only the bucket says whether there is a dataset already. One that was deleted there must not stand in the way.
  ::unlink((folder_ / dataset_manifest_name).c_str());
}

void Upload::require_room(const ImportJob& job) const {
  if (earlier_) require_same_source(job, *earlier_);
}

std::optional<Manifest> Upload::earlier_manifest(const std::vector<RemoteObject>& objects) {
  const RemoteObject* object = find_in(objects, url_of_manifest(request_.out));
  if (object == nullptr) return std::nullopt;
  return read_manifest(downloads_.copy_of(object->url, {*object}));
}

void Upload::finish() {
  const std::string& url = request_.out;
  const Claim claim(cached_, "upload", "upload to " + url, request_.timeout_s);
  const fs::path manifest_file = folder_ / dataset_manifest_name;
  if (!path_exists(manifest_file)) throw StoreDamaged(url + ": another process has started to prepare it; try again");
  const Manifest manifest = read_manifest(manifest_file);
  const fs::path parts = folder_ / dataset_parts_folder;
  // With these links, this machine reads the dataset without a download. Some disks have none.
  for (const auto& [name, listed] : manifest.files)
    std::ignore = ::link((parts / name).c_str(), (cached_ / name).c_str());

  const std::vector<RemoteObject> objects = downloads_.buckets().find(url);
  const std::optional<Manifest> earlier = earlier_manifest(objects);
  const bool is_new = !earlier || earlier->text() != manifest.text();
  if (earlier && is_new) {
    CachedDataset(downloads_, url, objects, *earlier).fetch([](const std::string& kind) {
      return kind == Scenes::kind;
    });
    if (!loses_nothing(cached_, *earlier, parts, manifest)) {
      refuse_overwriting(url, *earlier, "and has data that this source lacks");
    }
  }
  std::vector<std::string> missing;
  for (const auto& [name, listed] : manifest.files) {
    const RemoteObject* object = find_in(objects, url_of_file(url, name));
    if (object == nullptr || object->bytes != listed.bytes) missing.push_back(name);
  }
  ProgressBar bar("uploading", missing.size());
  std::mutex mutex;
  std::size_t done = 0;
  std::atomic<bool> has_failed = false;
  ThreadPool(Buckets::most_calls_at_once - 1).for_each(missing.size(), [&](std::size_t i) {
    if (has_failed) return;
    try {
      downloads_.buckets().upload(parts / missing[i], url_of_file(url, missing[i]));
    } catch (...) {
      has_failed = true;
      throw;
    }
    const std::lock_guard lock(mutex);
    bar.reach(++done);
  });
  if (!is_new) return;
  // The text is uploaded from a file of its own, which no other process can replace meanwhile.
  BuildFolder({request_, "upload", "download", 1}, request_.cache).run_with_file([&](const fs::path& file) {
    write_file(file, manifest.text());
    downloads_.buckets().upload(file, url_of_manifest(url));
  });
}

}  // namespace rasterfeed
