// The ways to get a drawn batch into a bfloat16 tensor on GPU 0, each alone and one batch at a time: no renderer
// works meanwhile, and nothing overlaps. "Sparse" is tiles that the kernel expands; "dense" has every tile present.
//
//   rasterfeed-transfer CONFIG DATA ZARR
#include <GL/glew.h>
// GLEW must come first.
#include <cuda_gl_interop.h>

#include <chrono>
#include <functional>
#include <random>

#include "common/cuda/cuda.h"
#include "consumer/assemble/batch_format.h"
#include "consumer/assemble/cuda/expand.h"
#include "consumer/dataset/open_source.h"
#include "producer/cpu/painter.h"
#include "producer/gl/buffer.h"
#include "producer/gl/context.h"
#include "producer/sample/sample_builder.h"

namespace rasterfeed {
namespace {

constexpr std::size_t batch_size = 128;

std::vector<std::byte> draw_batch(const SampleBuilder& builder, const Selection& selection) {
  const SlotLayout& layout = builder.slot_layout();
  std::vector<std::byte> slot(batch_size * layout.least_slot_bytes());
  TileWriter writer(slot, layout.tiles_at(batch_size));
  DrawList list;
  CpuPainter painter;
  std::mt19937_64 random(0);
  for (std::size_t i = 0; i < batch_size; ++i) {
    builder.build({selection.agent_row[random() % selection.agent_row.size()]}, &slot[layout.record_at(i)], list);
    painter.draw(list, reinterpret_cast<BlockEntry*>(&slot[layout.directory_at(batch_size, i)]), writer);
  }
  slot.resize(writer.used());
  return slot;
}

std::vector<std::byte> with_every_tile(const std::vector<std::byte>& sparse, const SlotLayout& layout,
                                       ImageShape image) {
  std::vector<std::byte> dense(sparse.begin(), sparse.begin() + layout.tiles_at(batch_size));
  const std::size_t entries = std::size_t{1} * image.channels * blocks_in(image.height) * blocks_in(image.width);
  for (std::size_t i = 0; i < batch_size * entries; ++i) {
    auto& entry = reinterpret_cast<BlockEntry*>(&dense[layout.directory_at(batch_size, i / entries)])[i % entries];
    BlockEntry old = std::exchange(entry, {std::uint32_t(dense.size() / tile_bytes), 0xffff, entry.background});
    for (int tile = 0; tile < tiles_across * tiles_across; ++tile) {
      dense.resize(dense.size() + tile_bytes, static_cast<std::byte>(old.background));
      if ((old.present >> tile & 1) != 0)
        std::copy_n(&sparse[std::size_t{tile_bytes} * old.first_tile++], tile_bytes, dense.end() - tile_bytes);
    }
  }
  return dense;
}

class Experiment {
 public:
  explicit Experiment(const SampleBuilder& builder)
      : layout_(builder.slot_layout()),
        image_(builder.image()),
        tensor_(cuda::allocate(batch_size * image_.values() * 2)) {
    cuda::check(cudaMemcpy(values_.get(), value_table(DType::bfloat16).data(), 1024, cudaMemcpyHostToDevice), "copy");
  }

  void run(const char* form, std::vector<std::byte> slot) const {
    const std::size_t bytes = slot.size();
    std::vector<std::byte> pageable = slot;
    const cuda::Pinning pinning = cuda::try_to_pin(slot);
    const cuda::Memory staging = cuda::allocate(bytes);
    const auto shared = cuda::SharedMemory::create(0, bytes);
    const auto imported = shared ? gl::Buffer::import(shared->fd(), shared->size()) : std::nullopt;
    if (!pinning || !imported) fail_system("this driver cannot pin memory, or share it with GL");
    const gl::Buffer drawn = gl::Buffer::on_device(bytes, slot.data());
    glCopyNamedBufferSubData(drawn.name(), imported->name(), 0, 0, static_cast<GLsizeiptr>(bytes));
    glFinish();
    void* mapped = nullptr;
    cuda::check(cudaHostGetDevicePointer(&mapped, slot.data(), 0), "map the ring");
    cudaGraphicsResource* resource = nullptr;
    cuda::check(cudaGraphicsGLRegisterBuffer(&resource, drawn.name(), cudaGraphicsRegisterFlagsReadOnly), "register");

    const auto copy = [&](void* to, const void* from) {
      cuda::check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_.get()), "copy");
    };
    const auto stage = [&](const void* from) {
      copy(staging.get(), from);
      expand(staging.get());
    };
    const auto time = [&](const char* way, const std::function<void()>& step) {
      fmt::print("{},{},{:.0f},{:.0f}\n", way, form, static_cast<double>(bytes) / batch_size / 1e3, rate_of(step));
    };
    time("cpu: pageable copy", [&] { stage(pageable.data()); });
    time("cpu: pinned async copy", [&] { stage(slot.data()); });
    time("cpu: mapped zero-copy reads", [&] { expand(mapped); });
    time("gl: read back to the ring", [&] {
      drawn.read(0, bytes, slot.data());
      stage(slot.data());
    });
    time("gl: mapped interop to the ring", [&] {
      void* pixels = nullptr;
      std::size_t size = 0;
      cuda::check(cudaGraphicsMapResources(1, &resource, stream_.get()), "map");
      cuda::check(cudaGraphicsResourceGetMappedPointer(&pixels, &size, resource), "map");
      copy(slot.data(), pixels);
      cuda::check(cudaGraphicsUnmapResources(1, &resource, stream_.get()), "unmap");
      stage(slot.data());
    });
    time("gl: imported memory to the ring", [&] {
      copy(slot.data(), shared->data());
      stage(slot.data());
    });
    time("gl: direct", [&] { stage(shared->data()); });
    time("the kernel alone", [&] { expand(staging.get()); });
    time("the kernel alone (channels last)", [&] { expand(staging.get(), true); });
    cudaGraphicsUnregisterResource(resource);
  }

 private:
  void expand(const void* slot, bool channels_last = false) const {
    const cuda::Runs runs{
        {{static_cast<const std::byte*>(slot), 0, std::uint32_t(layout_.directory_at(batch_size, 0)), 0}},
        1,
        batch_size,
        std::uint32_t(layout_.record_bytes),
        std::uint32_t(layout_.directory_bytes)};
    const cuda::ImageTarget target{
        tensor_.get(), static_cast<std::uint32_t*>(values_.get()), image_.channels, image_.height, image_.width, 2,
        channels_last};
    cuda::check(cuda::expand_images(runs, target, stream_.get()), "expand");
  }

  /// From the median of 21 batches.
  double rate_of(const std::function<void()>& step) const {
    std::array<double, 21> seconds{};
    for (double& taken : seconds) {
      const auto start = std::chrono::steady_clock::now();
      step();
      cuda::check(cudaStreamSynchronize(stream_.get()), "finish");
      taken = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    std::ranges::sort(seconds);
    return batch_size / seconds[seconds.size() / 2];
  }

  SlotLayout layout_;
  ImageShape image_;
  cuda::Memory tensor_;
  cuda::Memory values_ = cuda::allocate(1024);
  cuda::Stream stream_ = cuda::make_stream();
};

}  // namespace
}  // namespace rasterfeed

int main(int argc, char** argv) {
  using namespace rasterfeed;
  try {
    if (argc != 4) fail_input("usage: rasterfeed-transfer CONFIG DATA ZARR");
    const Config config = load_config(argv[1]);
    const OpenSource open({config, argv[2], argv[3]}, SelectionRule{config.filter_agents_threshold, 10, 1});
    const SampleBuilder builder(stream_spec({open.spec}));
    const std::vector<std::byte> sparse = draw_batch(builder, Selection(open.folders.selection));
    const cuda::DeviceScope scope(0);
    const gl::Context context(cuda::uuid_of(0));
    const Experiment experiment(builder);
    fmt::print("way,form,kb_a_sample,samples_per_second\n");
    experiment.run("sparse", sparse);
    experiment.run("dense", with_every_tile(sparse, builder.slot_layout(), builder.image()));
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
}
