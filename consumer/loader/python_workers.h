#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/protocol/report.h"
#include "rasterfeed/error.h"

/// What the Python workers (python/rasterfeed/_loading/workers) share with the native feed: its stats, and what it
/// knows about the machine. This header is not installed.
namespace rasterfeed {

struct RASTERFEED_API WorkerServices {
  static int timeout_s();
  static std::uint64_t memory_limit();
  static std::uint64_t out_of_memory_kills();
  /// The cores that a new process should get, also if OpenMP has bound the calling thread to one of them.
  static std::vector<int> cores_for_children();
  static void warn(const std::string& text);
};

/// Lets a Python launcher answer `rasterfeed stats`, from a folder like any launcher's.
class RASTERFEED_API StatsServer {
 public:
  explicit StatsServer(pid_t trainer);
  ~StatsServer();

  std::filesystem::path folder() const;
  /// Becomes readable when somebody asks.
  int fd() const;
  /// `trainer` has the counts, and this adds what the kernel knows about the processes.
  void answer(TrainerReport trainer, std::span<const pid_t> workers, std::uint32_t starting, std::uint64_t restarts);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

/// The trainer's side of a StatsServer. Its end removes the folder that a killed launcher has left.
class RASTERFEED_API StatsClient {
 public:
  StatsClient();
  ~StatsClient();

  void attach(const std::filesystem::path& folder);
  /// As Loader::stats().
  std::string stats();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace rasterfeed
