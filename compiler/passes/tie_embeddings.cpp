// Where a product's matrix is the transpose of a table of embeddings, looks those up in the matrix, so that the weights
// are stored and held once.
#include <cstring>
#include <map>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriting.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/packed.h"

namespace mxflow::passes {
namespace {

// A smaller table is read faster by rows, and saves nothing worth having.
constexpr int64_t kLeastTiedElements = 1 << 12;

bool is_large_matrix(const Value* value) {
  const TensorType& type = value->type();
  return value->constant() != nullptr && type.rank() == 2 && type.element_count() >= kLeastTiedElements &&
         (type.element == ElementType::kFloat32 || dfp::is_half(type.element));
}

template <class Bits>
bool is_transpose_of(const Tensor& matrix, const Tensor& table) {
  constexpr int64_t kBandRows = 32;  // Of the table, whose lines then stay in the cache.
  const int64_t rows = table.shape()[0];
  const int64_t columns = table.shape()[1];
  for (int64_t band = 0; band < rows; band += kBandRows) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = band; row < std::min(rows, band + kBandRows); ++row) {
        if (std::memcmp(&table.bytes()[(row * columns + column) * sizeof(Bits)],
                        &matrix.bytes()[(column * rows + row) * sizeof(Bits)], sizeof(Bits)) != 0) {
          dfp::count_work((row + 1) * columns);
          return false;
        }
      }
    }
  }
  return true;
}

}  // namespace

void tie_embeddings(Graph& graph) {
  // By their element type, and the shape of their transpose.
  std::multimap<std::pair<ElementType, Ints>, Value*> matrices;
  ir::walk(graph.body(), [&](Node& node) {
    if (!node.as<dfp::MatMul>() || node.output()->type().element != ElementType::kFloat32) return;
    Value* matrix = made_by<dfp::Cast>(node.input(1)) != nullptr ? node.input(1)->producer()->input(0) : node.input(1);
    if (!is_large_matrix(matrix)) return;
    const Ints sizes = matrix->type().sizes();
    matrices.emplace(std::pair(matrix->type().element, Ints{sizes[1], sizes[0]}), matrix);
  });
  ir::walk(graph.body(), [&](Node& node) {
    Value* table = node.input(0);
    const auto* gather = node.as<dfp::Gather>();
    if (gather == nullptr || !is_large_matrix(table) || dfp::normalize_axis(gather->axis, 2) != 0) return;
    const ElementType type = table->type().element;
    const auto [first, end] = matrices.equal_range({type, table->type().sizes()});
    const auto tied = std::find_if(first, end, [&](const auto& entry) {
      const auto is_transpose = dfp::is_half(type) ? is_transpose_of<uint16_t> : is_transpose_of<uint32_t>;
      return is_transpose(*entry.second->constant(), *table->constant());
    });
    if (tied == end) return;
    Builder builder(graph, node);
    Value* wide = builder.cast(tied->second, ElementType::kFloat32);
    replace(node, builder.cast(builder.add(dfp::GatherColumns{}, {node.input(1), wide}), type));
  });
}

}  // namespace mxflow::passes
