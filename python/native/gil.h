#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <optional>
#include <utility>

namespace rasterfeed::python {

namespace nb = nanobind;

/// At shutdown Python ends a daemon thread that wants the GIL by unwinding its stack. Our destructors would then touch
/// Python objects without the GIL, and abort the process. So such a thread sleeps until the process has ended.
template <typename Work>
auto parking_at_shutdown(const Work& work) try {
  return work();
} catch (const abi::__forced_unwind&) {
  for (;;) ::pause();
}

/// For Python code that may give up the GIL, which is any that is not plain C.
template <typename... Args>
nb::object call_python(nb::handle function, Args&&... args) {
  const nb::tuple arguments = nb::make_tuple(std::forward<Args>(args)...);
  PyObject* result = parking_at_shutdown([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

/// Lets other Python threads run while it lives.
class WithoutGil {
 public:
  WithoutGil() { release(); }
  ~WithoutGil() { retake(); }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

  /// Runs `work` with the GIL. It must be called on the thread that made this object.
  template <typename Work>
  auto with_gil(const Work& work) {
    struct Pause {
      WithoutGil& released;
      ~Pause() { released.release(); }
    };
    retake();
    const Pause pause{*this};
    return work();
  }

  /// Throws KeyboardInterrupt after Ctrl-C.
  void check_signals() {
    with_gil([] {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    });
  }

 private:
  void release() { thread_ = PyEval_SaveThread(); }

  void retake() {
    parking_at_shutdown([this] { PyEval_RestoreThread(thread_); });
  }

  PyThreadState* thread_ = nullptr;
};

/// Destroys its value without the GIL, because the end of a loader waits for its processes.
template <typename T>
struct EndsWithoutGil {
  EndsWithoutGil() = default;
  explicit EndsWithoutGil(T made) : value(std::move(made)) {}
  EndsWithoutGil(EndsWithoutGil&& other) noexcept : value(std::exchange(other.value, std::nullopt)) {}
  ~EndsWithoutGil() { reset(); }

  void reset() {
    std::optional<T> dying = std::exchange(value, std::nullopt);
    if (!dying) return;
    const WithoutGil released;
    dying.reset();
  }

  std::optional<T> value;
};

}  // namespace rasterfeed::python
