// rasterfeed-cpu: a renderer that keeps one core busy.
#include "common/os/clock.h"
#include "producer/cpu/painter.h"
#include "producer/worker/worker.h"

namespace rasterfeed {
namespace {

class CpuBackend : public Backend {
 public:
  int threads() const override { return 1; }

  DrawResult draw(Stream& stream, const JobSamples& samples, std::uint32_t slot_number) override {
    const SlotLayout& layout = stream.builder().slot_layout();
    const std::span<std::byte> slot = stream.ring.slot(slot_number);
    DrawResult drawn{.bytes = layout.directory_at(samples.planned(), samples.size())};
    TileWriter writer(slot, drawn.bytes);
    const std::uint64_t deadline = now_ns() + most_cpu_job_ns;
    while (drawn.count < samples.size()) {
      const std::uint64_t start = now_ns();
      if (drawn.count > 0 && start > deadline) break;
      try {
        samples.build(drawn.count, list_);
        drawn.build_ns += now_ns() - start;
      } catch (const Error&) {
        if (drawn.count == 0) throw;
        break;
      }
      std::byte* directory = slot.data() + layout.directory_at(samples.planned(), drawn.count);
      painter_.draw(list_, reinterpret_cast<BlockEntry*>(directory), writer);
      if (!writer.fits()) break;
      ++drawn.count;
      drawn.bytes = writer.used();
    }
    return drawn;
  }

 private:
  DrawList list_;
  CpuPainter painter_;
};

}  // namespace
}  // namespace rasterfeed

int main() {
  using namespace rasterfeed;
  return run_worker([](const RendererSetup&, const Notify&) { return std::make_unique<CpuBackend>(); });
}
