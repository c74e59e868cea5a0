// Reference kernels of the normalization operators.
#include "dfp-format/core/ops/normalization.h"

#include <algorithm>
#include <cmath>

#include "runtime/devices/reference/arithmetic.h"
#include "runtime/devices/reference/families.h"
#include "runtime/devices/reference/scratch.h"
#include "runtime/devices/reference/strided_loop.h"

namespace mxflow::runtime::reference {
namespace {

void standardize(const dfp::LayerNorm& op, std::span<double> values) {
  const auto count = static_cast<double>(values.size());
  if (!op.rms) {
    double sum = 0;
    for (const double value : values) sum += value;
    const double mean = sum / count;
    for (double& value : values) value -= mean;
  }
  double squares = 0;
  for (const double value : values) squares += value * value;
  const double factor = 1 / std::sqrt(squares / count + op.epsilon);
  for (double& value : values) value *= factor;
}

Kernel layer_norm(const Call& call) {
  const dfp::LayerNorm op = *call.op->as<dfp::LayerNorm>();
  const dfp::TensorType& x = call.input(0);
  const int64_t axis = dfp::normalize_axis(op.axis, x.rank());
  const bool has_scale = call.operands().has(1);
  const bool has_bias = call.operands().has(2);

  // Both loops walk x, the scale and the bias: one from line to line, and one within a line.
  const auto loop_over = [&](int64_t first, int64_t end) {
    const auto strides = [&](size_t input) {
      return broadcast_strides(call.operands().has(input) ? call.input(input).sizes() : dfp::Ints(), x.rank());
    };
    dfp::Ints sizes(x.rank(), 1);
    for (int64_t kept = first; kept < end; ++kept) sizes[kept] = x.dim(kept).number();
    return StridedLoop(sizes, {strides(0), strides(1), strides(2)});
  };
  const StridedLoop lines = loop_over(0, axis);
  const StridedLoop line = loop_over(axis, x.rank());
  const dfp::Ints sizes = x.sizes();
  const int64_t length = dfp::element_count(std::span(sizes).subspan(axis));
  const Access<double> access(x.element);

  Kernel kernel;
  const ScratchArray<double> value_array(kernel, length);
  kernel.run = [=](const Buffers& buffers) {
    double* values = value_array.in(buffers);
    std::array<double, kRunLength> parameters;
    lines.for_each([&](const StridedLoop::Offsets& start) {
      access.load(buffers.inputs[0], start[0], length, values);
      standardize(op, {values, static_cast<size_t>(length)});
      line.for_each_run(kRunLength, [&](const StridedLoop::Offsets& offsets, int64_t count) {
        const auto load = [&](size_t input) {
          access.load(buffers.inputs[input], start[input] + offsets[input], count, parameters.data(),
                      line.row().strides[input]);
        };
        if (has_scale) {
          load(1);
          for (int64_t i = 0; i < count; ++i) values[offsets[0] + i] *= parameters[i];
        }
        if (has_bias) {
          load(2);
          for (int64_t i = 0; i < count; ++i) values[offsets[0] + i] += parameters[i];
        }
      });
      access.store(buffers.outputs[0], start[0], length, values);
    });
  };
  return kernel;
}

}  // namespace

std::vector<KernelEntry> normalization_kernels() { return {{"layer_norm", layer_norm}}; }

}  // namespace mxflow::runtime::reference
