#pragma once

#include <csignal>

#include "cli/command_line.h"
#include "common/base/fail.h"

namespace rasterfeed::cli {

/// The signal that asked the program to stop, or 0.
inline volatile std::sig_atomic_t stop_signal = 0;

/// Throws after SIGINT, SIGTERM or SIGHUP, so that a command cleans up on its way out.
inline void stop_if_interrupted() {
  if (stop_signal != 0) fail_system("interrupted");
}

void add_demo(CommandLine& line);
void add_prepare(CommandLine& line);
void add_cache(CommandLine& line);
void add_preview(CommandLine& line);
void add_export(CommandLine& line);
void add_bench(CommandLine& line);
void add_serve(CommandLine& line);
void add_stats(CommandLine& line);
void add_doctor(CommandLine& line);

}  // namespace rasterfeed::cli
