// A constant that is computed from others whenever it is read.
#pragma once

#include "dfp-format/graph/graph.h"

namespace mxflow::runtime {

// It is such a constant's Loader. A device that can do the operator's work as it goes reads the operands in its place.
struct ComputedConstant {
  struct Operand {
    dfp::TensorType type;
    ir::Loader load;  // Null if it is absent.
  };

  dfp::TensorType type;
  dfp::Op op;
  std::vector<Operand> operands;

  dfp::TensorPtr operator()() const;
  // Null for any other value.
  static const ComputedConstant* behind(const ir::Value& value) { return value.read.target<ComputedConstant>(); }
};

// Null operands are absent.
ir::Value* add_computed_constant(ir::Graph& graph, const dfp::TensorType& type, dfp::Op op, const ir::Values& operands);

}  // namespace mxflow::runtime
