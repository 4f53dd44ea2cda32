#include "producer/gl/context.h"

#include <GL/glew.h>
#define EGL_NO_X11
#include <EGL/egl.h>
#include <EGL/eglext.h>

#include <cstring>
#include <utility>

namespace rasterfeed::gl {
namespace {

template <typename Function>
Function egl_function(const char* name) {
  return reinterpret_cast<Function>(eglGetProcAddress(name));
}

std::vector<EGLDeviceEXT> list_devices() {
  std::vector<EGLDeviceEXT> devices(64);
  EGLint count = 0;
  const auto query = egl_function<PFNEGLQUERYDEVICESEXTPROC>("eglQueryDevicesEXT");
  if (query == nullptr || query(static_cast<EGLint>(devices.size()), devices.data(), &count) == EGL_FALSE) count = 0;
  devices.resize(count);
  return devices;
}

bool has_extension(EGLDeviceEXT device, const char* name) {
  const char* all = egl_function<PFNEGLQUERYDEVICESTRINGEXTPROC>("eglQueryDeviceStringEXT")(device, EGL_EXTENSIONS);
  return all != nullptr && std::strstr(all, name) != nullptr;
}

/// Decides without a context where the driver allows, so that no context is made on another GPU.
bool may_be(EGLDeviceEXT device, const std::optional<GpuUuid>& gpu) {
  if (!gpu) return has_extension(device, "EGL_MESA_device_software");
  if (!has_extension(device, "EGL_NV_device_cuda")) return false;
  if (!has_extension(device, "EGL_EXT_device_persistent_id")) return true;
  constexpr EGLint device_uuid = 0x335C;
  using QueryBinary = EGLBoolean (*)(EGLDeviceEXT, EGLint, EGLint, void*, EGLint*);
  GpuUuid uuid{};
  EGLint size = 0;
  const auto query = egl_function<QueryBinary>("eglQueryDeviceBinaryEXT");
  return query(device, device_uuid, uuid.size(), uuid.data(), &size) == EGL_FALSE || uuid == *gpu;
}

}  // namespace

Context::Context(const std::optional<GpuUuid>& gpu) {
  for (EGLDeviceEXT device : list_devices()) {
    if (may_be(device, gpu) && try_device(device, gpu)) return;
    release();
  }
  if (gpu) {
    fail_system(
        "no OpenGL driver serves the GPU; install NVIDIA's EGL library (in a container, add `graphics` to "
        "NVIDIA_DRIVER_CAPABILITIES), or use the cpu renderer");
  }
  fail_system(
      "no OpenGL 4.5 driver was found; install Mesa's (apt install libegl-mesa0 libgl1-mesa-dri), or use the "
      "cpu renderer");
}

Context::~Context() { release(); }

bool Context::try_device(void* device, const std::optional<GpuUuid>& gpu) {
  display_ = egl_function<PFNEGLGETPLATFORMDISPLAYEXTPROC>("eglGetPlatformDisplayEXT")(EGL_PLATFORM_DEVICE_EXT, device,
                                                                                       nullptr);
  if (display_ == EGL_NO_DISPLAY || eglInitialize(display_, nullptr, nullptr) == EGL_FALSE) return false;
  eglBindAPI(EGL_OPENGL_API);
  const EGLint wanted[] = {
      EGL_CONTEXT_MAJOR_VERSION,           4,       EGL_CONTEXT_MINOR_VERSION, 5, EGL_CONTEXT_OPENGL_PROFILE_MASK,
      EGL_CONTEXT_OPENGL_CORE_PROFILE_BIT, EGL_NONE};
  context_ = eglCreateContext(display_, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, wanted);
  if (context_ == EGL_NO_CONTEXT || eglMakeCurrent(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, context_) == EGL_FALSE) {
    return false;
  }
  // Without X, GLEW loads every GL function and then fails to find GLX.
  glewExperimental = GL_TRUE;
  if (const GLenum status = glewInit(); status != GLEW_OK && status != GLEW_ERROR_NO_GLX_DISPLAY) return false;
  glGetError();
  renderer_ = reinterpret_cast<const char*>(glGetString(GL_RENDERER));
  GpuUuid uuid{};
  if (gpu && GLEW_EXT_memory_object) glGetUnsignedBytei_vEXT(GL_DEVICE_UUID_EXT, 0, uuid.data());
  return !gpu || uuid == *gpu;
}

void Context::release() {
  if (context_ != EGL_NO_CONTEXT) {
    eglMakeCurrent(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    eglDestroyContext(display_, std::exchange(context_, EGL_NO_CONTEXT));
  }
}

void check(const char* action) {
  const GLenum error = glGetError();
  if (error == GL_OUT_OF_MEMORY) {
    // The calls after the one that failed may have raised errors too, which must not be blamed on the next job.
    constexpr int kinds_of_error = 8;
    for (int i = 0; i < kinds_of_error; ++i) glGetError();
    throw OutOfMemory(fmt::format("OpenGL ran out of memory while {}; free some, or use the cpu renderer", action));
  }
  if (error != GL_NO_ERROR) fail_system("OpenGL failed with error {:#x} while {}; use the cpu renderer", error, action);
}

}  // namespace rasterfeed::gl
