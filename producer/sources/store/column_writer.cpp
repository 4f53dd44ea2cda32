#include "producer/sources/store/column_writer.h"

#include <bit>

namespace rasterfeed {

static_assert(std::endian::native == std::endian::little, "the store is little-endian");

void ColumnWriter::append_runs(const std::string& name, const std::vector<std::uint64_t>& lengths) {
  const auto [last, is_new] = last_offsets_.try_emplace(name, 0);
  std::vector<std::uint64_t> ends;
  ends.reserve(lengths.size() + 1);
  if (is_new) ends.push_back(0);
  for (const std::uint64_t length : lengths) {
    last->second += length;
    ends.push_back(last->second);
  }
  write(name, sizeof(std::uint64_t), true, std::as_bytes(std::span(ends)));
}

void ColumnWriter::append_texts(const std::string& name, const std::vector<std::string>& texts) {
  std::string joined;
  std::vector<std::uint64_t> lengths;
  lengths.reserve(texts.size());
  for (const std::string& text : texts) {
    joined += text;
    lengths.push_back(text.size());
  }
  write(name + "_text", 1, false, std::as_bytes(std::span(joined)));
  append_runs(name, lengths);
}

}  // namespace rasterfeed
