// rasterfeed-probe-gl: tries what the gl renderer needs. It is a process of its own, because a driver can crash it.
#include <GL/glew.h>
#define EGL_NO_X11
#include <EGL/egl.h>
#include <EGL/eglext.h>

#include "answers.h"
#include "producer/gl/context.h"
#include "producer/gl/cuda_link.h"
#include "producer/gl/painter.h"

namespace rasterfeed::probe {
namespace {

/// Opens no display and makes no context.
std::vector<EglDevice> list_egl_devices() {
  using QueryBinary = EGLBoolean (*)(EGLDeviceEXT, EGLint, EGLint, void*, EGLint*);
  const auto query_devices = reinterpret_cast<PFNEGLQUERYDEVICESEXTPROC>(eglGetProcAddress("eglQueryDevicesEXT"));
  const auto query_text =
      reinterpret_cast<PFNEGLQUERYDEVICESTRINGEXTPROC>(eglGetProcAddress("eglQueryDeviceStringEXT"));
  const auto query_binary = reinterpret_cast<QueryBinary>(eglGetProcAddress("eglQueryDeviceBinaryEXT"));
  std::array<EGLDeviceEXT, 64> handles{};
  EGLint count = 0;
  if (query_devices == nullptr || query_text == nullptr) return {};
  if (query_devices(handles.size(), handles.data(), &count) == EGL_FALSE) return {};

  std::vector<EglDevice> devices(count);
  for (EGLint i = 0; i < count; ++i) {
    const char* extensions = query_text(handles[i], EGL_EXTENSIONS);
    const auto has = [&](const char* name) {
      return extensions != nullptr && std::strstr(extensions, name) != nullptr;
    };
    if (has("EGL_MESA_device_software")) devices[i].kind = EglKind::software;
    if (!has("EGL_NV_device_cuda")) continue;
    devices[i].kind = EglKind::nvidia;
    if (!has("EGL_EXT_device_persistent_id") || query_binary == nullptr) continue;
    constexpr EGLint device_uuid = 0x335C;
    Uuid uuid{};
    EGLint size = 0;
    if (query_binary(handles[i], device_uuid, uuid.size(), uuid.data(), &size) == EGL_TRUE) devices[i].uuid = uuid;
  }
  return devices;
}

void copy(const gl::Buffer& from, const gl::Buffer& to, std::size_t bytes) {
  glCopyNamedBufferSubData(from.name(), to.name(), 0, 0, static_cast<GLsizeiptr>(bytes));
  glFinish();
  gl::check("copying a buffer");
}

std::string write_for_cuda(int device) {
  const std::vector<std::byte> sent = pattern();
  const auto shared = gl::CopiedBuffer::create(device, sent.size());
  if (!shared) fail_system("GL and CUDA cannot share memory");
  copy(gl::Buffer::on_device(sent.size(), sent.data()), shared->buffer(), sent.size());
  std::vector<std::byte> got(sent.size());
  shared->copy_out(0, got);
  if (got != sent) fail_system("CUDA does not see what GL wrote");
  return {};
}

std::string read_from_trainer(const Descriptor& memory, std::size_t bytes) {
  const auto imported = gl::Buffer::import(memory.get(), bytes);
  if (!imported) fail_system("GL cannot import another process's CUDA memory");
  std::vector<std::byte> got(pattern().size());
  const gl::Buffer own = gl::Buffer::on_device(got.size());
  copy(*imported, own, got.size());
  own.read(0, got.size(), got.data());
  if (got != pattern()) fail_system("GL does not see what CUDA wrote");
  return {};
}

void answer(const SideSocket& doctor, const SideSocket::Packet& packet) {
  const auto question = wire::decode<Question>(packet.bytes);
  if (question.gpu == Question::list) {
    doctor.send(wire::encode(list_egl_devices()));
    return;
  }
  const bool software = question.gpu == Question::software;
  std::optional<gl::Context> context;
  const Trial drawing = attempt([&] {
    const std::optional<GpuUuid> gpu = software ? std::nullopt : gl::find_gpu(question.gpu);
    if (!software && !gpu) fail_system("CUDA no longer finds the GPU");
    context.emplace(gpu);
    const gl::Painter painter(software);
    return context->renderer();
  });
  doctor.send(wire::encode(drawing));
  if (software || drawing.outcome != Outcome::works) return;
  doctor.send(wire::encode(attempt([&] { return write_for_cuda(question.gpu); })));
  if (packet.descriptors.empty()) return;
  doctor.send(wire::encode(attempt([&] { return read_from_trainer(packet.descriptors[0], question.shared_bytes); })));
}

}  // namespace
}  // namespace rasterfeed::probe

int main() { return rasterfeed::probe::run(rasterfeed::probe::answer); }
