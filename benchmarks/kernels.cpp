// The GPU's time for one shuffled sample with the cuda renderer, from packed shapes on the GPU to the finished image.
//
//   rasterfeed-kernels CONFIG DATA ZARR [agent|ego]
#include <random>

#include "consumer/assemble/batch_format.h"
#include "consumer/assemble/cuda/drawer.h"
#include "consumer/assemble/cuda/staged_batch.h"
#include "consumer/dataset/open_source.h"
#include "producer/worker/fill_shapes.h"

namespace rasterfeed {
namespace {

/// So many differ that their shapes and the scratch memory cannot stay in the GPU's cache.
constexpr std::size_t samples = 4096;
constexpr std::size_t job_samples = 16;

class Experiment {
 public:
  Experiment(const Source& source, bool ego) {
    const OpenSource open(source, SelectionRule{source.config.filter_agents_threshold, 10, 1});
    const Selection selection(open.folders.selection);
    ResidentMaps resident;
    StreamSpec spec = stream_spec({open.spec});
    spec.as_shapes = 1;
    if (draws_map(source.config)) {
      const Maps maps(open.spec.maps_folder);
      resident.x.assign(maps.point_x.all().begin(), maps.point_x.all().end());
      resident.y.assign(maps.point_y.all().begin(), maps.point_y.all().end());
      spec.resident_starts = {0};
    }
    std::mt19937_64 random(0);
    std::vector<SampleRef> refs(samples);
    for (SampleRef& ref : refs) {
      ref = {ego ? random() % open.scenes.frame_ego.size() : selection.agent_row[random() % selection.agent_row.size()],
             0, ego};
    }
    const SampleBuilder builder(spec);
    image_ = builder.image();
    const SlotLayout& layout = builder.slot_layout();
    std::vector<std::byte> slot(job_samples * layout.least_slot_bytes());
    std::size_t bytes = 0;
    std::size_t for_kernels = 0;
    for (std::size_t first = 0; first < samples; first += job_samples) {
      const DrawResult drawn = fill_shapes(builder, {builder, std::span(refs).subspan(first, job_samples), slot}, slot);
      if (drawn.count < job_samples) fail_system("a job of {} samples was cut short; try again", job_samples);
      copies_.push_back(cuda::upload(std::span(slot).first(drawn.bytes)));
      const auto directory = static_cast<std::uint32_t>(layout.directory_at(job_samples, 0));
      auto& part = parts_.emplace_back();
      part.run = {static_cast<const std::byte*>(copies_.back().get()), 0, directory, 0};
      for (const PackedSample& sample : std::span(in_slot<PackedSample>(slot.data(), directory), job_samples)) {
        part.edges.push_back(sample.edges);
      }
      bytes += drawn.bytes;
      for_kernels += drawn.as_shapes;
    }
    fmt::print("{:.1f} KB a sample; the producer drew {} of {} itself\n", static_cast<double>(bytes) / samples / 1e3,
               samples - for_kernels, samples);
    drawer_.emplace(image_, resident);
  }

  double microseconds_a_sample(std::size_t batch_size, DType dtype, bool channels_last) {
    const auto table = value_table(dtype);
    const cuda::Memory values = cuda::upload(std::as_bytes(std::span(table)));
    const cuda::Memory batch = cuda::allocate(batch_size * image_.values() * size_of(dtype));
    const cuda::ImageTarget target{batch.get(),     static_cast<const std::uint32_t*>(values.get()),
                                   image_.channels, image_.height,
                                   image_.width,    int(size_of(dtype)),
                                   channels_last};
    constexpr int rounds = 10;
    std::array<cudaEvent_t, rounds + 1> marks{};
    for (cudaEvent_t& mark : marks) {
      for (std::size_t first = 0; first < samples; first += batch_size) draw(first, batch_size, target);
      cuda::check(cudaEventCreate(&mark), "make an event");
      cuda::check(cudaEventRecord(mark, nullptr), "record an event");
    }
    cuda::check(cudaDeviceSynchronize(), "draw");
    float milliseconds = 0;
    cuda::check(cudaEventElapsedTime(&milliseconds, marks.front(), marks.back()), "read an event");
    return 1e3 * milliseconds / rounds / samples;
  }

 private:
  void draw(std::size_t first, std::size_t count, const cuda::ImageTarget& target) {
    cuda::StagedBatch staged;
    for (std::size_t row = 0; row < count; row += job_samples) {
      cuda::StagedBatch::Part part = parts_[(first + row) / job_samples];
      part.run.first_row = row;
      staged.add(std::move(part));
    }
    drawer_->draw(staged, target, nullptr);
  }

  ImageShape image_;
  std::vector<cuda::Memory> copies_;
  std::vector<cuda::StagedBatch::Part> parts_;
  std::optional<cuda::Drawer> drawer_;
};

}  // namespace
}  // namespace rasterfeed

int main(int argc, char** argv) {
  using namespace rasterfeed;
  try {
    if (argc < 4) fail_input("usage: rasterfeed-kernels CONFIG DATA ZARR [agent|ego]");
    Experiment experiment({load_config(argv[1]), argv[2], argv[3]}, argc > 4 && std::string_view(argv[4]) == "ego");
    for (const std::size_t batch_size : {16, 256, 1024}) {
      fmt::print("batch {:4}: {:.2f} us as bfloat16 channels-last, {:.2f} as uint8, {:.2f} as float32\n", batch_size,
                 experiment.microseconds_a_sample(batch_size, DType::bfloat16, true),
                 experiment.microseconds_a_sample(batch_size, DType::uint8, false),
                 experiment.microseconds_a_sample(batch_size, DType::float32, false));
    }
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
}
