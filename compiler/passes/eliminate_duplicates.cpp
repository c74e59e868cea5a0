// Merges equal constants, and then nodes that apply one operator to the same operands.
#include <llvm/ADT/Hashing.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/xxhash.h>

#include <bit>
#include <unordered_map>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriting.h"

namespace mxflow::passes {
namespace {

llvm::hash_code hash_of(const Ints& values) { return llvm::hash_combine_range(values.begin(), values.end()); }
llvm::hash_code hash_of(int64_t value) { return llvm::hash_value(value); }
llvm::hash_code hash_of(float value) { return llvm::hash_value(std::bit_cast<uint32_t>(value)); }
llvm::hash_code hash_of(const std::string& text) { return llvm::hash_value(text); }

llvm::hash_code hash_of(const Node& node) {
  const Values inputs = node.inputs();
  auto hash = llvm::hash_combine(&node.op().signature(), llvm::hash_combine_range(inputs.begin(), inputs.end()));
  for (const dfp::Attribute& attribute : node.op().attributes()) {
    hash = llvm::hash_combine(hash, std::visit([](const auto& value) { return hash_of(value); }, attribute.value));
  }
  return hash;
}

llvm::StringRef contents_of(const Value& constant) {
  const std::span<const std::byte> bytes = constant.constant()->bytes();
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Of its shape and its ends, which tell most weights apart.
size_t quick_hash_of(const Value& constant) {
  constexpr size_t kEndBytes = 256;
  const llvm::StringRef contents = contents_of(constant);
  return llvm::hash_combine(hash_of(constant.constant()->shape()), contents.take_front(kEndBytes),
                            contents.take_back(kEndBytes));
}

// Constants are compared by their bits, so 0 and -0 differ and a NaN equals itself.
void merge_constants(Graph& graph) {
  std::unordered_map<size_t, int> counts;
  for (const Value* constant : graph.constants()) {
    if (constant->is_used()) ++counts[quick_hash_of(*constant)];
  }
  std::unordered_map<size_t, Values> seen;
  for (Value* constant : graph.constants()) {
    if (!constant->is_used()) continue;
    const size_t quick = quick_hash_of(*constant);
    if (counts[quick] == 1) continue;
    Values& alike = seen[llvm::hash_combine(quick, llvm::xxHash64(contents_of(*constant)))];
    const auto twin = llvm::find_if(alike, [&](const Value* other) {
      return other->type() == constant->type() && contents_of(*other) == contents_of(*constant);
    });
    if (twin == alike.end()) {
      alike.push_back(constant);
    } else {
      constant->replace_uses_with(*twin);
    }
  }
}

// The nodes whose results can be used at the place being visited, by their hashes.
using Scope = std::unordered_map<size_t, llvm::SmallVector<Node*, 1>>;

void merge_nodes(ir::Region& region, Scope& scope) {
  std::vector<size_t> added;
  for (Node& node : llvm::make_early_inc_range(region.nodes())) {
    for (const auto& inner : node.regions()) merge_nodes(*inner, scope);
    if (!node.regions().empty() || node.output_count() == 0 || node.op().signature().is_random) continue;
    const size_t hash = hash_of(node);
    auto& alike = scope[hash];
    const auto* twin = llvm::find_if(
        alike, [&](const Node* other) { return other->op() == node.op() && other->inputs() == node.inputs(); });
    if (twin == alike.end()) {
      alike.push_back(&node);
      added.push_back(hash);
    } else {
      (*twin)->absorb_origins(node);
      replace(node, (*twin)->outputs());  // Erases only this node, since the twin uses all that fed it.
    }
  }
  for (const size_t hash : added) scope[hash].pop_back();
}

}  // namespace

void eliminate_duplicates(Graph& graph) {
  merge_constants(graph);
  Scope scope;
  merge_nodes(graph.body(), scope);
}

}  // namespace mxflow::passes
