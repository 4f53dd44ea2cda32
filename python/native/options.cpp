#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "common/os/cores.h"
#include "rasterfeed/loader.h"

namespace rasterfeed::python {

void bind_options(nb::module_& module) {
  nb::enum_<DType>(module, "DType")
      .value("uint8", DType::uint8)
      .value("float16", DType::float16)
      .value("bfloat16", DType::bfloat16)
      .value("float32", DType::float32);
  nb::enum_<Renderer>(module, "Renderer")
      .value("auto", Renderer::automatic)
      .value("cpu", Renderer::cpu)
      .value("gl", Renderer::gl)
      .value("cuda", Renderer::cuda);
  nb::enum_<ShardMode>(module, "ShardMode")
      .value("train", ShardMode::train)
      .value("eval", ShardMode::eval)
      .value("padded", ShardMode::padded);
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
      .def_rw("prefetch_batches", &LoaderOptions::prefetch_batches)
      .def_rw("prefetch_up_to", &LoaderOptions::prefetch_up_to)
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
  module.def("own_ranks", [] {
    const Ranks ranks = own_ranks();
    return std::pair(ranks.rank, ranks.world_size);
  });
  module.def("ranks_on_host", [](int world_size, int gpus) { return ranks_on_host(own_ranks(), world_size, gpus); });
  module.def("cores_for_this_rank", &cores_for_this_rank);
  module.def("cores_for_one_of", &cores_for_one_of);
}

}  // namespace rasterfeed::python
