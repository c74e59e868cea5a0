// Folds a scale and a shift for each output channel, which is what batch normalisation comes to, into the constant
// weights of the convolution or matrix product before it.
#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriting.h"
#include "dfp-format/core/ops/linear.h"

namespace mxflow::passes {
namespace {

// Scaling weights that another node also reads stores them twice. An epilogue serves larger ones.
constexpr size_t kMostCopiedBytes = 1 << 20;
constexpr size_t kMostCopiedBytesInAll = 64 << 20;

// x * scale + shift, for each channel.
struct Affine {
  std::vector<double> scale;
  std::vector<double> shift;
};

bool is_finite(double value) { return std::abs(value) <= std::numeric_limits<float>::max(); }

// What `affine`, which gives x, and then `node` do together, if that is affine and finite.
std::optional<Affine> compose(Affine affine, const Node& node, const Value* x) {
  using enum dfp::BinaryFunction;
  if (node.as<dfp::Binary>() == nullptr) return std::nullopt;
  const dfp::BinaryFunction function = node.as<dfp::Binary>()->function;
  const bool x_is_first = node.input(0) == x;
  const Value* other = node.input(x_is_first ? 1 : 0);
  if (other->constant() == nullptr || !keeps_shape(x->type(), other->type())) return std::nullopt;
  const int64_t count = other->type().element_count();
  if (count == 0 || (count > 1 && other->type().dim(-1) != Dim(count))) return std::nullopt;

  const std::vector<double> numbers = dfp::to_doubles(other->constant()->view());
  for (size_t channel = 0; channel < affine.scale.size(); ++channel) {
    const double number = numbers[channel % numbers.size()];
    double factor = 1;
    double term = 0;
    if (function == kAdd) {
      term = number;
    } else if (function == kSubtract) {
      factor = x_is_first ? 1 : -1;
      term = -factor * number;
    } else if (function == kMultiply) {
      factor = number;
    } else if (function == kDivide && x_is_first) {
      factor = 1 / number;
    } else {
      return std::nullopt;
    }
    affine.scale[channel] *= factor;
    affine.shift[channel] = affine.shift[channel] * factor + term;
    if (!is_finite(number) || !is_finite(affine.scale[channel]) || !is_finite(affine.shift[channel])) {
      return std::nullopt;
    }
  }
  return affine;
}

// Null if a weight would not be finite.
template <class T>
dfp::TensorPtr scale_weights(const Tensor& weights, const std::vector<double>& scale) {
  Tensor scaled(weights.type(), weights.shape());
  const std::span<const T> from = weights.elements<T>();
  const std::span<T> to = scaled.elements<T>();
  for (size_t row = 0; row < from.size(); row += scale.size()) {
    for (size_t channel = 0; channel < scale.size(); ++channel) {
      const double product = from[row + channel] * scale[channel];
      if (!is_finite(product)) return nullptr;
      to[row + channel] = static_cast<T>(product);
    }
  }
  return dfp::share(std::move(scaled));
}

bool all_equal(const std::vector<double>& values, double number) {
  return llvm::all_of(values, [&](double value) { return value == number; });
}

// Null to decline.
Value* scaled_weights(Graph& graph, Value* weights, const std::vector<double>& scale, size_t& copied) {
  if (all_equal(scale, 1)) return weights;
  if (weights->only_user() == nullptr) {
    const size_t bytes = weights->type().byte_size();
    if (bytes > std::min(kMostCopiedBytes, kMostCopiedBytesInAll - copied)) return nullptr;
    copied += bytes;
  }
  const auto apply = weights->type().element == ElementType::kFloat32 ? scale_weights<float> : scale_weights<double>;
  dfp::TensorPtr scaled = apply(*weights->constant(), scale);
  return scaled ? graph.add_constant(std::move(scaled)) : nullptr;
}

// Half-precision weights would lose too much in a second rounding.
bool has_foldable_weights(const Node& node) {
  if (!node.as<dfp::Conv>() && !node.as<dfp::ConvTranspose>() && !node.as<dfp::MatMul>()) return false;
  const TensorType& type = node.input(1)->type();
  return node.input(1)->constant() != nullptr && type.rank() >= 2 && type.element_count() > 0 &&
         (type.element == ElementType::kFloat32 || type.element == ElementType::kFloat64) &&
         (node.input(2) == nullptr || node.input(2)->constant() != nullptr);
}

void fold_into(Graph& graph, Node& head, size_t& copied) {
  Value* weights = head.input(1);
  const int64_t channels = weights->type().dim(-1).number();
  Affine affine{std::vector<double>(channels, 1), std::vector<double>(channels, 0)};
  if (head.input(2) != nullptr) affine.shift = dfp::to_doubles(head.input(2)->constant()->view());

  std::vector<Node*> chain{&head};
  while (Node* next = next_in_chain(*chain.back())) {
    std::optional<Affine> longer = compose(affine, *next, chain.back()->output());
    if (!longer) break;
    affine = std::move(*longer);
    chain.push_back(next);
  }
  // A matrix product has no bias, so its shift stays a node.
  const bool has_shift = !all_equal(affine.shift, 0);
  const bool adds_shift = has_shift && head.as<dfp::MatMul>();
  if (chain.size() <= (adds_shift ? 2 : 1)) return;
  Value* scaled = scaled_weights(graph, weights, affine.scale, copied);
  if (scaled == nullptr) return;

  Builder builder(graph, *chain.back());
  Value* shift = nullptr;
  if (has_shift) shift = builder.constant(dfp::tensor_from_doubles(weights->type().element, {channels}, affine.shift));
  Node* folded = builder.node(head.op(), {head.input(0), scaled, adds_shift ? nullptr : shift});
  folded->origins.clear();
  for (const Node* member : chain) folded->absorb_origins(*member);
  Value* result = folded->output();
  replace(*chain.back(), adds_shift ? builder.binary(dfp::BinaryFunction::kAdd, result, shift) : result);
  release_if_unused(weights);
}

}  // namespace

void fold_batch_norm(Graph& graph) {
  std::vector<Node*> heads;
  ir::walk(graph.body(), [&](Node& node) {
    if (has_foldable_weights(node)) heads.push_back(&node);
  });
  size_t copied = 0;
  for (Node* head : heads) fold_into(graph, *head, copied);
}

}  // namespace mxflow::passes
