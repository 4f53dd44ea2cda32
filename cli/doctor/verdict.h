#pragma once

#include <string>
#include <vector>

namespace rasterfeed::cli {

enum class Health {
  ok,
  note,  ///< Worth knowing, and no fault: a machine need not have a GPU.
  wrong,
};

struct Verdict {
  Health health;
  std::string topic;
  std::string finding;
  std::string fix = {};  ///< Empty if no fix is needed, or if the finding already includes one.
};

using Verdicts = std::vector<Verdict>;

}  // namespace rasterfeed::cli
