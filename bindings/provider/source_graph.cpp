// One of ONNX Runtime's graphs, as ONNX's messages and the edges between them.
#include "bindings/provider/source_graph.h"

#include <algorithm>

#include "bindings/provider/messages.h"
#include "compiler/importer/operator_table.h"
#include "dfp-format/base/fail.h"

namespace mxflow::provider {
namespace {

void read_type(const Host& host, SourceValue& value) {
  const OrtTypeInfo* type = nullptr;
  // It is an error to ask for a type that ONNX Runtime does not know.
  const Owned<OrtStatus> unknown(host->GetValueInfoTypeInfo(value.handle, &type), host->ReleaseStatus);
  if (unknown || type == nullptr || host.get<ONNXType>(&OrtApi::GetOnnxTypeFromTypeInfo, type) != ONNX_TYPE_TENSOR) {
    return;
  }
  const auto* tensor = host.get<const OrtTensorTypeAndShapeInfo*>(&OrtApi::CastTypeInfoToTensorInfo, type);
  if (tensor == nullptr) return;
  value.data_type = host.get<ONNXTensorElementDataType>(&OrtApi::GetTensorElementType, tensor);
  std::vector<int64_t> sizes;
  host.read_sizes(tensor, sizes);
  if (sizes.empty()) return;
  value.declared.emplace();
  for (const int64_t size : sizes) value.declared->push_back(size >= 0 ? dfp::Dim(size) : dfp::Dim());
}

onnx::ModelProto header_of(const Host& host, const OrtGraph* graph) {
  onnx::ModelProto model;
  model.set_ir_version(host.get<int64_t>(&OrtApi::Graph_GetOnnxIRVersion, graph));
  const auto count = host.get<size_t>(&OrtApi::Graph_GetNumOperatorSets, graph);
  std::vector<const char*> domains(count);
  std::vector<int64_t> versions(count);
  host.check(host->Graph_GetOperatorSets(graph, domains.data(), versions.data(), count));
  for (size_t index = 0; index < count; ++index) {
    onnx::OperatorSetIdProto& opset = *model.add_opset_import();
    opset.set_domain(domains[index]);
    opset.set_version(versions[index]);
  }
  return model;
}

// ONNX Runtime 1.23 tells of no parent. There a subgraph shows by its name, or else by the outer values that it reads.
bool seems_nested(const Host& host, const OrtGraph* graph) {
  if (host.get<const OrtNode*>(&OrtApi::Graph_GetParentNode, graph) != nullptr) return true;
  const Owned<OrtModelMetadata> metadata(host.get<OrtModelMetadata*>(&OrtApi::Graph_GetModelMetadata, graph),
                                         host->ReleaseModelMetadata);
  auto* allocator = host.get<OrtAllocator*>(&OrtApi::GetAllocatorWithDefaultOptions);
  const auto release = [&](char* text) { allocator->Free(allocator, text); };
  const std::unique_ptr<char, decltype(release)> outermost(
      host.get<char*>(&OrtApi::ModelMetadataGetGraphName, metadata.get(), allocator), release);
  return std::string_view(outermost.get()) != host.get<const char*>(&OrtApi::Graph_GetName, graph);
}

}  // namespace

uint64_t Excerpt::weight_bytes() const {
  uint64_t total = 0;
  for (const auto& [location, bytes] : weights) total += bytes.size();
  return total;
}

std::optional<ElementType> SourceValue::port_type() const {
  using enum ElementType;
  for (const ElementType type : {kFloat32, kUint8, kInt8, kUint16, kInt16, kInt32, kInt64, kBool, kFloat16, kFloat64,
                                 kUint32, kUint64, kBfloat16}) {
    if (data_type == static_cast<int32_t>(type)) return type;
  }
  return std::nullopt;
}

std::string SourceValue::why_no_port() const {
  return fmt::format("{} has a type that cannot pass a partition's edge", quote(name));
}

SourceGraph::SourceGraph(const Host& host, const OrtGraph* graph)
    : host_(host), graph_(graph), header_(header_of(host, graph)), is_nested_(seems_nested(host, graph)) {
  for (const OrtNode* node : host.list<OrtNode>(&OrtApi::Graph_GetNumNodes, &OrtApi::Graph_GetNodes, graph)) {
    add_node(node);
  }
  for (const auto* port : host.list<OrtValueInfo>(&OrtApi::Graph_GetNumInputs, &OrtApi::Graph_GetInputs, graph)) {
    values_[index_of(port)].is_checked = !is_nested_;
  }
  for (const auto* port : host.list<OrtValueInfo>(&OrtApi::Graph_GetNumOutputs, &OrtApi::Graph_GetOutputs, graph)) {
    values_[index_of(port)].is_output = true;
  }
}

std::string SourceGraph::parent_operator() const {
  const auto* parent = host_.get<const OrtNode*>(&OrtApi::Graph_GetParentNode, graph_);
  if (parent == nullptr) return "";
  return importer::qualified_name(host_.get<const char*>(&OrtApi::Node_GetDomain, parent),
                                  host_.get<const char*>(&OrtApi::Node_GetOperatorType, parent));
}

void SourceGraph::trust(const InputShapes& inputs) {
  for (SourceValue& value : values_) {
    const auto input = inputs.find(value.name);
    if (value.is_outer && input != inputs.end() && value.declared == input->second) value.is_checked = true;
  }
}

size_t SourceGraph::index_of(const OrtValueInfo* handle) {
  const auto [entry, is_new] =
      indices_.try_emplace(host_.get<const char*>(&OrtApi::GetValueInfoName, handle), values_.size());
  if (is_new) {
    SourceValue& value = values_.emplace_back(SourceValue{handle, entry->first});
    value.is_constant = host_.get<bool>(&OrtApi::ValueInfo_IsConstantInitializer, handle);
    value.has_default = !value.is_constant && host_.get<bool>(&OrtApi::ValueInfo_IsOptionalGraphInput, handle);
    value.is_outer = host_.get<bool>(&OrtApi::ValueInfo_IsFromOuterScope, handle);
    is_nested_ = is_nested_ || value.is_outer;
    read_type(host_, value);
  }
  return entry->second;
}

void SourceGraph::add_node(const OrtNode* handle) {
  SourceNode node{handle};
  node.proto.set_name(host_.get<const char*>(&OrtApi::Node_GetName, handle));
  node.proto.set_domain(host_.get<const char*>(&OrtApi::Node_GetDomain, handle));
  node.proto.set_op_type(host_.get<const char*>(&OrtApi::Node_GetOperatorType, handle));
  const auto link = [&](const OrtValueInfo* value, std::vector<size_t>& list) {
    return value != nullptr ? values_[list.emplace_back(index_of(value))].name : "";
  };
  for (const auto* input : host_.list<OrtValueInfo>(&OrtApi::Node_GetNumInputs, &OrtApi::Node_GetInputs, handle)) {
    node.proto.add_input(link(input, node.inputs));
  }
  for (const auto* input :
       host_.list<OrtValueInfo>(&OrtApi::Node_GetNumImplicitInputs, &OrtApi::Node_GetImplicitInputs, handle)) {
    link(input, node.inputs);
  }
  for (const auto* output : host_.list<OrtValueInfo>(&OrtApi::Node_GetNumOutputs, &OrtApi::Node_GetOutputs, handle)) {
    node.proto.add_output(link(output, node.outputs));
  }
  for (const size_t input : node.inputs) values_[input].readers.push_back(nodes_.size());
  for (const size_t output : node.outputs) values_[output].producer = nodes_.size();
  node.objection = objection_to(node);
  nodes_.push_back(std::move(node));
}

// If there is none, the node gets its attributes.
std::string SourceGraph::objection_to(SourceNode& node) const {
  const char* owner = host_.get<const char*>(&OrtApi::Node_GetEpName, node.handle);
  if (owner != nullptr && *owner != '\0') return fmt::format("{} has it already", owner);
  if (importer::find_operator(node.proto.domain(), node.proto.op_type()) == nullptr) return "mxflow lacks the operator";
  if (host_.get<size_t>(&OrtApi::Node_GetNumSubgraphs, node.handle) > 0) return "its subgraphs are offered apart";
  const auto is_text = [&](size_t value) { return values_[value].data_type == onnx::TensorProto::STRING; };
  if (std::ranges::any_of(node.inputs, is_text) || std::ranges::any_of(node.outputs, is_text)) {
    return "it works on strings";
  }
  try {
    add_attributes(host_, node.handle, node.proto);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

const OrtValue* SourceGraph::initializer(const SourceValue& value) const {
  const auto* tensor = host_.get<const OrtValue*>(&OrtApi::ValueInfo_GetInitializerValue, value.handle);
  if (tensor == nullptr) invalid("ONNX Runtime has no value for the initializer {}", quote(value.name));
  return tensor;
}

Excerpt SourceGraph::excerpt(std::span<const size_t> nodes, Frozen frozen) const {
  Excerpt excerpt{header_};
  onnx::GraphProto& graph = *excerpt.model.mutable_graph();
  for (const size_t node : nodes) {
    *graph.add_node() = nodes_[node].proto;
    for (const size_t input : nodes_[node].inputs) {
      const SourceValue& value = values_[input];
      if (!value.is_frozen(frozen) || excerpt.weights.contains(value.name)) continue;
      onnx::TensorProto& tensor = *graph.add_initializer();
      excerpt.weights[value.name] = describe_tensor(host_, initializer(value), tensor);
      tensor.set_name(value.name);
      tensor.set_data_location(onnx::TensorProto::EXTERNAL);
      onnx::StringStringEntryProto& location = *tensor.add_external_data();
      location.set_key("location");
      location.set_value(value.name);
    }
  }
  return excerpt;
}

}  // namespace mxflow::provider
