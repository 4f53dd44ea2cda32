#pragma once

#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <chrono>
#include <utility>

#include "arrays.h"
#include "gil.h"
#include "rasterfeed/loader.h"

namespace rasterfeed::python {

/// The Python objects that the loader's hooks may use during one request for a batch.
struct CallContext {
  nb::handle next_indices;  ///< Returns the next batch's indices, or None.
  nb::handle allocate;      ///< Makes a GPU tensor from a dtype's name, a shape and strides.
  nb::handle gpu_tensors;   ///< A dict that takes those tensors by their keys.
  std::uintptr_t stream = 0;
  double timeout_s = 0;
  const std::atomic<bool>* closed = nullptr;
  bool* sampler_threw = nullptr;
};

/// Releases the GIL, and lets the loader's hooks reach a Loan. They find it by their thread, so the loader holds no
/// Python object: nothing that it destroys needs the GIL, and no reference cycle runs through it.
class Call {
 public:
  explicit Call(const CallContext& context) : context_(context), outer_(current_) { current_ = this; }
  ~Call() { current_ = outer_; }

  static Hooks hooks() {
    return {.allocate = [](Array& array) { current_->allocate(array); },
            .current_stream = [] { return reinterpret_cast<void*>(current_->context_.stream); },
            .while_waiting = [] { current_->keep_waiting(); }};
  }

  static std::optional<std::vector<std::int64_t>> next_indices() { return current_->ask_for_indices(); }

  template <typename Work>
  static auto with_gil(const Work& work) {
    return current_->released_.with_gil(work);
  }

  static void check_signals() { current_->released_.check_signals(); }

  [[noreturn]] static void refuse_closed() {
    throw Error(ErrorKind::input, "this iterator's DataLoader was closed; call iter(loader) again");
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<std::vector<std::int64_t>> ask_for_indices() {
    return released_.with_gil([&]() -> std::optional<std::vector<std::int64_t>> {
      // A signal that is already due is raised here, where it cannot end the sampler's generator.
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      try {
        const nb::object answer = call_python(context_.next_indices);
        if (answer.is_none()) return std::nullopt;
        return copy_of(nb::cast<Column<std::int64_t>>(answer));
      } catch (const nb::python_error&) {
        if (context_.sampler_threw != nullptr) *context_.sampler_threw = true;
        throw;
      }
    });
  }

  void allocate(Array& array) {
    released_.with_gil([&] {
      const nb::object tensor = call_python(context_.allocate, dtype_name(array.dtype), array.shape, array.strides);
      array.data = reinterpret_cast<void*>(nb::cast<std::uintptr_t>(tensor.attr("data_ptr")()));
      context_.gpu_tensors[array.key.c_str()] = tensor;
    });
  }

  void keep_waiting() {
    released_.check_signals();
    if (context_.closed != nullptr && *context_.closed) refuse_closed();
    if (context_.timeout_s > 0 && std::chrono::duration<double>(Clock::now() - start_).count() > context_.timeout_s) {
      throw Error(ErrorKind::system, "the DataLoader timed out waiting for a batch; raise its timeout, or give 0");
    }
  }

  static inline thread_local Call* current_ = nullptr;

  CallContext context_;
  Clock::time_point start_ = Clock::now();
  Call* outer_;  ///< Calls nest when a sampler itself reads samples.
  WithoutGil released_;
};

}  // namespace rasterfeed::python
