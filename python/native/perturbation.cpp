#include "rasterfeed/perturbation.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>

#include <memory>

#include "call.h"
#include "common/base/fail.h"
#include "producer/sample/ackerman/fit.h"
#include "producer/sample/edits/perturb.h"
#include "rasterfeed/dataset.h"

namespace rasterfeed::python {
namespace {

/// What one Python dataset shares with its native samples. Python sets the values before each epoch.
struct SharedPerturbation {
  std::shared_ptr<Perturbation> values = std::make_shared<Perturbation>(Perturbation{.probability = 0});
  /// The numbers of the user's generators. Each lives for as long as `values`, or an epoch's copy of them, asks it.
  std::vector<std::weak_ptr<const std::uint64_t>> generators;
};

using Triple = std::array<double, 3>;

Offset offset_of(const Triple& values) { return {values[0], values[1], values[2]}; }

/// A loader holds no Python object, so it identifies a user's generator by two numbers: its owner's and its own.
Offset ask_generator(std::uint64_t owner, std::uint64_t number) {
  return Call::with_gil([owner, number] {
    try {
      const nb::object ask = nb::module_::import_("rasterfeed._data.perturbing").attr("offset_from");
      return offset_of(nb::cast<Triple>(call_python(ask, owner, number)));
    } catch (const nb::python_error& error) {
      // An exception becomes the batch's Error, which is thrown when that batch is due. Ctrl-C must propagate at once.
      if (!error.matches(PyExc_Exception)) throw;
      fail(error.matches(PyExc_IndexError) ? ErrorKind::index : ErrorKind::input,
           "the perturbation's generator raised {}", nb::repr(error.value()).c_str());
    }
  });
}

void set_generator(SharedPerturbation& shared, std::uint64_t owner, std::uint64_t generator) {
  const auto number = std::make_shared<const std::uint64_t>(generator);
  shared.generators.emplace_back(number);
  shared.values->offsets = [owner, number](std::uint64_t) { return ask_generator(owner, *number); };
}

std::vector<std::uint64_t> generators_in_use(SharedPerturbation& shared) {
  std::erase_if(shared.generators, [](const auto& number) { return number.expired(); });
  std::vector<std::uint64_t> numbers;
  for (const auto& generator : shared.generators) {
    if (const auto number = generator.lock()) numbers.push_back(*number);
  }
  return numbers;
}

std::vector<Triple> perturb_path(const RowsOf<double, 3>& poses, const Triple& offset, double min_displacement) {
  std::vector<State> path(poses.shape(0));
  for (std::size_t i = 0; i < path.size(); ++i) path[i] = {{poses(i, 0), poses(i, 1)}, poses(i, 2)};
  std::vector<Triple> result;
  for (const auto& [position, yaw] : perturbed_path<float>(path, {offset_of(offset), min_displacement})) {
    result.push_back({position.x, position.y, yaw});
  }
  return result;
}

/// A goal is a motion and its weights. A row of the result is a motion, an acceleration and a steer.
std::vector<std::array<double, 6>> fit_ackerman(const ackerman::Motion& start, const RowsOf<double, 8>& goals,
                                                std::array<double, 2> weights, std::array<double, 2> least,
                                                std::array<double, 2> most) {
  static_assert(sizeof(ackerman::Goal) == 8 * sizeof(double));
  const std::span all(reinterpret_cast<const ackerman::Goal*>(goals.data()), goals.shape(0));
  std::vector<std::array<double, 6>> rows;
  for (const auto& [motion, steer, acceleration] : ackerman::fit(start, all, {weights, least, most})) {
    rows.push_back({motion[0], motion[1], motion[2], motion[3], acceleration, steer});
  }
  return rows;
}

}  // namespace

void bind_perturbation(nb::module_& module) {
  nb::class_<SharedPerturbation>(module, "Perturbation")
      .def(nb::init<>())
      .def("apply", [](SharedPerturbation& shared, const Dataset& dataset) { return dataset.perturbed(shared.values); })
      .def("set_chance",
           [](SharedPerturbation& shared, double probability, double min_displacement) {
             shared.values->probability = probability;
             shared.values->min_displacement = min_displacement;
           })
      .def("set_gaussian",
           [](SharedPerturbation& shared, const Triple& mean, const Triple& deviation, std::uint64_t seed) {
             shared.values->offsets = gaussian_offsets(offset_of(mean), offset_of(deviation), seed);
           })
      .def("set_uniform",
           [](SharedPerturbation& shared, const Triple& low, const Triple& high) {
             shared.values->offsets = uniform_offsets(offset_of(low), offset_of(high));
           })
      .def("set_generator", &set_generator)
      .def("generators_in_use", &generators_in_use);
  module.def("perturb_path", &perturb_path);
  module.def("fit_ackerman", &fit_ackerman);
}

}  // namespace rasterfeed::python
