#pragma once

#include "cli/commands.h"
#include "rasterfeed/loader.h"

namespace rasterfeed::cli {

void add_renderer_flags(Command command, RendererOptions& renderers);
/// Those, and --launcher. It also lets Ctrl-C end the loader's waiting.
void add_drawing_flags(Command command, LoaderOptions& loader);
void add_device_flags(Command command, LoaderOptions& loader);
/// --augment and --seed.
void add_random_flags(Command command, LoaderOptions& loader);

}  // namespace rasterfeed::cli
