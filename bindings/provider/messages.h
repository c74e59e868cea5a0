// ONNX Runtime's attributes and tensors as ONNX's messages.
#pragma once

#include <onnx/onnx_pb.h>

#include <span>

#include "bindings/provider/host.h"

namespace mxflow::provider {

// Sets the message's type and shape, and returns the elements where they lie. Throws for strings.
std::span<const std::byte> describe_tensor(const Host& host, const OrtValue* tensor, onnx::TensorProto& proto);

// In the order of their names, so that a node always has the same bytes. Throws for a kind that cannot be read.
void add_attributes(const Host& host, const OrtNode* node, onnx::NodeProto& proto);

}  // namespace mxflow::provider
