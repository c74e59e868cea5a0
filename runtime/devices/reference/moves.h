// Transpose, slice, expand, concat and split as lists of strided copies. Every device copies from these lists.
#pragma once

#include "runtime/devices/reference/copies.h"
#include "runtime/engine/plan/kernel.h"

namespace mxflow::runtime::reference {

struct Move {
  size_t input;
  size_t output;
  StridedCopy copy;
};

std::vector<Move> moves_of(const Call& call);

// A gather is a strided copy too, if its indices are known, in range and evenly spaced. Otherwise this is empty.
std::vector<Move> gather_moves(const Call& call);

}  // namespace mxflow::runtime::reference
