#pragma once

#include "consumer/assemble/assembler.h"
#include "consumer/dataset/open_source.h"

namespace rasterfeed {

/// The assembler for these options. `pool` supplies the memory of images on the CPU.
std::unique_ptr<Assembler> make_assembler(const BatchFormat& format, const SlotLayout& layout,
                                          const LoaderOptions& options,
                                          const std::vector<std::shared_ptr<const OpenSource>>& sources,
                                          const std::shared_ptr<ImagePool>& pool);

}  // namespace rasterfeed
