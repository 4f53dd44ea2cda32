#include "consumer/assembler.h"

namespace rasterfeed {

std::unique_ptr<Assembler> make_cuda_assembler(const BatchFormat&, const SlotLayout&, const LoaderOptions&) {
  fail_input("this rasterfeed was built without the CUDA Toolkit; use the device cpu, or install it and build again");
}

}  // namespace rasterfeed
