#pragma once

#include <functional>
#include <mutex>

#include "common/ipc/ring.h"
#include "common/protocol/launch_options.h"
#include "producer/worker/job_samples.h"

/// What the two renderer programs share: the exchange with the launcher, and the streams that they serve.
namespace rasterfeed {

struct Stream {
  Stream(Descriptor host_ring, RingShape shape, Descriptor device_ring)
      : ring(std::move(host_ring), shape),
        spec(wire::decode<StreamSpec>(ring.spec())),
        device_ring(std::move(device_ring)) {}

  /// Opens the stores on first use, so that a failure reaches the trainer as a sample's error.
  const SampleBuilder& builder() {
    const std::lock_guard lock(mutex_);
    if (!builder_) {
      builder_.emplace(spec, [this](std::size_t at, std::span<char> edits) { ring.read_edits(at, edits); });
    }
    return *builder_;
  }

  /// The same stream without its device ring, for samples that the host must be able to read.
  Stream& on_host();

  Ring ring;
  StreamSpec spec;
  Descriptor device_ring;
  std::shared_ptr<void> backend_state;  ///< Destroyed before the ring.

 private:
  std::mutex mutex_;
  std::optional<SampleBuilder> builder_;
  std::unique_ptr<Stream> on_host_;
};

struct DrawResult {
  std::size_t count = 0;
  std::size_t bytes = 0;      ///< From the slot's start.
  bool on_device = false;     ///< Directories and tiles are in the device ring's slot.
  std::size_t as_shapes = 0;  ///< How many of the samples are left for the trainer to draw with CUDA.
  // Parts of the call's time, for `rasterfeed stats`. The rest counts as drawing.
  std::uint64_t build_ns = 0;
  std::uint64_t read_back_ns = 0;
};

/// The backend cannot draw any more, whatever the sample.
struct BackendLost : Error {
  explicit BackendLost(const std::string& why) : Error(ErrorKind::system, why) {}
};

/// The job failed for a reason that lies in its stream, and not in a sample or in the renderer. Other streams go on.
struct StreamFailure : Error {
  StreamFailure(message::FailureCause cause, const std::string& why) : Error(ErrorKind::system, why), cause(cause) {}
  message::FailureCause cause;
};

class Backend {
 public:
  virtual ~Backend() = default;

  /// How many threads call draw() at once.
  virtual int threads() const = 0;

  /// Lays the slot out for all `samples`, and draws from the front until one does not fit or
  /// cannot be drawn. It throws only if that is the first; the launcher hands out the others again. It also stops early
  /// if the samples are so costly that the job would keep other streams waiting.
  virtual DrawResult draw(Stream& stream, const JobSamples& samples, std::uint32_t slot) = 0;
};

/// Sends the user a line. Any thread may call it.
using Notify = std::function<void(bool is_warning, const std::string& text)>;

/// A renderer's main(). The process ends when the launcher's socket closes. If it uses a GPU, it first finishes the
/// jobs that it is drawing, and does so on SIGTERM too.
int run_worker(const std::function<std::unique_ptr<Backend>(const RendererSetup&, const Notify&)>& make_backend);

}  // namespace rasterfeed
