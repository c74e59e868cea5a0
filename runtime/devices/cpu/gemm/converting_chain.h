// Element-wise steps that start from integers or end in them, applied to a block while it is in cache.
#pragma once

#include <variant>

#include "runtime/devices/cpu/gemm/target.h"

namespace mxflow::runtime::cpu {

// The result is seen as a matrix. As many steps as a Conversion holds are one pass, and each other step is one more.
class ConvertingChain {
 public:
  // The calls are an integer product and a cast to float32, or a `dequantize`, or neither; then steps, among which an
  // addition may follow the `dequantize` of its other operand; and then perhaps a `quantize`. Nothing for any others.
  static std::optional<ConvertingChain> match(std::span<const Call> calls, int64_t columns, const Target& target);

  // `work` has a row of `stride` elements for each of the block's. It holds the product's sums, if there is one.
  void run(const Buffers& buffers, Range rows, Range columns, void* work, int64_t stride) const;

 private:
  // Each number is an index into Buffers::inputs.
  struct Format {
    size_t scale = 0;
    std::optional<size_t> zero_point;
    bool is_signed = false;

    ByteFormat in(const Buffers& buffers) const;
  };
  struct Operand {
    Conversion::Kind kind = Conversion::Kind::kNone;
    std::optional<size_t> data;  // Absent for the work area.
    Format format;
  };
  struct Pass {
    enum class Stage { kSource, kScale, kBias, kSnap, kAddend, kClamp, kResult };
    Stage last = Stage::kSource;
    Operand source;
    std::optional<ElementwiseStep> scale;
    std::optional<size_t> bias;
    std::optional<dfp::Unary> snap;
    Operand addend;
    Clamp clamp;
    std::optional<Format> result;
  };

  ConvertingChain(int64_t columns, const Target& target)
      : kernels_(&target.kernels), convert_(target.integer_kernels.convert), columns_(columns) {}

  static std::optional<Format> format_of(const Call& call, size_t first_input);
  // The last pass, if it has not got as far as `stage`, which it then has.
  Pass* continue_pass(Pass::Stage stage);
  Pass& pass_for(Pass::Stage stage);
  bool add_step(const Call& call, size_t position, size_t first_input);
  void run_pass(const Pass& pass, const Buffers& buffers, int64_t row, int64_t column, Conversion& block) const;

  const Kernels* kernels_;
  void (*convert_)(const Conversion&);
  int64_t columns_;
  std::optional<size_t> floats_;  // The input that it starts from, if that holds floats.
  bool gives_bytes_ = false;
  bool divides_ = false;  // A lone `quantize` rounds exactly as the reference does.
  std::vector<std::variant<Pass, ElementwiseStep>> passes_;
};

}  // namespace mxflow::runtime::cpu
