// A file of indices.
#include "cli/npy.h"

#include "tests/fuzz/harness.h"

namespace rasterfeed::fuzz {

std::vector<std::string> seeds() {
  return {cli::npy_header(DType::int64, std::array<std::int64_t, 1>{2}) + std::string(16, '\1'),
          cli::npy_header(DType::uint8, std::array<std::int64_t, 1>{3}) + "abc"};
}

void read(std::string_view input) {
  require(cli::parse_npy_indices(input, "a.npy").size() <= input.size(), "each index comes from the file");
}

}  // namespace rasterfeed::fuzz
