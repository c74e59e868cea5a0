// Reference kernels of the operators on packed matrices.
#include "runtime/devices/reference/packed.h"

#include <array>

#include "dfp-format/core/ops/packed.h"
#include "runtime/devices/reference/families.h"
#include "runtime/devices/reference/reference.h"
#include "runtime/devices/reference/scratch.h"

namespace mxflow::runtime::reference {
namespace {

// The elements of a call's matrix, packed or not.
class MatrixElements {
 public:
  explicit MatrixElements(const Call& call) {
    if (const dfp::PackedMatrix* matrix = dfp::packed_matrix_of(*call.op)) packed_ = *matrix;
    const dfp::TensorType type = packed_ ? packed_->type_of(call.operands()) : call.input(1);
    depth = type.dim(0).number();
    columns = type.dim(1).number();
    has_half_scales_ = packed_ && call.input(Index::kScales).element == ElementType::kFloat16;
    has_byte_points_ = call.has(Index::kZeroPoints) && call.input(Index::kZeroPoints).element == ElementType::kUint8;
  }

  float at(const Buffers& buffers, int64_t row, int64_t column) const {
    if (!packed_) return buffers.input<float>(1)[row * columns + column];
    const int byte = buffers.input<uint8_t>(Index::kWeights)[packed_->byte_of(row, column, depth)];
    const int level = byte >> packed_->shift_of(column) & ((1 << packed_->bits) - 1);
    const int64_t block = row / packed_->block_size * columns + column;
    const float scale =
        has_half_scales_ ? static_cast<float>(static_cast<double>(buffers.input<dfp::Float16>(Index::kScales)[block]))
                         : buffers.input<float>(Index::kScales)[block];
    if (packed_->codebook != dfp::Codebook::kIntegers) return dfp::values_of(packed_->codebook)[level] * scale;
    const auto* points = buffers.input<float>(Index::kZeroPoints);
    const float point = has_byte_points_    ? static_cast<float>(buffers.input<uint8_t>(Index::kZeroPoints)[block])
                        : points != nullptr ? points[block]
                                            : static_cast<float>(packed_->usual_zero_point());
    return (static_cast<float>(level) - point) * scale;
  }

  int64_t depth;
  int64_t columns;

 private:
  using Index = dfp::PackedMatrix;

  std::optional<dfp::PackedMatrix> packed_;
  bool has_half_scales_;
  bool has_byte_points_;
};

Kernel packed_matmul(const Call& call) {
  const MatrixElements matrix(call);
  const dfp::Op op = dfp::MatMul();
  const dfp::Fact wide{{ElementType::kFloat32, dfp::Dims{matrix.depth, matrix.columns}}};
  const Kernel plain = make_kernel({&op, {call.inputs[0], &wide}, call.outputs});
  Kernel kernel{.scratch_bytes = plain.scratch_bytes};
  const ScratchArray<float> weight_array(kernel, matrix.depth * matrix.columns);
  kernel.run = [=](Buffers buffers) {
    float* weights = weight_array.in(buffers);
    const std::array<const void*, 2> inputs{buffers.inputs[0], weights};
    for (int64_t row = 0; row < matrix.depth; ++row) {
      for (int64_t column = 0; column < matrix.columns; ++column) *weights++ = matrix.at(buffers, row, column);
    }
    buffers.inputs = inputs;
    plain.run(buffers);
  };
  return kernel;
}

Kernel gather_columns(const Call& call) {
  const MatrixElements matrix(call);
  return {[matrix, indices = ColumnIndices(call, matrix.columns)](const Buffers& buffers) {
    auto* result = buffers.output<float>();
    for (int64_t position = 0; position < indices.count(); ++position) {
      const int64_t column = indices.at(buffers, position);
      for (int64_t row = 0; row < matrix.depth; ++row) *result++ = matrix.at(buffers, row, column);
    }
  }};
}

}  // namespace

std::vector<KernelEntry> packed_kernels() {
  return {{"packed_matmul", packed_matmul}, {"gather_columns", gather_columns}, {"packed_gather", gather_columns}};
}

}  // namespace mxflow::runtime::reference
