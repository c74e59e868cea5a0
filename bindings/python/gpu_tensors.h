// Tensors on a GPU that come and go through DLPack.
#pragma once

#include <nanobind/ndarray.h>

#include "bindings/python/interpreter.h"
#include "bindings/python/output_pool.h"

namespace mxflow::python {

nb::dlpack::dtype dlpack_type_of(ElementType type);
// Throws unless that is what `name_of` gives for one.
ElementType element_type_named(std::string_view name);

// Another library's tensor, which lives at least as long as this.
class GpuInput {
 public:
  // It consumes the capsule, and throws unless that has a dense row-major tensor on a CUDA device.
  explicit GpuInput(nb::handle capsule);

  TensorView view() const { return {type_, {array_.shape_ptr(), array_.ndim()}, array_.data()}; }
  int gpu() const { return array_.device_id(); }

 private:
  nb::ndarray<nb::ro> array_;
  ElementType type_ = ElementType::kFloat32;
};

// It gives its memory back to the pool, if that still lives. Only a thread with the GIL may destroy it.
class GpuOutput {
 public:
  GpuOutput(GpuTensor tensor, int gpu, std::weak_ptr<OutputPool> pool = {}, size_t port = 0)
      : tensor_(std::move(tensor)), gpu_(gpu), pool_(std::move(pool)), port_(port) {}
  GpuOutput(GpuOutput&&) = default;
  ~GpuOutput();

  TensorView view() const { return tensor_.view(); }
  int gpu() const { return gpu_; }
  // An object with `__dlpack__`, which keeps this one's Python object alive.
  nb::object exporter() const;
  void forbid_reuse() { pool_.reset(); }

 private:
  GpuTensor tensor_;
  int gpu_;
  std::weak_ptr<OutputPool> pool_;
  size_t port_;
};

}  // namespace mxflow::python
