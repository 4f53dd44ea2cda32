#include "consumer/assemble/assembler.h"

namespace rasterfeed {

std::unique_ptr<Assembler> make_cuda_assembler(const BatchFormat&, const SlotLayout&, const LoaderOptions& options) {
  fail_input(
      "cuda:{} cannot be used, since this rasterfeed was built without the CUDA Toolkit; use the device cpu, or "
      "install the toolkit and build again",
      options.device.gpu);
}

}  // namespace rasterfeed
