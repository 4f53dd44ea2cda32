#pragma once

#include <string>
#include <vector>

#include "common/store/prepare_request.h"

namespace rasterfeed {

/// An importer that is written in Python: a row of python/rasterfeed/importers/table.json, or one that a user has
/// registered. The row says which files are its shards, so only reading them needs Python.
struct PythonImporter {
  bool is_users() const { return !code.empty(); }

  std::string name;
  int revision = 0;         ///< As Importer::revision.
  std::string title;        ///< It completes "the Python that imports ..." in messages.
  std::string description;  ///< As Importer::description.
  /// "NAME" makes each file that matches NAME a shard, and "*/NAME" each folder that holds such a file.
  std::string pattern;
  std::vector<std::string> files = {};  ///< The patterns of the files that it reads in such a folder. None means all.
  /// The patterns of files that any shard may need, such as a city's map. They start at the folder of the shards.
  std::vector<std::string> side_files = {};
  std::size_t shards_a_part = 0;  ///< As in SourceFiles. For a user's importer it follows from the shards' size.
  bool shares_maps = true;        ///< As in Conversion.
  std::string module = {};        ///< Ours have a module in python/rasterfeed/importers,
  std::string install = {};       ///< and a command that installs its libraries.
  std::string code = {};          ///< A user's has a pickled function instead.
};

std::vector<PythonImporter> built_in_python_importers();

/// Those that the request brings, and then those of the modules in RASTERFEED_IMPORTERS, for which it starts Python.
std::vector<PythonImporter> users_importers(const PrepareRequest& request);

}  // namespace rasterfeed
