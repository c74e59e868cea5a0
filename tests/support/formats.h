// A product in any of the cpu device's weight formats, for the tests and the benchmarks.
#pragma once

#include "compiler/ir/builder.h"
#include "runtime/devices/cpu/formats/weight_format.h"

namespace mxflow::test {

inline std::vector<const runtime::cpu::WeightFormat*> all_formats() {
  std::vector<const runtime::cpu::WeightFormat*> all;
  for (const auto& rows : runtime::cpu::kWeightFormats) {
    for (const runtime::cpu::WeightFormat& row : rows) all.push_back(&row);
  }
  return all;
}

inline ir::Value* add_product(ir::Graph& graph, const runtime::cpu::Encoded& encoded, ir::Value* x) {
  ir::Values operands{x};
  for (const dfp::TensorPtr& constant : encoded.constants) operands.push_back(graph.add_constant(constant));
  ir::Builder builder(graph, graph.body());
  if (dfp::is_half(operands[1]->type().element)) operands[1] = builder.cast(operands[1], ElementType::kFloat32);
  return builder.add(encoded.op, operands);
}

// Multiplies any number of rows by the matrix.
inline ir::Graph product_in(const runtime::cpu::WeightFormat& format, const Tensor& matrix, dfp::Dim rows = {}) {
  const runtime::cpu::Encoded encoded = format.encode(matrix);
  ir::Graph graph;
  graph.input_names = {"x"};
  graph.output_names = {"y"};
  ir::Value* x = graph.body().add_argument({encoded.activations, dfp::Dims{rows, matrix.shape()[0]}});
  graph.body().add_result(add_product(graph, encoded, x));
  return graph;
}

}  // namespace mxflow::test
