#include "consumer/assemble/assembler.h"

#include <algorithm>

#include "common/base/log.h"
#include "common/trace/trace.h"
#include "consumer/assemble/cuda/copy_streams.h"
#include "consumer/assemble/cuda/drawer.h"
#include "consumer/assemble/cuda/staged_batch.h"

namespace rasterfeed {
namespace {

GpuUuid require_gpu(int device, bool only_draws) {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    fail_system("cuda:{} cannot be used ({}); check nvidia-smi, or use the {} cpu", device, cudaGetErrorString(status),
                only_draws ? "renderer" : "device");
  }
  const auto uuid = cuda::uuid_of(device);
  if (!uuid) fail_input("there is no cuda:{}: CUDA sees {} GPUs, numbered from 0", device, count);
  return *uuid;
}

/// Rings and the user's batches may be freed on any thread, where a bare CUDA call would make a context on GPU 0.
template <typename T, typename Deleter>
std::shared_ptr<T> freed_on(int device, std::unique_ptr<T, Deleter> owner) {
  return {owner.release(), [device, destroy = owner.get_deleter()](T* dying) {
            try {
              const cuda::DeviceScope scope(device);
              destroy(dying);
            } catch (const Error& error) {
              log::debug("{}", error.what());  // CUDA shut down first, as it may at exit.
            }
          }};
}

/// Copies slots to the GPU on its own streams while the trainer computes. When the trainer takes a batch, it launches
/// the kernels that make it on the trainer's stream: they expand tiles, or they draw shapes.
class CudaAssembler : public Assembler {
 public:
  CudaAssembler(BatchFormat format, const SlotLayout& layout, const LoaderOptions& options, CudaDrawing drawing)
      : format_(std::move(format)),
        layout_(layout),
        hooks_(options.hooks),
        gl_direct_(options.gl_direct),
        asked_renderer_(options.renderers.kind),
        reads_back_(!options.device.is_cuda()),
        device_(gpu_of(options)),
        uuid_(require_gpu(device_, reads_back_)),
        drawing_(std::move(drawing)) {
    const cuda::DeviceScope scope(device_);
    const auto table = value_table(format_.image_dtype);
    values_ = freed_on(device_, cuda::upload(std::as_bytes(std::span(table))));
  }

  int drain_threads() const override { return 3; }
  GpuUuid gpu() const override { return uuid_; }

  std::size_t depth(std::size_t batch_size, std::size_t samples) const override {
    constexpr std::size_t most_dense_bytes = 4ULL << 30;  // The staged tiles take about a tenth of this.
    const std::size_t affordable =
        most_dense_bytes / (format_.layout.picture.values() + 10 * record_size_.bytes(layout_));
    return std::min(2 * samples, affordable) / batch_size + 3;
  }

  void choose_slot_format(const message::Welcome& renderers, StreamSpec& spec) override {
    // The first launcher decides, since a batch may hold slots from that one and from its replacement.
    if (!format_is_chosen_ && format_.draws() && wants_shapes(renderers, spec)) start_drawer();
    spec.as_shapes = drawer_ ? 1 : 0;
    spec.resident_starts = resident_starts_;
    if (!std::exchange(format_is_chosen_, true)) layout_ = spec.slot();
  }

  void offer_device_ring(RingShape shape, Rings& rings, StreamSpec& spec) override {
    spec.device_ring_bytes = 0;
    if (!gl_direct_ || drawer_) return;
    const cuda::DeviceScope scope(device_);
    auto memory = cuda::SharedMemory::create(device_, shape.slots * shape.slot_bytes);
    if (!memory) return log::warn_once("this driver cannot share the trainer's GPU memory, so gl uses the host ring");
    spec.device_ring_gpu = uuid_;
    spec.device_ring_bytes = memory->size();
    rings.device = memory->data();
    rings.device_fd = memory->fd();
    rings.device_owner = freed_on(device_, std::move(memory));
  }

  void pin(Rings& rings) override {
    const cuda::DeviceScope scope(device_);
    cuda::Pinning pinning = cuda::try_to_pin(rings.host->all_slots());
    if (!pinning)
      return log::warn_once("the driver would not pin the ring, so copies are staged and slower; raise `ulimit -l`");
    rings.pinning = freed_on(device_, std::move(pinning));
  }

  void reserve(PendingBatch& pending) override { pending.staged = std::make_shared<cuda::StagedBatch>(); }

  void drain(const Rings& rings, const message::Filled& filled, std::span<const Piece> pieces) override {
    const cuda::DeviceScope scope(device_);
    const std::byte* slot = rings.host->slot(filled.slot).data();
    record_size_.note(layout_, filled);
    const std::shared_ptr<cuda::Staging> staging = staging_->take(filled.bytes);
    auto* copy = static_cast<std::byte*>(staging->memory.get());
    // The slot must stay as it is until the copy is done. Waiting here also spares the trainer's stream a wait.
    streams_->run([&](cudaStream_t stream) {
      const std::size_t from_host = filled.on_device != 0 ? layout_.directory_at(filled.planned, 0) : filled.bytes;
      cuda::check(cudaMemcpyAsync(copy, slot, from_host, cudaMemcpyHostToDevice, stream), "copy a slot");
      if (filled.on_device != 0) {
        const std::byte* tiles = rings.device + filled.slot * rings.host->shape().slot_bytes + from_host;
        cuda::check(
            cudaMemcpyAsync(copy + from_host, tiles, filled.bytes - from_host, cudaMemcpyDeviceToDevice, stream),
            "copy a slot");
      }
      for (const Piece& piece : pieces) stage(piece, slot, filled.planned, staging);
    });
  }

  void finish(PendingBatch& pending) override {
    if (reads_back_) {
      for (const BatchFormat::Image& image : pending.format->images()) read_back(pending, image);
      return;
    }
    auto* const stream = static_cast<cudaStream_t>(hooks_.current_stream ? hooks_.current_stream() : nullptr);
    for (Array& array : pending.batch.arrays) {
      if (array.device.is_cuda() && hooks_.allocate) hooks_.allocate(array);
    }
    const cuda::DeviceScope scope(device_);
    std::vector<cuda::FieldTarget> fields;
    for (std::size_t i = 0; i < pending.batch.arrays.size(); ++i) {
      Array& array = pending.batch.arrays[i];
      if (!array.device.is_cuda()) continue;
      if (!hooks_.allocate) {
        array.owner = batches_->take(std::max<std::size_t>(array.bytes(), 2), stream);
        array.data = array.owner.get();
      }
      const BatchFormat::Entry& entry = pending.format->entries()[i];
      if (entry.field.origin == Origin::record && !entry.is_joined())
        fields.push_back({array.data, std::uint32_t(entry.place.offset), std::uint32_t(entry.place.bytes)});
    }
    const cuda::StagedBatch& staged = staged_of(pending);
    for (const BatchFormat::Image& image : pending.format->images()) {
      make_image(staged, image, pending.batch.arrays[image.entry].data, stream);
    }
    for (const cuda::Runs& runs : staged.runs(layout_)) {
      cuda::check(cuda::scatter_fields(runs, fields, stream), "copy a batch's fields");
    }
    const std::shared_ptr<cuda::Staging> starts = join_ragged(pending, stream);
    const auto done = std::make_shared<cuda::Event>(cuda::make_event());
    cuda::check(cudaEventRecord(done->get(), stream), "record an event");
    for (const auto& [row, part] : staged.parts()) staging_->add_reader(*part.staging, done);
    if (starts) staging_->add_reader(*starts, done);
  }

 private:
  static cuda::StagedBatch& staged_of(PendingBatch& pending) {
    return *static_cast<cuda::StagedBatch*>(pending.staged.get());
  }

  bool wants_shapes(const message::Welcome& renderers, const StreamSpec& spec) const {
    if (asked_renderer_ != Renderer::automatic) return asked_renderer_ == Renderer::cuda;
    // The satellite image is always drawn on the CPU, and a server can share that work between trainers only as tiles.
    if (draws_satellite(spec.sources.at(0).config)) return renderers.kind == Renderer::cuda;
    return renderers.offers_shapes != 0;
  }

  void start_drawer() {
    const ResidentMaps maps = drawing_.read_maps();
    const cuda::DeviceScope scope(device_);
    try {
      drawer_ = freed_on(device_, std::make_unique<cuda::Drawer>(format_.layout.picture, maps));
      resident_starts_ = maps.starts;
    } catch (const Error& error) {
      const std::size_t mib = (cuda::Drawer::scratch_bytes + 2 * sizeof(double) * maps.x.size()) >> 20;
      if (asked_renderer_ == Renderer::cuda) {
        fail_system("the cuda renderer needs {} MiB on cuda:{}; free them, or use the cpu renderer ({})", mib, device_,
                    error.what());
      }
      log::warn("the cuda renderer cannot get its {} MiB on cuda:{}, so the CPU draws", mib, device_);
    }
  }

  void stage(const Piece& piece, const std::byte* slot, std::size_t planned, std::shared_ptr<cuda::Staging> staging) {
    const cuda::Run run{
        static_cast<const std::byte*>(staging->memory.get()), std::uint32_t(layout_.record_at(piece.first_in_slot)),
        std::uint32_t(layout_.directory_at(planned, piece.first_in_slot)), std::uint32_t(piece.first_row)};
    std::vector<std::uint32_t> edges(piece.count);
    for (std::size_t i = 0; i < piece.count; ++i) {
      const std::size_t sample = piece.first_in_slot + i;
      piece.pending->format->scatter(slot + layout_.record_at(sample), piece.pending->batch, piece.first_row + i,
                                     piece.pending->ragged);
      if (drawer_) edges[i] = in_slot<PackedSample>(slot, layout_.directory_at(planned, sample))->edges;
    }
    staged_of(*piece.pending).add({std::move(staging), run, std::move(edges)});
  }

  void make_image(const cuda::StagedBatch& staged, const BatchFormat::Image& wanted, void* data,
                  cudaStream_t stream) const {
    const auto [channels, height, width] = wanted.shape;
    const cuda::ImageTarget image{data,
                                  static_cast<const std::uint32_t*>(values_.get()),
                                  channels,
                                  height,
                                  width,
                                  int(size_of(format_.image_dtype)),
                                  format_.channels_last,
                                  wanted.first_channel};
    if (drawer_) {
      const trace::Span span("rasterfeed cuda draw");
      return drawer_->draw(staged, image, stream);
    }
    for (const cuda::Runs& runs : staged.runs(layout_)) {
      cuda::check(cuda::expand_images(runs, image, stream), "expand a batch");
    }
  }

  /// Returns the GPU's copy of where each sample's ragged rows begin, if there are any.
  std::shared_ptr<cuda::Staging> join_ragged(PendingBatch& pending, cudaStream_t stream) {
    const std::span<const std::int64_t> starts = pending.ragged.starts;
    if (starts.empty()) return nullptr;
    std::shared_ptr<cuda::Staging> copy = staging_->take(starts.size_bytes());
    // On a stream of our own, because a copy from unpinned memory may wait for all the work before it.
    streams_->run([&](cudaStream_t own) {
      cuda::check(cudaMemcpyAsync(copy->memory.get(), starts.data(), starts.size_bytes(), cudaMemcpyHostToDevice, own),
                  "copy a batch's lengths");
    });
    const auto starts_of = [&](RaggedAxis axis) -> const std::int64_t* {
      return axis ? static_cast<const std::int64_t*>(copy->memory.get()) + axis.number * (pending.batch.size + 1)
                  : nullptr;
    };
    std::vector<cuda::JoinedTarget> targets;
    for (std::size_t i = 0; i < pending.batch.arrays.size(); ++i) {
      const BatchFormat::Entry& entry = pending.format->entries()[i];
      const Array& array = pending.batch.arrays[i];
      if (!array.device.is_cuda()) continue;
      if (entry.field.origin == Origin::axis) {
        cuda::check(
            cudaMemcpyAsync(array.data, starts_of(entry.field.ragged), array.bytes(), cudaMemcpyDeviceToDevice, stream),
            "copy a batch's lengths");
      } else if (entry.is_joined()) {
        targets.push_back({{array.data, std::uint32_t(entry.place.offset), std::uint32_t(entry.place.bytes)},
                           starts_of(entry.field.ragged),
                           starts_of(entry.field.indexes),
                           std::uint32_t(entry.field.is_ragged_last ? array.shape[0] : 1),
                           std::uint32_t(array.shape[entry.field.is_ragged_last ? 1 : 0])});
      }
    }
    for (const cuda::Runs& runs : staged_of(pending).runs(layout_)) {
      cuda::check(cuda::join_fields(runs, targets, stream), "join a batch's ragged rows");
    }
    return copy;
  }

  /// For a batch on the CPU that the GPU draws.
  void read_back(PendingBatch& pending, const BatchFormat::Image& wanted) {
    Array& image = pending.batch.arrays[wanted.entry];
    image.owner = drawing_.take_host_memory(image.bytes());
    image.data = image.owner.get();
    const cuda::DeviceScope scope(device_);
    // The buffer is held until the work is done, so any stream can use it next.
    const std::shared_ptr<void> drawn = batches_->take(image.bytes(), nullptr);
    streams_->run([&](cudaStream_t stream) {
      make_image(staged_of(pending), wanted, drawn.get(), stream);
      cuda::check(cudaMemcpyAsync(image.data, drawn.get(), image.bytes(), cudaMemcpyDeviceToHost, stream),
                  "read a batch back");
    });
  }

  BatchFormat format_;
  SlotLayout layout_;
  RecordSize record_size_;
  Hooks hooks_;
  bool gl_direct_;
  Renderer asked_renderer_;
  bool reads_back_;
  int device_;
  GpuUuid uuid_;
  CudaDrawing drawing_;
  bool format_is_chosen_ = false;
  std::shared_ptr<cuda::Drawer> drawer_;  ///< Only if slots hold shapes.
  std::vector<std::uint32_t> resident_starts_;
  std::shared_ptr<void> values_;
  std::shared_ptr<cuda::CopyStreams> streams_ = freed_on(device_, std::make_unique<cuda::CopyStreams>());
  std::shared_ptr<cuda::StagingPool> staging_ = freed_on(device_, std::make_unique<cuda::StagingPool>());
  std::shared_ptr<cuda::BatchPool> batches_ = freed_on(device_, std::make_unique<cuda::BatchPool>());
};

}  // namespace

std::unique_ptr<Assembler> make_cuda_assembler(const BatchFormat& format, const SlotLayout& layout,
                                               const LoaderOptions& options, const CudaDrawing& drawing) {
  return std::make_unique<CudaAssembler>(format, layout, options, drawing);
}

}  // namespace rasterfeed
