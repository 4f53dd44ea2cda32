#pragma once

#include <cstddef>

#include "common/os/process.h"

/// What follows when a renderer has ended, as a pure function of how it ended and of what came before.
namespace rasterfeed {

enum class EndCause {
  // The renderer ended by itself.
  killed,   ///< By a signal that users and the kernel send, which says nothing about the renderer.
  crashed,  ///< By any other signal.
  exited,
  gave_up,  ///< It sent a Fatal message.
  // The supervisor ended the renderer.
  silent,   ///< A job, or its start, took longer than the time-out.
  stopped,  ///< A signal stopped it while the launcher ran on.
  broke_protocol,
  not_reading,   ///< Its socket was full, so it missed a stream's memory.
  lost_sockets,  ///< The launcher's sockets were removed before it had connected.
};

EndCause cause_of(const ProcessExit& exit);

struct RendererEnd {
  EndCause cause;
  bool stuck = false;  ///< Not even SIGKILL ended the process.
  bool was_ready = true;
  bool held_last_try = false;  ///< It held a sample that fails if it is blamed once more.
};

struct RestartHistory {
  bool has_fallback = false;  ///< Another kind of renderer can take over.
  bool any_was_ready = true;  ///< In this launcher's life.
  int failures = 0;           ///< Failures of this renderer's predecessors, since one of them finished a job.
  std::size_t ends = 0;       ///< How many renderers have ended since one last became ready.
  std::size_t renderers = 1;
};

struct RestartDecision {
  bool restart;  ///< If false, the launcher gives up on this kind of renderer.
  bool blame_samples;
  int failures;  ///< For the history of its replacement.

  bool operator==(const RestartDecision&) const = default;
};

RestartDecision decide_restart(const RendererEnd& end, const RestartHistory& history);

}  // namespace rasterfeed
