#pragma once

#include <functional>

#include "producer/sources/scenario/scenario.h"
#include "producer/sources/store/shelf.h"

namespace rasterfeed {

/// A dataset's scenarios, by number. Any thread may ask.
class ScenarioReader {
 public:
  virtual ~ScenarioReader() = default;

  virtual std::size_t size() const = 0;
  /// An input error means that this scenario is broken, and names the field.
  virtual Scenario read(std::size_t number) const = 0;
  /// The file or folder that holds it.
  virtual fs::path path_of(std::size_t number) const = 0;
  /// What messages call it.
  virtual std::string place_of(std::size_t number) const { return path_of(number); }
};

struct ImportedFolders {
  fs::path scenes, maps;
};

/// Finds the store on the shelf, or builds it on all cores from the reader that `open` gives.
ImportedFolders find_or_import(const Shelf& shelf, const std::function<std::unique_ptr<ScenarioReader>()>& open,
                               bool skip_broken);

}  // namespace rasterfeed
