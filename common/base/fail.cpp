#include "common/base/fail.h"

#include <array>
#include <bit>
#include <new>

#include "common/base/shortage.h"

namespace rasterfeed {
namespace {

/// The length of the character at the front, or 0 if that is a control or not UTF-8.
std::size_t printable_bytes(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7f >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  constexpr std::array<char32_t, 3> least = {0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code >= least[length - 2] && code <= 0x10ffff && !surrogate ? length : 0;
}

}  // namespace

std::string one_line(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::size_t length = printable_bytes(text);
    shown += length > 0 ? std::string(text.substr(0, length))
                        : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    text.remove_prefix(length > 0 ? length : 1);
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
