#include "rasterfeed/loader.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <deque>
#include <memory>
#include <tuple>
#include <vector>

#include "call.h"
#include "consumer/loader/internals.h"

namespace rasterfeed::python {
namespace {

using namespace nb::literals;

using PyLoader = EndsWithoutGil<Loader>;
using PyEpoch = EndsWithoutGil<Epoch>;

PyLoader start(const Dataset& dataset, LoaderOptions options, const Column<double>& weights) {
  const Call call({});  // Its keys may need a store that is not built yet, and Ctrl-C must end that wait.
  options.weights = copy_of(weights);
  options.hooks = Call::hooks();
  return PyLoader(Loader(dataset, std::move(options)));
}

/// The batches that Python makes of an epoch: a queue from the first that is not counted to the last that was listed.
struct PythonEpoch {
  Progress::Place place;
  BatchPlan plan;  ///< Empty once the plan has ended.
  std::deque<PlannedBatch> queue = {};
};

/// The base of a DataLoader's iterator. Python may raise KeyboardInterrupt between any two of its instructions, so the
/// steps that must happen together or not at all are here: beginning an epoch, and counting a batch as it is yielded.
class Pass {
 public:
  bool has_begun() const { return has_begun_; }
  bool sampler_threw() const { return sampler_threw_; }
  const ResumeState& place() const { return *place_; }
  bool is_closed() const { return closed_; }
  bool has_given_all() const {
    if (python_epoch_) return !python_epoch_->plan && python_epoch_->queue.empty();
    return epoch_.value && LoaderInternals::has_given_all(*epoch_.value);
  }

  void begin(PyLoader& loader, Progress& progress, OtherRanks others, std::int64_t skipped) {
    run(LoaderInternals::epoch(*loader.value, progress, others, skipped));
  }

  void begin_in_python(Progress& progress, std::int64_t samples, const Dataset* dataset, LoaderOptions options,
                       const Column<double>& weights, OtherRanks others, std::int64_t skipped) {
    options.weights = copy_of(weights);
    auto [place, plan] = LoaderInternals::plan(samples, dataset, std::move(options), progress, others, skipped);
    run(PythonEpoch{std::move(place), std::move(plan)});
  }

  /// Without a loader, Python makes the batches.
  void begin_sampled(PyLoader* loader, Progress& progress, const SamplerState& now,
                     std::optional<std::int64_t> length) {
    place_ = progress.begin_sampled(now);
    rank_ = now.rank;
    length_ = length;
    rewind(loader);
  }

  /// Forgets the batches that were read ahead. The sampler must then yield the first one that is not counted.
  void rewind(PyLoader* loader) {
    sampler_threw_ = false;
    if (loader == nullptr)
      return run(PythonEpoch{place_, LoaderInternals::sampled_plan(*place_, rank_, Call::next_indices)});
    run(LoaderInternals::sampled_epoch(*loader->value, place_, rank_, Call::next_indices));
  }

  /// A rewind() must follow.
  void move_sampler_to(std::int64_t position, std::uint32_t checksum) {
    place_->position = position;
    place_->sampler->rank = rank_;
    place_->sampler->checksum = checksum;
  }

  /// The next batch, which is not yet counted. A batch that is at fault is counted at once, and throws.
  std::optional<Arrays> take(nb::handle next_indices, nb::handle from_dlpack, nb::handle allocate,
                             std::uintptr_t stream, double timeout_s) {
    if (closed_) Call::refuse_closed();
    if (!epoch_.value) return std::nullopt;
    const nb::dict gpu_tensors;
    std::optional<BatchOrError> turn;
    {
      std::optional<Epoch> epoch = epoch_.value;
      const Call call({next_indices, allocate, gpu_tensors, stream, timeout_s, &closed_, &sampler_threw_});
      // close() may drop the epoch meanwhile. This copy is then the last, and is destroyed without the GIL.
      Epoch held = *std::exchange(epoch, std::nullopt);
      turn = LoaderInternals::take(held, Call::check_signals);
    }
    if (!turn) return std::nullopt;
    if (!turn->error) return arrays_of(std::move(*turn->batch), from_dlpack, gpu_tensors);
    count();
    std::rethrow_exception(turn->error);
  }

  /// Lists the batches that Python is to make, until `depth` are not counted. Returns the range of their tickets.
  std::tuple<std::uint64_t, std::uint64_t> look_ahead(nb::handle next_indices, std::size_t depth) {
    const std::shared_ptr<PythonEpoch> epoch = python_epoch_;  // close() may drop it meanwhile.
    while (epoch && epoch->plan && epoch->queue.size() < depth) {
      std::optional<PlannedBatch> batch;
      if (next_indices.is_none()) {
        batch = epoch->plan();
      } else {
        const Call call({.next_indices = next_indices, .sampler_threw = &sampler_threw_});
        batch = epoch->plan();
      }
      if (batch) epoch->queue.push_back(std::move(*batch));
      if (!batch) epoch->plan = nullptr;
    }
    if (closed_) Call::refuse_closed();
    return {first_ticket_, first_ticket_ + (epoch ? epoch->queue.size() : 0)};
  }

  /// The indices, seed, epoch, first position and position afterwards of a batch that look_ahead() has listed.
  std::tuple<std::vector<std::int64_t>, std::uint64_t, std::uint64_t, std::int64_t, std::int64_t> planned(
      std::uint64_t ticket) const {
    if (!python_epoch_) Call::refuse_closed();
    const PlannedBatch& batch = python_epoch_->queue.at(ticket - first_ticket_);
    return {batch.indices, batch.seed, batch.epoch, batch.first_position, batch.position_after};
  }

  void count() {
    if (python_epoch_ && !python_epoch_->queue.empty()) {
      const PlannedBatch& batch = python_epoch_->queue.front();
      advance(*python_epoch_->place, batch.position_after, batch.indices);
      python_epoch_->queue.pop_front();
      ++first_ticket_;
    } else if (epoch_.value) {
      LoaderInternals::count(*epoch_.value);
    } else {
      return;
    }
    if (place_) place_->sampler->finished = place_->position == length_;
  }

  void end(bool sampler_finished) {
    if (place_ && sampler_finished) place_->sampler->finished = true;
    python_epoch_ = nullptr;
    epoch_.reset();
  }

  void close() {
    // A pass that has ended does not count as closed.
    closed_ = !has_begun_ || epoch_.value.has_value() || python_epoch_ || closed_;
    python_epoch_ = nullptr;
    epoch_.reset();
  }

  /// `__next__`. The subclass has a `_lock`, and a `_prepare()` that leaves the next result in `_prepared`.
  static nb::object give(nb::handle self) {
    Pass& pass = nb::cast<Pass&>(self);
    if (::getpid() != pass.process_) {
      throw Error(ErrorKind::system,
                  "this iterator was made before a fork, and is the parent's; call iter(loader) again");
    }
    const nb::object lock = self.attr("_lock");
    call_python(lock.attr("acquire"));
    try {
      if (pass.closed_) Call::refuse_closed();
      call_python(self.attr("_prepare"));
      nb::object result = self.attr("_prepared");
      // A signal that is raised here leaves the result for the next call. No Python code runs after this.
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      nb::delattr(self, "_prepared");
      pass.count();
      lock.attr("release")();
      return result;
    } catch (...) {
      lock.attr("release")();
      throw;
    }
  }

 private:
  void run(Epoch epoch) {
    epoch_.value = std::move(epoch);
    has_begun_ = true;
  }

  void run(PythonEpoch epoch) {
    if (python_epoch_) first_ticket_ += python_epoch_->queue.size();
    python_epoch_ = std::make_shared<PythonEpoch>(std::move(epoch));
    has_begun_ = true;
  }

  pid_t process_ = ::getpid();
  PyEpoch epoch_;
  std::shared_ptr<PythonEpoch> python_epoch_;  ///< Takes the place of `epoch_` if Python makes the batches.
  std::uint64_t first_ticket_ = 0;             ///< Numbers the front of its queue. No number is used twice.
  bool has_begun_ = false;
  std::atomic<bool> closed_ = false;

  // These serve only a user's sampler.
  Progress::Place place_;
  int rank_ = 0;
  std::optional<std::int64_t> length_;
  bool sampler_threw_ = false;
};

void bind_pass(nb::module_& module) {
  nb::class_<SamplerState>(module, "SamplerState")
      .def(nb::init<std::optional<std::string>, std::optional<std::int64_t>, int, int>(), "generator"_a.none(),
           "epoch"_a.none(), "rank"_a, "world_size"_a)
      .def_ro("generator", &SamplerState::generator)
      .def_ro("rank", &SamplerState::rank)
      .def_ro("checksum", &SamplerState::checksum);
  nb::class_<Pass>(module, "Pass", nb::is_weak_referenceable())
      .def(nb::init<>())
      .def_prop_ro("_has_begun", &Pass::has_begun)
      .def("_refuse_if_closed",
           [](const Pass& pass) {
             if (pass.is_closed()) Call::refuse_closed();
           })
      .def_prop_ro("_has_given_all", &Pass::has_given_all)
      .def_prop_ro("_sampler_threw", &Pass::sampler_threw)
      .def("_sampler_place", [](const Pass& pass) { return std::tuple(pass.place().position, *pass.place().sampler); })
      .def("_begin", &Pass::begin)
      .def("_begin_in_python", &Pass::begin_in_python, "progress"_a, "samples"_a, "dataset"_a.none(), "options"_a,
           "weights"_a, "others"_a, "skipped"_a)
      .def("_look_ahead", &Pass::look_ahead, "next_indices"_a.none(), "depth"_a)
      .def("_planned", &Pass::planned)
      .def("_begin_sampled", &Pass::begin_sampled, "loader"_a.none(), "progress"_a, "now"_a, "length"_a.none())
      .def("_rewind", &Pass::rewind, "loader"_a.none())
      .def("_move_sampler_to", &Pass::move_sampler_to)
      .def("_take", &Pass::take, "next_indices"_a.none(), "from_dlpack"_a.none(), "allocate"_a.none(), "stream"_a,
           "timeout"_a)
      .def("_count", &Pass::count)
      .def("_end", &Pass::end)
      .def("_close", &Pass::close)
      .def("__next__", &Pass::give, nb::sig("def __next__(self) -> typing.Any"));
}

}  // namespace

void bind_loader(nb::module_& module) {
  nb::class_<PyLoader>(module, "Loader")
      .def_static("start", &start)
      .def_static("size_for", &Loader::size_for)
      .def("stats", [](const PyLoader& loader) {
        const WithoutGil released;
        return loader.value->stats();
      });
  bind_pass(module);
}

}  // namespace rasterfeed::python
