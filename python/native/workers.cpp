#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstring>

#include "bindings.h"
#include "common/os/resources.h"
#include "consumer/loader/python_workers.h"
#include "gil.h"

namespace rasterfeed::python {
namespace {

/// `figures` has the names of a Board's, in python/rasterfeed/_loading/workers/board.py.
void answer(StatsServer& server, const nb::dict& figures, const std::vector<pid_t>& workers, const nb::bytes& gpu) {
  const auto figure = [&figures](const char* name) { return nb::cast<std::uint64_t>(figures[name]); };
  TrainerReport trainer;
  trainer.gauges = {.samples = figure("samples"),
                    .drain_ns = figure("unpack_ns"),
                    .waited_ns = static_cast<std::int64_t>(figure("waited_ns")),
                    .ready_samples = figure("ready_samples"),
                    .launcher_restarts = figure("launcher_restarts"),
                    .drain_threads = 1,
                    .pinned = figure("pinned")};
  std::memcpy(trainer.gauges.gpu.data(), gpu.c_str(), std::min(gpu.size(), trainer.gauges.gpu.size()));
  trainer.work.drawn = figure("made");
  trainer.work.times.build_ns = figure("busy_ns");
  trainer.ring_bytes = figure("ring_bytes");
  trainer.slots = figure("slots");
  trainer.free_slots = figure("free_slots");
  server.answer(trainer, workers, static_cast<std::uint32_t>(figure("starting")), figure("restarts"));
}

}  // namespace

void bind_workers(nb::module_& module) {
  // conda's Pythons are built for an old glibc, and so lack os.memfd_create.
  module.def("anonymous_memory", [](const std::string& name, std::size_t bytes) {
    return anonymous_memory(name.c_str(), bytes).release();
  });
  module.def("timeout_seconds", &WorkerServices::timeout_s);
  module.def("memory_limit", &WorkerServices::memory_limit);
  module.def("out_of_memory_kills", &WorkerServices::out_of_memory_kills);
  module.def("cores_for_children", &WorkerServices::cores_for_children);
  module.def("warn", &WorkerServices::warn);
  nb::class_<StatsServer>(module, "StatsServer")
      .def(nb::init<pid_t>())
      .def_prop_ro("folder", &StatsServer::folder)
      .def("fileno", &StatsServer::fd)
      .def("answer", &answer);
  nb::class_<StatsClient>(module, "StatsClient")
      .def(nb::init<>())
      .def("attach", &StatsClient::attach)
      .def("stats", [](StatsClient& client) {
        const WithoutGil released;
        return client.stats();
      });
}

}  // namespace rasterfeed::python
