#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "consumer/dataset/source_columns.h"
#include "gil.h"

namespace rasterfeed::python {

// Opening may build a store, which takes minutes, so other threads run meanwhile and Ctrl-C ends it.
void bind_tables(nb::module_& module) {
  nb::class_<ShardSet>(module, "ShardSet")
      .def_ro("split", &ShardSet::split)
      .def_ro("total", &ShardSet::total)
      .def_ro("numbers", &ShardSet::numbers);
  nb::class_<SourceColumns>(module, "SourceColumns")
      .def(nb::init<const Dataset&, std::int64_t>())
      .def_static("open",
                  [](const std::filesystem::path& data_root, const std::filesystem::path& path, bool skip_broken,
                     const std::filesystem::path& python, const nb::bytes& importers) {
                    const std::string code(importers.c_str(), importers.size());
                    WithoutGil released;
                    return SourceColumns({.data_root = data_root,
                                          .path = path,
                                          .while_waiting = [&released] { released.check_signals(); },
                                          .skip_broken = skip_broken,
                                          .python = python,
                                          .importers = code});
                  })
      .def("add_stores",
           [](SourceColumns& columns, bool features, bool details, const std::filesystem::path& data_root) {
             WithoutGil released;
             columns.add_stores({features, details}, data_root, [&released] { released.check_signals(); });
           })
      .def("importer", &SourceColumns::importer)
      .def("shards", &SourceColumns::shards)
      .def("data_id", &SourceColumns::data_id)
      .def("rows", &SourceColumns::rows)
      .def("read", [](SourceColumns& columns, const std::string& store, const std::string& column,
                      std::size_t row_bytes, std::uint64_t begin, std::uint64_t end) {
        const std::span<const std::byte> bytes = columns.read(store, column, row_bytes, begin, end);
        return nb::bytearray(bytes.data(), bytes.size());
      });
}

}  // namespace rasterfeed::python
