// ONNX's numbers for element types.
#pragma once

#include <cstdint>

#include <optional>
#include "mxflow/tensor.h"

namespace mxflow::importer {

// From a TensorProto.DataType. Throws, with the type's name, for one that mxflow lacks.
ElementType element_type(int64_t data_type);

// The 8-bit type that holds the elements of int4 or uint4. Nothing for any other type.
std::optional<ElementType> four_bit_holder(int64_t data_type);

[[noreturn]] void refuse_four_bits(ElementType holder);

}  // namespace mxflow::importer
