#pragma once

#include <optional>
#include <string>

#include "common/protocol/stream_spec.h"

namespace rasterfeed::gl {

/// A headless OpenGL 4.5 context, current on the thread that made it.
class Context {
 public:
  /// On the GPU with this UUID, or in software if there is none. Throws if no driver offers that.
  explicit Context(const std::optional<GpuUuid>& gpu);
  Context(const Context&) = delete;
  ~Context();

  const std::string& renderer() const { return renderer_; }

 private:
  bool try_device(void* device, const std::optional<GpuUuid>& gpu);
  void release();

  void* display_ = nullptr;
  void* context_ = nullptr;
  std::string renderer_;
};

/// What check() throws if the driver had no memory for a call.
struct OutOfMemory : Error {
  explicit OutOfMemory(const std::string& why) : Error(ErrorKind::system, why) {}
};

/// Throws if any GL call since the last check has failed.
void check(const char* action);

}  // namespace rasterfeed::gl
