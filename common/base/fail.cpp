#include "common/base/fail.h"

#include <boost/nowide/utf/utf.hpp>
#include <new>

#include "common/base/shortage.h"

namespace rasterfeed {

std::string one_line(std::string_view text) {
  namespace utf = boost::nowide::utf;
  std::string shown;
  while (!text.empty()) {
    auto end = text.begin();
    const utf::code_point code = utf::utf_traits<char>::decode(end, text.end());
    const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    const bool is_escaped = is_control || !utf::is_valid_codepoint(code);
    const std::string_view taken = text.substr(0, is_escaped ? 1 : end - text.begin());
    shown += is_escaped ? fmt::format("\\x{:02x}", static_cast<unsigned char>(taken[0])) : std::string(taken);
    text.remove_prefix(taken.size());
  }
  return shown;
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    const std::string text = "out of memory; lower the batch size, the prefetch depth or the raster size";
    const std::optional<std::string> limit = memory_limit_advice(unknown_bytes);
    return {ErrorKind::system, limit ? text + ", or " + *limit : text};
  } catch (const std::system_error& error) {
    const bool lacks_descriptors =
        error.code() == std::errc::too_many_files_open || error.code() == std::errc::too_many_files_open_in_system;
    const std::string advice = lacks_descriptors ? "; " + descriptor_advice(error.code().value()) : "";
    return {ErrorKind::system, one_line(error.what()) + advice};
  } catch (const std::exception& error) {
    return {ErrorKind::internal, "internal error (please report it): " + one_line(error.what())};
  }
}

}  // namespace rasterfeed
