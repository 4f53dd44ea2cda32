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

void add_demo(Command program);
void add_prepare(Command program);
void add_cache(Command program);
void add_preview(Command program);
void add_export(Command program);
void add_bench(Command program);
void add_serve(Command program);
void add_stats(Command program);
void add_doctor(Command program);

}  // namespace rasterfeed::cli
