#include "consumer/assemble/assembler.h"

#include <algorithm>
#include <map>

#include "common/base/log.h"
#include "consumer/assemble/cuda/expand.h"
#include "consumer/assemble/cuda/pools.h"

namespace rasterfeed {
namespace {

constexpr int copy_streams = 3;

/// A batch's pieces on the GPU, by first row.
struct Staged {
  struct Part {
    std::shared_ptr<cuda::Staging> staging;
    cuda::Run run;
    std::size_t count;
  };
  std::mutex mutex;
  std::map<std::size_t, Part> parts;
};

GpuUuid require_gpu(int device) {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    fail_system("cuda:{} cannot be used ({}); check nvidia-smi, or use the device cpu", device,
                cudaGetErrorString(status));
  }
  const auto uuid = cuda::uuid_of(device);
  if (!uuid) fail_input("there is no cuda:{}: CUDA sees {} GPUs, numbered from 0", device, count);
  return *uuid;
}

/// Copies slots to the GPU on its own streams while the trainer computes, and expands them on the trainer's stream.
class CudaAssembler : public Assembler {
 public:
  CudaAssembler(BatchFormat format, const SlotLayout& layout, const LoaderOptions& options)
      : format_(std::move(format)),
        layout_(layout),
        hooks_(options.hooks),
        gl_direct_(options.gl_direct),
        device_(options.device.gpu),
        uuid_(require_gpu(device_)) {
    const cuda::DeviceScope scope(device_);
    for (int i = 0; i < copy_streams; ++i) idle_streams_.emplace_back();
    const auto table = value_table(format_.image_dtype);
    values_ = cuda::allocate(sizeof table);
    CopyStream& copier = idle_streams_.front();
    cuda::check(cudaMemcpyAsync(values_.get(), table.data(), sizeof table, cudaMemcpyHostToDevice, copier.stream.get()),
                "copy");
    copier.wait();
  }

  ~CudaAssembler() override {
    try {
      const cuda::DeviceScope scope(device_);
      staging_.reset();
      batches_.reset();
      values_.reset();
      idle_streams_.clear();
    } catch (const Error& error) {
      log::debug("{}", error.what());  // CUDA shut down first, as it may at exit.
    }
  }

  int drain_threads() const override { return copy_streams; }
  GpuUuid gpu() const override { return uuid_; }

  std::size_t depth(std::size_t batch_size, std::size_t samples) const override {
    constexpr std::size_t most_dense_bytes = 4ULL << 30;  // Staged tiles are about a tenth of that.
    const std::size_t affordable = most_dense_bytes / std::max<std::size_t>(layout_.most_tile_bytes, 1);
    return std::min(2 * samples, affordable) / batch_size + 3;
  }

  void offer_device_ring(RingShape shape, Rings& rings, StreamSpec& spec) override {
    spec.device_ring_bytes = 0;
    if (!gl_direct_) return;
    const cuda::DeviceScope scope(device_);
    auto memory = cuda::SharedMemory::create(device_, shape.slots * shape.slot_bytes);
    if (!memory) return log::warn_once("this driver cannot share the trainer's GPU memory, so gl uses the host ring");
    spec.device_ring_gpu = uuid_;
    spec.device_ring_bytes = memory->size();
    rings.device = memory->data();
    rings.device_fd = memory->fd();
    rings.device_owner = freed_in_scope(std::move(memory));
  }

  void pin(Rings& rings) override {
    const cuda::DeviceScope scope(device_);
    cuda::Pinning pinning = cuda::try_to_pin(rings.host->all_slots());
    if (!pinning)
      return log::warn_once("the driver would not pin the ring, so copies are staged and slower; raise `ulimit -l`");
    rings.pinning = freed_in_scope(std::move(pinning));
  }

  void reserve(PendingBatch& pending) override { pending.staged = std::make_shared<Staged>(); }

  void drain(const Rings& rings, const message::Filled& filled, std::span<const Piece> pieces) override {
    const cuda::DeviceScope scope(device_);
    const std::byte* slot = rings.host->slot(filled.slot).data();
    const std::shared_ptr<cuda::Staging> staging = staging_->take(filled.bytes);
    auto* copy = static_cast<std::byte*>(staging->memory.get());
    std::list<CopyStream> copier = take_stream();
    const std::size_t from_host = filled.on_device != 0 ? layout_.directory_at(filled.planned, 0) : filled.bytes;
    cuda::check(cudaMemcpyAsync(copy, slot, from_host, cudaMemcpyHostToDevice, copier.front().stream.get()),
                "copy a slot");
    if (filled.on_device != 0) {
      const std::byte* tiles = rings.device + filled.slot * rings.host->shape().slot_bytes + from_host;
      cuda::check(cudaMemcpyAsync(copy + from_host, tiles, filled.bytes - from_host, cudaMemcpyDeviceToDevice,
                                  copier.front().stream.get()),
                  "copy a slot");
    }
    for (const Piece& piece : pieces) {
      for (std::size_t i = 0; i < piece.count; ++i) {
        format_.scatter(slot + layout_.record_at(piece.first_in_slot + i), piece.pending->batch, piece.first_row + i);
      }
      const cuda::Run run{copy, std::uint32_t(layout_.record_at(piece.first_in_slot)),
                          std::uint32_t(layout_.directory_at(filled.planned, piece.first_in_slot)),
                          std::uint32_t(piece.first_row)};
      auto& staged = *static_cast<Staged*>(piece.pending->staged.get());
      const std::lock_guard lock(staged.mutex);
      staged.parts.emplace(piece.first_row, Staged::Part{staging, run, piece.count});
    }
    // The slot must stay as it is until the copy's event. Waiting here also spares the trainer's stream a wait.
    copier.front().wait();
    const std::lock_guard lock(streams_mutex_);
    idle_streams_.splice(idle_streams_.end(), copier);
  }

  void finish(PendingBatch& pending) override {
    auto* const stream = static_cast<cudaStream_t>(hooks_.current_stream ? hooks_.current_stream() : nullptr);
    for (Array& array : pending.batch.arrays) {
      if (array.device.is_cuda() && hooks_.allocate) hooks_.allocate(array);
    }
    const cuda::DeviceScope scope(device_);
    for (Array& array : pending.batch.arrays) {
      if (!array.device.is_cuda() || hooks_.allocate) continue;
      array.owner = batches_->take(std::max<std::size_t>(array.bytes(), 2), stream);
      array.data = array.owner.get();
    }
    const auto& parts = static_cast<Staged*>(pending.staged.get())->parts;
    cuda::Runs runs{.record_bytes = std::uint32_t(layout_.record_bytes),
                    .directory_bytes = std::uint32_t(layout_.directory_bytes)};
    for (const auto& [row, part] : parts) {
      runs.runs[runs.count++] = part.run;
      runs.end_row = row + part.count;
      if (runs.count < cuda::Runs::capacity && runs.end_row < pending.batch.size) continue;
      launch(runs, pending.batch, stream);
      runs.count = 0;
    }
    const auto done = std::make_shared<cuda::Event>(cuda::make_event());
    cuda::check(cudaEventRecord(done->get(), stream), "record an event");
    for (const auto& [row, part] : parts) staging_->add_reader(*part.staging, done);
  }

 private:
  struct CopyStream {
    void wait() const {
      cuda::check(cudaEventRecord(copied.get(), stream.get()), "record an event");
      cuda::check(cudaEventSynchronize(copied.get()), "copy a slot");
    }

    cuda::Stream stream = cuda::make_stream();
    cuda::Event copied = cuda::make_event();
  };

  std::list<CopyStream> take_stream() {
    std::list<CopyStream> copier;
    const std::lock_guard lock(streams_mutex_);
    if (idle_streams_.empty()) idle_streams_.emplace_back();
    copier.splice(copier.end(), idle_streams_, idle_streams_.begin());
    return copier;
  }

  /// Rings and kept batches die on any thread, where a bare CUDA call would make a context on GPU 0.
  template <typename T, typename Deleter>
  std::shared_ptr<T> freed_in_scope(std::unique_ptr<T, Deleter> owner) const {
    return {owner.release(), [device = device_, destroy = owner.get_deleter()](T* dying) {
              try {
                const cuda::DeviceScope scope(device);
                destroy(dying);
              } catch (const Error& error) {
                log::debug("{}", error.what());
              }
            }};
  }

  void launch(const cuda::Runs& runs, const Batch& batch, cudaStream_t stream) const {
    std::vector<cuda::FieldTarget> fields;
    for (std::size_t i = 0; i < batch.arrays.size(); ++i) {
      const auto& [field, device] = format_.entries()[i];
      if (field.origin == Origin::record && device.is_cuda()) {
        fields.push_back({batch.arrays[i].data, std::uint32_t(field.offset), std::uint32_t(field.bytes)});
      } else if (field.origin == Origin::picture) {
        const auto [channels, height, width] = format_.image;
        const cuda::ImageTarget image{batch.arrays[i].data,
                                      static_cast<const std::uint32_t*>(values_.get()),
                                      channels,
                                      height,
                                      width,
                                      int(size_of(format_.image_dtype)),
                                      format_.channels_last};
        cuda::check(cuda::expand_images(runs, image, stream), "expand a batch");
      }
    }
    cuda::check(cuda::scatter_fields(runs, fields, stream), "expand a batch");
  }

  BatchFormat format_;
  SlotLayout layout_;
  Hooks hooks_;
  bool gl_direct_;
  int device_;
  GpuUuid uuid_;
  cuda::Memory values_{nullptr, cudaFree};
  std::mutex streams_mutex_;
  std::list<CopyStream> idle_streams_;
  std::unique_ptr<cuda::StagingPool> staging_ = std::make_unique<cuda::StagingPool>();
  std::shared_ptr<cuda::BatchPool> batches_ = freed_in_scope(std::make_unique<cuda::BatchPool>());
};

}  // namespace

std::unique_ptr<Assembler> make_cuda_assembler(const BatchFormat& format, const SlotLayout& layout,
                                               const LoaderOptions& options) {
  return std::make_unique<CudaAssembler>(format, layout, options);
}

}  // namespace rasterfeed
