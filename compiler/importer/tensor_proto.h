// Converting ONNX's tensor messages.
#pragma once

#include "compiler/importer/external_data.h"

namespace onnx {
class SparseTensorProto;
class TensorProto;
}  // namespace onnx

namespace mxflow::importer {

// Checks the shape against the data before it allocates.
Tensor read_tensor(const onnx::TensorProto& proto, ExternalData& external);

// The dense form, with zeros where the message has no value.
Tensor read_tensor(const onnx::SparseTensorProto& proto, ExternalData& external);

// Of a NarrowType, as its holder.
Tensor read_narrow_tensor(const onnx::TensorProto& proto, ExternalData& external);

}  // namespace mxflow::importer
