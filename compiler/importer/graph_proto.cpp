// Converting an ONNX graph: its ports, initializers and nodes.
#include "compiler/importer/graph_proto.h"

#include <llvm/ADT/StringMap.h>
#include <onnx/onnx_pb.h>

#include "compiler/importer/data_type.h"
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/tensor_proto.h"

namespace mxflow::importer {
namespace {

std::string describe(const onnx::NodeProto& node) { return dfp::describe_origin(origin_of(node)); }

// Converts a tensor message and frees it, which `Clear` would not do.
template <class Message>
dfp::TensorPtr take_tensor(Message& message, ExternalData& external) {
  Message taken;
  taken.Swap(&message);
  return dfp::share(read_tensor(taken, external));
}

Attribute::Contents take_contents(onnx::AttributeProto& proto, ExternalData& external) {
  if (!proto.ref_attr_name().empty()) invalid("refers to an attribute of a function, but is in none");
  switch (proto.type()) {
    case onnx::AttributeProto::INT:
      return proto.i();
    case onnx::AttributeProto::FLOAT:
      return proto.f();
    case onnx::AttributeProto::STRING:
      return proto.s();
    case onnx::AttributeProto::INTS:
      return Ints(proto.ints().begin(), proto.ints().end());
    case onnx::AttributeProto::FLOATS:
      return Floats(proto.floats().begin(), proto.floats().end());
    case onnx::AttributeProto::STRINGS:
      return Strings(proto.strings().begin(), proto.strings().end());
    case onnx::AttributeProto::TENSOR:
      return take_tensor(*proto.mutable_t(), external);
    case onnx::AttributeProto::SPARSE_TENSOR:
      return take_tensor(*proto.mutable_sparse_tensor(), external);
    default:
      return Attribute::Other{onnx::AttributeProto::AttributeType_Name(proto.type())};
  }
}

std::vector<Attribute> take_attributes(onnx::NodeProto& node, ExternalData& external) {
  std::vector<Attribute> attributes;
  for (onnx::AttributeProto& proto : *node.mutable_attribute()) {
    with_context([&] { return "attribute " + quote(proto.name()); },
                 [&] { attributes.push_back({proto.name(), take_contents(proto, external)}); });
  }
  return attributes;
}

void require_tensor(const onnx::TypeProto& type) {
  if (type.has_tensor_type() || type.value_case() == onnx::TypeProto::VALUE_NOT_SET) return;
  const char* kind = type.has_sequence_type()        ? "a sequence"
                     : type.has_optional_type()      ? "an optional"
                     : type.has_map_type()           ? "a map"
                     : type.has_sparse_tensor_type() ? "a sparse tensor"
                                                     : "an opaque value";
  unsupported("is {}, but only tensors are supported as inputs and outputs", kind);
}

// Every open dimension gets a symbol of its own, since exporters give unequal sizes one name, such as "?".
dfp::TensorType input_type(const onnx::TypeProto& proto, ir::Graph& graph) {
  require_tensor(proto);
  dfp::TensorType type{element_type(proto.tensor_type().elem_type())};
  if (!proto.tensor_type().has_shape()) return type;
  type.shape.emplace();
  for (const auto& dim : proto.tensor_type().shape().dim()) {
    const bool fixed = dim.has_dim_value() && dim.dim_value() >= 0;
    type.shape->push_back(fixed ? dfp::Dim(dim.dim_value()) : graph.add_symbol(dim.dim_param()));
  }
  return type;
}

// The nodes' indices, each after those of the nodes that feed it, and otherwise in the file's order.
std::vector<int> running_order(const onnx::GraphProto& graph) {
  llvm::StringMap<int> producers;
  for (int index = 0; index < graph.node_size(); ++index) {
    for (const std::string& name : graph.node(index).output()) {
      if (name.empty() || producers.try_emplace(name, index).second) continue;
      invalid("{}: tensor {} is defined twice", describe(graph.node(index)), quote(name));
    }
  }

  // Depth first, with a stack of its own: a chain of nodes may be longer than the call stack is deep.
  enum class State { kWaiting, kOnStack, kPlaced };
  std::vector<State> states(graph.node_size(), State::kWaiting);
  std::vector<int> next_input(graph.node_size(), 0);
  std::vector<int> stack;
  std::vector<int> order;
  const auto visit = [&](int index) {
    if (states[index] != State::kWaiting) return;
    states[index] = State::kOnStack;
    stack.push_back(index);
  };
  for (int root = 0; root < graph.node_size(); ++root) {
    for (visit(root); !stack.empty();) {
      const int index = stack.back();
      const onnx::NodeProto& node = graph.node(index);
      if (next_input[index] == node.input_size()) {
        states[index] = State::kPlaced;
        order.push_back(index);
        stack.pop_back();
        continue;
      }
      const std::string& name = node.input(next_input[index]++);
      const auto producer = producers.find(name);
      if (producer == producers.end()) continue;
      if (states[producer->second] == State::kOnStack) {
        invalid("{}: the graph has a cycle through tensor {}", describe(node), quote(name));
      }
      visit(producer->second);
    }
  }
  return order;
}

// Builds one region, and knows its tensors by name.
class RegionReader {
 public:
  RegionReader(ir::Graph& graph, ir::Region& region, int64_t opset, ExternalData& external)
      : graph_(&graph), region_(&region), opset_(opset), external_(&external) {}

  bool defines(const std::string& name) const { return values_.count(name) != 0; }

  void define(const std::string& name, Value* value) {
    if (name.empty()) invalid("has no name");
    if (!values_.try_emplace(name, value).second) invalid("tensor {} is defined twice", quote(name));
  }

  Value* find(const std::string& name) const {
    Value* value = values_.lookup(name);
    if (value == nullptr) invalid("tensor {} is not defined by any input, initializer or node", quote(name));
    return value;
  }

  void read_initializers(onnx::GraphProto& proto) {
    const auto read = [&](const std::string& name, auto& message) {
      with_context([&] { return "initializer " + quote(name); },
                   [&] { define(name, graph_->add_constant(take_tensor(message, *external_))); });
    };
    // The names are copied, because they go with their messages.
    for (auto& dense : *proto.mutable_initializer()) read(std::string(dense.name()), dense);
    for (auto& sparse : *proto.mutable_sparse_initializer()) read(std::string(sparse.values().name()), sparse);
  }

  void read_nodes(onnx::GraphProto& proto) {
    for (const int index : running_order(proto)) {
      onnx::NodeProto& node = *proto.mutable_node(index);
      with_context([&] { return describe(node); }, [&] { read_node(node); });
    }
  }

 private:
  void read_node(onnx::NodeProto& node) {
    const OnnxOperator& entry = *find_operator(node.domain(), node.op_type());
    if (opset_ < entry.first_opset) {
      invalid("the operator needs opset {}, but the model imports {}", entry.first_opset, opset_);
    }
    Items inputs;
    for (const std::string& name : node.input()) inputs.push_back({name.empty() ? nullptr : find(name)});
    std::vector<bool> named_outputs;
    for (const std::string& name : node.output()) named_outputs.push_back(!name.empty());

    NodeContext context(ir::Builder(*graph_, *region_, {origin_of(node)}), opset_, std::move(inputs),
                        take_attributes(node, *external_), std::move(named_outputs), nodes_read_++);
    entry.import(context);
    const Items& outputs = context.finish();
    for (int index = 0; index < node.output_size(); ++index) {
      if (outputs[index].exists()) define(node.output(index), outputs[index].tensor);
    }
  }

  ir::Graph* graph_;
  ir::Region* region_;
  int64_t opset_;
  int64_t nodes_read_ = 0;
  ExternalData* external_;
  llvm::StringMap<Value*> values_;
};

}  // namespace

dfp::Origin origin_of(const onnx::NodeProto& node) {
  dfp::Origin origin{node.op_type(), node.name()};
  for (int index = 0; origin.name.empty() && index < node.output_size(); ++index) origin.name = node.output(index);
  return origin;
}

void read_graph(onnx::GraphProto& proto, int64_t opset, ExternalData& external, ir::Graph& graph) {
  RegionReader reader(graph, graph.body(), opset, external);
  reader.read_initializers(proto);
  for (const onnx::ValueInfoProto& input : proto.input()) {
    // Older exporters list every initializer among the inputs.
    if (reader.defines(input.name()) && reader.find(input.name())->constant() != nullptr) continue;
    with_context([&] { return "input " + quote(input.name()); },
                 [&] { reader.define(input.name(), graph.body().add_argument(input_type(input.type(), graph))); });
    graph.input_names.push_back(input.name());
  }
  reader.read_nodes(proto);
  if (proto.output().empty()) invalid("the graph has no outputs");
  // What an output declares of its shape is often stale, so its type comes from the operators' rules alone.
  for (const onnx::ValueInfoProto& output : proto.output()) {
    with_context([&] { return "output " + quote(output.name()); },
                 [&] {
                   require_tensor(output.type());
                   graph.body().add_result(reader.find(output.name()));
                 });
    graph.output_names.push_back(output.name());
  }
  graph.drop_unused_constants();
}

}  // namespace mxflow::importer
