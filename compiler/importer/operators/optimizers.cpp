// Importing the steps of gradient descent in ONNX's training domain.
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/number_kinds.h"

namespace mxflow::importer {
namespace {

// The inputs are the rate, the number of steps so far, and then lists of one length: the parameters, their gradients,
// and one list for each kind of state. The outputs are those lists again, without the gradients.
class Descent {
 public:
  Descent(NodeContext& node, size_t states) : node_(&node), count_(node.output_count() / (1 + states)) {
    if (node.output_count() != count_ * (1 + states) || node.input_count() != 2 + count_ * (2 + states)) {
      invalid("needs 2 + {}n inputs and {}n outputs, not {} and {}", 2 + states, 1 + states, node.input_count(),
              node.output_count());
    }
  }

  size_t count() const { return count_; }
  // These two are float64 scalars.
  Value* rate() const { return node_->cast(as_float(as_scalar(*node_, node_->input(0), "R")), ElementType::kFloat64); }
  Value* steps() const {
    return node_->cast(as_integer(as_scalar(*node_, node_->input(1), "T")), ElementType::kFloat64);
  }
  Value* has_begun() const { return node_->less(node_->scalar(ElementType::kFloat64, 0), steps()); }

  Value* parameter(size_t index) const { return entry(0, index); }
  // With that of the L2 penalty.
  Value* gradient(size_t index) const {
    Value* penalty = times(parameter(index), node_->real("norm_coefficient", 0));
    return node_->plus(entry(1, index), penalty);
  }
  Value* state(size_t kind, size_t index) const { return entry(2 + kind, index); }

  Value* times(Value* x, double factor) const { return node_->times(x, node_->like(x, factor)); }
  Value* times(Value* x, Value* factor) const { return node_->times(x, node_->cast(factor, x->type().element)); }
  // x over the root of `squares`, which the attribute `epsilon` keeps from 0.
  Value* over_root(Value* x, Value* squares) const {
    Value* root = node_->unary(dfp::UnaryFunction::kSqrt, squares);
    return node_->over(x, node_->plus(root, node_->like(root, node_->real("epsilon", 1e-6F))));
  }

  void set(size_t index, llvm::ArrayRef<Value*> parameter_and_states) const {
    for (size_t list = 0; list < parameter_and_states.size(); ++list) {
      node_->set_output(list * count_ + index,
                        node_->cast(parameter_and_states[list], node_->input(2 + index)->type().element));
    }
  }

 private:
  Value* entry(size_t list, size_t index) const {
    return widen(*node_, as_float(node_->input(2 + list * count_ + index)));
  }

  NodeContext* node_;
  size_t count_;
};

void import_adagrad(NodeContext& node) {
  const Descent descent(node, 1);
  Value* decay = descent.times(descent.steps(), node.real("decay_factor", 0));
  Value* divisor = node.plus(decay, node.like(decay, 1));
  Value* rate = node.over(descent.rate(), divisor);
  for (size_t index = 0; index < descent.count(); ++index) {
    Value* gradient = descent.gradient(index);
    Value* square = node.times(gradient, gradient);
    Value* squares = node.plus(descent.state(0, index), square);
    Value* step = descent.times(descent.over_root(gradient, squares), rate);
    descent.set(index, {node.minus(descent.parameter(index), step), squares});
  }
}

void import_adam(NodeContext& node) {
  const Descent descent(node, 2);
  const double alpha = node.real("alpha", 0.9F);
  const double beta = node.real("beta", 0.999F);
  // The weight that an average from zero has gathered.
  const auto gathered = [&](double decay) {
    Value* steps = descent.steps();
    return node.minus(node.like(steps, 1), node.binary(dfp::BinaryFunction::kPower, node.like(steps, decay), steps));
  };
  Value* root = node.unary(dfp::UnaryFunction::kSqrt, gathered(beta));
  Value* rate = descent.rate();
  Value* corrected = node.times(rate, node.over(root, gathered(alpha)));
  rate = node.select(descent.has_begun(), corrected, rate);
  const auto average = [&](Value* old, Value* fresh, double decay) {
    Value* kept = descent.times(old, decay);
    return node.plus(kept, descent.times(fresh, 1 - decay));
  };
  for (size_t index = 0; index < descent.count(); ++index) {
    Value* gradient = descent.gradient(index);
    Value* square = node.times(gradient, gradient);
    Value* velocity = average(descent.state(0, index), gradient, alpha);
    Value* squares = average(descent.state(1, index), square, beta);
    Value* step = descent.times(descent.over_root(velocity, squares), rate);
    Value* moved = node.minus(descent.parameter(index), step);
    descent.set(index, {descent.times(moved, 1.0 - node.real("norm_coefficient_post", 0)), velocity, squares});
  }
}

void import_momentum(NodeContext& node) {
  const Descent descent(node, 1);
  const auto alpha = node.require<float>("alpha");
  Value* rate = descent.rate();
  Value* beta = node.select(descent.has_begun(), node.like(rate, node.require<float>("beta")), node.like(rate, 1));
  const bool looks_ahead = node.choice("mode", std::array{"standard", "nesterov"}) == 1;
  for (size_t index = 0; index < descent.count(); ++index) {
    Value* gradient = descent.gradient(index);
    Value* kept = descent.times(descent.state(0, index), alpha);
    Value* velocity = node.plus(kept, descent.times(gradient, beta));
    Value* step = descent.times(looks_ahead ? node.plus(gradient, descent.times(velocity, alpha)) : velocity, rate);
    descent.set(index, {node.minus(descent.parameter(index), step), velocity});
  }
}

}  // namespace

OnnxOperators optimizer_operators() {
  return {
      {"ai.onnx.preview.training.Adagrad", import_adagrad},
      {"ai.onnx.preview.training.Adam", import_adam},
      {"ai.onnx.preview.training.Momentum", import_momentum},
  };
}

}  // namespace mxflow::importer
