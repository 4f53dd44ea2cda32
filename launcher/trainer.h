#pragma once

#include "common/ipc/side_socket.h"
#include "common/protocol/report.h"

namespace rasterfeed {

/// A process at the launcher's side socket. Until it opens a ring it may be only `rasterfeed stats`.
class Trainer {
 public:
  explicit Trainer(SideSocket socket);

  void watch_gauges(Descriptor gauges);
  /// The scheduler adds the work and the ring.
  TrainerReport report() const;

  SideSocket side;
  Descriptor exit;  ///< Readable once the process has ended. A forked child could keep the socket open.
  std::vector<Descriptor> rings;

 private:
  TrainerGauges read_gauges() const;

  Descriptor gauges_;
  TrainerReport at_start_;
  std::uint64_t start_ns_;
};

}  // namespace rasterfeed
