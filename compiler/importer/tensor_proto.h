// Converting ONNX's tensor messages.
#pragma once

#include "mxflow/tensor.h"

namespace onnx {
class SparseTensorProto;
class TensorProto;
}  // namespace onnx

namespace mxflow::importer {

// Checks the shape against the data before it allocates.
Tensor read_tensor(const onnx::TensorProto& proto);

// The dense form, with zeros where the message has no value.
Tensor read_tensor(const onnx::SparseTensorProto& proto);

}  // namespace mxflow::importer
