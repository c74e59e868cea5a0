// Reference kernels of the products of 8-bit integers. They widen the operands, and run the plain kernel.
#include "dfp-format/core/ops/narrow_products.h"

#include <array>

#include "runtime/devices/reference/arithmetic.h"
#include "runtime/devices/reference/families.h"
#include "runtime/devices/reference/reference.h"
#include "runtime/devices/reference/scratch.h"

namespace mxflow::runtime::reference {
namespace {

void run_on(const Kernel& plain, const void* x, const void* weights, Buffers buffers) {
  const std::array inputs{x, weights};
  buffers.inputs = inputs;
  plain.run(buffers);
}

// An operand less its zero points, as int32.
class Centered {
 public:
  Centered(const Call& call, size_t index, Kernel& kernel)
      : index_(index),
        zero_point_(index + dfp::IntegerOperands::kZeroPoint),
        is_signed_(call.input(index).element == ElementType::kInt8),
        count_(call.input(index).element_count()),
        zero_points_(call.has(zero_point_) ? call.input(zero_point_).element_count() : 0),
        values_(kernel, count_) {}

  const int32_t* compute(const Buffers& buffers) const {
    const auto at = [&](size_t input, int64_t i) -> int32_t {
      const uint8_t byte = buffers.input<uint8_t>(input)[i];
      return is_signed_ && byte > INT8_MAX ? byte - 256 : byte;
    };
    int32_t* values = values_.in(buffers);
    for (int64_t i = 0; i < count_; ++i) {
      values[i] = at(index_, i) - (zero_points_ > 0 ? at(zero_point_, i % zero_points_) : 0);
    }
    return values;
  }

 private:
  size_t index_;
  size_t zero_point_;
  bool is_signed_;
  int64_t count_;
  int64_t zero_points_;
  ScratchArray<int32_t> values_;
};

Kernel integer_product(const Call& call) {
  const auto* conv = call.op->as<dfp::IntegerConv>();
  const dfp::Op op = conv != nullptr ? dfp::Op(conv->conv) : dfp::Op(dfp::MatMul());
  const dfp::Fact wide_x{{ElementType::kInt32, call.input(0).shape}};
  const dfp::Fact wide_weights{{ElementType::kInt32, call.input(1).shape}};
  const Kernel plain = make_kernel({&op, {&wide_x, &wide_weights}, call.outputs});
  Kernel kernel{.scratch_bytes = plain.scratch_bytes};
  const Centered x(call, dfp::IntegerOperands::kX, kernel);
  const Centered weights(call, dfp::IntegerOperands::kWeights, kernel);
  const int64_t count = call.output().element_count();
  const int64_t columns = call.output().dim(-1).number();
  kernel.run = [=](const Buffers& buffers) {
    run_on(plain, x.compute(buffers), weights.compute(buffers), buffers);
    const auto* bias = buffers.input<uint32_t>(dfp::IntegerOperands::kBias);
    for (int64_t i = 0; bias != nullptr && i < count; ++i) buffers.output<uint32_t>()[i] += bias[i % columns];
  };
  return kernel;
}

}  // namespace

std::vector<KernelEntry> narrow_product_kernels() {
  return {{"integer_conv", integer_product}, {"integer_matmul", integer_product}};
}

}  // namespace mxflow::runtime::reference
