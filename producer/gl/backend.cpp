#include "producer/gl/backend.h"

#include "common/os/clock.h"
#include "common/os/thread_pool.h"
#include "producer/gl/context.h"
#include "producer/gl/cuda_link.h"
#include "producer/gl/list_upload.h"
#include "producer/gl/near_gpu.h"
#include "producer/gl/painter.h"

namespace rasterfeed::gl {
namespace {

/// Typical jobs take far less. A job of costly samples is cut short, so that other streams get their turn.
constexpr std::uint64_t most_build_ns = 500'000'000;

/// What one job thread draws with.
struct JobBuffers {
  Workspace workspace;
  std::unique_ptr<CopiedBuffer> copied;  ///< On a GPU, the shader draws into this, and CUDA copies it to the host ring.
  Buffer read_back;                      ///< Without CUDA, it draws into this, and GL reads it back.
};

/// How a stream's pixels reach its trainer.
struct Route {
  std::optional<Buffer> device_ring;
  std::shared_ptr<void> pinning;
};

/// Jobs overlap: while the GPU draws one, the builders make the next one's lists and CUDA copies out the last.
class GlBackend : public Backend {
 public:
  GlBackend(const RendererSetup& setup, Notify notify)
      : notify_(std::move(notify)),
        device_(setup.gpu),
        gpu_(find_gpu(setup.gpu)),
        threads_(gpu_ ? static_cast<int>(setup.concurrent_jobs) : 1),
        builders_(gpu_ ? setup.threads - 1 : 0) {
    if (!gpu_ && setup.gpu_required != 0) {
      fail_input("CUDA finds no GPU {} to draw on; check the number against nvidia-smi, or use the cpu renderer",
                 device_);
    }
    ::setenv("LP_NUM_THREADS", std::to_string(setup.threads).c_str(), 0);
    gl_thread_.run([this] {
      context_.emplace(gpu_);
      painter_.emplace(!gpu_);
    });
    if (!gpu_) {
      notify_(true, fmt::format("CUDA finds no GPU, so gl draws in software ({}); the cpu renderer is much faster",
                                context_->renderer()));
    }
  }

  int threads() const override { return threads_; }

  DrawResult draw(Stream& stream, const JobSamples& samples, std::uint32_t slot_number) override {
    static thread_local std::optional<JobBuffers>* own = nullptr;
    if (own == nullptr) on_gl_thread([this, &place = own] { place = &buffers_.emplace_back(); });
    std::optional<JobBuffers>& buffers = *own;
    try {
      if (!buffers)
        allocate([&] { buffers.emplace(JobBuffers{Workspace(gpu_ ? std::optional(device_) : std::nullopt)}); });
      return draw_with(*buffers, stream, samples, slot_number);
    } catch (const StreamFailure&) {
      // Some of the buffers may have grown and some not. The next job starts with small ones again.
      on_gl_thread([&] { buffers.reset(); });
      throw;
    }
  }

 private:
  DrawResult draw_with(JobBuffers& buffers, Stream& stream, const JobSamples& samples, std::uint32_t slot_number) {
    const SampleBuilder& builder = stream.builder();
    const std::span<std::byte> slot = stream.ring.slot(slot_number);
    // Software takes up to seconds for a sample, and a whole job could exceed the launcher's time-out.
    const std::size_t drawn = gpu_ ? samples.size() : std::min<std::size_t>(samples.size(), 2);
    Dispatch dispatch{builder.image(), builder.slot_layout(), samples.planned(), drawn};
    const std::uint64_t start = now_ns();
    build_lists(samples, buffers.workspace, dispatch);
    const std::uint64_t build_ns = now_ns() - start;
    const std::size_t first_byte = dispatch.layout.directory_at(dispatch.planned, 0);
    if (dispatch.layers == 0) return {dispatch.samples, first_byte, false, build_ns};

    const Route& route = route_of(stream);
    dispatch.slot_bytes = std::min(slot.size(), most_buffer_bytes);
    dispatch.slot = route.device_ring ? &*route.device_ring : &own_slot(buffers, dispatch.slot_bytes);
    dispatch.slot_offset = route.device_ring ? slot_number * slot.size() : 0;
    or_lost([&] { buffers.workspace.send_lists(dispatch.list_bytes); });
    const Painted painted = paint(buffers.workspace, dispatch);
    const std::uint64_t painted_at = now_ns();
    if (!route.device_ring) copy_out(buffers, first_byte, slot.subspan(first_byte, painted.bytes - first_byte));
    return {painted.samples, painted.bytes, route.device_ring.has_value(), build_ns, now_ns() - painted_at};
  }

  /// After a failure of the driver nothing that it draws can be trusted.
  static void or_lost(const std::function<void()>& action) {
    try {
      action();
    } catch (const Error& error) {
      throw BackendLost(error.what());
    }
  }

  void on_gl_thread(const std::function<void()>& action) {
    or_lost([&] { gl_thread_.run(action); });
  }

  /// For making buffers, whose sizes depend on the stream. If the GPU has no room for them, the driver is still usable,
  /// and streams that need less go on.
  void allocate(const std::function<void()>& action) {
    std::optional<std::string> shortage;
    on_gl_thread([&] {
      try {
        action();
      } catch (const OutOfMemory& error) {
        shortage = error.what();
      }
    });
    if (shortage) throw StreamFailure(message::FailureCause::gpu_memory, *shortage);
  }

  /// Lowers `dispatch.samples` to those at the front that can be built in good time, and uploaded.
  void build_lists(const JobSamples& samples, Workspace& workspace, Dispatch& dispatch) {
    while (true) {
      ListUpload upload(workspace.upload_memory(), dispatch.samples);
      std::vector<char> failed(dispatch.samples);
      const std::uint64_t deadline = now_ns() + most_build_ns;
      builders_.for_each(dispatch.samples, [&](std::size_t i) {
        static thread_local DrawList list;
        if (i > 0 && now_ns() > deadline) {
          failed[i] = 1;
          return;
        }
        try {
          samples.build(i, list);
          upload.add(i, list);
        } catch (const Error&) {
          if (i == 0) throw;
          failed[i] = 1;
        }
      });
      dispatch.samples = std::ranges::find(failed, 1) - failed.begin();
      dispatch.layers = upload.layers();
      dispatch.list_bytes = upload.needed();
      if (upload.fits()) return;
      if (upload.needed() > most_buffer_bytes) {
        if (failed.size() == 1) fail_input("a sample has too many shapes for OpenGL; use the cpu renderer");
        dispatch.samples = (dispatch.samples + 1) / 2;
      }
      allocate([&] { workspace.reserve_upload(std::min(upload.needed() * 3 / 2, most_buffer_bytes)); });
    }
  }

  Painted paint(Workspace& workspace, Dispatch& dispatch) {
    // The driver spins while it waits, on a core that the builders need. So this polls, and sleeps in between.
    constexpr auto pause = std::chrono::microseconds(100);
    while (true) {
      on_gl_thread([&] { painter_->start(workspace, dispatch); });
      std::optional<Painted> painted;
      while (!painted) {
        if (gpu_) std::this_thread::sleep_for(pause);
        on_gl_thread([&] { painted = painter_->finish(workspace, dispatch, gpu_ ? 0 : UINT64_MAX); });
      }
      if (painted->samples > 0) return *painted;
      // Later samples took the room that the first needed.
      if (dispatch.samples == 1) fail_input("a sample is too busy for software OpenGL; use the cpu renderer");
      dispatch.samples /= 2;
    }
  }

  const Route& route_of(Stream& stream) {
    const std::lock_guard lock(routes_mutex_);
    if (stream.backend_state) return *static_cast<const Route*>(stream.backend_state.get());
    const std::shared_ptr<Route> route(new Route, [this](Route* old) { gl_thread_.run([old] { delete old; }); });
    if (stream.device_ring && gpu_ == stream.spec.device_ring_gpu) {
      on_gl_thread(
          [&] { route->device_ring = Buffer::import(stream.device_ring.get(), stream.spec.device_ring_bytes); });
      if (!route->device_ring)
        notify_(true, "this driver cannot draw into the trainer's memory, so gl uses the host ring");
    }
    if (gpu_ && !route->device_ring) {
      or_lost([&] { route->pinning = pin_for_copies(device_, stream.ring.all_slots()); });
      if (!route->pinning) notify_(true, "the driver would not pin the ring, so the gl renderer's copies are staged");
    }
    stream.backend_state = route;
    return *route;
  }

  const Buffer& own_slot(JobBuffers& buffers, std::size_t bytes) {
    const auto current = [&buffers]() -> const Buffer& {
      return buffers.copied ? buffers.copied->buffer() : buffers.read_back;
    };
    if (current().size() >= bytes) return current();
    allocate([&] {
      buffers.copied = gpu_ ? CopiedBuffer::create(device_, bytes) : nullptr;
      if (!buffers.copied) buffers.read_back = Buffer::on_device(bytes);
      if (!buffers.copied && gpu_)
        notify_(true, "this driver cannot share GL's memory with CUDA, so gl reads back slowly");
    });
    return current();
  }

  void copy_out(JobBuffers& buffers, std::size_t offset, std::span<std::byte> to) {
    if (buffers.copied) {
      or_lost([&] { buffers.copied->copy_out(offset, to); });
    } else {
      on_gl_thread([&] { buffers.read_back.read(offset, to.size(), to.data()); });
    }
  }

  Notify notify_;
  int device_;
  std::optional<GpuUuid> gpu_;
  int threads_;
  std::mutex routes_mutex_;
  std::optional<Context> context_;
  std::optional<Painter> painter_;
  std::deque<std::optional<JobBuffers>> buffers_;  ///< One for each job thread.
  ThreadPool builders_;
  ThreadPool gl_thread_{1};
};

}  // namespace

std::unique_ptr<Backend> make_backend(const RendererSetup& setup, const Notify& notify) {
  stay_near(pci_address(setup.gpu), setup.threads);
  return std::make_unique<GlBackend>(setup, notify);
}

}  // namespace rasterfeed::gl
