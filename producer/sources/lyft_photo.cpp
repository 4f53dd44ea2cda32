#include "producer/sources/lyft_photo.h"

namespace rasterfeed {

std::string prepare_photo(const PrepareRequest& request) {
  fail_input("{}: photographs cannot be read", request.photo);
}

}  // namespace rasterfeed
