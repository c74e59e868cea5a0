// Changing a file within its structure, so that it gets past the parser to the code behind it.
#pragma once

#include "tests/fuzz/targets.h"

namespace mxflow::fuzz {

// Near `old`, small, or at the edge of some type or limit.
int64_t other_integer(int64_t old, Random& random);
double other_float(double old, Random& random);

// As Target::mutate.
bool mutate_onnx(std::string& file, Random& random);
bool mutate_dfp(std::string& file, Random& random);
bool mutate_image(std::string& file, Random& random);
bool mutate_ir(std::string& file, Random& random);

}  // namespace mxflow::fuzz
