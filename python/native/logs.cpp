#include "producer/sources/scenario/logs.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace rasterfeed::python {

void bind_logs(nb::module_& module) {
  nb::class_<ScenarioMap>(module, "MapRows")
      .def("__init__",
           [](ScenarioMap* map, const nb::bytes& encoded) {
             new (map) ScenarioMap(wire::decode<std::vector<MapFeature>>({encoded.c_str(), encoded.size()}), {},
                                   LogsWriter::conversion);
           })
      .def_ro("turned_lanes", &ScenarioMap::turned_lanes);
  nb::class_<ScenarioRows>(module, "SceneRows")
      .def("__init__", [](ScenarioRows* rows, const nb::bytes& encoded, std::shared_ptr<const ScenarioMap> map) {
        Scenario scenario = wire::decode<Scenario>({encoded.c_str(), encoded.size()});
        check_own_scenario(scenario);
        new (rows) ScenarioRows(std::move(scenario), LogsWriter::conversion, std::move(map));
      });
  nb::class_<LogsWriter>(module, "LogsWriter")
      .def(nb::init<fs::path, fs::path>())
      .def("append", &LogsWriter::append)
      .def("salvage", &LogsWriter::salvage)
      .def("finish", &LogsWriter::finish);
}

}  // namespace rasterfeed::python
