#include "common/config/store_needs.h"

#include "common/config/config.h"
#include "common/config/paints.h"

namespace rasterfeed {

StoreNeeds store_needs(const Config& config) {
  StoreNeeds needs{.features = vectorises_map(config),
                   .details = config.inputs == Inputs::mtr || !config.attributes.empty()};
  for (const std::vector<ResolvedPaint>& layer : resolve_layers(config)) {
    for (const ResolvedPaint& paint : layer) needs = needs | StoreNeeds{paint.needs_features(), paint.needs_details()};
  }
  return needs;
}

}  // namespace rasterfeed
