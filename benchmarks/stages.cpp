// The processor time of each stage for one shuffled sample, on one core and with no ring.
//
//   rasterfeed-stages CONFIG DATA ZARR [agent|ego [SAMPLES]]
#include <ctime>
#include <random>

#include "consumer/assemble/batch_format.h"
#include "consumer/assemble/host/expand.h"
#include "consumer/assemble/host/image_pool.h"
#include "consumer/dataset/open_source.h"
#include "producer/cpu/painter.h"
#include "producer/worker/fill_shapes.h"

namespace rasterfeed {
namespace {

constexpr std::size_t batch_size = 32;

template <typename Stage>
double microseconds_of(const Stage& stage) {
  const auto now = [] {
    timespec time{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) * 1e6 + static_cast<double>(time.tv_nsec) / 1e3;
  };
  const double start = now();
  stage();
  return now() - start;
}

/// All that a producer does for the cuda renderer, with a resident map.
double microseconds_of_shapes(const SourceSpec& source, std::span<const SampleRef> samples) {
  constexpr std::size_t job_samples = 64;
  StreamSpec spec = stream_spec({source});
  spec.as_shapes = 1;
  spec.resident_starts = {0};
  const SampleBuilder builder(spec);
  std::vector<std::byte> slot(16 * builder.slot_layout().least_slot_bytes());
  const auto pack_all = [&] {
    for (auto rest = samples; !rest.empty();) {
      const std::size_t planned = std::min(rest.size(), job_samples);
      rest = rest.subspan(fill_shapes(builder, {builder, rest.first(planned), slot}, slot).count);
    }
  };
  pack_all();  // The first reading of a block also checks it.
  return microseconds_of(pack_all);
}

void measure(const Source& source, bool ego, std::size_t samples) {
  const OpenSource open(source, SelectionRule{source.config.filter_agents_threshold, 10, 1});
  const Selection selection(open.folders.selection);
  const SampleBuilder builder(stream_spec({open.spec}));
  const SlotLayout& layout = builder.slot_layout();
  const ImageShape image = builder.image();
  const std::array<Expansion, 2> expansions = {Expansion{image, false, 1, value_table(DType::uint8)},
                                               Expansion{image, false, 4, value_table(DType::float32)}};
  const std::shared_ptr<void> batch = std::make_shared<ImagePool>()->take(batch_size * image.values() * 4);
  std::vector<std::byte> slot(layout.least_slot_bytes());
  auto* directory = reinterpret_cast<BlockEntry*>(&slot[layout.directory_at(1, 0)]);
  DrawList list;
  CpuPainter painter;
  std::mt19937_64 random(0);
  std::vector<SampleRef> refs(10 * samples);
  for (SampleRef& ref : refs) {
    ref = {ego ? random() % open.scenes.frame_ego.size() : selection.agent_row[random() % selection.agent_row.size()],
           0, ego};
  }
  const double packing = microseconds_of_shapes(open.spec, refs) / static_cast<double>(refs.size());
  double listing = 0, painting = 0, list_bytes = 0, slot_bytes = 0;
  std::array<double, 2> expanding{};
  for (std::size_t i = 0; i < samples; ++i) {
    const SampleRef sample = refs[i];
    TileWriter writer(slot, layout.tiles_at(1));
    listing += microseconds_of([&] { builder.build(sample, slot.data(), list); });
    painting += microseconds_of([&] { painter.draw(list, directory, writer); });
    for (const int k : {0, 1}) {
      auto* row = static_cast<std::byte*>(batch.get()) + i % batch_size * image.values() * 4;
      expanding[k] += microseconds_of([&] { expand_on_host(expansions[k], slot.data(), directory, row); });
    }
    list_bytes += static_cast<double>(list.point_count() * 8 + list.paths().size_bytes());
    slot_bytes += static_cast<double>(writer.used());
  }
  const auto n = static_cast<double>(samples);
  fmt::print(
      "{:.1f} us for the list, {:.1f} to paint, {:.1f} to expand to uint8, {:.1f} to float32; {:.1f} for cuda's "
      "shapes\n",
      listing / n, painting / n, expanding[0] / n, expanding[1] / n, packing);
  fmt::print("{:.1f} KB of list, {:.1f} KB of slot\n", list_bytes / n / 1e3, slot_bytes / n / 1e3);
}

}  // namespace
}  // namespace rasterfeed

int main(int argc, char** argv) {
  using namespace rasterfeed;
  try {
    if (argc < 4) fail_input("usage: rasterfeed-stages CONFIG DATA ZARR [agent|ego [SAMPLES]]");
    measure({load_config(argv[1]), argv[2], argv[3]}, argc > 4 && std::string_view(argv[4]) == "ego",
            argc > 5 ? std::stoul(argv[5]) : 4000);
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
}
