// One run of a kernel or a routine, with its sizes and arguments, as a plan keeps it.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/devices/gpu/backend.h"
#include "runtime/devices/gpu/kernels/arguments.h"
#include "runtime/devices/reference/strided_loop.h"
#include "runtime/engine/plan/coprocessor.h"

namespace mxflow::runtime::gpu {

// Kernels count elements in 32 bits, with room to round up.
inline constexpr int64_t kMostElements = int64_t{1} << 30;

// The arguments are added in the kernel's order.
struct Launch : Task {
  struct Input {
    size_t index;
  };
  struct Output {
    size_t index;
  };
  // A part of the memory that the launches of one kernel pass results in.
  struct Scratch {
    size_t offset;
    size_t bytes;
  };
  // A tensor that is none of the call's, or no tensor if it is null.
  using Own = std::shared_ptr<const RemoteBuffer>;
  // The number RemotePlace::room of that input, or else of the first output.
  struct Room {
    std::optional<size_t> input;
  };
  using Argument = std::variant<Own, Input, Output, Scratch, Room, std::string>;

  Launch& input(std::optional<size_t> index) { return index ? add(Input{*index}) : add(Own()); }
  Launch& input_if_any(const Call& call, size_t index) { return call.has(index) ? input(index) : add(Own()); }
  Launch& output(size_t index = 0) { return add(Output{index}); }
  template <class T>
  Launch& value(const T& value) {
    return add(std::string(reinterpret_cast<const char*>(&value), sizeof value));
  }
  Launch& number(int64_t number) { return value(static_cast<int32_t>(number)); }
  Launch& add(Argument argument) {
    arguments.push_back(std::move(argument));
    return *this;
  }

  std::vector<Argument> arguments;
};

// The launches of one kernel, while they are listed.
struct Sequence {
  Launch::Scratch reserve(size_t bytes);
  void add(Launch launch) { launches.push_back(std::move(launch)); }

  std::vector<Launch> launches;
  size_t scratch_bytes = 0;
};

// Runs the launches one after another, on a CommandQueue.
RemoteKernel kernel_of(std::string name, Sequence sequence);
inline RemoteKernel kernel_of(std::string name, Launch launch) {
  return kernel_of(std::move(name), Sequence{{std::move(launch)}});
}

// `size` is from 1 to kMostElements.
Divisor divisor_of(int64_t size);

// kSingle, kHalf or kBrain.
int float_kind_of(ElementType type);

// The axes of a loop over up to three tensors, with the innermost first.
using Axes = std::vector<reference::StridedLoop::Axis>;
Axes axes_of(const reference::StridedLoop& loop);
// Nothing if there are too many. None may be empty.
std::optional<Loop> loop_of(const Axes& axes);
// Over the matrices of up to three tensors of those sizes, whose leading axes broadcast.
std::optional<Loop> batch_loop(const std::vector<dfp::Ints>& tensors);

}  // namespace mxflow::runtime::gpu
