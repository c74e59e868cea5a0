// A model as one SSA graph, with use lists and nested regions. The importer builds it, a DFP stores it, the reader
// returns it, and passes rewrite it when it is compiled and when it is loaded.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dfp-format/base/limits.h"
#include "dfp-format/core/origin.h"
#include "dfp-format/graph/description.h"
#include "dfp-format/graph/linked_list.h"

namespace mxflow::ir {

using dfp::Dim;
using dfp::Dims;
using dfp::Ints;
using dfp::TensorType;

class Node;
class Region;
class Value;

using Values = std::vector<Value*>;
using Regions = std::vector<std::unique_ptr<Region>>;
// Gives the elements of a constant.
using Loader = std::function<dfp::TensorPtr()>;

// How deep regions may lie within each other.
inline constexpr int kMaxNesting = 64;

// One place where a value is read: an operand of a node, or a result of a region.
class Use : public Linked<Use> {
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

  // `fact.value` is set for the constants that are in memory, and `read` for the others. That reads or computes the
  // elements anew on each call.
  dfp::Fact fact;
  Loader read;

  const TensorType& type() const { return fact.type; }
  bool is_constant() const { return fact.value || read; }
  // Null unless it is a constant in memory, as all are while a model is compiled.
  const Tensor* constant() const { return fact.value.get(); }
  // These two are for any constant. The loader may outlive the graph.
  dfp::TensorPtr load() const { return fact.value ? fact.value : read(); }
  Loader loader() const;
  Node* producer() const { return producer_; }

  const LinkedList<Use>& uses() const { return uses_; }
  bool is_used() const { return !uses_.empty(); }
  // The node that reads this value, if it is read exactly once and not as a region's result.
  Node* only_user() const;
  // `other` must hold the same tensor, and must not itself be computed from this value.
  void replace_uses_with(Value* other);

 private:
  friend class Use;
  Node* producer_;
  LinkedList<Use> uses_;
};

// An operator applied to values. Its operator never changes: a pass builds a new node and replaces the uses.
class Node : public Linked<Node> {
 public:
  // Takes the outputs' types from the operator's rule, which throws if the inputs are wrong. Null inputs are absent.
  Node(dfp::Op op, std::span<Value* const> inputs, Regions regions = {});
  // With types that were worked out before. Only the verifier holds them against the rule.
  Node(dfp::Op op, std::span<Value* const> inputs, Regions regions, dfp::Types outputs);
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
  std::vector<const dfp::Fact*> input_facts() const;

  size_t output_count() const { return outputs_.size(); }
  Value* output(size_t index = 0) const { return outputs_[index].get(); }
  Values outputs() const;
  bool is_used() const;

  const Regions& regions() const { return regions_; }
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
  void add_outputs(dfp::Types types);

  dfp::Op op_;
  std::vector<Use> inputs_;
  std::vector<std::unique_ptr<Value>> outputs_;
  Regions regions_;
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
  LinkedList<Node>& nodes() { return nodes_; }
  const LinkedList<Node>& nodes() const { return nodes_; }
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
  LinkedList<Node> nodes_;
  std::vector<Use> results_;
  Node* parent_ = nullptr;
};

// One model. Its body's arguments and results are the ports. Any threads may read or copy it while none changes it.
class Graph : public Description {
 public:
  Graph() = default;
  // The copy shares the elements of the constants that are in use, and has no `Fact::elements`.
  Graph(const Graph& other);
  Graph& operator=(const Graph& other) { return *this = Graph(other); }
  // Pointers to values, nodes and regions stay valid.
  Graph(Graph&&) noexcept = default;
  Graph& operator=(Graph&&) noexcept = default;

  Region& body() { return *body_; }
  const Region& body() const { return *body_; }

  Value* add_constant(dfp::TensorPtr tensor);
  Value* add_constant(TensorType type, Loader read);
  Values constants() const;
  // Frees the constants that nothing uses. Pointers to them dangle.
  void drop_unused_constants();

  Dim add_symbol(std::string symbol_name);
  // Nested nodes count too.
  size_t node_count() const;

 private:
  std::vector<std::unique_ptr<Value>> constants_;
  std::unique_ptr<Region> body_ = std::make_unique<Region>();
};

// Visits every node in running order, a node's regions before the node. `visit` may insert nodes before the node that
// it is given, which are not visited, and may erase that node and earlier ones.
void walk(Region& region, const std::function<void(Node&)>& visit);
void walk(const Region& region, const std::function<void(const Node&)>& visit);

dfp::Types types_of(const Values& values);

// Erases `node` if its outputs are unused, and then likewise the nodes that fed it.
void erase_if_unused(Node* node);

}  // namespace mxflow::ir
