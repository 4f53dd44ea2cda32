#include "cli/loader_flags.h"

#include <sstream>

#include "common/base/fail.h"
#include "common/base/limits.h"

namespace rasterfeed::cli {
namespace {

void read_augmentation(const std::string& text, Augmentation& augment) {
  const std::map<std::string, double*> values = {
      {"mirror", &augment.mirror}, {"rotate", &augment.rotate},           {"shift", &augment.shift},
      {"scale", &augment.scale},   {"drop_agents", &augment.drop_agents}, {"drop_history", &augment.drop_history}};
  std::istringstream items(text);
  for (std::string item; std::getline(items >> std::ws, item, ',');) {
    const std::size_t sign = item.find('=');
    const auto found = values.find(item.substr(0, sign));
    if (sign == std::string::npos || found == values.end()) {
      fail_input(
          "--augment has '{}'; write NAME=N, where NAME is mirror, rotate, shift, scale, drop_agents or drop_history",
          item);
    }
    *found->second = parse_number("--augment's " + found->first, item.substr(sign + 1), 0, 1000, false);
  }
}

}  // namespace

void add_renderer_flags(Command command, RendererOptions& renderers) {
  command.heading("Drawing");
  command.choice(
      "--renderer", renderers.kind,
      {{"auto", Renderer::automatic}, {"cpu", Renderer::cpu}, {"gl", Renderer::gl}, {"cuda", Renderer::cuda}},
      "What draws the images, which are the same with each (default: auto)");
  command.number("--workers", renderers.workers, 1, limits::workers,
                 "How many renderers to start (default: one for each core, or for each GPU with gl)");
  command.numbers("--render-gpus", renderers.gpus, "CUDA numbers of the GPUs that gl draws on, such as 0,1");
}

void add_drawing_flags(Command command, LoaderOptions& loader) {
  loader.hooks.while_waiting = stop_if_interrupted;
  add_renderer_flags(command, loader.renderers);
  command.path("--launcher", loader.launcher, "DIR", "Use the `rasterfeed serve` at this folder, and its renderers")
      .excludes("--workers")
      .excludes("--render-gpus");
}

void add_device_flags(Command command, LoaderOptions& loader) {
  command.text("--device", "D", "Where batches are made: cpu (default) or cuda:N",
               [&loader](const std::string& name) { loader.device = Device::parse(name); });
  command.toggle("--no-gl-direct", loader.gl_direct, "Send gl's pixels through the host, even on the trainer's GPU",
                 false);
}

void add_random_flags(Command command, LoaderOptions& loader) {
  command.text(
      "--augment", "NAME=N,...",
      "Change samples at random, such as mirror=0.5,rotate=10,shift=2,scale=0.1,drop_agents=0.1,drop_history=0.2",
      [&loader](const std::string& text) { read_augmentation(text, loader.augment); });
  command.number("--seed", loader.seed, 0, 1e15, "The seed of the shuffle and the augmentation (default: 0)");
}

}  // namespace rasterfeed::cli
