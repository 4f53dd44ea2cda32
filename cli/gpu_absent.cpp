#include "cli/gpu.h"

namespace rasterfeed::cli {

const void* on_host(const Array& array, std::vector<std::byte>&) { return array.data; }
void synchronise(Device) {}

}  // namespace rasterfeed::cli
