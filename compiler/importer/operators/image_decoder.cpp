// Importing ImageDecoder.
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "dfp-format/core/ops/pictures.h"

namespace mxflow::importer {
namespace {

// ITU-R 601's weights in 16 bits, as libjpeg and Pillow round them.
Value* luma(NodeContext& node, Value* pixels) {
  constexpr int64_t kOne = 1 << 16;
  Value* weighted = node.times(node.cast(pixels, ElementType::kInt32),
                               node.cast(node.ints({19595, 38470, 7471}), ElementType::kInt32));
  Value* sum = node.reduce(dfp::ReduceFunction::kSum, weighted, {2}, true);
  return node.cast(node.over(node.plus(sum, node.like(sum, kOne / 2.0)), node.like(sum, kOne)), ElementType::kUint8);
}

void import_image_decoder(NodeContext& node) {
  Value* file = node.input(0);
  Value* pixels = node.add(dfp::DecodePicture{}, {file, node.add(dfp::MeasurePicture{}, {file})});
  const size_t format = node.choice("pixel_format", std::array{"RGB", "BGR", "Grayscale"});
  node.set_output(format == 0 ? pixels : format == 1 ? node.reverse(pixels, {2}) : luma(node, pixels));
}

}  // namespace

OnnxOperators image_decoder_operators() { return {{"ImageDecoder", import_image_decoder, 20}}; }

}  // namespace mxflow::importer
