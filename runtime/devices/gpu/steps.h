// Turning element-wise calls into the steps that kernels apply in registers.
#pragma once

#include "runtime/devices/gpu/launch.h"

namespace mxflow::runtime::gpu {

// The steps for a result of one shape.
class StepList {
 public:
  enum class Functions { kUsual, kAny };

  explicit StepList(const dfp::TensorType& result, Functions functions = Functions::kUsual)
      : sizes_(result.sizes()), functions_(functions) {}

  // `input` is the operand's index among all of the kernel's. It must broadcast to the result.
  void load(const dfp::Fact& operand, size_t input) { add_operand({.function = kLoad}, operand, input); }
  void add_bias(const dfp::Fact& operand, size_t input);
  void add_scale(const dfp::Fact& operand, size_t input);
  // A unary or a binary, which works on its input `position`. Its inputs start at `first_input`.
  void add_call(const Call& call, size_t position, size_t first_input);
  // All calls but the first, which must be a plain chain.
  void add_following(std::span<const Call> calls);

  // The inputs of the first steps, as far as those are an Epilogue's.
  struct Leading {
    std::optional<size_t> bias;
    std::optional<size_t> addend;
    bool has_relu = false;
  };
  // Removes those steps, for a result with that many columns.
  Leading take_leading(int64_t columns);

  bool is_empty() const { return steps_.empty(); }
  int64_t elements() const { return dfp::element_count(sizes_); }
  // The most columns that the result can be seen to have.
  int64_t widest_columns() const;
  // Adds a kernel's last arguments, for a result with that many columns. False if it cannot take the steps.
  [[nodiscard]] bool append_to(Launch& launch, int64_t columns) const;

 private:
  struct Operand {
    size_t input;
    dfp::Ints strides;
  };
  void add_operand(ElementStep step, const dfp::Fact& operand, size_t input);
  bool can_merge(size_t outer_axis, size_t inner_axis) const;

  dfp::Ints sizes_;
  Functions functions_;
  bool is_possible_ = true;
  std::vector<ElementStep> steps_;
  std::vector<Operand> operands_;
};

}  // namespace mxflow::runtime::gpu
