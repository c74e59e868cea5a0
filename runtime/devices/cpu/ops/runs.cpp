// Gathers and scatters whose indices are known when a frame is planned, as lists of runs to copy.
#include <cstring>

#include "dfp-format/core/ops/indexing.h"
#include "dfp-format/core/ops/movement.h"
#include "runtime/devices/cpu/ops/operators.h"
#include "runtime/devices/reference/strided_loop.h"

namespace mxflow::runtime::cpu {
namespace {

// Blocks that lie one after another on one side, and anywhere on the other. Neighbours there make one run.
class Runs {
 public:
  void add(int64_t place, int64_t count) {
    if (!runs_.empty() && runs_.back().end == place) {
      runs_.back().end += count;
    } else {
      runs_.push_back({place, place + count});
    }
  }

  // Calls `copy(place, position, count)`, where the position is on the dense side.
  template <class Copy>
  void for_each(const Copy& copy) const {
    int64_t position = 0;
    for (const Range& run : runs_) {
      copy(run.begin, position, run.size());
      position += run.size();
    }
  }

 private:
  std::vector<Range> runs_;
};

void copy_floats(const float* source, int64_t count, float* target) {
  if (count == 1) {
    *target = *source;
  } else {
    std::memcpy(target, source, count * sizeof(float));
  }
}

// An index out of range is left to the reference kernel, which reports it.
std::optional<int64_t> place_of(int64_t index, int64_t size) {
  if (index < -size || index >= size) return std::nullopt;
  return index < 0 ? index + size : index;
}

bool has_known_indices(const Call& call) {
  return call.input(0).element == ElementType::kFloat32 && call.inputs[1]->value && call.input(1).element_count() > 0 &&
         call.input(0).element_count() > 0;
}

}  // namespace

std::optional<Kernel> make_gather_runs(const Call& call) {
  if (!has_known_indices(call)) return std::nullopt;
  const dfp::Ints sizes = call.input(0).sizes();
  const int64_t axis = dfp::normalize_axis(call.op->as<dfp::Gather>()->axis, std::ssize(sizes));
  const int64_t block = dfp::element_count(std::span(sizes).subspan(axis + 1));
  Runs runs;
  for (const int64_t index : dfp::to_ints(call.inputs[1]->value->view())) {
    const std::optional<int64_t> place = place_of(index, sizes[axis]);
    if (!place) return std::nullopt;
    runs.add(*place * block, block);
  }
  const auto run = [runs = std::move(runs), outer = dfp::element_count(std::span(sizes).first(axis)),
                    from = sizes[axis] * block, to = call.input(1).element_count() * block](const Buffers& buffers) {
    for (int64_t slab = 0; slab < outer; ++slab) {
      runs.for_each([&](int64_t place, int64_t position, int64_t count) {
        copy_floats(buffers.input<float>(0) + slab * from + place, count,
                    buffers.output<float>() + slab * to + position);
      });
    }
  };
  return Kernel{.run = run, .name = "gather"};
}

// This is how PyTorch writes an assignment to a slice.
std::optional<Kernel> make_scatter(const Call& call, const Target& /*target*/) {
  const dfp::ScatterNd& op = *call.op->as<dfp::ScatterNd>();
  if (!has_known_indices(call) || op.batch_axes != 0 || op.update != dfp::Update::kReplace) return std::nullopt;
  const dfp::Ints sizes = call.input(0).sizes();
  const dfp::Ints strides = reference::dense_strides(sizes);
  const dfp::Ints indices = dfp::to_ints(call.inputs[1]->value->view());
  const int64_t axes = call.input(1).dim(-1).number();
  Runs runs;
  for (size_t row = 0; row < indices.size(); row += axes) {
    int64_t offset = 0;
    for (int64_t axis = 0; axis < axes; ++axis) {
      const std::optional<int64_t> place = place_of(indices[row + axis], sizes[axis]);
      if (!place) return std::nullopt;
      offset += *place * strides[axis];
    }
    runs.add(offset, strides[axes - 1]);
  }
  const auto run = [runs = std::move(runs), elements = call.output().element_count()](const Buffers& buffers) {
    copy_floats(buffers.input<float>(0), elements, buffers.output<float>());
    runs.for_each([&](int64_t place, int64_t position, int64_t count) {
      copy_floats(buffers.input<float>(2) + position, count, buffers.output<float>() + place);
    });
  };
  return Kernel{.run = run, .name = "scatter"};
}

}  // namespace mxflow::runtime::cpu
