#include "producer/sources/remote/lyft_files.h"

#include "common/base/log.h"
#include "common/os/urls.h"
#include "producer/sources/remote/downloads.h"

namespace rasterfeed {
namespace {

std::vector<std::string> places_of(const std::string& file, const std::string& zarr) {
  constexpr int most_levels = 4;
  if (is_url(file)) return {checked_url(file)};
  std::vector<std::string> places;
  if (file.empty() || fs::path(file).is_absolute() || !is_url(zarr)) return places;
  const std::size_t bucket = zarr.find_first_not_of('/', scheme_of(zarr).size() + 1);
  for (std::size_t end = zarr.rfind('/'); end > bucket && std::ssize(places) < most_levels;
       end = zarr.rfind('/', end - 1)) {
    places.push_back(checked_url(zarr.substr(0, end + 1) + file));
  }
  return places;
}

}  // namespace

void fetch_lyft_files(const std::string& zarr, PrepareRequest& request) {
  const std::vector<std::string> maps = places_of(request.map, zarr);
  std::vector<std::string> metas = places_of(request.meta, zarr);
  if (metas.empty()) return;
  // Lyft's download unpacks meta.json into the folder of the map.
  const fs::path meta_name = fs::path(request.meta).filename();
  for (const std::string& map : maps) metas.push_back(map.substr(0, map.rfind('/') + 1) + meta_name.string());

  Downloads downloads(request, metas[0]);
  const auto fetch = [&](std::string& file, const std::vector<std::string>& places) {
    for (const std::string& url : places) {
      const std::vector<RemoteObject> found = downloads.buckets().find(url);
      if (found.size() != 1 || found[0].url != url) continue;
      file = downloads.copy_of(url, found);
      return;
    }
    if (places.empty()) return;
    if (request.wants_everything == 0) fail_input("{}: there is no such file; check the data folder's URL", places[0]);
    if (&file == &request.map) log::warn("{} is not there, so the dataset has no map", places[0]);
    file.clear();
  };
  fetch(request.map, maps);
  fetch(request.satellite, places_of(request.satellite, zarr));
  fetch(request.meta, metas);
}

}  // namespace rasterfeed
