#include "producer/sources/remote/mirror.h"

#include <algorithm>

#include "common/base/aliases.h"
#include "common/os/urls.h"
#include "common/store/process_tag.h"
#include "producer/sources/cache/layout.h"
#include "producer/sources/cache/upkeep.h"
#include "producer/sources/store/progress.h"

namespace rasterfeed {

class Mirror::Shards final : public RemoteFiles {
 public:
  Shards(Mirror& mirror, const SourceFiles& files) : mirror_(mirror), root_(mirror.url_of(files.root)), files_(files) {}

  std::vector<RemoteFile> files_of(std::size_t shard) const override {
    std::vector<RemoteFile> files;
    for (const auto& [name, object] : objects_of(shard)) files.push_back({name, object.bytes, object.version});
    // As on a disk, a listed file that is absent counts as one that is empty.
    if (files.empty() && !files_.is_data) files.emplace_back();
    return files;
  }

  void fetch(Rows shards, const fs::path& folder) const override {
    std::vector<Download> downloads;
    for (std::size_t shard = shards.begin; shard < shards.end; ++shard) {
      const fs::path path = folder / files_.shards[shard];
      if (files_.is_data) make_folders(path);
      for (const auto& [name, object] : objects_of(shard))
        downloads.push_back({object, name.empty() ? path : path / name});
    }
    mirror_.downloads_.buckets().download(downloads);
  }

 private:
  /// They are in the order in which a walk through the folders would meet them.
  std::vector<std::pair<fs::path, RemoteObject>> objects_of(std::size_t shard) const {
    const std::string url = root_ + '/' + fs::path(files_.shards[shard]).lexically_normal().string();
    std::vector<std::pair<fs::path, RemoteObject>> found;
    for (RemoteObject& object : mirror_.objects_at(url)) {
      const fs::path name = object.url.substr(std::min(url.size() + 1, object.url.size()));
      const auto is_data = [this](const fs::path& one) { return files_.is_data && files_.is_data(one); };
      if (std::ranges::all_of(name, is_data)) found.emplace_back(name, std::move(object));
    }
    std::ranges::sort(found, {}, [](const auto& one) { return one.first; });
    return found;
  }

  Mirror& mirror_;
  std::string root_;
  SourceFiles files_;
};

Mirror::Mirror(const PrepareRequest& request)
    : url_(request.source),
      prefix_(url_.substr(0, url_.find_first_not_of('/', scheme_of(url_).size() + 1))),
      downloads_(request, url_),
      objects_(downloads_.buckets().find(url_)),
      scratch_{fs::path(request.cache) /
               fmt::format("listing{}{}", cache_layout::build_infix, ProcessTag::own().text())} {
  if (objects_.empty()) fail_input("{}: no file has this URL, or lies below it; check the bucket and the path", url_);
  remove_abandoned_builds(request.cache);
  std::error_code error;
  fs::create_directories(scratch_.folder, error);
  if (error) {
    fail_input("{}: cannot write here ({}); set RASTERFEED_CACHE to a writable folder", request.cache, error.message());
  }
  root_ = resolved(scratch_.folder);
  add_alias(root_ / "", prefix_);
  fs::path made;
  for (const RemoteObject& object : objects_) {
    note_progress();
    // In a bucket, one name can be both a file and a folder. The folder wins.
    if (objects_at(object.url).size() > 1) continue;
    const fs::path file = path_of(object.url);
    if (file.parent_path() != made) make_folders(made = file.parent_path());
    const OutputFile empty(file);
  }
}

fs::path Mirror::path_of(const std::string& url) const { return root_ / url.substr(prefix_.size()); }

std::string Mirror::url_of(const fs::path& path) const { return prefix_ + path.lexically_relative(root_).string(); }

std::vector<RemoteObject> Mirror::objects_at(const std::string& url) const {
  const auto from = [this](const std::string& first) {
    return std::ranges::lower_bound(objects_, first, {}, &RemoteObject::url);
  };
  std::vector<RemoteObject> found(from(url + '/'), from(url + char{'/' + 1}));
  if (const auto own = from(url); own != objects_.end() && own->url == url) found.insert(found.begin(), *own);
  return found;
}

fs::path Mirror::copy_of_matches() {
  // Each match has a copy of its own, so that a new one costs only its download. Links to them make one folder.
  const fs::path links = resolved(downloads_.folder_for(url_, wire::encode(objects_))) / "v1-r1-links";
  for (const fs::path& match : expand_pattern(source())) {
    const fs::path link = links / match.lexically_relative(root_);
    make_folders(link.parent_path());
    std::error_code is_there;
    fs::create_symlink(downloads_.copy_of(url_of(match), objects_at(url_of(match))), link, is_there);
  }
  add_alias(links / "", prefix_);
  return links / source().lexically_relative(root_);
}

fs::path Mirror::whole_copy() {
  if (is_pattern(source())) return copy_of_matches();
  std::vector<RemoteObject> objects = objects_;
  std::erase_if(objects, [this](const RemoteObject& one) { return !one.url.starts_with(url_ + '/'); });
  fs::path copy = downloads_.copy_of(url_, objects);
  folder_of_copy_ = copy.parent_path().parent_path();
  return copy;
}

void Mirror::finish(PrepareReply& reply) const {
  for (std::string* text : {&reply.paths.scenes, &reply.paths.maps, &reply.paths.satellite, &reply.skipped_prefix}) {
    *text = with_aliases(*text);
  }
  if (!folder_of_copy_.empty()) reply.cache_folders.push_back(folder_of_copy_);
}

void Mirror::attach_to(SourceFiles& files) {
  for (const std::string& shard : files.shards) {
    const fs::path name = fs::path(shard).lexically_normal();
    if (name.is_relative() && *name.begin() != "..") continue;
    fail_input("{}: it lists {}, which lies outside it; name the folder that holds the files", url_, shard);
  }
  files.remote = std::make_shared<const Shards>(*this, files);
  files.source = url_;
  files.root = url_of(files.root);
}

void Mirror::fetch_matching(const fs::path& pattern) {
  const fs::path within = pattern.lexically_relative(root_);
  if (within.empty() || *within.begin() == "..") return;
  const bool is_listed = !is_pattern(pattern) && is_file(pattern);
  for (const RemoteObject& object :
       is_listed ? objects_at(url_of(pattern)) : downloads_.buckets().find(url_of(pattern))) {
    const fs::path copy = fs::absolute(downloads_.copy_of(object.url, {object}));
    const fs::path file = path_of(object.url);
    make_folders(file.parent_path());
    fs::remove(file);
    fs::create_symlink(copy, file);
  }
}

}  // namespace rasterfeed
