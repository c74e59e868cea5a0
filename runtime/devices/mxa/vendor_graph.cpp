// The host's graph for a DFP from the vendor's compiler.
#include "runtime/devices/mxa/vendor_graph.h"

#include <filesystem>

#include "dfp-format/base/fail.h"
#include "dfp-format/core/ops/accelerator.h"
#include "dfp-format/core/ops/elementwise.h"

namespace mxflow::runtime {
namespace {

dfp::Ints shape_of(const mxa::WirePort& port) {
  if (port.depth == 1) return {1, port.height, port.width, port.channels};
  return {1, port.height, port.width, port.depth, port.channels};
}

}  // namespace

ir::Graph vendor_graph(const VendorDfp& vendor, size_t index) {
  ir::Graph model;
  model.name = vendor.path.empty() ? "model" : std::filesystem::path(vendor.path).stem().string();
  if (vendor.models.size() > 1) model.name += fmt::format("_{}", index);
  ir::Region& body = model.body();
  ir::Values operands;
  for (const auto& [number, port] : vendor.models[index].inputs) {
    model.input_names.push_back(fmt::format("input_{}", operands.size()));
    const bool is_bytes = port.format == mxa::WireFormat::kUint8;
    ir::Value* input =
        body.add_argument(dfp::TensorType::of(is_bytes ? ElementType::kUint8 : ElementType::kFloat32, shape_of(port)));
    operands.push_back(is_bytes ? body.insert(std::make_unique<ir::Node>(dfp::Cast{}, ir::Values{input}))->output()
                                : input);
  }
  dfp::Offload offload{.partition = static_cast<int64_t>(index)};
  for (const auto& [number, port] : vendor.models[index].outputs) {
    model.output_names.push_back(fmt::format("output_{}", model.output_names.size()));
    offload.add_result(shape_of(port));
  }
  for (ir::Value* result : body.insert(std::make_unique<ir::Node>(std::move(offload), operands))->outputs()) {
    body.add_result(result);
  }
  return model;
}

}  // namespace mxflow::runtime
