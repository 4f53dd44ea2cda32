#pragma once

#include "producer/sources/remote/downloads.h"

namespace rasterfeed {

/// A source in a bucket, as a scratch folder with an empty file for each object. Importers recognise and list a source
/// by its files' names, so they do that here as on any disk, with the same checks. The bytes come later, and only for
/// shards that the cache lacks. Messages show the URL in place of the folder.
class Mirror final : public RemoteSource {
 public:
  /// Lists the request's source. Throws if it names no object.
  explicit Mirror(const PrepareRequest& request);

  const std::string& url() const { return url_; }
  /// What stands for the source.
  fs::path source() const { return path_of(url_); }
  const std::vector<RemoteObject>& objects() const { return objects_; }
  Downloads& downloads() { return downloads_; }

  /// The source in the cache, for an importer that reads it whole.
  fs::path whole_copy();

  /// Makes the importer's answer name the URL, and keep the copy of the source if there is one.
  void finish(PrepareReply& reply) const;

  void attach_to(SourceFiles& files) override;
  void fetch_matching(const fs::path& pattern) override;

 private:
  class Shards;

  fs::path copy_of_matches();
  fs::path path_of(const std::string& url) const;
  std::string url_of(const fs::path& path) const;
  /// The object with this URL, and those below it.
  std::vector<RemoteObject> objects_at(const std::string& url) const;

  std::string url_;
  std::string prefix_;  ///< The start of every URL, which `root_` stands for.
  Downloads downloads_;
  std::vector<RemoteObject> objects_;
  RemovedAtEnd scratch_;
  fs::path root_;
  fs::path folder_of_copy_;
};

}  // namespace rasterfeed
