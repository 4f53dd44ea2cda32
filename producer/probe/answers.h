#pragma once

#include <sys/prctl.h>

#include <csignal>

#include "common/ipc/side_socket.h"
#include "common/os/process.h"
#include "common/protocol/probe.h"

namespace rasterfeed::probe {

/// A test pattern that memory would not hold by chance.
inline std::vector<std::byte> pattern() {
  std::vector<std::byte> bytes(1 << 16);
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(i % 251);
  return bytes;
}

/// Runs `step`, which returns its remark or throws.
template <typename Step>
Trial attempt(const Step& step) try {
  return {Outcome::works, step()};
} catch (...) {
  return {Outcome::fails, current_error().what()};
}

/// A probe's main: `answer` gets the socket to the doctor, and its question.
inline int run(void (*answer)(const SideSocket&, const SideSocket::Packet&)) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  SideSocket doctor{Descriptor(parent_socket_fd)};
  const SideSocket::Packet question = doctor.receive_first("doctor");
  answer(doctor, question);
  return 0;
}

}  // namespace rasterfeed::probe
