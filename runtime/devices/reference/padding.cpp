// Padding and cropping. It keeps no table of indices, which for a long axis would outweigh the result.
#include "runtime/devices/reference/padding.h"

#include <algorithm>
#include <cstring>

#include "dfp-format/core/ops/movement.h"
#include "runtime/devices/reference/strided_loop.h"

namespace mxflow::runtime::reference {
namespace {

int64_t wrap_around(int64_t value, int64_t period) { return (value % period + period) % period; }

// The index in [0, size) whose element a copying mode puts at `index`.
int64_t fold_inside(dfp::PadMode mode, int64_t index, int64_t size) {
  if (mode == dfp::PadMode::kEdge || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
  if (mode == dfp::PadMode::kWrap) return wrap_around(index, size);
  const int64_t period = 2 * (size - 1);
  return std::min(wrap_around(index, period), wrap_around(-index, period));
}

class Padder {
 public:
  explicit Padder(const Call& call)
      : mode_(call.op->as<dfp::Pad>()->mode), element_bytes_(dfp::size_of(call.output().element)) {
    const dfp::Ints amounts = *dfp::Pad::amounts(call.operands());
    const dfp::Ints sizes = call.input(0).sizes();
    const dfp::Ints results = call.output().sizes();
    const dfp::Ints source_strides = dense_strides(sizes);
    const dfp::Ints target_strides = dense_strides(results);
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const int64_t before = amounts[axis];
      const int64_t first = std::max<int64_t>(-before, 0);
      const int64_t kept =
          std::max<int64_t>(sizes[axis] - first + std::min<int64_t>(amounts[sizes.size() + axis], 0), 0);
      axes_.push_back({std::clamp<int64_t>(before, 0, results[axis]), kept > 0 ? first : 0, kept, results[axis],
                       source_strides[axis] * element_bytes_, target_strides[axis] * element_bytes_});
      if (before != 0 || kept != sizes[axis] || kept != results[axis]) changed_axes_ = axis + 1;
    }
    total_bytes_ = call.output().byte_size();
  }

  void operator()(const Buffers& buffers) const {
    write(0, buffers.input<std::byte>(0), buffers.input<std::byte>(2), buffers.output<std::byte>(), total_bytes_);
  }

 private:
  // Results [before, before + kept) are the inputs from `first` on. The strides are in bytes.
  struct Axis {
    int64_t before;
    int64_t first;
    int64_t kept;
    int64_t size;
    int64_t source_stride;
    int64_t target_stride;
  };

  // Writes the `bytes` that the axes from `depth` on span. A null value stands for 0.
  void write(size_t depth, const std::byte* source, const std::byte* value, std::byte* target, int64_t bytes) const {
    if (depth == changed_axes_) {
      std::memcpy(target, source, bytes);
      return;
    }
    const Axis& axis = axes_[depth];
    const std::byte* kept = source + axis.first * axis.source_stride;
    std::byte* middle = target + axis.before * axis.target_stride;
    if (depth + 1 == changed_axes_) {
      std::memcpy(middle, kept, axis.kept * axis.target_stride);
    } else {
      for (int64_t i = 0; i < axis.kept; ++i) {
        write(depth + 1, kept + i * axis.source_stride, value, middle + i * axis.target_stride, axis.target_stride);
      }
    }
    write_border(axis, -axis.before, 0, value, middle);
    write_border(axis, axis.kept, axis.size - axis.before, value, middle);
  }

  // Writes indices [begin, end), counted from `middle`, where the kept ones already lie.
  void write_border(const Axis& axis, int64_t begin, int64_t end, const std::byte* value, std::byte* middle) const {
    const int64_t stride = axis.target_stride;
    if (mode_ != dfp::PadMode::kConstant) {
      for (int64_t i = begin; i < end; ++i) {
        std::memcpy(middle + i * stride, middle + fold_inside(mode_, i, axis.kept) * stride, stride);
      }
    } else if (value == nullptr) {
      std::memset(middle + begin * stride, 0, (end - begin) * stride);
    } else {
      for (int64_t at = begin * stride; at < end * stride; at += element_bytes_) {
        std::memcpy(middle + at, value, element_bytes_);
      }
    }
  }

  dfp::PadMode mode_;
  int64_t element_bytes_;
  int64_t total_bytes_;
  std::vector<Axis> axes_;
  size_t changed_axes_ = 0;  // The axes after these stay as they are.
};

}  // namespace

Kernel make_pad(const Call& call) { return {Padder(call)}; }

}  // namespace mxflow::runtime::reference
