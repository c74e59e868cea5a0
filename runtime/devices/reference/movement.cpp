// Reference kernels of the operators that move elements.
#include "dfp-format/ops/movement.h"

#include <algorithm>
#include <cstring>

#include "runtime/devices/reference/arithmetic.h"
#include "runtime/devices/reference/copies.h"
#include "runtime/devices/reference/families.h"
#include "runtime/devices/reference/moves.h"

namespace mxflow::runtime::reference {
namespace {

Kernel copy(const Call& call) {
  return {[moves = moves_of(call)](const Buffers& buffers) {
    for (const Move& move : moves) move.copy(buffers.inputs[move.input], buffers.outputs[move.output]);
  }};
}

Kernel gather(const Call& call) {
  const dfp::Ints sizes = call.input(0).sizes();
  const int64_t axis = dfp::normalize_axis(call.op->as<dfp::Gather>()->axis, std::ssize(sizes));
  const int64_t outer = dfp::element_count(std::span(sizes).first(axis));
  const int64_t size = sizes[axis];
  const int64_t block_bytes = byte_size(call.input(0).element, std::span(sizes).subspan(axis + 1));
  const int64_t count = call.input(1).element_count();
  const Access<int64_t> indices(call.input(1).element);
  return {[=](const Buffers& buffers) {
    for (int64_t before = 0; before < outer; ++before) {
      for (int64_t i = 0; i < count; ++i) {
        int64_t index = 0;
        indices.load(buffers.inputs[1], i, 1, &index);
        if (index < -size || index >= size) invalid("index {} is out of range for a size of {}", index, size);
        if (index < 0) index += size;
        std::memcpy(buffers.output<std::byte>() + (before * count + i) * block_bytes,
                    buffers.input<std::byte>(0) + (before * size + index) * block_bytes, block_bytes);
      }
    }
  }};
}

int64_t modulo(int64_t value, int64_t period) { return (value % period + period) % period; }

// The index in [0, size) whose element a copying mode puts at `index`.
int64_t fold_inside(dfp::PadMode mode, int64_t index, int64_t size) {
  if (mode == dfp::PadMode::kEdge || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
  if (mode == dfp::PadMode::kWrap) return modulo(index, size);
  const int64_t period = 2 * (size - 1);
  return std::min(modulo(index, period), modulo(-index, period));
}

// For each output along an axis, the input that it copies.
dfp::Ints pad_sources(dfp::PadMode mode, int64_t size, int64_t before, int64_t after) {
  const int64_t first_kept = std::max<int64_t>(-before, 0);
  const int64_t kept = size - first_kept + std::min<int64_t>(after, 0);
  dfp::Ints sources;
  for (int64_t index = -before; index < size + after; ++index) {
    if (mode == dfp::PadMode::kConstant) {
      sources.push_back(index >= 0 && index < size ? index : IndexedCopy::kOutside);
    } else {
      sources.push_back(first_kept + fold_inside(mode, index - first_kept, kept));
    }
  }
  return sources;
}

Kernel pad(const Call& call) {
  const dfp::TensorType& x = call.input(0);
  const dfp::Ints amounts = *dfp::Pad::amounts(call.operands());
  std::vector<dfp::Ints> sources(x.rank());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    sources[axis] =
        pad_sources(call.op->as<dfp::Pad>()->mode, x.dim(axis).number(), amounts[axis], amounts[x.rank() + axis]);
  }
  return {[copy = IndexedCopy(x, std::move(sources)), has_value = call.has(2)](const Buffers& buffers) {
    const uint64_t zero = 0;
    copy(buffers.inputs[0], has_value ? buffers.inputs[2] : &zero, buffers.outputs[0]);
  }};
}

}  // namespace

std::vector<KernelEntry> movement_kernels() {
  return {{"transpose", copy}, {"concat", copy}, {"split", copy}, {"slice", copy},
          {"gather", gather},  {"pad", pad},     {"expand", copy}};
}

}  // namespace mxflow::runtime::reference
