// Importing resampling.
#include "dfp-format/core/ops/resize.h"
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/checks.h"

namespace mxflow::importer {
namespace {

// Opset 1 names an image's two scales, but exporters wrote the list of opset 7 too.
Floats upsample_scales(NodeContext& node) {
  if (node.opset() >= 7 || node.find<Floats>("scales")) return node.require<Floats>("scales");
  return {1, 1, node.require<float>("height_scale"), node.require<float>("width_scale")};
}

// Upsample, and Resize in opset 10, which is the same but may also shrink.
void import_upsample(NodeContext& node) {
  Value* x = node.input(0);
  Value* scales = node.opset() >= 9 ? as_list(node, node.input(1)) : node.floats(upsample_scales(node));
  // Early exporters wrote "bilinear".
  const bool is_nearest = node.choice("mode", std::array{"nearest", "linear", "bilinear"}) == 0;
  const dfp::Resize resize{.mode = is_nearest ? dfp::ResizeMode::kNearest : dfp::ResizeMode::kLinear,
                           .coordinates = dfp::Coordinates::kAsymmetric,
                           .rounding = dfp::Rounding::kLegacy};
  node.set_output(node.add(resize, {x, nullptr, scales}));
}

// To ONNX Runtime, an empty name stands for the rounding of the older opsets.
dfp::Rounding read_rounding(NodeContext& node) {
  if (node.find<std::string>("nearest_mode") == "") return dfp::Rounding::kLegacy;
  return node.choice<dfp::Rounding>("nearest_mode", static_cast<size_t>(dfp::Rounding::kLegacy));
}

void import_resize(NodeContext& node) {
  if (node.opset() < 11) {
    import_upsample(node);
    return;
  }
  dfp::Resize resize{
      .mode = node.choice<dfp::ResizeMode>("mode"),
      .coordinates = node.choice<dfp::Coordinates>("coordinate_transformation_mode"),
      .rounding = read_rounding(node),
      .exclude_outside = node.flag("exclude_outside"),
  };
  resize.cubic_coefficient = node.real("cubic_coeff_a", resize.cubic_coefficient);
  resize.extrapolation_value = node.real("extrapolation_value", resize.extrapolation_value);
  if (node.opset() >= 18) {
    resize.aspect_ratio = node.choice<dfp::AspectRatio>("keep_aspect_ratio_policy");
    resize.axes = node.list("axes");
    resize.antialias = node.flag("antialias");
  }
  // The other modes ignore the roi. Left in, it would be a value that the planner has to wait for.
  Value* roi = resize.coordinates == dfp::Coordinates::kTfCropAndResize ? node.optional_input(1) : nullptr;
  node.set_output(node.add(
      resize, {node.input(0), roi, as_list(node, node.optional_input(2)), as_list(node, node.optional_input(3))}));
}

}  // namespace

OnnxOperators resize_operators() {
  return {
      {"Resize", import_resize, 10},
      {"Upsample", import_upsample},
  };
}

}  // namespace mxflow::importer
