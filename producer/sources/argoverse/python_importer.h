#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "producer/sources/scenario/scenario.h"

namespace rasterfeed {

class PythonImporter;

/// Python processes that run python/rasterfeed/importers/_argoverse.py, because there is no Parquet library to link.
/// One is started for each thread that reads at the same time. One that is killed or stopped is replaced.
class PythonImporters {
 public:
  /// `python` is a path, or a name on the PATH.
  PythonImporters(std::string python, std::chrono::seconds longest_silence);
  ~PythonImporters();

  /// An input error means that the scenario in this folder is broken. A system error names the fix for Python.
  Scenario read(const fs::path& folder, bool lossless);

 private:
  struct Checkout;

  std::string python_;
  std::chrono::seconds longest_silence_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<std::unique_ptr<PythonImporter>> idle_;  ///< A null entry is a process that has yet to be started.
};

}  // namespace rasterfeed
