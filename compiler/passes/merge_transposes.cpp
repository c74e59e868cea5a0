// Makes one transpose of two that have only reshapes between them, as where a picture is cut into patches or its
// channels are shuffled. The reshapes may split and join axes, so the one transpose works on the finest pieces of
// those.
#include <llvm/ADT/STLExtras.h>

#include <numeric>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriting.h"
#include "dfp-format/core/ops/movement.h"

namespace mxflow::passes {
namespace {

// A tensor's elements in their order are a loop nest over the source, with the outermost piece first.
struct Piece {
  int64_t size;
  int64_t stride;
};
using Pieces = std::vector<Piece>;

// Neighbours that are also neighbours in the source become one.
void append_piece(Pieces& pieces, Piece piece) {
  if (pieces.empty() || pieces.back().stride != piece.size * piece.stride) return pieces.push_back(piece);
  pieces.back() = {pieces.back().size * piece.size, piece.stride};
}

// Nothing if an axis of the transpose's input would end within a piece that it does not divide.
std::optional<Pieces> after_transpose(Pieces pieces, const Node& transpose) {
  const dfp::Ints sizes = transpose.input(0)->type().sizes();
  std::vector<Pieces> axes(sizes.size());
  auto piece = pieces.begin();
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    for (int64_t left = sizes[axis]; left > 1;) {
      const int64_t size = std::min(left, piece->size);
      if (left % size != 0 || piece->size % size != 0) return std::nullopt;
      left /= size;
      piece->size /= size;
      axes[axis].push_back({size, piece->stride * piece->size});
      if (piece->size == 1) ++piece;
    }
  }
  Pieces result;
  for (const int64_t axis : transpose.as<dfp::Transpose>()->order(std::ssize(sizes))) {
    for (const Piece& part : axes[axis]) append_piece(result, part);
  }
  return result;
}

// The transpose that only this one reads, through views.
const Node* earlier_transpose(const Node& transpose) {
  for (const Node* node = transpose.input(0)->producer(); node != nullptr; node = node->input(0)->producer()) {
    if (next_in_chain(*node) == nullptr) return nullptr;
    if (node->as<dfp::Transpose>()) return node;
    if (!node->op().signature().is_view) return nullptr;
  }
  return nullptr;
}

// The GPUs' kernels take no more.
constexpr size_t kMostAxes = 6;

void merge_with_earlier(Graph& graph, Node& second) {
  const Node* first = second.as<dfp::Transpose>() ? earlier_transpose(second) : nullptr;
  if (first == nullptr || !first->input(0)->type().is_static() || !second.input(0)->type().is_static()) return;
  const int64_t elements = first->input(0)->type().element_count();
  if (elements < 2 || elements != second.input(0)->type().element_count()) return;
  const std::optional<Pieces> pieces = after_transpose(*after_transpose({{elements, 1}}, *first), second);
  if (!pieces || pieces->size() > kMostAxes) return;

  dfp::Ints sizes(pieces->size());
  dfp::Ints permutation;
  for (const Piece& piece : *pieces) {
    permutation.push_back(llvm::count_if(*pieces, [&](const Piece& other) { return other.stride > piece.stride; }));
    sizes[permutation.back()] = piece.size;
  }
  Builder builder(graph, second);
  Value* x = first->input(0);
  if (pieces->size() > 1) {
    x = builder.transpose(builder.reshape(x, sizes), permutation);
    x->producer()->absorb_origins(*first);
  }
  replace(second, builder.reshape(x, second.output()->type().sizes()));
}

}  // namespace

void merge_transposes(Graph& graph) {
  ir::walk(graph.body(), [&](Node& node) { merge_with_earlier(graph, node); });
}

}  // namespace mxflow::passes
