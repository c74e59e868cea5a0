// One run of a kernel or a routine.
#include "runtime/devices/gpu/launch.h"

#include <bit>

#include "runtime/devices/calls.h"
#include "runtime/devices/gpu/command_queue.h"

namespace mxflow::runtime::gpu {

Launch::Scratch Sequence::reserve(size_t bytes) {
  const Launch::Scratch part{scratch_bytes, bytes};
  scratch_bytes += round_up(static_cast<int64_t>(bytes), kBlockBytes);
  return part;
}

RemoteKernel kernel_of(std::string name, Sequence sequence) {
  RemoteKernel kernel{.scratch_bytes = sequence.scratch_bytes, .name = std::move(name)};
  for (const Launch& launch : sequence.launches) {
    for (const Launch::Argument& argument : launch.arguments) {
      if (const auto* input = std::get_if<Launch::Input>(&argument)) kernel.operands.push_back(input->index);
    }
  }
  kernel.enqueue = [launches = std::move(sequence.launches)](Queue& queue, const RemoteBuffers& buffers) {
    for (const Launch& launch : launches) static_cast<CommandQueue&>(queue).run(launch, buffers);
  };
  return kernel;
}

int float_kind_of(ElementType type) {
  return type == ElementType::kFloat16 ? kHalf : type == ElementType::kBfloat16 ? kBrain : kSingle;
}

// As Granlund and Montgomery divide by invariant integers, with the magic number's 33rd bit left implicit.
Divisor divisor_of(int64_t size) {
  const auto divisor = static_cast<uint64_t>(size);
  const auto shift = static_cast<unsigned>(std::bit_width(divisor - 1));
  return {static_cast<unsigned>(divisor),
          static_cast<unsigned>((((uint64_t{1} << shift) - divisor) << 32) / divisor + 1), shift};
}

Axes axes_of(const reference::StridedLoop& loop) {
  Axes axes{loop.row()};
  axes.insert(axes.end(), loop.outer().rbegin(), loop.outer().rend());
  return axes;
}

std::optional<Loop> loop_of(const Axes& axes) {
  if (axes.size() > kMostAxes) return std::nullopt;
  Loop loop{.count = 1};
  for (const reference::StridedLoop::Axis& axis : axes) {
    loop.count *= static_cast<int>(axis.size);
    loop.sizes[loop.rank] = divisor_of(axis.size);
    std::copy_n(axis.strides.begin(), 3, loop.strides[loop.rank++]);
  }
  return loop;
}

std::optional<Loop> batch_loop(const std::vector<dfp::Ints>& tensors) {
  size_t rank = 0;
  for (const dfp::Ints& sizes : tensors) rank = std::max(rank, sizes.size());
  dfp::Ints batch(rank - 2, 1);
  std::array<dfp::Ints, 3> strides;
  for (size_t tensor = 0; tensor < tensors.size(); ++tensor) {
    const dfp::Ints& sizes = tensors[tensor];
    strides[tensor] = reference::broadcast_strides(sizes, rank);
    for (size_t back = 3; back <= sizes.size(); ++back)
      batch[rank - back] = std::max(batch[rank - back], sizes[sizes.size() - back]);
  }
  for (dfp::Ints& list : strides) list.resize(batch.size());
  return loop_of(axes_of({batch, {strides[0], strides[1], strides[2]}}));
}

}  // namespace mxflow::runtime::gpu
