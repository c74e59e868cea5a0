// The graph's ownership and use lists.
#include "dfp-format/graph/graph.h"

#include <algorithm>

namespace mxflow::ir {
namespace {

// Bounds the work of folding a very long chain into one node. The first origins are the ones that name it.
constexpr size_t kMostOrigins = 64;
// About what a node takes, with its operator and origin, and for each of its inputs and outputs.
constexpr size_t kNodeBytes = 512;
constexpr size_t kUseBytes = 64;
constexpr size_t kOutputBytes = 256;

Values pointers(const std::vector<std::unique_ptr<Value>>& owned) {
  Values values;
  values.reserve(owned.size());
  for (const auto& value : owned) values.push_back(value.get());
  return values;
}

Values used_values(const std::vector<Use>& uses) {
  Values values;
  values.reserve(uses.size());
  for (const Use& use : uses) values.push_back(use.value());
  return values;
}

}  // namespace

void Use::set(Value* value) {
  if (value_ != nullptr) value_->uses_.remove(*this);
  value_ = value;
  if (value_ != nullptr) value_->uses_.insert(*this);
}

// Detaching the uses lets a graph be torn down in any order, also halfway through its construction.
Value::~Value() { replace_uses_with(nullptr); }

Loader Value::loader() const {
  return fact.value ? Loader([tensor = fact.value] { return tensor; }) : read;
}

Node* Value::only_user() const { return uses_.size() == 1 ? uses_.front().user() : nullptr; }

void Value::replace_uses_with(Value* other) {
  while (other != this && !uses_.empty()) uses_.front().set(other);
}

Node::Node(dfp::Op op, std::span<Value* const> inputs, Regions regions, dfp::Types outputs)
    : op_(std::move(op)), regions_(std::move(regions)) {
  while (!inputs.empty() && inputs.back() == nullptr) inputs = inputs.first(inputs.size() - 1);
  inputs_.reserve(inputs.size());
  for (Value* input : inputs) inputs_.emplace_back(this, input);
  for (const auto& region : regions_) region->parent_ = this;
  add_outputs(std::move(outputs));
}

// Only such nodes count against the budget, as the others are copies of what has been counted or stored.
Node::Node(dfp::Op op, std::span<Value* const> inputs, Regions regions)
    : Node(std::move(op), inputs, std::move(regions), {}) {
  add_outputs(apply_rule());
  charge_ = dfp::Charge(kNodeBytes + kUseBytes * inputs_.size() + kOutputBytes * outputs_.size());
  dfp::LimitScope::check_time();
}

void Node::add_outputs(dfp::Types types) {
  outputs_.reserve(types.size());
  for (TensorType& type : types) outputs_.push_back(std::make_unique<Value>(dfp::Fact{std::move(type)}, this));
}

Node::~Node() = default;

Values Node::inputs() const { return used_values(inputs_); }
Values Node::outputs() const { return pointers(outputs_); }

std::vector<const dfp::Fact*> Node::input_facts() const {
  std::vector<const dfp::Fact*> facts;
  facts.reserve(inputs_.size());
  for (const Use& use : inputs_) facts.push_back(use.value() != nullptr ? &use.value()->fact : nullptr);
  return facts;
}

bool Node::is_used() const {
  return std::any_of(outputs_.begin(), outputs_.end(), [](const auto& output) { return output->is_used(); });
}

dfp::Types Node::apply_rule() const {
  std::vector<dfp::RegionTypes> region_types;
  region_types.reserve(regions_.size());
  for (const auto& region : regions_) {
    region_types.push_back({types_of(region->arguments()), types_of(region->results())});
  }
  const auto facts = input_facts();
  return op_.infer({facts, region_types});
}

dfp::Types Node::infer() const {
  return with_context([&] { return describe(); }, [&] { return apply_rule(); });
}

void Node::refine_types() {
  const dfp::Types types = infer();
  for (size_t index = 0; index < outputs_.size(); ++index) {
    TensorType& type = outputs_[index]->fact.type;
    if (!compatible(type, types[index])) {
      invalid("{}: its result is {}, where {} was expected", describe(), to_string(types[index]), to_string(type));
    }
    type = merge(types[index], type);
  }
}

void Node::absorb_origins(const Node& other) {
  for (const dfp::Origin& origin : other.origins) {
    if (origins.size() < kMostOrigins && std::find(origins.begin(), origins.end(), origin) == origins.end()) {
      origins.push_back(origin);
    }
  }
}

Region::~Region() { clear(); }

void Region::clear() {
  results_.clear();
  while (!nodes_.empty()) remove(&nodes_.back());
}

Value* Region::add_argument(TensorType type) {
  dfp::check_type(type);
  return arguments_.emplace_back(std::make_unique<Value>(dfp::Fact{std::move(type)})).get();
}

Values Region::arguments() const { return pointers(arguments_); }
Values Region::results() const { return used_values(results_); }

Node* Region::insert(std::unique_ptr<Node> node, Node* before) {
  node->parent_ = this;
  nodes_.insert(*node, before);
  return node.release();
}

std::unique_ptr<Node> Region::remove(Node* node) {
  nodes_.remove(*node);
  node->parent_ = nullptr;
  return std::unique_ptr<Node>(node);
}

void Region::erase(Node* node) {
  if (node->is_used()) fail(ErrorKind::kInternal, "{} was erased while in use", node->describe());
  remove(node);
}

Value* Graph::add_constant(dfp::TensorPtr tensor) {
  dfp::Fact fact = dfp::Fact::of(std::move(tensor));
  dfp::check_type(fact.type);
  return constants_.emplace_back(std::make_unique<Value>(std::move(fact))).get();
}

Value* Graph::add_constant(TensorType type, Loader read) {
  Value& value = *constants_.emplace_back(std::make_unique<Value>(dfp::Fact{std::move(type)}));
  value.read = std::move(read);
  return &value;
}

Values Graph::constants() const { return pointers(constants_); }

void Graph::drop_unused_constants() {
  std::erase_if(constants_, [](const auto& constant) { return !constant->is_used(); });
}

Dim Graph::add_symbol(std::string symbol_name) {
  symbols.push_back(std::move(symbol_name));
  return Dim::symbol(std::ssize(symbols) - 1);
}

size_t Graph::node_count() const {
  size_t count = 0;
  walk(body(), [&](const Node&) { ++count; });
  return count;
}

void walk(Region& region, const std::function<void(Node&)>& visit) {
  for (auto next = region.nodes().begin(); next != region.nodes().end();) {
    dfp::LimitScope::check_time();
    Node& node = *next++;
    for (const auto& inner : node.regions()) walk(*inner, visit);
    visit(node);
  }
}

void walk(const Region& region, const std::function<void(const Node&)>& visit) {
  for (const Node& node : region.nodes()) {
    for (const auto& inner : node.regions()) walk(static_cast<const Region&>(*inner), visit);
    visit(node);
  }
}

dfp::Types types_of(const Values& values) {
  dfp::Types types;
  types.reserve(values.size());
  for (const Value* value : values) types.push_back(value->type());
  return types;
}

void erase_if_unused(Node* node) {
  if (node == nullptr || node->is_used()) return;
  std::vector<Node*> dead{node};
  while (!dead.empty()) {
    Node* current = dead.back();
    dead.pop_back();
    // Dropping the inputs one by one finds each feeder exactly once: when its last use goes.
    for (size_t index = 0; index < current->input_count(); ++index) {
      Node* feeder = current->input(index) != nullptr ? current->input(index)->producer() : nullptr;
      current->set_input(index, nullptr);
      if (feeder != nullptr && !feeder->is_used()) dead.push_back(feeder);
    }
    current->parent()->erase(current);
  }
}

}  // namespace mxflow::ir
