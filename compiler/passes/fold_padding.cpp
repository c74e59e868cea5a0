// Folds padding with zeros into the window of the convolution or average that reads it. A maximum ignores its own
// padding, where a zero could win, so it takes none.
#include <llvm/ADT/STLExtras.h>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriting.h"
#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/pool.h"

namespace mxflow::passes {
namespace {

// Far below what a window's rule accepts.
constexpr int64_t kLargestPad = 1 << 20;

// As Window::pads, if `value` comes from adding zeros to the spatial axes alone.
std::optional<Ints> spatial_zero_pads(const Value* value) {
  const auto* pad = made_by<dfp::Pad>(value);
  if (pad == nullptr || pad->mode != dfp::PadMode::kConstant) return std::nullopt;
  const Node& node = *value->producer();
  if (node.input(2) != nullptr && uniform_value(node.input(2)) != 0) return std::nullopt;
  const auto facts = node.input_facts();
  const std::optional<Ints> amounts = dfp::Pad::amounts({facts});
  if (!amounts) return std::nullopt;
  const size_t rank = amounts->size() / 2;
  Ints pads;
  for (size_t index = 0; index < amounts->size(); ++index) {
    const int64_t amount = (*amounts)[index];
    const bool is_spatial = index % rank != 0 && index % rank != rank - 1;
    if (amount < 0 || (amount > 0 && !is_spatial)) return std::nullopt;
    if (is_spatial) pads.push_back(amount);
  }
  return pads;
}

// The window with `pads` added to its own. Automatic padding is written out, which takes known sizes.
std::optional<dfp::Window> widen(dfp::Window window, const Dims& kernel, const TensorType& x, const Ints& pads) {
  if (pads.size() != 2 * kernel.size()) return std::nullopt;
  window.pads.resize(pads.size());
  if (window.padding != dfp::Padding::kExplicit) {
    Dims shape{1};
    for (int64_t axis = 1; axis <= std::ssize(kernel); ++axis) shape.push_back(x.dim(axis));
    const std::optional<Ints> sizes = dfp::numbers_in(shape);
    const std::optional<Ints> taps = dfp::numbers_in(kernel);
    if (!sizes || !taps || llvm::is_contained(*sizes, 0)) return std::nullopt;
    const std::vector<dfp::WindowAxis> axes = window.resolve(*sizes, *taps);
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      window.pads[axis] = axes[axis].pad_begin;
      window.pads[axes.size() + axis] = axes[axis].pad_end;
    }
    window.padding = dfp::Padding::kExplicit;
  }
  for (size_t index = 0; index < pads.size(); ++index) {
    window.pads[index] += pads[index];
    if (window.pads[index] > kLargestPad) return std::nullopt;
  }
  return window;
}

std::optional<dfp::Op> padded_conv(const Node& node, const Ints& pads) {
  const TensorType& weights = node.input(1)->type();
  if (!weights.has_rank()) return std::nullopt;
  dfp::Conv conv = *node.as<dfp::Conv>();
  const Dims kernel(weights.shape->begin(), weights.shape->end() - 2);
  const std::optional<dfp::Window> window = widen(conv.window, kernel, node.input(0)->type(), pads);
  if (!window) return std::nullopt;
  conv.window = *window;
  return conv;
}

// The zeros count in the divisor, so the pool's own padding must too. With `ceil_mode`, a last window that starts in
// the padding would be dropped.
std::optional<dfp::Op> padded_pool(const Node& node, const Ints& pads) {
  dfp::Pool pool = *node.as<dfp::Pool>();
  if (pool.function != dfp::PoolFunction::kAverage || pool.ceil_mode) return std::nullopt;
  const Dims kernel(pool.kernel.begin(), pool.kernel.end());
  const std::optional<dfp::Window> window = widen(pool.window, kernel, node.input(0)->type(), pads);
  if (!window || (!pool.count_padding && window->pads != pads)) return std::nullopt;
  pool.window = *window;
  pool.count_padding = true;
  return pool;
}

// Returns the node that took this one's place, which may take another pad.
Node* fold_pad_into(Graph& graph, Node& node) {
  if ((!node.as<dfp::Conv>() && !node.as<dfp::Pool>()) || !node.is_used()) return nullptr;
  const std::optional<Ints> pads = spatial_zero_pads(node.input(0));
  if (!pads) return nullptr;
  const std::optional<dfp::Op> op = node.as<dfp::Conv>() ? padded_conv(node, *pads) : padded_pool(node, *pads);
  if (!op) return nullptr;
  const Node& pad = *node.input(0)->producer();
  Node* folded = Builder(graph, node).node(*op, {pad.input(0), node.input(1), node.input(2)});
  folded->absorb_origins(pad);
  replace(node, folded->output());
  return folded;
}

}  // namespace

void fold_padding(Graph& graph) {
  ir::walk(graph.body(), [&](Node& node) {
    for (Node* current = &node; current != nullptr;) current = fold_pad_into(graph, *current);
  });
}

}  // namespace mxflow::passes
