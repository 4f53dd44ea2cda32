#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

namespace rasterfeed::python {

namespace nb = nanobind;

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

  // At shutdown Python ends a daemon thread here by unwinding it, which would abort in a destructor.
  void retake() try { PyEval_RestoreThread(thread_); } catch (const abi::__forced_unwind&) {
    for (;;) ::pause();
  }

  PyThreadState* thread_ = nullptr;
};

}  // namespace rasterfeed::python
