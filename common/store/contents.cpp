#include "common/store/contents.h"

#include <map>

#include "common/base/random.h"
#include "common/store/details.h"
#include "common/store/satellite_image.h"

namespace rasterfeed {

std::uint64_t contents_of(const SourceSpec& source) {
  std::uint64_t contents = 0;
  std::map<std::string, std::uint64_t> digests;  // One file may hold several kinds.
  for (const auto& [folder, kind] : {std::pair{source.scenes_folder, Scenes::kind},
                                     {source.maps_folder, Maps::kind},
                                     {source.satellite_folder, SatelliteImage::kind},
                                     {source.features_folder, Features::kind},
                                     {source.details_folder, Details::kind}}) {
    if (folder.empty()) continue;
    if (!digests.contains(folder)) digests[folder] = ColumnFolder(folder, kind).digest();
    contents = mix(contents ^ digests[folder]);
  }
  return contents;
}

void require_same_contents(const SourceSpec& source, std::string_view name) {
  if (contents_of(source) != source.contents) report_changed_data(name);
}

void report_changed_data(std::string_view name) {
  fail_input("{}: the data has changed while it was in use; open the dataset again", name);
}

}  // namespace rasterfeed
