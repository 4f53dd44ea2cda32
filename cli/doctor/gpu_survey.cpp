#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <memory>

#include "cli/commands.h"
#include "cli/doctor/checks.h"
#include "common/ipc/side_socket.h"
#include "common/os/files.h"
#include "common/os/process.h"

namespace rasterfeed::cli {
namespace {

using probe::Outcome;
using probe::Question;

constexpr const char* cuda_probe = "rasterfeed-probe-cuda";
constexpr const char* gl_probe = "rasterfeed-probe-gl";

/// Runs a probe program on one question. Every wait has a time-out, so a probe cannot hang the doctor.
class ProbeProcess {
 public:
  ProbeProcess(const std::string& program, int limit_s, Question question, const Descriptor& shared_memory = {})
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
  ProbeProcess(const ProbeProcess&) = delete;
  ~ProbeProcess() { end(); }

  /// Returns nullopt if the probe did not start, died or timed out. failure() then says which.
  std::optional<SideSocket::Packet> next_answer() {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(limit_s_);
    while (failure_.empty()) {
      stop_if_interrupted();
      if (auto packet = socket_.receive(100)) return packet;
      if (socket_.peer_closed()) {
        failure_ = fmt::format("{} {}", program_, end());
        failure_ += last_words();
      } else if (std::chrono::steady_clock::now() > deadline) {
        end();
        failure_ = fmt::format("{} gave no answer for {} s", program_, limit_s_);
      }
    }
    return std::nullopt;
  }

  /// `shared_memory` receives the descriptor that is attached to the answer.
  probe::Trial next_trial(Descriptor* shared_memory = nullptr) {
    auto packet = next_answer();
    if (!packet) return {Outcome::no_answer, failure_};
    if (shared_memory != nullptr && !packet->descriptors.empty()) *shared_memory = std::move(packet->descriptors[0]);
    return wire::decode<probe::Trial>(packet->bytes);
  }

  const std::string& failure() const { return failure_; }

 private:
  std::string end() {
    if (!process_) return {};
    // Killing a probe with a kernel in flight can harm other clients of an MPS server, so it gets time to exit first.
    constexpr int grace_ms = 1000;
    constexpr int kill_ms = 3000;
    socket_.hang_up();
    return std::exchange(process_, nullptr)->end(grace_ms, kill_ms);
  }

  std::string last_words() const {
    std::string text(300, '\0');
    text.resize(std::max<ssize_t>(::pread(error_output_.get(), text.data(), text.size(), 0), 0));
    text.erase(text.find_last_not_of('\n') + 1);
    return text.empty() ? "" : " (" + text + ")";
  }

  std::string program_;
  int limit_s_;
  std::string failure_;
  SideSocket socket_;
  Descriptor error_output_;
  std::unique_ptr<Process> process_;
};

bool has_device_files() {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator("/dev", ignored)) {
    const std::string name = entry.path().filename();
    if (name.size() > 6 && name.starts_with("nvidia") && name[6] >= '0' && name[6] <= '9') return true;
  }
  return false;
}

bool has_pci_gpu() {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator("/sys/bus/pci/devices", ignored)) {
    std::string vendor, kind;
    std::ifstream(entry.path() / "vendor") >> vendor;
    std::ifstream(entry.path() / "class") >> kind;
    if (vendor == "0x10de" && kind.starts_with("0x03")) return true;  // NVIDIA; a display controller.
  }
  return false;
}

/// Returns the reason if the probe gave no list.
template <typename List>
std::string ask_for_list(const char* program, int limit_s, List& list) {
  ProbeProcess process(program, limit_s, {});
  if (const auto packet = process.next_answer()) list = wire::decode<List>(packet->bytes);
  return process.failure();
}

GpuTrials try_gpu(int gpu, bool with_gl, int limit_s) {
  GpuTrials trials;
  ProbeProcess trainer(cuda_probe, limit_s, {gpu});
  trials.context = trainer.next_trial();
  if (trials.context.outcome != Outcome::works) return trials;
  trials.kernel = trainer.next_trial();
  if (!trainer.failure().empty()) return trials;
  trials.pinning = trainer.next_trial();
  if (!with_gl) return trials;
  Descriptor memory;
  const probe::Trial sharing = trainer.failure().empty() ? trainer.next_trial(&memory) : probe::Trial{};

  ProbeProcess renderer(gl_probe, limit_s, {gpu, sharing.shared_bytes}, memory);
  trials.drawing = renderer.next_trial();
  if (trials.drawing.outcome != Outcome::works) return trials;
  trials.to_ring = renderer.next_trial();
  if (renderer.failure().empty()) trials.direct = memory ? renderer.next_trial() : sharing;
  return trials;
}

}  // namespace

GpuSurvey survey_gpus(int limit_s) {
  GpuSurvey survey{.built_with_cuda = RASTERFEED_WITH_CUDA,
                   .built_with_gl = RASTERFEED_WITH_GL,
                   .has_device_files = has_device_files(),
                   .has_pci_gpu = has_pci_gpu(),
                   .hides_gpus = std::getenv("CUDA_VISIBLE_DEVICES") != nullptr};
  if (survey.built_with_cuda) survey.cuda_failure = ask_for_list(cuda_probe, limit_s, survey.cuda);
  if (survey.built_with_gl) survey.egl_failure = ask_for_list(gl_probe, limit_s, survey.egl);
  for (const probe::Gpu& gpu : survey.cuda.gpus) {
    survey.trials.push_back(try_gpu(static_cast<int>(survey.trials.size()), may_try_gl(survey, gpu), limit_s));
  }
  // The renderer draws in software only where CUDA finds no GPU.
  if (survey.cuda.gpus.empty() && survey.built_with_gl && survey.egl_failure.empty()) {
    survey.software = ProbeProcess(gl_probe, limit_s, {Question::software}).next_trial();
  }
  return survey;
}

}  // namespace rasterfeed::cli
