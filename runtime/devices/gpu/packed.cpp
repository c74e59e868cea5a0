// Products with weights of 2, 4 or 8 bits, and gathering a matrix's columns.
#include "dfp-format/core/ops/packed.h"

#include <numeric>

#include "runtime/devices/gpu/libraries.h"

namespace mxflow::runtime::gpu {
namespace {

static_assert(kStripColumns == dfp::PackedMatrix::kStripColumns);

// Each row reads all the weights. For more rows, widening the matrix once moves fewer bytes.
constexpr int64_t kMostPackedRows = 16;

Packing packing_of(const Call& call) {
  const dfp::PackedMatrix* matrix = dfp::packed_matrix_of(*call.op);
  const dfp::TensorType type = matrix != nullptr ? matrix->type_of(call.operands()) : call.input(1);
  Packing packing{static_cast<int>(type.dim(0).number()), static_cast<int>(type.dim(1).number()), 32};
  if (matrix == nullptr) return packing;
  // Short runs keep all of a work-group busy, and long ones read fewer scales.
  const int64_t run = packing.depth * matrix->bits < 32 * kMostGroupItems ? 8 : 32;
  packing.bits = static_cast<int>(matrix->bits);
  packing.block_size = divisor_of(std::min(matrix->block_size, kMostElements));
  packing.run = static_cast<int>(std::gcd(matrix->block_size, run));
  packing.scale_kind = float_kind_of(call.input(dfp::PackedMatrix::kScales).element);
  if (call.has(dfp::PackedMatrix::kZeroPoints)) {
    packing.point_bytes = static_cast<int>(dfp::size_of(call.input(dfp::PackedMatrix::kZeroPoints).element));
  }
  if (matrix->codebook == dfp::Codebook::kIntegers) {
    packing.usual_point = static_cast<float>(matrix->usual_zero_point());
  } else {
    packing.has_codebook = 1;
    std::ranges::copy(dfp::values_of(matrix->codebook), packing.codebook);
  }
  return packing;
}

Launch with_matrix(Launch launch, const Call& call, const Packing& packing, const Target& target) {
  for (size_t index = 0; index < 3; ++index) {
    launch.add(call.has(1 + index) ? target.weights_argument(index) : Launch::Own());
  }
  return std::move(launch.value(packing));
}

}  // namespace

Made make_packed_matmul(std::span<const Call> calls, const Target& target) {
  const Call& call = calls[0];
  const Programs& programs = target.programs;
  const Packing packing = packing_of(call);
  if (packing.depth == 0) return std::nullopt;
  const int64_t rows = call.output().element_count() / packing.columns;
  const int64_t elements = int64_t{packing.depth} * packing.columns;
  StepList steps(call.output());
  steps.add_following(calls);
  if (rows <= kMostPackedRows || elements > kMostElements) {
    const int64_t groups = rows * divide_up(packing.columns, kStripColumns);
    Launch launch = with_matrix(programs.for_groups("packed_product", groups), call, packing, target);
    if (!steps.append_to(launch.input(0).output().number(rows), packing.columns)) return std::nullopt;
    return kernel_of("packed matmul", launch);
  }
  Sequence sequence;
  const Launch::Scratch wide = sequence.reserve(elements * sizeof(float));
  sequence.add(with_matrix(programs.for_items("unpack", elements), call, packing, target).add(wide));
  if (!add_product(sequence, {rows, packing.depth}, {packing.depth, packing.columns}, wide, steps, target)) {
    return std::nullopt;
  }
  std::string name = name_of_product("unpacked matmul", sequence, target);
  return kernel_of(std::move(name), std::move(sequence));
}

Made make_gather_columns(const Call& call, const Target& target) {
  const Packing packing = packing_of(call);
  Launch launch =
      with_matrix(target.programs.for_items("gather_columns", call.output().element_count()), call, packing, target);
  launch.input(0).output().number(call.input(0).element_count());
  RemoteKernel kernel =
      kernel_of("gather columns", launch.number(call.input(0).element == ElementType::kInt64 ? 1 : 0));
  check_indices(kernel, call, 0, packing.columns);
  return kernel;
}

}  // namespace mxflow::runtime::gpu
