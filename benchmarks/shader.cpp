// The time that GPU 0 takes for one job of ready draw lists, with nothing else under way. Prints CSV.
//
//   rasterfeed-shader CONFIG DATA ZARR
#include <algorithm>
#include <chrono>
#include <functional>
#include <random>

#include "consumer/dataset/open_source.h"
#include "producer/gl/context.h"
#include "producer/gl/list_upload.h"
#include "producer/gl/painter.h"
#include "producer/sample/sample_builder.h"

namespace rasterfeed {
namespace {

double microseconds_of(const std::function<void()>& step) {
  const auto start = std::chrono::steady_clock::now();
  step();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

void measure(const Source& source) {
  constexpr int jobs = 12;
  const OpenSource open(source, SelectionRule{source.config.filter_agents_threshold, 10, 1});
  const Selection selection(open.folders.selection);
  const SampleBuilder builder(stream_spec({open.spec}));
  const auto gpu = gl::find_gpu(0);
  if (!gpu) fail_system("CUDA finds no GPU; run this on a machine that has one");
  const gl::Context context(gpu);
  const gl::Painter painter(false);
  gl::Workspace workspace(0);
  workspace.reserve_upload(gl::most_buffer_bytes);
  const gl::Buffer slot = gl::Buffer::on_device(gl::most_buffer_bytes);
  std::vector<std::byte> record(builder.slot_layout().record_bytes);
  DrawList list;
  std::mt19937_64 random(0);
  fmt::print("samples,upload_us,drawing_us,of_which_all_but_the_last_layer_us\n");
  for (const std::size_t samples : {32, 128, 256, 512}) {
    std::array<double, 3> total{};
    for (int job = -1; job < jobs; ++job) {
      if (job == 0) total = {};
      gl::ListUpload upload(workspace.upload_memory(), samples);
      for (std::size_t i = 0; i < samples; ++i) {
        builder.build({selection.agent_row[random() % selection.agent_row.size()]}, record.data(), list);
        upload.add(i, list);
      }
      if (!upload.fits()) return;
      gl::Dispatch dispatch{builder.image(), builder.slot_layout(), samples, samples,
                            upload.layers(), upload.needed(),       &slot,   0,
                            slot.size()};
      const auto draw = [&] {
        painter.start(workspace, dispatch);
        while (!painter.finish(workspace, dispatch, 0)) {
        }
      };
      total[0] += microseconds_of([&] { workspace.send_lists(upload.needed()); });
      total[1] += microseconds_of(draw);
      --dispatch.layers;
      total[2] += microseconds_of(draw);
    }
    fmt::print("{},{:.0f},{:.0f},{:.0f}\n", samples, total[0] / jobs, total[1] / jobs, total[2] / jobs);
  }
}

}  // namespace
}  // namespace rasterfeed

int main(int argc, char** argv) {
  using namespace rasterfeed;
  try {
    if (argc != 4) fail_input("usage: rasterfeed-shader CONFIG DATA ZARR");
    measure({load_config(argv[1]), argv[2], argv[3]});
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
}
