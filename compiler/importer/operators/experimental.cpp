// Importing the operators of the standard domain that are not in the standard: those that ONNX tried before opset 10,
// and the copies between devices that ONNX Runtime leaves in the models that it saves.
#include <algorithm>

#include "compiler/importer/data_type.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/broadcasting.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/fused_activation.h"
#include "compiler/importer/operators/number_kinds.h"
#include "dfp-format/core/ops/movement.h"

namespace mxflow::importer {
namespace {

// The first input times an attribute.
Value* times_attribute(NodeContext& node, std::string_view name) {
  Value* x = widen(node, as_float(node.input(0)));
  return node.times(x, node.like(x, node.real(name, 1)));
}

void import_scale(NodeContext& node) { set_narrowed_output(node, times_attribute(node, "scale")); }

void import_affine(NodeContext& node) {
  Value* y = times_attribute(node, "alpha");
  set_narrowed_output(node, node.plus(y, node.like(y, node.real("beta", 0))));
}

void import_image_scaler(NodeContext& node) {
  Value* y = with_rank(node, times_attribute(node, "scale"), 4, "the input");
  const Floats biases = node.find<Floats>("bias").value_or(Floats());
  if (!biases.empty()) {
    Value* list = list_along(node, node.cast(node.floats(biases), y->type().element), y, 1, "the bias");
    y = node.plus(y, along_channels(node, list, y));
  }
  set_narrowed_output(node, y);
}

void set_scaled_activation(NodeContext& node, std::string name) {
  node.set_output(
      activate(node, node.input(0), {std::move(name), node.require<float>("alpha"), node.require<float>("beta")}));
}

// The border is left, top, right and bottom. A `scale` gives the height and width in place of the last two.
void import_crop(NodeContext& node) {
  Value* x = with_rank(node, node.input(0), 4, "the input");
  const auto read = [&](std::string_view name, size_t length) {
    Ints list = node.require<Ints>(name);
    if (list.size() != length ||
        std::ranges::any_of(list, [](int64_t size) { return size < 0 || size > dfp::kMaxElements; })) {
      invalid("{} must be {} sizes, not {}", name, length, dfp::to_string(list));
    }
    return list;
  };
  const Ints border = read("border", 4);
  Value* starts = node.ints({border[1], border[0]});
  Value* pixels = node.shape(x, 2);
  Value* ends = node.list("scale").empty() ? node.minus(pixels, node.ints({border[3], border[2]}))
                                           : node.plus(starts, node.ints(read("scale", 2)));
  Value* fits = node.concat({node.less_or_equal(starts, ends), node.less_or_equal(ends, pixels)});
  node.set_output(node.add(
      dfp::Slice{}, {provided(node, x, fits, "the crop does not fit the image"), starts, ends, node.ints({2, 3})}));
}

void import_dynamic_slice(NodeContext& node) {
  node.set_output(node.add(dfp::Slice{}, {node.input(0), node.input(1), node.input(2), node.optional_input(3)}));
}

// The shape is an attribute, or else the input's shape or contents followed by `extra_shape`.
void import_constant_fill(NodeContext& node) {
  Value* value = node.scalar(element_type(node.integer("dtype", 1)), node.real("value", 0));
  Value* x = node.optional_input(0);
  const bool holds_shape = node.flag("input_as_shape");
  if (x == nullptr) return node.set_output(node.expand(value, node.ints(node.list("shape"))));
  Value* sizes = holds_shape ? node.cast(as_integer(x), ElementType::kInt64) : node.shape(x);
  node.set_output(node.expand(value, node.concat({sizes, node.ints(node.list("extra_shape"))})));
}

void import_memcpy(NodeContext& node) { node.set_output(node.input(0)); }

}  // namespace

OnnxOperators experimental_operators() {
  return {
      {"Affine", import_affine},
      {"ConstantFill", import_constant_fill},
      {"Crop", import_crop},
      {"DynamicSlice", import_dynamic_slice},
      {"ImageScaler", import_image_scaler},
      {"MemcpyFromHost", import_memcpy},
      {"MemcpyToHost", import_memcpy},
      {"ParametricSoftplus", [](NodeContext& node) { set_scaled_activation(node, "ParametricSoftplus"); }},
      {"Scale", import_scale},
      {"ScaledTanh", [](NodeContext& node) { set_scaled_activation(node, "ScaledTanh"); }},
  };
}

}  // namespace mxflow::importer
