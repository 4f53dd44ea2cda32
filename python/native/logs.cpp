#include "producer/sources/scenario/logs.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace rasterfeed::python {

void bind_logs(nb::module_& module) {
  nb::class_<ScenarioRows>(module, "SceneRows")
      .def("__init__",
           [](ScenarioRows* rows, const nb::bytes& encoded) {
             new (rows) ScenarioRows(wire::decode<Scenario>({encoded.c_str(), encoded.size()}));
           })
      .def_ro("turned_lanes", &ScenarioRows::turned_lanes);
  nb::class_<LogsWriter>(module, "LogsWriter")
      .def(nb::init<fs::path, fs::path>())
      .def("append", &LogsWriter::append)
      .def("finish", &LogsWriter::finish);
}

}  // namespace rasterfeed::python
