#include "rasterfeed/sample_reader.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>

#include "call.h"
#include "consumer/read/reader_internals.h"

namespace rasterfeed::python {
namespace {

SampleReader open_reader(const Dataset& dataset, DType image_dtype, std::vector<std::string> keys,
                         const std::array<double, 6>& augment) {
  const Call call({});  // Its keys may need a store that is not built yet, and Ctrl-C must end that wait.
  const auto [mirror, rotate, shift, scale, drop_agents, drop_history] = augment;
  return SampleReader(dataset, {.image_dtype = image_dtype,
                                .keys = std::move(keys),
                                .augment = {mirror, rotate, shift, scale, drop_agents, drop_history},
                                .while_waiting = Call::check_signals});
}

Batch read(const SampleReader& reader, PlannedBatch planned, bool as_batches) {
  const std::function<Batch()> make = ReaderInternals::prepare(reader, std::move(planned), as_batches);
  const Call call({});
  return make();
}

}  // namespace

void bind_sample_reader(nb::module_& module) {
  nb::class_<SampleReader>(module, "SampleReader")
      .def_static("open", &open_reader)
      .def_static("usual_keys_with", &ReaderInternals::usual_keys_with)
      .def_static("host_keys", &ReaderInternals::host_keys)
      .def("sample",
           [](const SampleReader& reader, std::int64_t index, std::uint64_t seed, std::uint64_t epoch,
              std::int64_t position, bool as_batches) {
             return sample_of(read(reader, {{index}, seed, epoch, position}, as_batches));
           })
      .def("batch", [](const SampleReader& reader, const Column<std::int64_t>& indices) {
        return arrays_of(read(reader, {copy_of(indices)}, false));
      });
}

}  // namespace rasterfeed::python
