// A manylinux wheel may link libGL but not libEGL, and must not carry a copy of it. So its programs open the system's
// libEGL when they start, and these functions pass the calls on.
#define EGL_NO_X11
#include <EGL/egl.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

namespace {

/// Fails with the same message and exit status as the dynamic loader, which `rasterfeed doctor` recognises.
void* found_or_exit(void* found) noexcept {
  if (found != nullptr) return found;
  std::fprintf(stderr, "error while loading shared libraries: %s\n", ::dlerror());
  std::_Exit(127);
}

void* const system_egl = found_or_exit(::dlopen("libEGL.so.1", RTLD_NOW));

template <typename Function>
Function* from_system_egl(const char* name) {
  return reinterpret_cast<Function*>(found_or_exit(::dlsym(system_egl, name)));
}

}  // namespace

#define RASTERFEED_EGL(name) from_system_egl<decltype(name)>(#name)

__eglMustCastToProperFunctionPointerType eglGetProcAddress(const char* name) {
  return RASTERFEED_EGL(eglGetProcAddress)(name);
}

EGLBoolean eglInitialize(EGLDisplay display, EGLint* major, EGLint* minor) {
  return RASTERFEED_EGL(eglInitialize)(display, major, minor);
}

EGLBoolean eglBindAPI(EGLenum api) { return RASTERFEED_EGL(eglBindAPI)(api); }

EGLContext eglCreateContext(EGLDisplay display, EGLConfig config, EGLContext shared, const EGLint* attributes) {
  return RASTERFEED_EGL(eglCreateContext)(display, config, shared, attributes);
}

EGLBoolean eglMakeCurrent(EGLDisplay display, EGLSurface draw, EGLSurface read, EGLContext context) {
  return RASTERFEED_EGL(eglMakeCurrent)(display, draw, read, context);
}

EGLBoolean eglDestroyContext(EGLDisplay display, EGLContext context) {
  return RASTERFEED_EGL(eglDestroyContext)(display, context);
}
