#pragma once

#include "consumer/dataset/open_source.h"

namespace rasterfeed {

/// Tells whether a renderer's failure was the store's, and mends that.
class StoreWatch {
 public:
  explicit StoreWatch(std::vector<std::shared_ptr<const OpenSource>> sources);

  /// Builds again the stores that are damaged or gone. True if any store is another than at the last call, whoever
  /// built it: renderers must then open it anew. It gives up on a disk that spoils one store after another.
  bool mend(const std::function<void()>& while_waiting);

 private:
  std::vector<fs::file_time_type> build_times() const;

  std::vector<std::shared_ptr<const OpenSource>> sources_;
  std::vector<fs::file_time_type> seen_;
  int mends_left_ = 10;
};

}  // namespace rasterfeed
