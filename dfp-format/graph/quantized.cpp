// Recognising values that are quantised to bytes.
#include "dfp-format/graph/quantized.h"

#include <algorithm>
#include <cmath>

#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/pool.h"
#include "dfp-format/core/ops/resize.h"

namespace mxflow::ir {
namespace {

// A smaller one saves too little to be worth unpacking.
constexpr int64_t kLeastPackedElements = 4096;

ElementType stored_type(const Node& node) {
  return (node.as<dfp::Quantize>() ? node.output() : node.input(0))->type().element;
}

// A window that holds only padding gives the type's lowest value, which differs between the types.
bool always_covers_an_element(const dfp::Pool& pool) {
  for (size_t axis = 0; axis < pool.kernel.size(); ++axis) {
    const dfp::WindowAxis window = pool.window.parameters(axis, pool.kernel[axis]);
    const bool is_padded = window.pad_begin + window.pad_end > 0 || pool.window.padding != dfp::Padding::kExplicit;
    if (std::max(window.pad_begin, window.pad_end) >= window.kernel || (is_padded && window.dilation > 1)) return false;
  }
  return true;
}

}  // namespace

bool converts_bytes(const Node& node) {
  return (node.as<dfp::Quantize>() || node.as<dfp::Dequantize>()) && dfp::is_byte(stored_type(node)) &&
         node.input(1)->type().element == ElementType::kFloat32 && dfp::is_per_tensor(node.input(1)->type()) &&
         (node.input(2) == nullptr || dfp::is_per_tensor(node.input(2)->type()));
}

Node* dequantizer_of(const Value* value) {
  return made_by<dfp::Dequantize>(value) != nullptr && converts_bytes(*value->producer()) ? value->producer() : nullptr;
}

std::optional<Levels> levels_of(const Node& node) {
  if (!converts_bytes(node)) return std::nullopt;
  const auto scale = static_cast<float>(uniform_value(node.input(1)).value_or(0));
  const std::optional<double> zero_point = node.input(2) != nullptr ? uniform_value(node.input(2)) : 0;
  if (!std::isnormal(scale) || scale < 0 || !zero_point) return std::nullopt;
  return Levels{stored_type(node), scale, static_cast<int64_t>(*zero_point)};
}

bool selects_elements(const Node& node) {
  if (const auto* pool = node.as<dfp::Pool>()) {
    return pool->function == dfp::PoolFunction::kMax && always_covers_an_element(*pool);
  }
  if (const auto* resize = node.as<dfp::Resize>()) {
    return resize->mode == dfp::ResizeMode::kNearest && !resize->antialias &&
           resize->coordinates != dfp::Coordinates::kTfCropAndResize;
  }
  return node.op().signature().is_view || node.as<dfp::Transpose>() || node.as<dfp::Slice>() || node.as<dfp::Split>() ||
         node.as<dfp::Gather>();
}

bool is_four_bit(const Value* value) {
  const Tensor* tensor = value->constant();
  if (tensor == nullptr || !dfp::is_byte(tensor->type()) || tensor->element_count() < kLeastPackedElements)
    return false;
  const int offset = tensor->type() == ElementType::kInt8 ? 8 : 0;
  return std::ranges::all_of(tensor->elements<uint8_t>(),
                             [&](uint8_t byte) { return static_cast<uint8_t>(byte + offset) < 16; });
}

}  // namespace mxflow::ir
