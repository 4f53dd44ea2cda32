#include "cli/npy.h"

#include <algorithm>
#include <charconv>

#include "common/base/fail.h"

namespace rasterfeed::cli {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

std::uint64_t read_unsigned(std::string_view bytes, bool big_endian) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    value = value << 8 | static_cast<std::uint8_t>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return value;
}

std::string_view value_of(std::string_view header, std::string_view key, char open, char close) {
  const std::size_t at = header.find(key);
  const std::size_t begin = at == std::string_view::npos ? at : header.find(open, at + key.size());
  if (begin == std::string_view::npos) return "?";
  return header.substr(begin + 1, header.find(close, begin + 1) - begin - 1);
}

}  // namespace

std::string npy_header(DType dtype, std::span<const std::int64_t> shape, bool fortran_order, std::size_t least_bytes) {
  constexpr const char* names[] = {"|u1", "<f2", "<u2", "<f4", "<f8", "<i8", "<i4", "|b1"};
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': (", names[static_cast<int>(dtype)],
                                 fortran_order ? "True" : "False");
  for (const std::int64_t length : shape) text += fmt::format("{},", length);
  text += "), }";
  const std::size_t prefix = magic.size() + 4;
  text.resize(std::max((prefix + text.size()) / 64 * 64 + 64, least_bytes) - prefix, ' ');
  text.back() = '\n';
  return std::string(magic) + '\1' + '\0' + static_cast<char>(text.size()) + static_cast<char>(text.size() >> 8) + text;
}

std::vector<std::int64_t> parse_npy_indices(std::string_view bytes, const std::string& file) {
  const auto refuse = [&file](const std::string& fault) {
    fail_input("{}: {}; write a list of integers with numpy.save", file, fault);
  };
  if (bytes.size() < magic.size() + 6 || !bytes.starts_with(magic)) refuse("this is not a .npy file");
  const std::size_t length_bytes = bytes[magic.size()] == 1 ? 2 : 4;
  const std::uint64_t header_bytes = read_unsigned(bytes.substr(magic.size() + 2, length_bytes), false);
  bytes.remove_prefix(magic.size() + 2 + length_bytes);
  if (header_bytes > bytes.size()) refuse("its header is cut");
  const std::string_view type = value_of(bytes.substr(0, header_bytes), "'descr'", '\'', '\'');
  const std::string_view shape = value_of(bytes.substr(0, header_bytes), "'shape'", '(', ')');
  bytes.remove_prefix(header_bytes);

  std::uint64_t count = 1;
  const auto [end, error] = std::from_chars(shape.begin(), shape.end(), count);
  const std::string_view rest(error == std::errc() ? end : shape.begin(), shape.end());
  if (!rest.empty() && rest != ",") refuse(fmt::format("its shape is ({}), not one dimension", shape.substr(0, 40)));
  const bool integers =
      type.size() == 3 && (type[1] == 'i' || type[1] == 'u') && std::string_view("1248").find(type[2]) < 4;
  if (count == 0) return {};  // NumPy makes an empty list float64.
  if (!integers) refuse(fmt::format("its dtype is '{}'", type.substr(0, 40)));
  const std::size_t size = type[2] - '0';
  if (count != bytes.size() / size)
    refuse(fmt::format("it should hold {} values, and holds {}", count, bytes.size() / size));

  std::vector<std::int64_t> indices(count);
  const std::size_t unused_bits = 64 - 8 * size;
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint64_t bits = read_unsigned(bytes.substr(i * size, size), type[0] == '>');
    if (type[1] == 'u' && bits > INT64_MAX) refuse(fmt::format("value {} is {}, which is no index", i, bits));
    indices[i] = type[1] == 'u' ? static_cast<std::int64_t>(bits)
                                : static_cast<std::int64_t>(bits << unused_bits) >> unused_bits;
  }
  return indices;
}

std::vector<std::int64_t> read_npy_indices(const fs::path& file) {
  // Check the magic bytes first, so that a large file of the wrong kind is refused without being read.
  std::string start(magic.size(), '\0');
  if (::read(open_for_reading(file).get(), start.data(), start.size()) >= 0 && start != magic) {
    return parse_npy_indices(start, file.string());
  }
  const MappedFile mapped(file);
  return parse_npy_indices({reinterpret_cast<const char*>(mapped.bytes().data()), mapped.bytes().size()},
                           file.string());
}

}  // namespace rasterfeed::cli
