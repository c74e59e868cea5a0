// Groups a convolution or matrix product with the element-wise nodes after it, which a device can then apply to each
// tile while it is hot. The element-wise nodes that are left are grouped in chains, which take one pass over memory.
// Chains and integer products also take in the conversions from and to bytes around them.
#include "dfp-format/graph/fusion.h"

#include "dfp-format/core/ops/control.h"
#include "dfp-format/core/ops/narrow_products.h"
#include "dfp-format/core/ops/packed.h"
#include "dfp-format/core/ops/reduction.h"
#include "dfp-format/graph/quantized.h"

namespace mxflow::ir {
namespace {

constexpr size_t kMostFusedSteps = 6;

bool is_float_product(const Node& node) {
  return node.as<dfp::Conv>() || node.as<dfp::ConvTranspose>() || node.as<dfp::MatMul>() ||
         node.as<dfp::PackedMatMul>();
}

bool is_product(const Node& node) { return is_float_product(node) || dfp::is_integer_product(node.op()); }

bool can_lead(const Node& node) {
  if (group_of(node) != nullptr) return false;
  return dfp::is_integer_product(node.op()) ||
         ((is_product(node) || node.as<dfp::Unary>() || node.as<dfp::Binary>()) &&
          node.output()->type().element == ElementType::kFloat32) ||
         (node.as<dfp::Quantize>() && converts_bytes(node));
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
void fuse(const std::vector<Node*>& chain) {
  Value* result = chain.back()->output();
  Value outside(result->fact);  // Holds the result's uses apart from the region's own.
  result->replace_uses_with(&outside);
  Regions regions;
  Region& region = *regions.emplace_back(std::make_unique<Region>());
  region.add_result(result);
  Node* fused = add_before(*chain.back(), dfp::Fused{}, {}, std::move(regions));
  outside.replace_uses_with(fused->output());
  fused->origins.clear();
  for (Node* member : chain) {
    fused->absorb_origins(*member);
    region.insert(member->parent()->remove(member));
  }
}

// Gives `node` a `dequantize` of its own for that operand, just before it, if one makes the operand.
Node* own_dequantizer(Node& node, size_t index) {
  Node* shared = dequantizer_of(node.input(index));
  if (shared == nullptr || shared->input(0)->is_constant() ||
      !keeps_shape(shared->output()->type(), node.output()->type())) {
    return nullptr;
  }
  if (next_in_chain(*shared) == &node) return shared;
  Node* own = add_before(node, shared->op(), shared->inputs());
  own->origins = shared->origins;
  own->output()->fact.type = shared->output()->type();
  node.set_input(index, own->output());
  return own;
}

// The chain may start from bytes, and add bytes.
std::vector<Node*> with_dequantizers(const std::vector<Node*>& chain) {
  std::vector<Node*> members;
  for (Node* node : chain) {
    if (members.empty() && !is_product(*node)) {
      if (Node* source = own_dequantizer(*node, 0)) members.push_back(source);
    }
    const auto* binary = node->as<dfp::Binary>();
    if (!members.empty() && binary != nullptr && binary->function == dfp::BinaryFunction::kAdd) {
      const size_t other = node->input(0) == members.back()->output() ? 1 : 0;
      if (Node* addend = own_dequantizer(*node, other)) members.push_back(addend);
    }
    members.push_back(node);
  }
  return members;
}

void fuse_from(Node* head) {
  std::vector<Node*> chain{head};
  size_t most = 1 + kMostFusedSteps;
  if (dfp::is_integer_product(head->op())) {
    Node* cast = next_in_chain(*head);
    if (cast == nullptr || !cast->as<dfp::Cast>() || cast->output()->type().element != ElementType::kFloat32) return;
    chain.push_back(cast);
    most += 3;  // For that, the scale and the bias.
  }
  Node* next = head->as<dfp::Quantize>() ? nullptr : next_in_chain(*chain.back());
  while (next != nullptr && chain.size() < most && is_step(*next, chain.back()->output())) {
    chain.push_back(next);
    next = next_in_chain(*next);
  }
  if (!is_float_product(*head)) {
    if (next != nullptr && next->as<dfp::Quantize>() && converts_bytes(*next) &&
        next->input(0) == chain.back()->output()) {
      chain.push_back(next);
    }
    chain = with_dequantizers(chain);
  }
  if (chain.size() > 1) fuse(chain);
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
  walk(graph.body(), [&](Node& node) {
    if (can_lead(node)) heads.push_back(&node);
  });
  // Going backward gives a sum of two products to the later one.
  for (auto head = heads.rbegin(); head != heads.rend(); ++head) {
    if (is_product(**head)) fuse_from(*head);
  }
  for (Node* head : heads) {
    if (!is_product(*head) && can_lead(*head)) fuse_from(head);
  }
  std::vector<Node*> all;
  walk(graph.body(), [&](Node& node) { all.push_back(&node); });
  for (Node* node : all) gather_attention(*node);
}

void dissolve_groups(Graph& graph) {
  walk(graph.body(), [](Node& node) {
    if (!node.as<dfp::Fused>()) return;
    Region& group = *node.regions()[0];
    while (!group.nodes().empty()) node.parent()->insert(group.remove(&group.nodes().front()), &node);
    replace(node, group.results());
  });
}

const Node& head_of(const Node& node) {
  return node.as<dfp::Fused>() && !node.regions()[0]->nodes().empty() ? node.regions()[0]->nodes().front() : node;
}

Node* group_of(const Node& node) {
  Node* owner = node.parent()->parent();
  return owner != nullptr && owner->as<dfp::Fused>() ? owner : nullptr;
}

}  // namespace mxflow::ir
