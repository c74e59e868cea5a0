// Parsing an ONNX file, and checking that it is a whole model.
#include "compiler/importer/importer.h"

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <limits>

#include "compiler/importer/census.h"
#include "compiler/importer/channel_blocks.h"
#include "compiler/importer/half_precision.h"
#include "compiler/importer/model_file.h"
#include "compiler/importer/ports.h"
#include "dfp-format/base/file.h"
#include "dfp-format/base/file_kind.h"

namespace mxflow::importer {
namespace {

constexpr uint64_t kLargestMessage = std::numeric_limits<int>::max();

// Protobuf has neither a mark nor an end, so other files may parse by luck, and so may a model cut between fields.
onnx::ModelProto parse_model(ModelFile& file) {
  const uint64_t size = file.size();
  onnx::ModelProto model;
  const bool parsed = size <= kLargestMessage && file.parse(model);
  if (parsed && model.has_graph() && !model.opset_import().empty()) return model;

  std::string head(std::min<uint64_t>(size, dfp::kFileHeadSize), '\0');
  file.read(0, std::as_writable_bytes(std::span(head)));
  if (!dfp::looks_like_onnx(head)) {
    const std::string kind = dfp::identify_file(head);
    if (!kind.empty()) invalid("not an ONNX model: the file is {}", kind);
    if (!parsed || !model.has_graph()) invalid("not an ONNX model: the file is of an unknown kind, or damaged");
  }
  if (size > kLargestMessage) invalid("the file is larger than the 2 GiB that an ONNX file can hold");
  if (!parsed) invalid("the model is cut off or damaged: its {} bytes are not valid ONNX", size);
  if (!model.has_graph()) invalid("there is no graph: the file is cut off, or is not an ONNX model");
  invalid("the model imports no opset: the file is cut off, or is from before ONNX had opsets");
}

Metadata metadata_of(const onnx::ModelProto& model) {
  Metadata metadata{model.producer_name(), model.domain(),       model.model_version(),
                    model.doc_string(),    model.graph().name(), model.graph().doc_string()};
  for (const auto& property : model.metadata_props()) metadata.properties[property.key()] = property.value();
  return metadata;
}

Imported import_model(ModelFile file, std::string name, const CompileOptions& options, ExternalData external = {}) {
  onnx::ModelProto model = parse_model(file);
  external.model_file = &file;
  ModelReader reader(model, std::move(external));
  resolve_channel_blocks(model, reader);
  auto graph = std::make_unique<ir::Graph>();
  graph->name = std::move(name);
  graph->metadata = metadata_of(model);
  graph->declared_outputs = read_between_ports(reader, options, *graph);
  widen_halves(*graph);
  return {std::move(graph), count_nodes(model.graph()), reader.external().files()};
}

ModelFile model_in(const dfp::InputFile& file) {
  return {file.size(), [&](uint64_t offset, std::span<std::byte> part) { file.read(offset, part); }};
}

ModelFile model_in(std::span<const std::byte> bytes) {
  return {bytes.size(), [bytes](uint64_t offset, std::span<std::byte> part) {
            std::ranges::copy(bytes.subspan(offset, part.size()), part.begin());
          }};
}

InputDeclarations declarations_in(ModelFile file) {
  constexpr int64_t kFirstWithDefaults = 4;  // Before it, every initializer had to be an input.
  const onnx::ModelProto model = parse_model(file);
  InputDeclarations found;
  llvm::StringSet<> inputs;
  for (const onnx::ValueInfoProto& input : model.graph().input()) {
    if (model.ir_version() >= kFirstWithDefaults) inputs.insert(input.name());
    const auto& dims = input.type().tensor_type().shape().dim();
    for (int axis = 0; axis < dims.size(); ++axis) {
      if (!dims[axis].denotation().empty()) found.denotations.push_back({input.name(), axis, dims[axis].denotation()});
    }
  }
  for (const onnx::TensorProto& tensor : model.graph().initializer()) {
    if (!inputs.contains(tensor.name())) continue;
    found.defaults.push_back({tensor.name(),
                              std::string(element_kind(tensor.data_type()).name()),
                              {tensor.dims().begin(), tensor.dims().end()}});
  }
  return found;
}

}  // namespace

InputDeclarations read_declarations(const ModelSource& source) {
  if (const auto* model = std::get_if<ModelBytes>(&source)) return declarations_in(model_in(model->bytes));
  return declarations_in(model_in(dfp::InputFile(std::get<std::string>(source))));
}

Imported import_file(const std::string& path, const CompileOptions& options) {
  const dfp::InputFile file(path);
  return with_context([&] { return printable(path); },
                      [&] {
                        return import_model(model_in(file), std::filesystem::path(path).stem().string(), options,
                                            ExternalData(path, options.on_external_data));
                      });
}

Imported import_bytes(std::string_view bytes, std::string name, const CompileOptions& options) {
  return with_context([&] { return printable(name); },
                      [&] {
                        return import_model(model_in(std::as_bytes(std::span(bytes))), name, options,
                                            ExternalData(options.external_data));
                      });
}

}  // namespace mxflow::importer
