// Converting a model's outermost graph between the inputs and outputs that the user chose.
#include "compiler/importer/ports.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/importer/census.h"
#include "compiler/importer/data_type.h"
#include "compiler/importer/port_parts.h"

namespace mxflow::importer {
namespace {

// An input's type, with a name for each of its dimensions that may be empty.
struct InputType {
  dfp::TensorType type;
  Names names;
  PortForm form;
};

void require_tensor(const onnx::TypeProto& type) {
  if (type.has_tensor_type() || type.value_case() == onnx::TypeProto::VALUE_NOT_SET) return;
  const char* kind = type.has_sequence_type()        ? "a sequence in a sequence"
                     : type.has_optional_type()      ? "an optional in another value"
                     : type.has_map_type()           ? "a map in another value"
                     : type.has_sparse_tensor_type() ? "a sparse tensor"
                                                     : "an opaque value";
  unsupported("is {}, but an input must be a tensor, a sequence of tensors, an optional of those, or a map", kind);
}

InputType declared_type(const onnx::TypeProto& whole) {
  if (whole.has_map_type()) {
    require_tensor(whole.map_type().value_type());
    return {.form = {.kind = element_kind(whole.map_type().value_type().tensor_type().elem_type()),
                     .keys = element_kind(whole.map_type().key_type())}};
  }
  const onnx::TypeProto& inner = whole.has_optional_type() ? whole.optional_type().elem_type() : whole;
  const onnx::TypeProto& proto = inner.has_sequence_type() ? inner.sequence_type().elem_type() : inner;
  require_tensor(proto);
  const ElementKind kind = element_kind(proto.tensor_type().elem_type());
  InputType declared{{kind.holder}, {}, {inner.has_sequence_type(), whole.has_optional_type(), kind}};
  if (!proto.tensor_type().has_shape()) return declared;
  declared.type.shape.emplace();
  for (const auto& dim : proto.tensor_type().shape().dim()) {
    declared.type.shape->push_back(dim.has_dim_value() && dim.dim_value() >= 0 ? dfp::Dim(dim.dim_value())
                                                                               : dfp::Dim());
    declared.names.push_back(dim.dim_param());
  }
  return declared;
}

void pin(dfp::TensorType& type, const InputShape& shape) {
  dfp::Dims dims;
  for (const std::optional<int64_t> size : shape.sizes) dims.push_back(size ? dfp::Dim(*size) : dfp::Dim());
  if (type.has_rank() && type.rank() != std::ssize(dims)) {
    invalid("the shape {} was given, but the input has rank {}", dfp::to_string(dims), type.rank());
  }
  type.shape = std::move(dims);
}

// Every open dimension gets a symbol of its own, since exporters give unequal sizes one name, such as "?".
dfp::TensorType with_symbols(InputType input, ir::Graph& graph) {
  for (int64_t axis = 0; input.type.has_rank() && axis < input.type.rank(); ++axis) {
    dfp::Dim& dim = (*input.type.shape)[axis];
    if (!dim.is_number()) dim = graph.add_symbol(axis < std::ssize(input.names) ? input.names[axis] : "");
  }
  return input.type;
}

std::string quote_all(const Names& names) {
  Names quoted;
  llvm::transform(names, std::back_inserter(quoted), quote);
  return names.empty() ? "none" : llvm::join(quoted, ", ");
}

class PortReader {
 public:
  PortReader(ModelReader& model, const CompileOptions& options)
      : model_(model), proto_(model.model().graph()), options_(options), shapes_(options.input_shapes) {
    for (const onnx::ValueInfoProto* input : true_inputs(proto_)) own_inputs_.push_back(input->name());
    for (const auto* ports : {&proto_.input(), &proto_.value_info(), &proto_.output()}) {
      for (const onnx::ValueInfoProto& port : *ports) {
        if (port.has_type() || ports == &proto_.input()) declared_.try_emplace(port.name(), &port);
      }
    }
    for (const onnx::ValueInfoProto& port : proto_.output()) own_outputs_.try_emplace(port.name(), &port);
    for (const auto& [name, value] : options.constants) {
      with_context([&] { return "constant " + quote(name); }, [&] { take_constant(name, value); });
    }
    is_own_input_.insert(own_inputs_.begin(), own_inputs_.end());
    check_names("input", options.inputs);
    check_names("output", options.outputs);
  }

  void read(ir::Graph& graph) {
    const Names outputs = options_.outputs.empty() ? names_of(proto_.output()) : options_.outputs;
    if (outputs.empty()) invalid("the graph has no outputs");
    const Needs needs = find_needs(proto_.node(), outputs, options_.inputs);
    require_supported(needs, model_.functions());
    const bool is_cut = !options_.inputs.empty() || !options_.outputs.empty();
    Names inputs = options_.inputs;
    for (const std::string& name : own_inputs_) {
      if (!llvm::is_contained(options_.inputs, name) && (!is_cut || needs.names.contains(name))) inputs.push_back(name);
    }
    name_shapes(inputs);

    GraphReader reader = start_reading(graph, inputs, needs);
    reader.free_spent_initializers(proto_, needs, outputs);
    reader.read_nodes(needs, options_.inputs);
    // What an output declares of its shape is often stale, so its type comes from the operators' rules alone.
    for (const std::string& name : outputs) {
      with_context([&] { return "output " + quote(name); }, [&] { add_output(graph, name, reader.find(name)); });
    }
    graph.drop_unused_constants();
  }

  // Its sizes are for the model's own inputs and strides.
  ir::DeclaredShape declared_shape(const std::string& output) const {
    const onnx::ValueInfoProto* port =
        own_outputs_.count(output) > 0 ? own_outputs_.lookup(output) : declared_.lookup(output);
    if (port == nullptr) return {};
    const onnx::TypeProto& type =
        port->type().has_optional_type() ? port->type().optional_type().elem_type() : port->type();
    const bool keeps_sizes = shapes_.empty() && options_.inputs.empty() && !options_.dense;
    ir::DeclaredShape shape;
    for (const auto& dim : type.tensor_type().shape().dim()) {
      shape.push_back({keeps_sizes && dim.has_dim_value() ? dim.dim_value() : -1, dim.dim_param()});
    }
    return shape;
  }

 private:
  void take_constant(const std::string& name, const TensorView& value) {
    if (std::erase(own_inputs_, name) == 0) {
      invalid("the model has no such input; the others are {}", quote_all(own_inputs_));
    }
    const InputType declared = *find_declared(name);
    const auto fits = [](int64_t size, dfp::Dim dim) { return !dim.is_number() || dim.number() == size; };
    if (!declared.form.is_plain() || declared.type.element != value.type ||
        (declared.type.has_rank() && !std::ranges::equal(value.shape, *declared.type.shape, fits))) {
      invalid("the model takes {}, but got {}", to_string(declared.type),
              to_string(dfp::TensorType::of(value.type, value.shape)));
    }
    if (value.data == nullptr && byte_size(value.type, value.shape) > 0) invalid("its data is null");
    Tensor copy(value);
    dfp::normalize_bools(copy);
    constants_[name] = dfp::share(std::move(copy));
  }

  void check_names(std::string_view role, const Names& names) const {
    for (const std::string& name : names) {
      const auto gives = [&](const onnx::NodeProto& node) { return llvm::is_contained(node.output(), name); };
      if (name.empty() || (!llvm::is_contained(own_inputs_, name) && llvm::none_of(proto_.node(), gives) &&
                           !llvm::is_contained(initializer_names(proto_), name))) {
        invalid("cannot make {} an {}: the model's outermost graph has no tensor of that name", quote(name), role);
      }
      if (llvm::count(names, name) > 1) invalid("{} is named twice as an {}", quote(name), role);
    }
  }

  // A shape may also be for an input that is cut away, since the shapes at the cut follow from it.
  void name_shapes(const Names& inputs) {
    llvm::StringSet<> named;
    for (InputShape& shape : shapes_) {
      if (shape.name.empty() && inputs.size() == 1) shape.name = inputs[0];
      if (shape.name.empty()) invalid("a shape needs the name of its input; the inputs are {}", quote_all(inputs));
      if (!llvm::is_contained(inputs, shape.name) && !llvm::is_contained(own_inputs_, shape.name)) {
        invalid("a shape is given for {}, but the inputs are {}", quote(shape.name), quote_all(inputs));
      }
      if (!named.insert(shape.name).second) invalid("two shapes are given for {}", quote(shape.name));
    }
  }

  // It knows the inputs and the constants.
  GraphReader start_reading(ir::Graph& graph, const Names& inputs, const Needs& needs) {
    GraphReader reader(model_, graph);
    for (const std::string& name : inputs) {
      with_context([&] { return "input " + quote(name); },
                   [&] {
                     const InputType input = input_type(name);
                     const dfp::TensorType type = input.form.is_sequence ? input.type : with_symbols(input, graph);
                     reader.define(name, add_input(graph, name, type, input.form));
                   });
    }
    for (const auto& [name, value] : constants_) reader.define(name, {graph.add_constant(value)});
    reader.read_initializers(proto_, needs);
    return reader;
  }

  static Item tensor_named(const GraphReader& reader, const std::string& name) {
    Item item = reader.find(name);
    if (item.tensor == nullptr || item.is_present != nullptr) unsupported("a model can be cut only at a plain tensor");
    return item;
  }

  InputType input_type(const std::string& name) {
    InputType input = is_own_input_.contains(name) ? *find_declared(name) : type_at_cut(name);
    for (const InputShape& shape : shapes_) {
      if (shape.name == name) pin(input.type, shape);
    }
    return input;
  }

  std::optional<InputType> find_declared(const std::string& name) const {
    const onnx::ValueInfoProto* port = declared_.lookup(name);
    return port != nullptr ? std::optional(declared_type(port->type())) : std::nullopt;
  }

  // The nodes in front of the cut tell the type best. But a model is often cut because they are not supported.
  InputType type_at_cut(const std::string& name) {
    ir::Graph front;
    std::optional<GraphReader> reader;
    try {
      const Needs needs = find_needs(proto_.node(), name);
      require_supported(needs, model_.functions());
      Names inputs;
      llvm::copy_if(own_inputs_, std::back_inserter(inputs),
                    [&](const auto& own) { return needs.names.contains(own); });
      reader.emplace(start_reading(front, inputs, needs)).read_nodes(needs);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnsupported) throw;
      return find_declared(name).value_or(InputType());
    }
    const Item item = tensor_named(*reader, name);
    InputType found{item.tensor->type(), {}, {.kind = item.kind()}};
    for (const dfp::Dim dim : found.type.shape.value_or(dfp::Dims())) {
      found.names.push_back(dim.is_symbol() ? front.symbols[dim.symbol_id()] : "");
    }
    return found;
  }

  ModelReader& model_;
  const onnx::GraphProto& proto_;
  const CompileOptions& options_;
  std::vector<InputShape> shapes_;
  Names own_inputs_;
  llvm::StringSet<> is_own_input_;
  llvm::StringMap<const onnx::ValueInfoProto*> declared_;
  llvm::StringMap<const onnx::ValueInfoProto*> own_outputs_;
  std::map<std::string, dfp::TensorPtr> constants_;
};

}  // namespace

std::vector<ir::DeclaredShape> read_between_ports(ModelReader& model, const CompileOptions& options, ir::Graph& graph) {
  PortReader reader(model, options);
  reader.read(graph);
  std::vector<ir::DeclaredShape> declared;
  declared.reserve(graph.output_names.size());
  for (const std::string& name : graph.output_names) declared.push_back(reader.declared_shape(name));
  return declared;
}

}  // namespace mxflow::importer
