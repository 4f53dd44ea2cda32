#pragma once

#include "cli/command_line.h"

namespace rasterfeed::cli {

/// Throws after SIGINT or SIGTERM, so that a command cleans up on its way out.
void stop_if_interrupted();

void add_demo(CommandLine& line);
void add_prepare(CommandLine& line);
void add_preview(CommandLine& line);
void add_export(CommandLine& line);
void add_bench(CommandLine& line);
void add_serve(CommandLine& line);
void add_stats(CommandLine& line);
void add_doctor(CommandLine& line);

}  // namespace rasterfeed::cli
