// Strided copies in blocks, on all threads.
#include <cstring>

#include "runtime/devices/cpu/block_loop.h"
#include "runtime/devices/cpu/operators.h"
#include "runtime/devices/reference/moves.h"

namespace mxflow::runtime::cpu {
namespace {

struct BlockedMove {
  reference::Move move;
  BlockLoop loop;
};

void copy_block(const float* source, float* target, BlockLoop::Axis rows, BlockLoop::Axis columns) {
  constexpr int64_t kShortRun = 8;
  if (columns.strides[0] == 1 && columns.strides[1] == 1 && columns.size >= kShortRun) {
    for (int64_t row = 0; row < rows.size; ++row) {
      std::memcpy(target + row * rows.strides[1], source + row * rows.strides[0], columns.size * sizeof(float));
    }
    return;
  }
  if (columns.size < kShortRun && rows.size > columns.size) std::swap(rows, columns);
  for (int64_t row = 0; row < rows.size; ++row) {
    const float* from = source + row * rows.strides[0];
    float* to = target + row * rows.strides[1];
#pragma GCC unroll 4
    for (int64_t i = 0; i < columns.size; ++i) to[i * columns.strides[1]] = from[i * columns.strides[0]];
  }
}

std::optional<Kernel> make_moves(std::vector<reference::Move> copies, const Call& call, const Target& target) {
  if (call.output().element != ElementType::kFloat32 || copies.empty()) return std::nullopt;
  std::vector<BlockedMove> moves;
  for (reference::Move& move : copies) {
    BlockLoop loop(move.copy.loop());
    moves.push_back({std::move(move), std::move(loop)});
  }
  double elements = 0;
  for (const dfp::Fact* output : call.outputs) elements += static_cast<double>(output->type.element_count());
  const int64_t tasks = task_count(elements / 2, target.threads);

  // Each task takes the same share of every move, so the parts of a concatenated row are written by one thread.
  auto run = [tasks, moves = std::move(moves)](const Buffers& buffers) {
    buffers.pool->for_each(tasks, [&](int64_t task, int) {
      for (const auto& [move, loop] : moves) {
        const Range blocks = part_of(loop.count(), tasks, task);
        for (int64_t index = blocks.begin; index < blocks.end; ++index) {
          const BlockLoop::Part part = loop.part(index);
          copy_block(buffers.input<float>(move.input) + move.copy.source_first() + part.offsets[0],
                     buffers.output<float>(move.output) + move.copy.destination_first() + part.offsets[1], part.rows,
                     part.columns);
        }
      }
    });
  };
  return Kernel{.run = std::move(run), .name = std::string(call.op->name())};
}

}  // namespace

std::optional<Kernel> make_copy(const Call& call, const Target& target) {
  return make_moves(reference::moves_of(call), call, target);
}

std::optional<Kernel> make_gather(const Call& call, const Target& target) {
  return make_moves(reference::gather_moves(call), call, target);
}

}  // namespace mxflow::runtime::cpu
