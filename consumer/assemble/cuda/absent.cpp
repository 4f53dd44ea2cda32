#include "consumer/assemble/assembler.h"

namespace rasterfeed {

std::unique_ptr<Assembler> make_cuda_assembler(const BatchFormat&, const SlotLayout&, const LoaderOptions& options,
                                               const CudaDrawing&) {
  fail_input(
      "cuda:{} cannot be used, since this rasterfeed was built without the CUDA Toolkit; use the {} cpu, or "
      "install the toolkit and build again",
      gpu_of(options), options.device.is_cuda() ? "device" : "renderer");
}

}  // namespace rasterfeed
