// The shapes of a model's inputs, from its file. The large weights are not read.
#include "bindings/provider/model_inputs.h"

#include <onnx/onnx_pb.h>

#include <filesystem>

#include "compiler/importer/model_file.h"
#include "dfp-format/base/file.h"
#include "mxflow/error.h"

namespace mxflow::provider {

InputShapes read_input_shapes(const std::string& path) try {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return {};
  const dfp::InputFile file(path);
  importer::ModelFile parser(file.size(), [&](uint64_t offset, std::span<std::byte> part) { file.read(offset, part); });
  onnx::ModelProto model;
  if (file.size() > INT32_MAX || !parser.parse(model)) return {};
  InputShapes shapes;
  for (const onnx::ValueInfoProto& input : model.graph().input()) {
    dfp::Dims& dims = shapes[input.name()];
    for (const auto& dim : input.type().tensor_type().shape().dim()) {
      dims.push_back(dim.has_dim_value() && dim.dim_value() >= 0 ? dfp::Dim(dim.dim_value()) : dfp::Dim());
    }
  }
  return shapes;
} catch (const Error&) {
  return {};
}

}  // namespace mxflow::provider
