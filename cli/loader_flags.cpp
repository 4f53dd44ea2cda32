#include "cli/loader_flags.h"

#include "common/limits.h"

namespace rasterfeed::cli {

void add_renderer_flags(Command command, RendererOptions& renderers) {
  command
      .choice("--renderer", renderers.kind,
              {{"auto", Renderer::automatic}, {"cpu", Renderer::cpu}, {"gl", Renderer::gl}},
              "Who draws; the bytes are the same (default: auto)")
      .group("Drawing");
  command
      .number("--workers", renderers.workers, 1, limits::workers,
              "Renderer processes (default: one a core, or one a GPU for gl)")
      .group("Drawing");
  command.numbers("--render-gpus", renderers.gpus, "CUDA numbers of the GPUs that gl draws on, such as 0,1")
      .group("Drawing");
}

void add_drawing_flags(Command command, LoaderOptions& loader) {
  loader.hooks.while_waiting = stop_if_interrupted;
  add_renderer_flags(command, loader.renderers);
  command.path("--launcher", loader.launcher, "DIR", "Use the `rasterfeed serve` at this folder, and its renderers")
      .group("Drawing")
      .excludes("--renderer")
      .excludes("--workers")
      .excludes("--render-gpus");
}

void add_device_flags(Command command, LoaderOptions& loader) {
  command.text("--device", "D", "Where batches are made: cpu (default) or cuda:N",
               [&loader](const std::string& name) { loader.device = Device::parse(name); });
  command.toggle("--no-gl-direct", loader.gl_direct, "Send gl's pixels through the host, even on the trainer's GPU",
                 false);
}

}  // namespace rasterfeed::cli
