// Looking up embeddings in the packed matrix of a product.
#include "runtime/devices/cpu/ops/operators.h"
#include "runtime/devices/reference/packed.h"

namespace mxflow::runtime::cpu {

std::optional<Kernel> make_gather_columns(const Call& call, const Target& target) {
  if (!target.has_packed_weights()) return std::nullopt;
  // Each element lies in a cache line of its own.
  constexpr double kElementCycles = 16;
  const std::optional<NarrowMatrix> narrow = target.narrow != nullptr ? std::optional(*target.narrow) : std::nullopt;
  const WeightShape shape = narrow ? WeightShape{narrow->depth, 1, narrow->columns} : target.weights->shape();
  const reference::ColumnIndices indices(call, shape.columns);
  const Tasks tasks(indices.count(), kElementCycles * static_cast<double>(call.output().element_count()),
                    target.threads);
  const auto run = [=, layout = PanelLayout(shape, target.kernels),
                    width = target.kernels.panel_width](const Buffers& buffers) {
    // A fault is thrown here, and not on another thread.
    for (int64_t position = 0; position < indices.count(); ++position) indices.at(buffers, position);
    tasks.run(buffers, [&](Range positions, int) {
      for (int64_t position = positions.begin; position < positions.end; ++position) {
        const int64_t column = indices.at(buffers, position);
        float* result = buffers.output<float>() + position * shape.depth;
        if (narrow) {
          read_column(*narrow, buffers.inputs[1], column, width, result);
        } else {
          layout.unpack_column(buffers.input<float>(1), column, result);
        }
      }
    });
  };
  return Kernel{.run = run, .name = "gather columns"};
}

}  // namespace mxflow::runtime::cpu
