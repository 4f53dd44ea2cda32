#include "cli/doctor/probe_process.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "cli/commands.h"

namespace rasterfeed::cli {
namespace {

using Clock = std::chrono::steady_clock;

}  // namespace

ProbeProcess::ProbeProcess(const std::string& program, int limit_s, probe::Question question,
                           const Descriptor& shared_memory)
    : program_(program), limit_s_(limit_s), error_output_(::memfd_create("errors", MFD_CLOEXEC)) {
  try {
    auto [own_end, child_end] = SideSocket::pair();
    socket_ = std::move(own_end);
    socket_.send(wire::encode(question), shared_memory ? std::vector{shared_memory.get()} : std::vector<int>());
    process_ = std::make_unique<Process>(
        helper_program(program), SpawnOptions{.parent_socket = child_end.fd(), .error_output = error_output_.get()});
  } catch (const Error& error) {
    failure_ = error.what();
  }
}

std::optional<SideSocket::Packet> ProbeProcess::next_answer() {
  const auto deadline = Clock::now() + std::chrono::seconds(limit_s_);
  while (failure_.empty()) {
    stop_if_interrupted();
    if (auto packet = socket_.receive(100)) return packet;
    if (socket_.peer_closed()) {
      failure_ = fmt::format("{} {}", program_, end());
      failure_ += last_words();
    } else if (Clock::now() > deadline) {
      end();
      failure_ = fmt::format("{} gave no answer for {} s", program_, limit_s_);
    }
  }
  return std::nullopt;
}

probe::Trial ProbeProcess::next_trial(Descriptor* shared_memory) {
  auto packet = next_answer();
  if (!packet) return {probe::Outcome::no_answer, failure_};
  if (shared_memory != nullptr && !packet->descriptors.empty()) *shared_memory = std::move(packet->descriptors[0]);
  return wire::decode<probe::Trial>(packet->bytes);
}

std::string ProbeProcess::end() {
  if (!process_) return {};
  // Killing a probe with a kernel in flight can harm other clients of an MPS server, so it gets time to exit first.
  constexpr int grace_ms = 1000;
  constexpr int kill_ms = 3000;
  socket_.hang_up();
  return std::exchange(process_, nullptr)->end(grace_ms, kill_ms);
}

std::string ProbeProcess::last_words() const {
  std::string text(300, '\0');
  text.resize(std::max<ssize_t>(::pread(error_output_.get(), text.data(), text.size(), 0), 0));
  text.erase(text.find_last_not_of('\n') + 1);
  return text.empty() ? "" : " (" + text + ")";
}

}  // namespace rasterfeed::cli
