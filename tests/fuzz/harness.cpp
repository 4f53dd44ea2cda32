#include "tests/fuzz/harness.h"

#include <cstdint>
#include <cstdlib>

#include "common/base/fail.h"

namespace rasterfeed::fuzz {
namespace {

constexpr std::string_view separator = "<PART>";

}  // namespace

fs::path scratch(const std::string& name) {
  static const struct Root {
    ~Root() { fs::remove_all(path); }
    fs::path path = fs::temp_directory_path() / fmt::format("rasterfeed-fuzz-{}", ::getpid());
  } root;
  fs::remove_all(root.path / name);
  make_folders(root.path / name);
  return root.path / name;
}

void require(bool promise, const char* what) {
  if (promise) return;
  fmt::print(stderr, "broken promise: {}\n", what);
  std::abort();
}

std::string join_parts(const std::vector<std::string>& parts) {
  std::string input;
  for (const std::string& part : parts) input.append(part).append(separator);
  return input;
}

std::vector<std::string_view> split_parts(std::string_view input) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; (end = input.find(separator)) != std::string_view::npos;) {
    parts.push_back(input.substr(0, end));
    input.remove_prefix(end + separator.size());
  }
  return parts;
}

}  // namespace rasterfeed::fuzz

using namespace rasterfeed;

/// Writes the seeds into the corpus, if the last argument is that folder.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  ::setenv("RASTERFEED_LOG", "off", 1);
  const fs::path corpus = (*argv)[*argc - 1];
  int number = 0;
  for (const std::string& seed : fuzz::seeds()) {
    fuzz::read(seed);  // With a seed that is refused, the search would stay shallow in silence.
    if (fs::is_directory(corpus)) write_file(corpus / fmt::format("seed-{}", number++), seed);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    fuzz::read({reinterpret_cast<const char*>(data), size});
  } catch (const Error& error) {
    const std::string_view line = error.what();
    fuzz::require(error.kind() != ErrorKind::internal, "bad input is not called a bug");
    fuzz::require(line.find('\n') == std::string_view::npos, "an error is one line");
  }
  return 0;
}
