#include "common/store/contents.h"

#include "common/base/random.h"
#include "common/store/photo.h"
#include "common/store/store.h"

namespace rasterfeed {

std::uint64_t contents_of(const SourceSpec& source) {
  std::uint64_t contents = 0;
  for (const auto& [folder, kind] : {std::pair{source.scenes_folder, Scenes::kind},
                                     {source.maps_folder, Maps::kind},
                                     {source.photo_folder, Photo::kind}}) {
    if (!folder.empty()) contents = mix(contents ^ ColumnFolder(folder, kind).digest());
  }
  return contents;
}

void require_same_contents(const SourceSpec& source, std::string_view name) {
  const auto is_there = [](const std::string& folder) { return folder.empty() || fs::exists(folder); };
  if (!is_there(source.scenes_folder) || !is_there(source.maps_folder) || !is_there(source.photo_folder) ||
      contents_of(source) != source.contents) {
    fail_input("{}: the data has changed while it was in use; open the dataset again", name);
  }
}

}  // namespace rasterfeed
