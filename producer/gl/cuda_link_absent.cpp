#include "producer/gl/cuda_link.h"

namespace rasterfeed::gl {

std::optional<GpuUuid> find_gpu(int) { return std::nullopt; }
std::string pci_address(int) { return {}; }
std::shared_ptr<void> pin_for_copies(int, std::span<std::byte>) { return nullptr; }
std::unique_ptr<CopiedBuffer> CopiedBuffer::create(int, std::size_t) { return nullptr; }

}  // namespace rasterfeed::gl
