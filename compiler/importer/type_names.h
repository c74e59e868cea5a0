// ONNX's names for element types, which Cast took in place of numbers before opset 6.
#pragma once

#include <cstdint>
#include <string>

namespace mxflow::importer {

// The number of a name such as "FLOAT", in any case of letters. Throws if there is none.
int64_t type_named(const std::string& name);

}  // namespace mxflow::importer
