// What the devices all ask of calls and their sizes when they make kernels.
#pragma once

#include <optional>

#include "dfp-format/core/ops/window.h"
#include "runtime/engine/plan/kernel.h"

namespace mxflow::runtime {

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }

// Where a call reads the result of the one before it, provided that it reads nothing else that these calls make.
std::optional<size_t> position_in_chain(std::span<const Call> calls, const Call& call, const dfp::Fact* previous);

// Such as "3x3/2", for a kernel's name.
std::string describe_window(const std::vector<dfp::WindowAxis>& axes);

}  // namespace mxflow::runtime
