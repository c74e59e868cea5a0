// One run of an OpenCL kernel, with its sizes and arguments, as a plan keeps it.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/devices/gpu/opencl/context.h"
#include "runtime/devices/gpu/opencl/kernels/arguments.h"
#include "runtime/devices/reference/strided_loop.h"
#include "runtime/engine/plan/coprocessor.h"

namespace mxflow::runtime::opencl {

// Kernels count elements in 32 bits, with room to round up.
inline constexpr int64_t kMostElements = int64_t{1} << 30;

// The arguments are added in the kernel's order.
struct Launch {
  struct Input {
    size_t index;
  };
  struct Output {
    size_t index;
  };
  // A tensor that is none of the call's, or no tensor if it is null.
  using Own = std::shared_ptr<const Buffer>;
  using Argument = std::variant<Input, Output, Own, std::string>;

  Launch& input(std::optional<size_t> index) { return index ? add(Input{*index}) : add(Own()); }
  Launch& output(size_t index = 0) { return add(Output{index}); }
  template <class T>
  Launch& value(const T& value) {
    return add(std::string(reinterpret_cast<const char*>(&value), sizeof value));
  }
  Launch& number(int64_t number) { return value(static_cast<cl_int>(number)); }
  Launch& add(Argument argument) {
    arguments.push_back(std::move(argument));
    return *this;
  }

  cl_program program = nullptr;
  std::string_view kernel;  // A literal.
  int64_t groups = 0;
  int64_t group_items = 0;
  std::vector<Argument> arguments;
};

// Runs the launches one after another, on a CommandQueue.
RemoteKernel kernel_of(std::string name, std::vector<Launch> launches);

// `size` is from 1 to kMostElements.
Divisor divisor_of(int64_t size);

// The axes of a loop over up to three tensors, with the innermost first.
using Axes = std::vector<reference::StridedLoop::Axis>;
Axes axes_of(const reference::StridedLoop& loop);
// Nothing if there are too many. None may be empty.
std::optional<Loop> loop_of(const Axes& axes);
// Over the matrices of up to three tensors of those sizes, whose leading axes broadcast.
std::optional<Loop> batch_loop(const std::vector<dfp::Ints>& tensors);

}  // namespace mxflow::runtime::opencl
