// Checking that a model means something.
#pragma once

#include "dfp-format/core/program.h"

namespace mxflow::dfp {

// How deep regions may lie within each other.
inline constexpr int kMaxNesting = 64;

// Throws unless every value is defined once and used in scope, every node satisfies its operator's rule with types
// that agree with it, and the ports have names. It reads no constant from a file.
void verify(const Model& model);

// The same for each graph of a program, which must also agree with the others.
void verify(const Program& program);
void verify_partitions(const Mapping& mapping);

}  // namespace mxflow::dfp
