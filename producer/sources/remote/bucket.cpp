#include "producer/sources/remote/bucket.h"

#include <algorithm>
#include <map>

#include "common/os/urls.h"

namespace rasterfeed {

Buckets& Buckets::of(const PrepareRequest& request, const std::string& url) {
  static std::map<std::string, std::unique_ptr<Buckets>> known;
  auto& buckets = known[fmt::format("{} {} {}", scheme_of(url), request.timeout_s, request.python)];
  if (!buckets) buckets.reset(new Buckets(request, url));
  return *buckets;
}

Buckets::Buckets(const PrepareRequest& request, const std::string& url)
    : prefix_(scheme_of(url) + "://"),
      python_(request, {"_transfer",
                        "reaches " + prefix_,
                        most_calls_at_once,
                        {"connect", scheme_of(url), std::to_string(request.longest_silence().count())}}) {}

std::vector<RemoteObject> Buckets::find(const std::string& url) {
  const std::string answer = python_.ask(url, {"find", url.substr(prefix_.size()), has_answered_ ? "" : "first"});
  has_answered_ = true;
  const auto fields = wire::decode<std::vector<std::string>>(answer);
  std::vector<RemoteObject> objects;
  objects.reserve(fields.size() / 3);
  for (std::size_t i = 0; i + 2 < fields.size(); i += 3) {
    objects.push_back({prefix_ + fields[i], std::stoull(fields[i + 1]), fields[i + 2]});
  }
  std::ranges::sort(objects, {}, &RemoteObject::url);
  return objects;
}

void Buckets::download(std::span<const Download> downloads, const std::function<void(std::uint64_t)>& on_bytes) {
  if (downloads.empty()) return;
  PythonPool::Request request = {"download"};
  for (const auto& [object, file] : downloads) {
    request.insert(request.end(),
                   {object.url.substr(prefix_.size()), std::to_string(object.bytes), object.version, file});
  }
  python_.ask(downloads.front().object.url, request, [&on_bytes](PythonMessage kind, const std::string& body) {
    if (kind == PythonMessage::progress && on_bytes) on_bytes(std::stoull(body));
  });
}

void Buckets::upload(const fs::path& file, const std::string& url) {
  python_.ask(url, {"upload", file, url.substr(prefix_.size())});
}

}  // namespace rasterfeed
