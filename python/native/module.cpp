#include <cstring>

#include "bindings.h"
#include "rasterfeed/error.h"

namespace {

void raise_in_python(const std::exception_ptr& thrown, void*) {
  using rasterfeed::ErrorKind;
  try {
    std::rethrow_exception(thrown);
  } catch (const rasterfeed::Error& error) {
    PyObject* type = PyExc_RuntimeError;
    if (error.kind() == ErrorKind::input) type = PyExc_ValueError;
    if (error.kind() == ErrorKind::index) type = PyExc_IndexError;
    // A path in the message need not be UTF-8.
    const auto length = static_cast<Py_ssize_t>(std::strlen(error.what()));
    const nanobind::object text = nanobind::steal(PyUnicode_DecodeUTF8(error.what(), length, "backslashreplace"));
    if (text) PyErr_SetObject(type, text.ptr());
  }
}

}  // namespace

NB_MODULE(_native, module) {
  // Objects that daemon threads and forked children leave behind at exit are no leaks.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(raise_in_python);
  module.attr("version") = RASTERFEED_VERSION;
  rasterfeed::python::bind_perturbation(module);
  rasterfeed::python::bind_config_text(module);
  rasterfeed::python::bind_dataset(module);
  rasterfeed::python::bind_waymo_submission(module);
  rasterfeed::python::bind_options(module);
  rasterfeed::python::bind_progress(module);
  rasterfeed::python::bind_loader(module);
  rasterfeed::python::bind_sample_reader(module);
  rasterfeed::python::bind_workers(module);
  rasterfeed::python::bind_live(module);
  rasterfeed::python::bind_logs(module);
  rasterfeed::python::bind_tables(module);
  rasterfeed::python::bind_rollout(module);
  rasterfeed::python::bind_rules(module);
  rasterfeed::python::bind_polylines(module);
}
