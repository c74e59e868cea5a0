// Tensors on a GPU that come and go through DLPack.
#include "bindings/python/gpu_tensors.h"

#include <algorithm>
#include <array>

#include "dfp-format/base/fail.h"

namespace mxflow::python {
namespace {

template <class Matches>
ElementType find_element_type(const Matches& matches) {
  using enum ElementType;
  for (const ElementType type : {kFloat32, kUint8, kInt8, kUint16, kInt16, kInt32, kInt64, kBool, kFloat16, kFloat64,
                                 kUint32, kUint64, kBfloat16}) {
    if (matches(type)) return type;
  }
  invalid("wrong type: no model takes such elements");
}

bool is_row_major(const nb::ndarray<nb::ro>& array) {
  int64_t dense = 1;
  for (size_t axis = array.ndim(); axis-- > 0; dense *= array.shape_ptr()[axis]) {
    if (array.shape(axis) != 1 && array.stride(axis) != dense) return false;
  }
  return true;
}

}  // namespace

nb::dlpack::dtype dlpack_type_of(ElementType type) {
  using enum nb::dlpack::dtype_code;
  const char letter = name_of(type)[0];
  const auto code = type == ElementType::kBool       ? Bool
                    : type == ElementType::kBfloat16 ? Bfloat
                    : letter == 'f'                  ? Float
                    : letter == 'i'                  ? Int
                                                     : UInt;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * byte_size(type, {})), 1};
}

ElementType element_type_named(std::string_view name) {
  return find_element_type([&](ElementType type) { return name_of(type) == name; });
}

GpuInput::GpuInput(nb::handle capsule) {
  if (!PyCapsule_CheckExact(capsule.ptr()) || !nb::try_cast(capsule, array_, false)) {
    invalid("its __dlpack__ gave no unused DLPack capsule");
  }
  if (array_.device_type() != nb::device::cuda::value && array_.device_type() != nb::device::cuda_managed::value) {
    invalid("its DLPack capsule is not of a CUDA device");
  }
  type_ = find_element_type([&](ElementType type) { return dlpack_type_of(type) == array_.dtype(); });
  if (byte_size(type_, view().shape) > 0 && !is_row_major(array_)) {
    invalid("a tensor on the GPU must be contiguous and row-major, as PyTorch's contiguous() makes it");
  }
}

GpuOutput::~GpuOutput() {
  if (const auto pool = pool_.lock()) pool->give_back(port_, std::move(tensor_));
}

nb::object GpuOutput::exporter() const {
  const TensorView tensor = view();
  const std::vector<size_t> shape(tensor.shape.begin(), tensor.shape.end());
  return nb::ndarray<nb::array_api>(const_cast<void*>(tensor.data), shape.size(), shape.data(), nb::find(this), nullptr,
                                    dlpack_type_of(tensor.type), nb::device::cuda::value, gpu_)
      .cast();
}

}  // namespace mxflow::python
