#include "common/store/contents.h"

#include "common/base/random.h"
#include "common/store/photo.h"
#include "common/store/store.h"

namespace rasterfeed {

std::uint64_t contents_of(const std::string& scenes, const std::string& maps, const std::string& photo) {
  std::uint64_t contents = 0;
  for (const auto& [folder, kind] : {std::pair{scenes, Scenes::kind}, {maps, Maps::kind}, {photo, Photo::kind}}) {
    if (!folder.empty()) contents = mix(contents ^ ColumnFolder(folder, kind).digest());
  }
  return contents;
}

void require_same_contents(const SourceSpec& source, std::string_view name) {
  if (contents_of(source.scenes_folder, source.maps_folder, source.photo_folder) != source.contents) {
    report_changed_data(name);
  }
}

void report_changed_data(std::string_view name) {
  fail_input("{}: the data has changed while it was in use; open the dataset again", name);
}

}  // namespace rasterfeed
