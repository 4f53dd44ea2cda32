#pragma once

#include "common/cuda/cuda.h"
#include "tests/support/pictures.h"
#include "tests/support/sandbox.h"

namespace rasterfeed::test {

inline constexpr std::array image_dtypes = {DType::uint8, DType::float16, DType::bfloat16, DType::float32};

class Gpu : public Sandbox {
 protected:
  void SetUp() override {
    if (!cuda::uuid_of(0)) GTEST_SKIP() << "CUDA finds no GPU";
  }
};

inline cuda::Memory upload(const void* data, std::size_t bytes) {
  return cuda::upload({static_cast<const std::byte*>(data), bytes});
}

inline Bytes download(const void* data, std::size_t size) {
  Bytes bytes(size);
  cuda::check(cudaMemcpy(bytes.data(), data, size, cudaMemcpyDeviceToHost), "download");
  return bytes;
}

}  // namespace rasterfeed::test
