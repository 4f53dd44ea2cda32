#pragma once

/// How a renderer's process ends. It holds nothing that needs destructors, and a thread of it may be stuck in a driver,
/// so it always leaves by _exit() or by a signal. But under MPS, a process that ends with work in flight on a GPU can
/// harm the GPU's other users. A renderer that uses a GPU therefore first gives its running jobs two seconds.
namespace rasterfeed {

/// Makes the process end when its launcher does, even if it is stopped or busy then. Call it before any thread starts.
void end_with_launcher(bool uses_gpu);

/// A job counts as running while one of these lives. Once the process is ending, the constructor never returns.
class RunningJob {
 public:
  RunningJob();
  RunningJob(const RunningJob&) = delete;
  ~RunningJob();
};

/// The calling thread must hold no RunningJob.
[[noreturn]] void finish_and_exit(int status);

}  // namespace rasterfeed
