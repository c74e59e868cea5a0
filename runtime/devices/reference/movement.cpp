// Reference kernels of the operators that move elements.
#include "dfp-format/core/ops/movement.h"

#include <cstring>

#include "runtime/devices/reference/arithmetic.h"
#include "runtime/devices/reference/families.h"
#include "runtime/devices/reference/moves.h"
#include "runtime/devices/reference/padding.h"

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

}  // namespace

std::vector<KernelEntry> movement_kernels() {
  return {{"transpose", copy}, {"concat", copy},  {"split", copy}, {"slice", copy},
          {"gather", gather},  {"pad", make_pad}, {"expand", copy}};
}

}  // namespace mxflow::runtime::reference
