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

// Of int4 or uint4, with a byte for each element.
Tensor read_four_bit_tensor(const onnx::TensorProto& proto, ExternalData& external);

}  // namespace mxflow::importer
