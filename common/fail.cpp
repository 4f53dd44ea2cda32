#include "common/fail.h"

#include <new>

namespace rasterfeed {

std::string one_line(std::string_view text) {
  std::string line;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || byte == 0x7f) {
      line += fmt::format("\\x{:02x}", byte);
    } else {
      line += c;
    }
  }
  return line;
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorKind::system, "out of memory; lower the batch size, the prefetch depth or the raster size"};
  } catch (const std::system_error& error) {
    return {ErrorKind::system, one_line(error.what())};
  } catch (const std::exception& error) {
    return {ErrorKind::internal, "internal error (please report it): " + one_line(error.what())};
  }
}

}  // namespace rasterfeed
