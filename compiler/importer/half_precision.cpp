// Computing a model's float16 and bfloat16 values in float32.
#include "compiler/importer/half_precision.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include "dfp-format/core/ops/generator.h"
#include "dfp-format/core/ops/indexing.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/packed.h"
#include "dfp-format/core/ops/quantization.h"
#include "dfp-format/core/ops/shape.h"

namespace mxflow::importer {
namespace {

using ir::Builder;
using ir::Node;
using ir::Region;
using ir::Value;

bool is_half(const Value* value) { return value != nullptr && dfp::is_half(value->type().element); }

// What `cast_and_round` and `as_stored` leave: the bits are read, so they must be there.
bool is_rounding_mark(const Node& node) {
  return node.as<dfp::BitCast>() && is_half(node.output()) &&
         node.input(0)->type().element == node.output()->type().element;
}

// A `quantize` has 16-bit operands only where the model prescribes a division in that type.
bool needs_its_type(const Node& node) {
  return node.as<dfp::BitCast>() || node.as<dfp::Random>() || node.as<dfp::Quantize>();
}

bool rearranges(const Node& node) {
  return node.op().signature().is_view || node.as<dfp::Transpose>() || node.as<dfp::Slice>() || node.as<dfp::Split>() ||
         node.as<dfp::Concat>();
}

// The float32 or other value that a plain cast would round, or null.
Value* before_rounding(const Value* half) {
  const Node* maker = half->producer();
  return maker != nullptr && maker->as<dfp::Cast>() ? maker->input(0) : nullptr;
}

// The value that `cast_and_round` made this float16 of, or null.
Value* before_own_cast(const Value* half) {
  const Node* mark = half->producer();
  const bool is_marked = mark != nullptr && is_rounding_mark(*mark) && half->type().element == ElementType::kFloat16;
  return is_marked ? before_rounding(mark->input(0)) : nullptr;
}

class Widener {
 public:
  explicit Widener(ir::Graph& graph) : graph_(graph) {}

  void run() {
    Region& body = graph_.body();
    for (Node& node : body.nodes()) visit(node);
    const ir::Values results = body.results();
    for (size_t port = 0; port < results.size(); ++port) {
      body.set_result(port, narrow(Builder(graph_, body, origins_of(results[port])), results[port]));
    }
    ir::walk(body, [](Node& node) {
      if (is_rounding_mark(node)) node.output()->replace_uses_with(node.input(0));
      const bool converts = node.as<dfp::Cast>() || node.as<dfp::BitCast>();
      if (converts && is_half(node.output()) && !node.is_used()) node.parent()->erase(&node);
    });
  }

 private:
  static std::vector<dfp::Origin> origins_of(const Value* value) {
    return value->producer() != nullptr ? value->producer()->origins : std::vector<dfp::Origin>();
  }

  static Value* wide(Builder builder, Value* value) {
    if (!is_half(value)) return value;
    if (Value* own = before_own_cast(value)) {
      return builder.unary(dfp::UnaryFunction::kRoundToHalf, builder.cast(own, ElementType::kFloat32));
    }
    Value* source = before_rounding(value);
    return builder.cast(source != nullptr ? source : value, ElementType::kFloat32);
  }

  Value* narrow(Builder builder, Value* value) const {
    const auto found = former_types_.find(value);
    return found != former_types_.end() ? builder.cast(value, found->second) : value;
  }

  void retype(const ir::Values& values) {
    for (Value* value : values) {
      if (is_half(value)) former_types_[value] = std::exchange(value->fact.type.element, ElementType::kFloat32);
    }
  }

  bool is_weight(const Value* value) const {
    return is_half(value) && (value->constant() != nullptr || rearranged_weights_.contains(value));
  }

  // Weights are rearranged in 16 bits, so that they can be folded without growing.
  bool rearranges_weights(const Node& node) const {
    if (!rearranges(node)) return false;
    return node.as<dfp::Concat>() ? llvm::all_of(node.inputs(), [&](const Value* part) { return is_weight(part); })
                                  : is_weight(node.input(0));
  }

  // Such a node reads few of its operand's elements, or none, so that is not widened for it.
  static bool picks_from_halves(const Node& node) {
    return (node.as<dfp::Gather>() || node.as<dfp::Shape>() || node.as<dfp::Cast>()) && is_half(node.input(0)) &&
           before_rounding(node.input(0)) == nullptr && before_own_cast(node.input(0)) == nullptr;
  }

  void visit(Node& node) {
    if (rearranges_weights(node)) {
      for (const Value* output : node.outputs()) rearranged_weights_.insert(output);
      return;
    }
    if (picks_from_halves(node)) return;
    const bool keeps_type = needs_its_type(node);
    // A packed matrix keeps its scales.
    const size_t count = dfp::packed_matrix_of(node.op()) != nullptr ? 1 : node.input_count();
    for (size_t index = 0; index < count; ++index) {
      Value* input = node.input(index);
      if (!is_half(input) && !former_types_.count(input)) continue;
      node.set_input(index, keeps_type ? narrow(Builder(graph_, node), input) : wide(Builder(graph_, node), input));
    }
    for (const auto& region : node.regions()) visit(*region, node);
    if (!keeps_type && !node.as<dfp::Cast>()) retype(node.outputs());
  }

  void visit(Region& region, const Node& owner) {
    retype(region.arguments());
    for (Node& node : region.nodes()) visit(node);
    const ir::Values results = region.results();
    for (size_t index = 0; index < results.size(); ++index) {
      region.set_result(index, wide(Builder(graph_, region, owner.origins), results[index]));
    }
  }

  ir::Graph& graph_;
  llvm::DenseMap<const Value*, ElementType> former_types_;
  llvm::DenseSet<const Value*> rearranged_weights_;
};

}  // namespace

Value* cast_and_round(Builder& builder, Value* x, ElementType to) {
  Value* y = builder.cast(x, to);
  return y != x && dfp::is_half(to) ? builder.add(dfp::BitCast{to}, {y}) : y;
}

Value* as_stored(Builder& builder, Value* x) {
  return before_own_cast(x) != nullptr ? builder.add(dfp::BitCast{x->type().element}, {x}) : x;
}

void widen_halves(ir::Graph& graph) { Widener(graph).run(); }

}  // namespace mxflow::importer
