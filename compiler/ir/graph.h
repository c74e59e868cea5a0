// The compiler's IR: one SSA graph, with use lists and nested regions.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/simple_ilist.h>

#include <memory>
#include <string>
#include <vector>

#include "dfp-format/base/limits.h"
#include "dfp-format/core/model.h"

namespace mxflow::ir {

using dfp::Dim;
using dfp::Dims;
using dfp::Ints;
using dfp::TensorType;

class Node;
class Region;
class Value;

using Values = llvm::SmallVector<Value*, 4>;

// One place where a value is read: an operand of a node, or a result of a region.
class Use : public llvm::ilist_node<Use> {
 public:
  Use(Node* user, Value* value) : user_(user) { set(value); }
  Use(Use&& other) noexcept : Use(other.user_, other.value_) { other.set(nullptr); }
  Use& operator=(Use&&) = delete;
  ~Use() { set(nullptr); }

  Node* user() const { return user_; }  // Null for a region's result.
  Value* value() const { return value_; }
  void set(Value* value);

 private:
  Node* user_;
  Value* value_ = nullptr;
};

// A constant, a region's argument or a node's output. Constants belong to the graph, and any region may use them.
class Value {
 public:
  explicit Value(dfp::Fact fact, Node* producer = nullptr) : fact(std::move(fact)), producer_(producer) {}
  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;
  ~Value();

  // `fact.value` is set for constants only.
  dfp::Fact fact;

  const TensorType& type() const { return fact.type; }
  const Tensor* constant() const { return fact.value.get(); }
  Node* producer() const { return producer_; }

  const llvm::simple_ilist<Use>& uses() const { return uses_; }
  bool is_used() const { return !uses_.empty(); }
  // The node that reads this value, if it is read exactly once and not as a region's result.
  Node* only_user() const;
  // `other` must hold the same tensor, and must not itself be computed from this value.
  void replace_uses_with(Value* other);

 private:
  friend class Use;
  Node* producer_;
  llvm::simple_ilist<Use> uses_;
};

// An operator applied to values. Its operator never changes: a pass builds a new node and replaces the uses.
class Node : public llvm::ilist_node<Node> {
 public:
  // Takes the outputs' types from the operator's rule, which throws if the inputs are wrong. Null inputs are absent.
  Node(dfp::Op op, llvm::ArrayRef<Value*> inputs, std::vector<std::unique_ptr<Region>> regions = {});
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  // The ONNX nodes that this one came from, the main one first.
  std::vector<dfp::Origin> origins;

  const dfp::Op& op() const { return op_; }
  template <dfp::Operator T>
  const T* as() const {
    return op_.as<T>();
  }

  size_t input_count() const { return inputs_.size(); }
  Value* input(size_t index) const { return index < inputs_.size() ? inputs_[index].value() : nullptr; }
  Values inputs() const;
  void set_input(size_t index, Value* value) { inputs_[index].set(value); }
  // What is known of the inputs, for dfp::Operands.
  llvm::SmallVector<const dfp::Fact*, 4> input_facts() const;

  size_t output_count() const { return outputs_.size(); }
  Value* output(size_t index = 0) const { return outputs_[index].get(); }
  Values outputs() const;
  bool is_used() const;

  const std::vector<std::unique_ptr<Region>>& regions() const { return regions_; }
  Region* parent() const { return parent_; }

  // What the operator's rule says of the outputs now. An error names this node.
  dfp::Types infer() const;
  // Adds that to the outputs' types.
  void refine_types();

  // Adds the origins of a node that was folded into this one.
  void absorb_origins(const Node& other);
  std::string describe() const { return dfp::describe_node(op_, origins); }

 private:
  friend class Region;
  dfp::Types apply_rule() const;

  dfp::Op op_;
  std::vector<Use> inputs_;
  std::vector<std::unique_ptr<Value>> outputs_;
  std::vector<std::unique_ptr<Region>> regions_;
  Region* parent_ = nullptr;
  dfp::Charge charge_;
};

// Nodes in the order in which they run. They may use any value of an enclosing region that is defined before them.
class Region {
 public:
  Region() = default;
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region();

  Value* add_argument(TensorType type);
  Values arguments() const;
  void add_result(Value* value) { results_.emplace_back(nullptr, value); }
  void set_result(size_t index, Value* value) { results_[index].set(value); }
  Values results() const;

  // Change the list only through `insert`, `remove`, `erase` and `clear`.
  llvm::simple_ilist<Node>& nodes() { return nodes_; }
  const llvm::simple_ilist<Node>& nodes() const { return nodes_; }
  // Inserts before `before`, or at the end if that is null.
  Node* insert(std::unique_ptr<Node> node, Node* before = nullptr);
  // Takes a node out, with its uses intact, to be inserted elsewhere.
  std::unique_ptr<Node> remove(Node* node);
  // Destroys a node whose outputs are unused.
  void erase(Node* node);

  // Erases all nodes and results.
  void clear();

  Node* parent() const { return parent_; }  // Null for a graph's body.

 private:
  friend class Node;
  std::vector<std::unique_ptr<Value>> arguments_;
  llvm::simple_ilist<Node> nodes_;
  std::vector<Use> results_;
  Node* parent_ = nullptr;
};

// One model.
class Graph {
 public:
  std::string name;
  std::vector<std::string> symbols;  // As dfp::Model::symbols.
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;

  Region& body() { return body_; }
  const Region& body() const { return body_; }

  Value* add_constant(dfp::TensorPtr tensor);
  Values constants() const;
  // Frees the constants that nothing uses. Pointers to them dangle.
  void drop_unused_constants();

  Dim add_symbol(std::string symbol_name);
  // Nested nodes count too.
  size_t node_count() const;

 private:
  std::vector<std::unique_ptr<Value>> constants_;
  Region body_;
};

// Visits every node in running order, a node's regions before the node. `visit` may insert nodes before the node that
// it is given, which are not visited, and may erase that node and earlier ones.
void walk(Region& region, llvm::function_ref<void(Node&)> visit);
void walk(const Region& region, llvm::function_ref<void(const Node&)> visit);

// Erases `node` if its outputs are unused, and then likewise the nodes that fed it.
void erase_if_unused(Node* node);

}  // namespace mxflow::ir
