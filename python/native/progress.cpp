#include "consumer/order/progress.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings.h"
#include "consumer/loader/internals.h"
#include "gil.h"

namespace rasterfeed::python {
namespace {

using namespace nb::literals;

/// The place as JSON, whether it has a seed, and the progress's two flags.
using Pickled = std::tuple<std::string, bool, bool, bool>;

Pickled pickle(const Progress& progress) {
  ResumeState place = progress.place();
  const bool has_seed = place.seed.has_value();
  place.seed = place.seed.value_or(0);
  place.fingerprint = "none";
  return {place.to_json(), has_seed, progress.has_begun(), progress.epoch_was_chosen()};
}

void unpickle(Progress* progress, const Pickled& pickled) {
  const auto& [json, has_seed, has_begun, epoch_was_chosen] = pickled;
  ResumeState place = ResumeState::from_json(json);
  if (!has_seed) place.seed.reset();
  new (progress) Progress(std::move(place), has_begun, epoch_was_chosen);
}

/// An epoch whose batches are listed, and not drawn.
struct Plan {
  Progress::Place place;
  BatchPlan next;
};

Plan begin_plan(Progress& progress, std::int64_t samples, const Dataset* dataset, LoaderOptions options,
                const Column<double>& weights, OtherRanks others) {
  options.weights = copy_of(weights);
  auto [place, next] = LoaderInternals::plan(samples, dataset, std::move(options), progress, others, std::nullopt);
  return {std::move(place), std::move(next)};
}

}  // namespace

void bind_progress(nb::module_& module) {
  module.def("order_name", &LoaderInternals::order_name);
  module.def("count_batches", &LoaderInternals::count_batches);
  module.def("fingerprint", [](const Dataset& dataset, const Column<double>& weights) {
    const WithoutGil released;
    return fingerprint_text(dataset.fingerprint(), hash_weights({weights.data(), weights.size()}));
  });
  module.def("fingerprint", [](std::uint64_t samples_hash, const Column<double>& weights) {
    return fingerprint_text(samples_hash, hash_weights({weights.data(), weights.size()}));
  });
  nb::enum_<OtherRanks>(module, "OtherRanks")
      .value("none", OtherRanks::none)
      .value("checked", OtherRanks::checked)
      .value("unchecked", OtherRanks::unchecked);
  nb::class_<Plan>(module, "Plan")
      .def("next",
           [](Plan& plan) -> std::optional<std::vector<std::int64_t>> {
             std::optional<PlannedBatch> batch = plan.next();
             if (!batch) return std::nullopt;
             return std::move(batch->indices);
           })
      .def("move_to", [](Plan& plan, std::int64_t position) { plan.place->position = position; });
  nb::class_<Progress>(module, "Progress")
      .def(nb::init<std::string, std::int64_t>())
      .def("__getstate__", &pickle)
      .def("__setstate__", &unpickle)
      .def_prop_ro("seed", [](const Progress& progress) { return progress.place().seed; })
      .def_prop_ro("epoch", [](const Progress& progress) { return progress.place().epoch; })
      .def_prop_ro("position", [](const Progress& progress) { return progress.place().position; })
      .def_prop_ro("has_begun", &Progress::has_begun)
      .def_prop_ro("epoch_was_chosen", &Progress::epoch_was_chosen)
      .def_prop_ro("sampler_has_finished",
                   [](const Progress& progress) {
                     const ResumeState& place = progress.place();
                     return place.sampler && place.position > 0 && place.sampler->finished;
                   })
      .def_prop_ro("unfinished_sampler_epoch",
                   [](const Progress& progress) {
                     const ResumeState& place = progress.place();
                     const bool is_under_way = place.sampler && place.position > 0 && !place.sampler->finished;
                     return is_under_way ? place.sampler->epoch : std::nullopt;
                   })
      .def("copy", [](const Progress& progress) { return progress; })
      .def("set_seed", &Progress::set_seed)
      .def("set_epoch", &Progress::set_epoch)
      .def("save", &Progress::save)
      .def("load", &Progress::load)
      .def("resize",
           [](Progress& progress, std::int64_t samples) {
             ResumeState place = progress.place();
             place.samples = samples;
             if (!place.sampler) place.position = std::min(place.position, samples);
             progress = Progress(std::move(place), progress.has_begun(), progress.epoch_was_chosen());
           })
      .def("begin_plan", &begin_plan, "samples"_a, "dataset"_a.none(), "options"_a, "weights"_a, "others"_a);
}

}  // namespace rasterfeed::python
