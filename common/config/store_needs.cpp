#include "common/config/store_needs.h"

namespace rasterfeed {

StoreNeeds store_needs(const Config& /*config*/) { return {}; }

}  // namespace rasterfeed
