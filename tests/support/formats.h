// A product in any of the cpu device's weight formats, for the tests and the benchmarks.
#pragma once

#include "compiler/ir/builder.h"
#include "runtime/devices/cpu/formats/weight_format.h"

namespace mxflow::test {

// Multiplies any number of rows by the matrix.
inline ir::Graph product_in(const runtime::cpu::WeightFormat& format, const Tensor& matrix, dfp::Dim rows = {}) {
  const runtime::cpu::Encoded encoded = format.encode(matrix);
  ir::Graph graph;
  graph.input_names = {"x"};
  graph.output_names = {"y"};
  ir::Values operands{graph.body().add_argument({encoded.activations, dfp::Dims{rows, matrix.shape()[0]}})};
  for (const dfp::TensorPtr& constant : encoded.constants) operands.push_back(graph.add_constant(constant));
  graph.body().add_result(ir::Builder(graph, graph.body()).add(encoded.op, operands));
  return graph;
}

}  // namespace mxflow::test
