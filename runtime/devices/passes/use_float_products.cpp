// Computes integer products in float32, for a device on which that is faster.
#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/narrow_products.h"
#include "dfp-format/graph/fusion.h"
#include "dfp-format/graph/quantized.h"
#include "runtime/devices/passes/computed_constant.h"
#include "runtime/devices/passes/passes.h"

namespace mxflow::runtime {
namespace {

bool is_constant_or_absent(const ir::Value* value) { return value == nullptr || value->is_constant(); }

// `count` numbers from a constant that has one or as many. An absent one is zeros.
std::vector<double> by_column(const ir::Value* value, int64_t count) {
  std::vector<double> numbers = value != nullptr ? dfp::to_doubles(value->load()->view()) : std::vector{0.0};
  numbers.resize(count, numbers[0]);
  return numbers;
}

// The node that multiplies a product's sums, as floats, by a constant.
struct Scaling {
  ir::Node* node;
  const ir::Value* scale;
};

std::optional<Scaling> scaling_of(const ir::Node& product, int64_t columns) {
  const ir::Node* cast = ir::next_in_chain(product);
  ir::Node* node = cast != nullptr && cast->as<dfp::Cast>() ? ir::next_in_chain(*cast) : nullptr;
  if (node == nullptr || !(node->op() == dfp::Binary{dfp::BinaryFunction::kMultiply})) return std::nullopt;
  const dfp::TensorType& sums = cast->output()->type();
  const ir::Value* scale = node->input(node->input(0) == cast->output() ? 1 : 0);
  const dfp::TensorType& type = scale->type();
  const bool fits =
      scale->is_constant() && type.element == ElementType::kFloat32 &&
      type.rank() <= (sums.has_rank() ? sums.rank() : 1) &&
      (type.element_count() == 1 || (type.element_count() == columns && type.dim(-1) == dfp::Dim(columns)));
  return fits ? std::optional(Scaling{node, scale}) : std::nullopt;
}

// With the scale that made the bytes, their `dequantize` undoes that `quantize`.
double scale_that_made(const ir::Value* bytes) {
  const ir::Node* maker = bytes->producer();
  while (maker != nullptr && (ir::selects_elements(*maker) || maker->as<dfp::Concat>())) {
    dfp::count_work(1);
    maker = maker->input(0)->producer();
  }
  const std::optional<ir::Levels> levels = maker != nullptr ? ir::levels_of(*maker) : std::nullopt;
  return levels ? levels->scale : 1;
}

void compute_in_floats(ir::Graph& graph, ir::Node& product, const Scaling& scaling) {
  using Index = dfp::IntegerOperands;
  const auto constant = [&](ElementType type, const dfp::Ints& shape, std::span<const double> values) {
    return graph.add_constant(dfp::share(dfp::tensor_from_doubles(type, shape, values)));
  };
  ir::Value* weights = product.input(Index::kWeights);
  const int64_t columns = weights->type().dim(-1).number();
  const double input_scale = scale_that_made(product.input(Index::kX));
  std::vector<double> scales = by_column(scaling.scale, columns);
  std::vector<double> shifts = by_column(product.input(Index::kBias), columns);
  for (int64_t column = 0; column < columns; ++column) {
    shifts[column] *= scales[column];
    scales[column] /= input_scale;
  }
  ir::Value* matrix = add_computed_constant(
      graph, {ElementType::kFloat32, weights->type().shape}, dfp::Dequantize{{.axis = -1}},
      {weights, constant(ElementType::kFloat32, {columns}, scales),
       constant(weights->type().element, {columns}, by_column(product.input(Index::kWeightZeroPoint), columns))});
  const ir::Values bytes{product.input(Index::kX), constant(ElementType::kFloat32, {}, {&input_scale, 1}),
                         product.input(Index::kZeroPoint)};
  ir::Value* x = ir::add_before(product, dfp::Dequantize{}, bytes)->output();
  const auto* integer = product.as<dfp::IntegerConv>();
  ir::Value* result =
      ir::add_before(product, integer != nullptr ? dfp::Op(integer->conv) : dfp::MatMul(), {x, matrix})->output();
  if (product.input(Index::kBias) != nullptr) {
    const ir::Values operands{result, constant(ElementType::kFloat32, {columns}, shifts)};
    result = ir::add_before(*scaling.node, dfp::Binary{dfp::BinaryFunction::kAdd}, operands)->output();
  }
  ir::replace(*scaling.node, result);
}

}  // namespace

void use_float_products(ir::Graph& graph, const PrefersFloats& prefers_floats) {
  using Index = dfp::IntegerOperands;
  std::vector<ir::Node*> products;
  ir::walk(graph.body(), [&](ir::Node& node) {
    if (dfp::is_integer_product(node.op()) && prefers_floats(node)) products.push_back(&node);
  });
  ir::dissolve_groups(graph);
  for (ir::Node* product : products) {
    const ir::Value* weights = product->input(Index::kWeights);
    const ir::Value* zero_point = product->input(Index::kZeroPoint);
    if (!weights->is_constant() || weights->type().element_count() == 0 ||
        (zero_point != nullptr && !dfp::is_per_tensor(zero_point->type())) ||
        !is_constant_or_absent(product->input(Index::kWeightZeroPoint)) ||
        !is_constant_or_absent(product->input(Index::kBias))) {
      continue;
    }
    if (const std::optional<Scaling> scaling = scaling_of(*product, weights->type().dim(-1).number())) {
      compute_in_floats(graph, *product, *scaling);
    }
  }
}

}  // namespace mxflow::runtime
