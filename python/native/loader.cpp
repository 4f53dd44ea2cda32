#include "rasterfeed/loader.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <utility>

#include "bindings.h"
#include "gil.h"

namespace rasterfeed::python {
namespace {

using namespace nb::literals;
using Clock = std::chrono::steady_clock;

/// What Python lends for one Epoch::next(). The hooks find it by their thread, so the loader holds no Python object:
/// nothing that it destroys needs the GIL, and no reference cycle runs through it.
class Call {
 public:
  Call(nb::handle next_indices, nb::handle allocate, std::uintptr_t stream, double timeout_s)
      : next_indices_(next_indices), allocate_(allocate), stream_(stream), timeout_s_(timeout_s) {}
  ~Call() { current_ = outer_; }

  static Hooks hooks() {
    return {.allocate = [](Array& array) { current_->allocate(array); },
            .current_stream = [] { return reinterpret_cast<void*>(current_->stream_); },  // NOLINT(*-no-int-to-ptr)
            .while_waiting = [] { current_->keep_waiting(); }};
  }

  static std::optional<std::vector<std::int64_t>> next_indices() {
    return current_->released_.with_gil([call = current_]() -> std::optional<std::vector<std::int64_t>> {
      const nb::object indices = call->next_indices_();
      if (indices.is_none()) return std::nullopt;
      return copy_of(nb::cast<Column<std::int64_t>>(indices));
    });
  }

 private:
  void allocate(Array& array) {
    released_.with_gil([&] {
      const auto address = nb::cast<std::uintptr_t>(allocate_(array.key, array.dtype, array.shape, array.strides));
      array.data = reinterpret_cast<void*>(address);  // NOLINT(*-no-int-to-ptr)
    });
  }

  void keep_waiting() {
    released_.check_signals();
    if (timeout_s_ > 0 && std::chrono::duration<double>(Clock::now() - start_).count() > timeout_s_) {
      throw Error(ErrorKind::system, "the DataLoader timed out waiting for a batch; raise its timeout, or give 0");
    }
  }

  static inline thread_local Call* current_ = nullptr;

  nb::handle next_indices_;
  nb::handle allocate_;
  std::uintptr_t stream_;
  double timeout_s_;
  Clock::time_point start_ = Clock::now();
  Call* outer_ = std::exchange(current_, this);  ///< A sampler may itself read samples.
  WithoutGil released_;
};

/// Ending a loader waits for its processes, and other threads need not.
template <typename T>
struct EndsWithoutGil {
  explicit EndsWithoutGil(T made) : value(std::move(made)) {}
  EndsWithoutGil(EndsWithoutGil&& other) noexcept : value(std::exchange(other.value, std::nullopt)) {}
  ~EndsWithoutGil() {
    if (!value) return;
    const WithoutGil released;
    value.reset();
  }
  std::optional<T> value;
};
using PyLoader = EndsWithoutGil<Loader>;
using PyEpoch = EndsWithoutGil<Epoch>;

nb::dlpack::dtype numpy_type(DType dtype) {
  switch (dtype) {
    case DType::uint8: return nb::dtype<std::uint8_t>();
    case DType::float16: return {static_cast<std::uint8_t>(nb::dlpack::dtype_code::Float), 16, 1};
    case DType::bfloat16: return nb::dtype<std::int16_t>();  // NumPy has none.
    case DType::float32: return nb::dtype<float>();
    case DType::float64: return nb::dtype<double>();
    case DType::int32: return nb::dtype<std::int32_t>();
    case DType::boolean: return nb::dtype<bool>();
    default: return nb::dtype<std::int64_t>();
  }
}

nb::object numpy_view(const Array& array) {
  const std::vector<std::size_t> shape(array.shape.begin(), array.shape.end());
  const nb::object view = nb::cast(nb::ndarray<nb::numpy>(
      array.data, shape.size(), shape.data(), keeper_of(array.owner), array.strides.data(), numpy_type(array.dtype)));
  if (array.dtype == DType::int64) return as_int64(view);
  return view;
}

nb::object next_batch(PyEpoch& epoch, nb::handle next_indices, nb::handle allocate, std::uintptr_t stream,
                      double timeout_s) {
  std::optional<Batch> batch;
  {
    const Call call(next_indices, allocate, stream, timeout_s);
    batch = epoch.value->next();
  }
  if (!batch) return nb::none();
  nb::dict arrays;
  for (const Array& array : batch->arrays) {
    arrays[array.key.c_str()] = array.device.is_cuda() ? nb::none() : numpy_view(array);
  }
  return arrays;
}

PyLoader start(const Dataset& dataset, LoaderOptions options, const Column<double>& weights) {
  const WithoutGil released;
  options.weights = copy_of(weights);
  options.hooks = Call::hooks();
  return PyLoader(Loader(dataset, std::move(options)));
}

PyEpoch resume(PyLoader& loader, std::string_view state, bool stay_in_epoch, std::uint64_t epoch) {
  loader.value->load_state(state);
  if (stay_in_epoch) loader.value->set_epoch(epoch);
  return PyEpoch(loader.value->epoch());
}

void bind_options(nb::module_& module) {
  nb::enum_<DType>(module, "DType")
      .value("uint8", DType::uint8)
      .value("float16", DType::float16)
      .value("bfloat16", DType::bfloat16)
      .value("float32", DType::float32);
  nb::enum_<Renderer>(module, "Renderer")
      .value("auto", Renderer::automatic)
      .value("cpu", Renderer::cpu)
      .value("gl", Renderer::gl);
  nb::enum_<ShardMode>(module, "ShardMode")
      .value("none", ShardMode::none)
      .value("train", ShardMode::train)
      .value("eval", ShardMode::eval);
  nb::class_<LoaderOptions>(module, "Options")
      .def(nb::init<>())
      .def_rw("batch_size", &LoaderOptions::batch_size)
      .def_rw("shuffle", &LoaderOptions::shuffle)
      .def_rw("drop_last", &LoaderOptions::drop_last)
      .def_rw("image_dtype", &LoaderOptions::image_dtype)
      .def_rw("channels_last", &LoaderOptions::channels_last)
      .def_rw("keys", &LoaderOptions::keys)
      .def_rw("launcher", &LoaderOptions::launcher)
      .def_rw("shuffle_window", &LoaderOptions::shuffle_window)
      .def_rw("gl_direct", &LoaderOptions::gl_direct)
      .def_rw("ranks_on_host", &LoaderOptions::ranks_on_host)
      .def("set_augment",
           [](LoaderOptions& options, double mirror, double rotate, double shift, double scale, double drop_agents,
              double drop_history) { options.augment = {mirror, rotate, shift, scale, drop_agents, drop_history}; })
      .def("set_gpu", [](LoaderOptions& options, int gpu) { options.device = {gpu}; })
      .def("set_shard",
           [](LoaderOptions& options, ShardMode mode, int rank, int world_size) {
             options.shard = {mode, rank, world_size};
           })
      .def("set_renderers", [](LoaderOptions& options, Renderer kind, int workers, std::vector<int> gpus) {
        options.renderers = {kind, workers, std::move(gpus)};
      });
}

}  // namespace

void bind_loader(nb::module_& module) {
  bind_options(module);
  nb::class_<PyEpoch>(module, "Epoch")
      .def("next", &next_batch, "next_indices"_a = nb::none(), "allocate"_a = nb::none(), "stream"_a = 0,
           "timeout"_a = 0.0,
           nb::sig("def next(self, next_indices: object = None, allocate: object = None, stream: int = 0, "
                   "timeout: float = 0.0) -> dict[str, typing.Any] | None"));
  nb::class_<PyLoader>(module, "Loader")
      .def_static("start", &start)
      .def_static("size_for", &Loader::size_for)
      .def("resume", &resume)
      .def(
          "batches",
          [](PyLoader& loader, std::uint64_t seed, std::uint64_t epoch, std::int64_t first_batch) {
            return PyEpoch(loader.value->batches(Call::next_indices, seed, epoch, first_batch));
          },
          "seed"_a = 0, "epoch"_a = 0, "first_batch"_a = 0)
      .def("stats",
           [](const PyLoader& loader) {
             const WithoutGil released;
             return loader.value->stats();
           })
      .def("state", [](const PyLoader& loader) { return loader.value->state(); });
}

}  // namespace rasterfeed::python
