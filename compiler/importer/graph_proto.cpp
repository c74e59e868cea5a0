// Converting the initializers and nodes of an ONNX graph, with its subgraphs and the functions that it calls.
#include "compiler/importer/graph_proto.h"

#include <llvm/ADT/STLExtras.h>

#include "compiler/importer/carried_kind.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/sequence.h"
#include "compiler/importer/text.h"
#include "dfp-format/graph/rewriting.h"

namespace mxflow::importer {
namespace {

// Reading this many ports of a subgraph takes about as long as one node.
constexpr int kPortsInANode = 8;

Item empty_item(ir::Builder builder, const onnx::TypeProto& type) {
  const bool is_sequence = type.has_sequence_type();
  const onnx::TypeProto& inner = is_sequence ? type.sequence_type().elem_type() : type;
  if (!inner.has_tensor_type()) unsupported("only tensors and sequences of tensors are supported as types");
  const ElementKind kind = element_kind(inner.tensor_type().elem_type());
  if (is_sequence) return as_kind(builder, {.sequence = Sequence::empty(kind.holder)}, kind);
  const int rank = std::max(inner.tensor_type().shape().dim_size(), 1);
  return as_kind(builder, {builder.constant(Tensor(kind.holder, Ints(rank, 0)))}, kind);
}

std::optional<Ints> declared_shape(const onnx::ValueInfoProto& port) {
  if (!port.type().tensor_type().has_shape()) return std::nullopt;
  Ints sizes;
  for (const auto& dim : port.type().tensor_type().shape().dim())
    sizes.push_back(std::max<int64_t>(dim.dim_value(), 0));
  return sizes;
}

void check_opset(std::optional<int64_t> opset) {
  if (opset && (*opset < kOldestOpset || *opset > kNewestOpset)) {
    unsupported("opset {} is not supported; export or convert the model to one from {} to {}", *opset, kOldestOpset,
                kNewestOpset);
  }
}

}  // namespace

GraphReader::GraphReader(ModelReader& model, ir::Graph& graph)
    : model_(&model), graph_(&graph), region_(&graph.body()), opset_(standard_opset(model.model().opset_import())) {
  check_opset(opset_);
}

GraphReader GraphReader::inner_reader(ir::Region& region) const {
  GraphReader inner(*model_, *graph_);
  inner.region_ = &region;
  inner.opset_ = opset_;
  return inner;
}

void GraphReader::define(const std::string& name, Item item) {
  if (name.empty()) invalid("has no name");
  if (!items_.try_emplace(name, std::move(item)).second) invalid("tensor {} is defined twice", quote(name));
}

Item GraphReader::find(const std::string& name) const {
  if (const auto found = items_.find(name); found != items_.end()) return found->second;
  if (outer_ == nullptr) invalid("tensor {} is not defined by any input, initializer or node", quote(name));
  return outer_->find(name);
}

void GraphReader::read_initializers(const onnx::GraphProto& proto, const Needs& needs) {
  llvm::StringSet<> wanted = needs.names;
  // One that has the name of a node's output is read too, so that the clash is found.
  for (const onnx::NodeProto* node : needs.nodes) wanted.insert(node->output().begin(), node->output().end());
  for (const auto& item : items_) wanted.erase(item.getKey());
  // The name is a copy, because converting a message replaces it.
  const auto read = [&](const std::string& name, llvm::function_ref<Item()> convert) {
    if (!wanted.contains(name)) return;
    with_context([&] { return "initializer " + quote(name); }, [&] { define(name, convert()); });
  };
  for (const auto& dense : proto.initializer()) {
    read(std::string(dense.name()), [&] { return model_->constant(dense, *graph_); });
  }
  for (const auto& sparse : proto.sparse_initializer()) {
    read(std::string(sparse.values().name()), [&] { return Item{graph_->add_constant(model_->tensor(sparse))}; });
  }
}

void GraphReader::free_spent_initializers(const onnx::GraphProto& proto, const Needs& needs,
                                          llvm::ArrayRef<std::string> outputs) {
  llvm::StringMap<int> reads;
  for (const onnx::NodeProto* node : needs.nodes) {
    for (const std::string& name : names_read_by(*node)) ++reads[name];
  }
  for (const std::string& name : outputs) reads.erase(name);
  for (const onnx::TensorProto& initializer : proto.initializer()) {
    if (reads.lookup(initializer.name()) == 1) read_once_[initializer.name()] = &initializer;
  }
}

void GraphReader::free_if_spent(const std::string& name, const Items& outputs) {
  const onnx::TensorProto* initializer = read_once_.lookup(name);
  ir::Value* value = initializer != nullptr ? find(name).tensor : nullptr;
  // A node may hand it on without using it.
  const auto may_hold = [&](const Item& item) {
    return item.sequence || item.map || item.tensor == value || item.is_present == value;
  };
  if (value == nullptr || value->constant() == nullptr || value->is_used() || llvm::any_of(outputs, may_hold)) return;
  model_->forget(*initializer);
  ir::release_if_unused(value);
}

void GraphReader::read_nodes(const Needs& needs, llvm::ArrayRef<std::string> cut) {
  for (const onnx::NodeProto* node : needs.nodes) {
    with_context([&] { return dfp::describe_origin(origin_of(*node)); },
                 [&] {
                   const Items outputs = read_node(*node);
                   for (int index = 0; index < node->output_size(); ++index) {
                     const std::string& name = node->output(index);
                     if (!name.empty() && !llvm::is_contained(cut, name)) define(name, outputs[index]);
                   }
                   for (const std::string& name : node->input()) free_if_spent(name, outputs);
                 });
  }
}

Items GraphReader::read_node(const onnx::NodeProto& node) {
  const int64_t number = model_->next_node();
  Items inputs;
  for (const std::string& name : node.input()) inputs.push_back(name.empty() ? Item() : find(name));
  if (const Function* function = model_->functions().find(node)) return call_function(node, *function, inputs);

  const OnnxOperator* entry = find_operator(node.domain(), node.op_type());
  if (entry == nullptr) unsupported("unsupported operator");
  if (!opset_ && is_standard_domain(node.domain())) {
    invalid("the model imports no opset of the standard operators: the file may be cut off");
  }
  const int64_t opset = opset_.value_or(kNewestOpset);
  if (opset < entry->first_opset) {
    invalid("the operator needs opset {}, but the model imports {}", entry->first_opset, opset);
  }
  std::vector<bool> named_outputs;
  for (const std::string& name : node.output()) named_outputs.push_back(!name.empty());
  dfp::Origin origin = origin_of(node);
  if (call_ != nullptr) origin.name.insert(0, call_->prefix);
  const ir::Builder builder(*graph_, *region_, {std::move(origin)});
  std::vector<Attribute> attributes = read_attributes(node);
  CarriedKind carried(builder, entry->name, attributes, inputs);
  NodeContext context(builder, opset, std::move(inputs), std::move(attributes), std::move(named_outputs), number);
  entry->import(context);
  Items outputs = context.finish();
  carried.restore(outputs);
  return outputs;
}

Items GraphReader::call_function(const onnx::NodeProto& node, const Function& function, const Items& inputs) {
  const onnx::FunctionProto& proto = *function.proto;
  if (node.input_size() > proto.input_size() || node.output_size() > proto.output_size()) {
    invalid("has {} inputs and {} outputs, but the function has {} and {}", node.input_size(), node.output_size(),
            proto.input_size(), proto.output_size());
  }
  Call call{abridged((call_ != nullptr ? call_->prefix : "") + origin_of(node).name, kLongestName) + "/",
            read_attributes(node)};
  const ModelReader::Level level(*model_);
  GraphReader body = inner_reader(*region_);
  body.call_ = &call;
  check_opset(function.opset);
  if (function.opset) body.opset_ = function.opset;
  for (int index = 0; index < proto.input_size(); ++index) {
    body.define(proto.input(index), index < node.input_size() ? inputs[index] : Item());
  }
  // They come after the given ones, and the first of a name counts.
  for (const onnx::AttributeProto& fallback : function.defaults) {
    call.attributes.push_back({fallback.name(), body.read_contents(fallback, node)});
  }

  Names wanted;
  for (int index = 0; index < node.output_size(); ++index) {
    wanted.push_back(node.output(index).empty() ? "" : proto.output(index));
  }
  const Needs needs = find_needs(proto.node(), wanted);
  model_->charge(proto.node_size() - std::ssize(needs.nodes));
  body.read_nodes(needs);
  Items outputs;
  for (const std::string& name : wanted) outputs.push_back(name.empty() ? Item() : body.find(name));
  return outputs;
}

std::vector<Attribute> GraphReader::read_attributes(const onnx::NodeProto& node) const {
  std::vector<Attribute> attributes;
  for (const onnx::AttributeProto& proto : node.attribute()) {
    with_context([&] { return "attribute " + quote(proto.name()); },
                 [&] {
                   if (proto.ref_attr_name().empty()) {
                     return attributes.push_back({proto.name(), read_contents(proto, node)});
                   }
                   if (call_ == nullptr) invalid("refers to an attribute of a function, but is in none");
                   const auto given = llvm::find_if(
                       call_->attributes, [&](const Attribute& outer) { return outer.name == proto.ref_attr_name(); });
                   if (given != call_->attributes.end()) attributes.push_back({proto.name(), given->contents});
                 });
  }
  return attributes;
}

Attribute::Contents GraphReader::read_contents(const onnx::AttributeProto& proto, const onnx::NodeProto& node) const {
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
      if (!element_kind(proto.t().data_type()).is_plain()) return model_->constant(proto.t(), *graph_);
      return model_->tensor(proto.t());
    case onnx::AttributeProto::SPARSE_TENSOR:
      return model_->tensor(proto.sparse_tensor());
    case onnx::AttributeProto::GRAPH:
      return make_subgraph(proto.g(), node);
    case onnx::AttributeProto::TYPE_PROTO:
      return empty_item(ir::Builder(*graph_, *region_), proto.tp());
    default:
      return Attribute::Other{onnx::AttributeProto::AttributeType_Name(proto.type())};
  }
}

Subgraph GraphReader::make_subgraph(const onnx::GraphProto& proto, const onnx::NodeProto& node) const {
  // A name that is not defined is a fault of the file, and must not pass for one of a branch that is never taken.
  for (const std::string& name : outer_names(proto)) find(name);
  const std::vector<const onnx::ValueInfoProto*> ports = true_inputs(proto);
  const auto read = [this, &proto, &node, ports](ir::Region& region, std::span<const Item> inputs) {
    const ModelReader::Level level(*model_);
    GraphReader inner = inner_reader(region);
    inner.outer_ = this;
    inner.call_ = call_;
    for (size_t index = 0; index < ports.size(); ++index) {
      Item input = inputs[index];
      // A loop's body may take its iteration and its condition as lists of one.
      if (node.op_type() == "Loop" && index < 2 && ports[index]->type().tensor_type().shape().dim_size() == 1) {
        input.tensor = ir::Builder(*graph_, region, {origin_of(node)}).reshape(input.tensor, {1});
      }
      inner.define(ports[index]->name(), std::move(input));
    }
    const Needs needs = find_needs(proto);
    model_->charge(proto.node_size() - std::ssize(needs.nodes) +
                   (proto.input_size() + proto.output_size()) / kPortsInANode);
    inner.read_initializers(proto, needs);
    inner.read_nodes(needs);
    Items outputs;
    for (const onnx::ValueInfoProto& output : proto.output()) {
      if (!outputs.emplace_back(inner.find(output.name())).exists()) {
        invalid("output {} is absent", quote(output.name()));
      }
    }
    return outputs;
  };
  Subgraph subgraph{.input_count = ports.size(), .read = read};
  llvm::transform(proto.output(), std::back_inserter(subgraph.output_shapes), declared_shape);
  return subgraph;
}

}  // namespace mxflow::importer
