#pragma once

#include "common/store/prepare_request.h"
#include "rasterfeed/dataset.h"

/// The one place that knows where the user's data and the cache lie. The library, the CLI and Python all ask here.
namespace rasterfeed {

/// The user's data folder, or else the one in L5KIT_DATA_FOLDER, as an absolute path. Empty if neither is set.
fs::path data_folder(const fs::path& given);

/// The same source with an absolute `path`, and an absolute `data_root` if a data folder is known. The result names the
/// same files in another working folder and another environment.
Source with_absolute_paths(Source source);

/// The files of Lyft's data folder that a config needs. The others are empty.
struct MapFiles {
  fs::path map;
  fs::path satellite;
  fs::path meta;
};
MapFiles map_files(const fs::path& data_root, const Config& config);

fs::path cache_folder();

PrepareRequest make_request(const Source& source, const std::optional<SelectionRule>& rule);

/// Asks for all that the source has. That includes Lyft's map and satellite image wherever their files exist, and not
/// only if the config needs them. With `out`, it also asks for a prepared dataset in that folder.
PrepareRequest request_for_everything(const Source& source, const fs::path& out);

}  // namespace rasterfeed
