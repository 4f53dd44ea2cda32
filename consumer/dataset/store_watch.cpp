#include "consumer/dataset/store_watch.h"

namespace rasterfeed {

StoreWatch::StoreWatch(std::vector<std::shared_ptr<const OpenSource>> sources)
    : sources_(std::move(sources)), seen_(build_times()) {}

bool StoreWatch::mend(const std::function<void()>& while_waiting) {
  if (mends_left_ == 0) return false;
  bool rebuilt = false;
  for (const auto& source : sources_) {
    if (source->is_sound()) continue;
    source->rebuilder(while_waiting)();
    rebuilt = true;
  }
  const auto before = std::exchange(seen_, build_times());
  if (!rebuilt && before == seen_) return false;
  --mends_left_;
  return true;
}

std::vector<fs::file_time_type> StoreWatch::build_times() const {
  std::vector<fs::file_time_type> times;
  std::error_code ignored;
  for (const auto& source : sources_) {
    for (const std::string& folder : {source->folders.scenes, source->folders.maps, source->folders.photo}) {
      if (!folder.empty()) times.push_back(fs::last_write_time(fs::path(folder) / manifest_name, ignored));
    }
  }
  return times;
}

}  // namespace rasterfeed
