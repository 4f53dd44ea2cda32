#pragma once

#include "cli/commands.h"
#include "rasterfeed/loader.h"

namespace rasterfeed::cli {

void add_renderer_flags(Command command, RendererOptions& renderers);
/// Adds the renderer flags and --launcher. Also lets Ctrl-C interrupt the loader's waits.
void add_drawing_flags(Command command, LoaderOptions& loader);
void add_device_flags(Command command, LoaderOptions& loader);
/// --augment and --seed.
void add_random_flags(Command command, LoaderOptions& loader);

}  // namespace rasterfeed::cli
