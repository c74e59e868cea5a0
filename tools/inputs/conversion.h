// Converting a .npy file's elements to the type that a model takes.
#pragma once

#include "mxflow/tensor.h"

namespace mxflow::tools {

// Makes only the conversions that NumPy's defaults and its lack of bfloat16 call for. Throws for any other, and if a
// value does not fit.
Tensor convert(const Tensor& source, ElementType type);

}  // namespace mxflow::tools
