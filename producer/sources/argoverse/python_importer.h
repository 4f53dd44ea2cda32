#pragma once

#include "common/os/process.h"
#include "producer/sources/scenario/scenario.h"

namespace rasterfeed {

/// A Python process that runs python/rasterfeed/importers/_argoverse.py: there is no Parquet library to link.
class PythonImporter {
 public:
  /// `python` is a path, or a name on the PATH. Throws a system error that names the fix if it cannot import.
  explicit PythonImporter(const std::string& python);

  /// An input error means that the scenario in this folder is broken.
  Scenario read(const fs::path& folder);

 private:
  PythonImporter(const std::string& python, std::pair<Descriptor, Descriptor> ends);

  /// Nothing if the process has gone.
  std::optional<std::string> receive_answer();
  std::optional<std::string> receive(std::size_t count) const;

  Descriptor socket_;
  Process process_;
};

}  // namespace rasterfeed
