#pragma once

#include "producer/sample/world/scene_details.h"

namespace rasterfeed {

class DetailsReader {
 public:
  explicit DetailsReader(const fs::path& folder);

  /// Checks that the details fit the scene.
  SceneDetails read(const Scenes& scenes, std::uint64_t scene) const;

  const Details& columns() const { return details_; }

 private:
  Details details_;
  std::vector<AttributeName> attributes_;
};

}  // namespace rasterfeed
