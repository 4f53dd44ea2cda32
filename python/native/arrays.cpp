#include "arrays.h"

#include <array>
#include <functional>
#include <numeric>
#include <span>

#include "gil.h"

namespace rasterfeed::python {
namespace {

using Code = nb::dlpack::dtype_code;

struct DTypeFacts {
  const char* name;
  Code code;
};

// The rows are in the order of DType.
constexpr std::array<DTypeFacts, 8> dtype_facts = {{{"uint8", Code::UInt},
                                                    {"float16", Code::Float},
                                                    {"bfloat16", Code::Bfloat},
                                                    {"float32", Code::Float},
                                                    {"float64", Code::Float},
                                                    {"int64", Code::Int},
                                                    {"int32", Code::Int},
                                                    {"bool", Code::Bool}}};

nb::dlpack::dtype dlpack_type(DType dtype) {
  const Code code = dtype_facts.at(static_cast<std::size_t>(dtype)).code;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

/// DLPack's DLManagedTensor, followed by the array that it describes. nanobind's own export takes the GIL to free a
/// tensor, and costs several times as much, which matters at 25 keys a batch.
struct ManagedTensor {
  nb::dlpack::dltensor tensor;
  void* context;
  void (*deleter)(ManagedTensor*);
  Array array;
};

constexpr const char* unused_capsule = "dltensor";

/// Shares the memory of a CPU array, and keeps it alive. So does dlpack_capsule().
nb::object numpy_view(const Array& array) {
  const std::vector<std::size_t> shape(array.shape.begin(), array.shape.end());
  nb::object view = nb::cast(nb::ndarray<nb::numpy>(array.data, shape.size(), shape.data(), keeper_of(array.owner),
                                                    array.strides.data(), dlpack_type(array.dtype)));
  if (array.dtype == DType::int64) return as_int64(view);
  return view;
}

/// A copy of an array of text, as NumPy's strings.
nb::object numpy_strings(const Array& array) {
  const std::span bytes(static_cast<const unsigned char*>(array.data), array.bytes());
  const std::string length = std::to_string(array.shape.back());
  const auto as_strings = [&length](const nb::object& letters, const char* kind) {
    return letters.attr("view")((kind + length).c_str()).attr("squeeze")(-1);
  };
  // NumPy's strings have four bytes a letter. Widening ASCII is a hundred times as fast as decoding it.
  if (std::reduce(bytes.begin(), bytes.end(), 0U, std::bit_or()) < 0x80) {
    return as_strings(numpy_view(array).attr("astype")("uint32"), "U");
  }
  return nb::module_::import_("numpy").attr("char").attr("decode")(as_strings(numpy_view(array), "S"), "utf-8",
                                                                   "backslashreplace");
}

nb::object dlpack_capsule(Array array) {
  auto* managed = new ManagedTensor{{}, nullptr, [](ManagedTensor* dying) { delete dying; }, std::move(array)};
  nb::dlpack::dltensor& tensor = managed->tensor;
  tensor.data = managed->array.data;
  tensor.device = {nb::device::cpu::value, 0};
  tensor.ndim = static_cast<std::int32_t>(managed->array.shape.size());
  tensor.dtype = dlpack_type(managed->array.dtype);
  tensor.shape = managed->array.shape.data();
  tensor.strides = managed->array.strides.data();
  // Whoever takes the tensor over renames the capsule, and calls the deleter in its own time.
  PyObject* capsule = PyCapsule_New(managed, unused_capsule, [](PyObject* dying) {
    if (PyCapsule_IsValid(dying, unused_capsule) != 0)
      delete static_cast<ManagedTensor*>(PyCapsule_GetPointer(dying, unused_capsule));
  });
  if (capsule == nullptr) {
    delete managed;
    throw nb::python_error();
  }
  return nb::steal(capsule);
}

}  // namespace

const char* dtype_name(DType dtype) { return dtype_facts.at(static_cast<std::size_t>(dtype)).name; }

Arrays arrays_of(Batch batch, nb::handle from_dlpack, const nb::dict& gpu_tensors) {
  Arrays arrays;
  for (Array& array : batch.arrays) {
    const nb::str key(array.key.c_str());
    if (array.device.is_cuda()) {
      arrays[key] = gpu_tensors[key];
    } else if (array.is_text) {
      arrays[key] = numpy_strings(array);
    } else if (from_dlpack.is_none()) {
      arrays[key] = numpy_view(array);
    } else if (array.dtype == DType::boolean) {
      // Before torch 2.0, which is what l5kit installs, DLPack could not carry bools.
      arrays[key] = call_python(nb::module_::import_("torch").attr("from_numpy"), numpy_view(array));
    } else {
      arrays[key] = call_python(from_dlpack, dlpack_capsule(std::move(array)));
    }
  }
  return arrays;
}

Arrays sample_of(Batch batch) {
  Arrays sample;
  for (Array& array : batch.arrays) {
    const bool is_scalar = !array.is_ragged && array.shape.size() == (array.is_text ? 2 : 1);
    if (!array.is_ragged && !is_scalar) {
      array.shape.erase(array.shape.begin());
      array.strides.erase(array.strides.begin());
    }
    nb::object value = array.is_text ? numpy_strings(array) : numpy_view(array);
    // l5kit returns these two as Python numbers, and other scalars as NumPy's.
    const bool is_plain = array.key == "scene_index" || array.key == "yaw";
    if (is_scalar) value = is_plain ? value.attr("item")() : nb::object(value[nb::int_(0)]);
    sample[array.key.c_str()] = value;
  }
  return sample;
}

}  // namespace rasterfeed::python
