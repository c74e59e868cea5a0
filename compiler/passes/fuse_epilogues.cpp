// Groups a convolution or matrix product with the element-wise nodes after it, which a device can then apply to each
// tile while it is hot. The element-wise nodes that are left are grouped in chains, which take one pass over memory.
#include <llvm/ADT/STLExtras.h>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriting.h"
#include "dfp-format/ops/control.h"
#include "dfp-format/ops/linear.h"

namespace mxflow::passes {
namespace {

constexpr size_t kMostSteps = 6;

bool is_product(const Node& node) {
  return node.as<dfp::Conv>() || node.as<dfp::ConvTranspose>() || node.as<dfp::MatMul>();
}

bool can_lead(const Node& node) {
  const Node* owner = node.parent()->parent();
  return (is_product(node) || node.as<dfp::Unary>() || node.as<dfp::Binary>()) &&
         node.output()->type().element == ElementType::kFloat32 && (owner == nullptr || !owner->as<dfp::Fused>());
}

// An open size that meets a 1 counts as larger: a gate of [batch, 1, 1, channels] is there to scale whole pictures.
bool enlarges(const TensorType& x, const TensorType& other) {
  if (!x.has_rank() || !other.has_rank()) return false;
  if (other.rank() > x.rank()) return true;
  for (int64_t axis = -other.rank(); axis < 0; ++axis) {
    if (x.dim(axis) == Dim(1) && other.dim(axis) != Dim(1)) return true;
  }
  return false;
}

bool is_step(const Node& node, const Value* x) {
  if (node.as<dfp::Unary>()) return true;
  return node.as<dfp::Binary>() && !enlarges(x->type(), node.input(node.input(0) == x ? 1 : 0)->type());
}

// The group stands where its last node stood, since every operand is ready there.
void fuse(Graph& graph, const std::vector<Node*>& chain) {
  Value* result = chain.back()->output();
  Value outside(result->fact);  // Holds the result's uses apart from the region's own.
  result->replace_uses_with(&outside);
  std::vector<std::unique_ptr<ir::Region>> regions;
  ir::Region& region = *regions.emplace_back(std::make_unique<ir::Region>());
  region.add_result(result);
  Node* fused = Builder(graph, *chain.back()).node(dfp::Fused{}, {}, std::move(regions));
  outside.replace_uses_with(fused->output());
  fused->origins.clear();
  for (Node* member : chain) {
    fused->absorb_origins(*member);
    region.insert(member->parent()->remove(member));
  }
}

void fuse_from(Graph& graph, Node* head) {
  std::vector<Node*> chain{head};
  while (chain.size() <= kMostSteps) {
    Node* next = next_in_chain(*chain.back());
    if (next == nullptr || !is_step(*next, chain.back()->output())) break;
    chain.push_back(next);
  }
  if (chain.size() > 1) fuse(graph, chain);
}

// Brings the scores of attention next to the product that reads them, so that a device can take them a head at a time.
void gather_attention(Node& softmax) {
  Node* reader = softmax.as<dfp::Softmax>() ? next_in_chain(softmax) : nullptr;
  Node* scores = reader != nullptr ? softmax.input(0)->producer() : nullptr;
  if (scores == nullptr || scores->output_count() != 1 || next_in_chain(*scores) != &softmax ||
      !reader->as<dfp::MatMul>()) {
    return;
  }
  for (Node* moved : {scores, &softmax}) reader->parent()->insert(reader->parent()->remove(moved), reader);
}

}  // namespace

void fuse_epilogues(Graph& graph) {
  std::vector<Node*> heads;
  ir::walk(graph.body(), [&](Node& node) {
    if (can_lead(node)) heads.push_back(&node);
  });
  // Going backward gives a sum of two products to the later one.
  for (Node* head : llvm::reverse(heads)) {
    if (is_product(*head)) fuse_from(graph, head);
  }
  for (Node* head : heads) {
    if (!is_product(*head) && can_lead(*head)) fuse_from(graph, head);
  }
  std::vector<Node*> all;
  ir::walk(graph.body(), [&](Node& node) { all.push_back(&node); });
  for (Node* node : all) gather_attention(*node);
}

}  // namespace mxflow::passes
