// One array's metadata and chunks. The parts are .zarray, then its first chunks.
#include "producer/sources/formats/zarr_array.h"

#include <zlib.h>
#include <zstd.h>

#include "tests/fuzz/harness.h"
#include "tests/fuzz/small_zarr.h"

namespace rasterfeed::fuzz {
namespace {

std::string table_seed(const std::string& compressor, const std::string& chunk) {
  return join_parts({R"({"zarr_format":2,"shape":[3],"chunks":[2],"filters":null,"compressor":)" + compressor +
                         R"(,"dtype":[["t","<U2"],["i",">i4",[2]],["f","<f4",[1,2]]]})",
                     chunk, chunk});
}

}  // namespace

std::vector<std::string> seeds() {
  const std::string plain(48, 'a');
  std::string zlib(100, '\0');
  uLongf size = zlib.size();
  compress(reinterpret_cast<Bytef*>(zlib.data()), &size, reinterpret_cast<const Bytef*>(plain.data()), plain.size());
  std::string zstd(100, '\0');
  zstd.resize(ZSTD_compress(zstd.data(), zstd.size(), plain.data(), plain.size(), 1));
  const fs::path mask = write_small_zarr("lz4") / "agents_mask/0.5";
  return {table_seed("null", plain), table_seed(R"({"id":"zlib"})", zlib.substr(0, size)),
          table_seed(R"({"id":"zstd"})", zstd),
          join_parts({compact_json(mask / ".zarray"), read_file(mask / "0.0", 1 << 20)}),
          join_parts({R"({"zarr_format":2,"shape":[2,2],"chunks":[2,1],"dtype":"|u1","order":"F","fill_value":0,)"
                      R"("compressor":null,"dimension_separator":"."})",
                      "ab", "cd"})};
}

void read(std::string_view input) {
  const std::vector<std::string_view> parts = split_parts(input);
  if (parts.empty()) return;
  const bool is_table = parts[0].find("[[") != std::string_view::npos;
  const std::array names = {".zarray", is_table ? "0" : "0.0", is_table ? "1" : "0.1"};
  static const fs::path folder = scratch("array");
  for (std::size_t i = 0; i < names.size(); ++i) {
    i < parts.size() ? write_file(folder / names[i], parts[i]) : static_cast<void>(fs::remove(folder / names[i]));
  }

  const ZarrArray array(folder);
  const ZarrField integers = array.integers(is_table ? "i" : "", 2);
  ZarrArray::Cursor cursor(array);
  for (const std::uint64_t row : {std::uint64_t{0}, std::uint64_t{1}, array.rows() - 1}) {
    if (row >= array.rows()) continue;
    [[maybe_unused]] volatile const std::int64_t integer = integers.integer(cursor[row], 1);
    if (!is_table) continue;
    [[maybe_unused]] volatile const double real = array.reals("f", 2, 4).real(cursor[row], 1);
    array.text("t").text(cursor[row]);
  }
}

}  // namespace rasterfeed::fuzz
