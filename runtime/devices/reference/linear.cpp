// Reference kernels of convolution, its transpose, the matrix product and the determinant.
#include "dfp-format/core/ops/linear.h"

#include <algorithm>
#include <cmath>

#include "runtime/devices/reference/add_product.h"
#include "runtime/devices/reference/arithmetic.h"
#include "runtime/devices/reference/families.h"
#include "runtime/devices/reference/scratch.h"
#include "runtime/devices/reference/strided_loop.h"
#include "runtime/devices/reference/window_walk.h"

namespace mxflow::runtime::reference {
namespace {

// As WindowWalk, for the transpose of the convolution that `axes` describe.
class TransposedWalk {
 public:
  TransposedWalk(int64_t batch, std::vector<dfp::WindowAxis> axes) : axes_(std::move(axes)), output_pixels_(batch) {
    for (const dfp::WindowAxis& axis : axes_) output_pixels_ *= axis.input;
  }

  int64_t output_pixels() const { return output_pixels_; }

  // Calls `visit(tap, input pixel)` for the taps that add to an output pixel.
  template <class Visit>
  void for_each_tap(int64_t output_pixel, const Visit& visit) const {
    Position position{};
    for (size_t index = axes_.size(); index-- > 0;) {
      position[index] = output_pixel % axes_[index].input;
      output_pixel /= axes_[index].input;
    }
    walk(position, 0, 0, output_pixel, visit);
  }

 private:
  using Position = std::array<int64_t, dfp::kMaxRank>;

  template <class Visit>
  void walk(const Position& position, size_t index, int64_t tap, int64_t pixel, const Visit& visit) const {
    if (index == axes_.size()) return visit(tap, pixel);
    const dfp::WindowAxis& axis = axes_[index];
    dfp::count_work(axis.kernel);
    for (int64_t t = 0; t < axis.kernel; ++t) {
      const int64_t distance = position[index] - axis.source(0, t);
      if (distance < 0) return;
      if (distance % axis.stride != 0 || distance / axis.stride >= axis.output) continue;
      walk(position, index + 1, tap * axis.kernel + t, pixel * axis.output + distance / axis.stride, visit);
    }
  }

  std::vector<dfp::WindowAxis> axes_;
  int64_t output_pixels_;
};

template <class Value, class Walk, class Op>
Kernel convolution(const Call& call, const Op& op) {
  const Walk window(call.input(0).dim(0).number(), op.axes(call.operands()));
  const Access<Value> access(call.output().element);
  const int64_t channels = call.input(0).dim(-1).number();
  const int64_t output_channels = call.output().dim(-1).number();
  const int64_t groups = op.groups;
  const int64_t group_inputs = channels / groups;
  const int64_t group_outputs = output_channels / groups;
  const int64_t weight_count = call.input(1).element_count();
  const bool has_bias = call.has(2);

  Kernel kernel;
  const ScratchArray<Value> weight_array(kernel, weight_count);
  const ScratchArray<Value> pixel_array(kernel, channels);
  const ScratchArray<Value> sum_array(kernel, output_channels);
  kernel.run = [=](const Buffers& buffers) {
    Value* weights = weight_array.in(buffers);
    Value* pixel = pixel_array.in(buffers);
    Value* sums = sum_array.in(buffers);
    access.load(buffers.inputs[1], 0, weight_count, weights);
    for (int64_t output = 0; output < window.output_pixels(); ++output) {
      std::fill_n(sums, output_channels, Value{0});
      if (has_bias) access.load(buffers.inputs[2], 0, output_channels, sums);
      window.for_each_tap(output, [&](int64_t tap, int64_t input) {
        access.load(buffers.inputs[0], input * channels, channels, pixel);
        const Value* matrix = weights + tap * group_inputs * output_channels;
        for (int64_t group = 0; group < groups; ++group) {
          add_product(pixel + group * group_inputs, matrix + group * group_outputs, group_inputs, group_outputs,
                      output_channels, sums + group * group_outputs);
        }
      });
      access.store(buffers.outputs[0], output * output_channels, output_channels, sums);
    }
  };
  return kernel;
}

// Sums of products that wrap around have the same bits, signed or not.
Kernel conv(const Call& call) {
  const auto& op = *call.op->as<dfp::Conv>();
  return dfp::is_float(call.output().element) ? convolution<double, WindowWalk>(call, op)
                                              : convolution<uint64_t, WindowWalk>(call, op);
}

Kernel conv_transpose(const Call& call) {
  return convolution<double, TransposedWalk>(call, *call.op->as<dfp::ConvTranspose>());
}

template <class Value>
Kernel col2im_in(const Call& call) {
  const WindowWalk window(1, call.op->as<dfp::Col2Im>()->axes(call.operands()));
  const Access<Value> access(call.output().element);
  const int64_t planes = call.output().dim(0).number() * call.output().dim(1).number();
  const int64_t area = call.output().element_count() / planes;
  const int64_t plane_inputs = call.input(0).element_count() / planes;

  Kernel kernel;
  const ScratchArray<Value> column_array(kernel, plane_inputs);
  const ScratchArray<Value> sum_array(kernel, area);
  kernel.run = [=](const Buffers& buffers) {
    Value* columns = column_array.in(buffers);
    Value* sums = sum_array.in(buffers);
    const int64_t positions = window.output_pixels();
    for (int64_t plane = 0; plane < planes; ++plane) {
      access.load(buffers.inputs[0], plane * plane_inputs, plane_inputs, columns);
      std::fill_n(sums, area, Value{0});
      for (int64_t position = 0; position < positions; ++position) {
        window.for_each_tap(position,
                            [&](int64_t tap, int64_t place) { sums[place] += columns[tap * positions + position]; });
      }
      access.store(buffers.outputs[0], plane * area, area, sums);
    }
  };
  return kernel;
}

Kernel col2im(const Call& call) {
  return dfp::is_float(call.output().element) ? col2im_in<double>(call) : col2im_in<uint64_t>(call);
}

// The axes of a matmul's operand that come before its matrices.
dfp::Ints batch_sizes(const dfp::TensorType& operand) {
  dfp::Ints sizes = operand.sizes();
  sizes.resize(std::max<int64_t>(operand.rank() - 2, 0));
  return sizes;
}

// It converts a panel of b's columns at a time, so that the scratch memory stays small beside b.
template <class Value>
Kernel matmul_in(const Call& call) {
  const dfp::TensorType& a = call.input(0);
  const dfp::TensorType& b = call.input(1);
  const int64_t m = a.rank() > 1 ? a.dim(-2).number() : 1;
  const int64_t k = a.dim(-1).number();
  const int64_t n = b.rank() > 1 ? b.dim(-1).number() : 1;
  dfp::Ints batch = call.output().sizes();
  batch.resize(std::max(batch_sizes(a).size(), batch_sizes(b).size()));
  const StridedLoop matrices(batch, {broadcast_strides(batch_sizes(a), batch.size()),
                                     broadcast_strides(batch_sizes(b), batch.size()), dense_strides(batch)});
  const Access<Value> access(a.element);

  Kernel kernel;
  const ScratchArray<Value> row_array(kernel, k);
  const ScratchArray<Value> panel_array(kernel, k * std::min(n, kRunLength));
  kernel.run = [=](const Buffers& buffers) {
    Value* row = row_array.in(buffers);
    Value* panel = panel_array.in(buffers);
    matrices.for_each([&](const StridedLoop::Offsets& matrix) {
      for (int64_t column = 0; column < n; column += kRunLength) {
        const int64_t width = std::min(kRunLength, n - column);
        for (int64_t i = 0; i < k; ++i) {
          access.load(buffers.inputs[1], (matrix[1] * k + i) * n + column, width, panel + i * width);
        }
        for (int64_t i = 0; i < m; ++i) {
          std::array<Value, kRunLength> sums{};
          access.load(buffers.inputs[0], (matrix[0] * m + i) * k, k, row);
          add_product(row, panel, k, width, width, sums.data());
          access.store(buffers.outputs[0], (matrix[2] * m + i) * n + column, width, sums.data());
        }
      }
    });
  };
  return kernel;
}

Kernel matmul(const Call& call) {
  return dfp::is_float(call.output().element) ? matmul_in<double>(call) : matmul_in<uint64_t>(call);
}

// Gaussian elimination with the largest pivot of each column. It overwrites the matrix.
double determinant_of(double* matrix, int64_t n) {
  // The exponent is kept apart, since the product of some pivots may overflow where that of all does not.
  double product = 1;
  int64_t exponent = 0;
  for (int64_t column = 0; column < n; ++column) {
    dfp::count_work(n * n);
    double* top = matrix + column * n;
    double* best = top;
    for (double* row = top + n; row < matrix + n * n; row += n) {
      if (exceeds(std::abs(row[column]), std::abs(best[column]))) best = row;
    }
    if (best != top) {
      std::swap_ranges(top, top + n, best);
      product = -product;
    }
    int shift = 0;
    product = std::frexp(product * top[column], &shift);
    exponent += std::isfinite(product) ? shift : 0;
    for (double* row = top + n; row < matrix + n * n; row += n) {
      const double factor = top[column] != 0 ? row[column] / top[column] : 0;
      for (int64_t j = column + 1; j < n; ++j) row[j] -= factor * top[j];
    }
  }
  return product == 0 ? 0 : std::scalbln(product, exponent);
}

Kernel determinant(const Call& call) {
  const int64_t n = call.input(0).dim(-1).number();
  const int64_t count = call.output().element_count();
  const Access<double> access(call.output().element);

  Kernel kernel;
  const ScratchArray<double> matrix_array(kernel, n * n);
  kernel.run = [=](const Buffers& buffers) {
    double* matrix = matrix_array.in(buffers);
    for (int64_t index = 0; index < count; ++index) {
      access.load(buffers.inputs[0], index * n * n, n * n, matrix);
      const double result = determinant_of(matrix, n);
      access.store(buffers.outputs[0], index, 1, &result);
    }
  };
  return kernel;
}

}  // namespace

std::vector<KernelEntry> linear_kernels() {
  return {{"conv", conv},
          {"conv_transpose", conv_transpose},
          {"col2im", col2im},
          {"matmul", matmul},
          {"determinant", determinant}};
}

}  // namespace mxflow::runtime::reference
