// ONNX's numbers for element types.
#pragma once

#include <cstdint>

#include "mxflow/tensor.h"

namespace mxflow::importer {

// From a TensorProto.DataType. Throws, with the type's name, for one that mxflow lacks.
ElementType element_type(int64_t data_type);

}  // namespace mxflow::importer
