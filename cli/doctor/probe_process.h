#pragma once

#include <memory>

#include "common/ipc/side_socket.h"
#include "common/os/process.h"
#include "common/protocol/probe.h"

namespace rasterfeed::cli {

/// Runs a probe program on one question. Every wait has a time-out, so a probe cannot hang the doctor.
class ProbeProcess {
 public:
  ProbeProcess(const std::string& program, int limit_s, probe::Question question, const Descriptor& shared_memory = {});
  ProbeProcess(const ProbeProcess&) = delete;
  ~ProbeProcess() { end(); }

  /// Returns nullopt if the probe did not start, died or timed out. failure() then says which.
  std::optional<SideSocket::Packet> next_answer();
  /// `shared_memory` receives the descriptor that is attached to the answer.
  probe::Trial next_trial(Descriptor* shared_memory = nullptr);

  const std::string& failure() const { return failure_; }

 private:
  std::string end();
  std::string last_words() const;

  std::string program_;
  int limit_s_;
  std::string failure_;
  SideSocket socket_;
  Descriptor error_output_;
  std::unique_ptr<Process> process_;
};

}  // namespace rasterfeed::cli
