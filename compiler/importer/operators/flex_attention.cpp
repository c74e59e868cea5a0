// Importing FlexAttention, whose subgraphs change the scores before and after the softmax.
#include "compiler/importer/control_flow.h"
#include "compiler/importer/data_type.h"
#include "compiler/importer/half_precision.h"
#include "compiler/importer/operators/attention.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/number_kinds.h"
#include "compiler/ir/decomposition.h"

namespace mxflow::importer {
namespace {

Value* modified(NodeContext& node, std::string_view name, Value* x) {
  const std::optional<Subgraph> graph = node.find<Subgraph>(name);
  if (!graph) return x;
  if (graph->input_count != 1 || graph->output_shapes.size() != 1)
    invalid("its {} must have one input and one output", name);
  Value* y = tensors_in(graph->read(node.region(), Items{{x}}))[0];
  require_same_element(x, y);
  return with_shape_of(node, y, x, fmt::format("the output of {}", name));
}

}  // namespace

void import_flex_attention(NodeContext& node) {
  const Sizes sizes(node);
  const ElementType type = working_type({node.input(0), node.input(1), node.input(2)});
  const std::optional<int64_t> named = node.find<int64_t>("softmax_precision");
  const ElementType precision = named ? element_type(*named) : type;
  if (!dfp::is_float(precision)) invalid("softmax_precision must be a floating type, not {}", name_of(precision));
  const Sized q = sizes.require_rank(node.cast(node.input(0), type), "Q", 4);
  const Sized k = sizes.require(node.cast(node.input(1), type), "K", {q[0], {}, {}, q[3]});
  const Sized v = sizes.require(node.cast(node.input(2), type), "V", {k[0], k[1], k[2], {}});
  dfp::Attention op = scaled_by(node.find<float>("scale"));
  op.heads_outer = true;
  const ir::Values operands{swap_heads(node, q).value, k.value, v.value};
  Value* y = node.add(op, operands);  // Its rule checks the operands either way.
  if (precision != type || node.find<Subgraph>("score_mod") || node.find<Subgraph>("prob_mod")) {
    const auto add = [&](dfp::Op step, const ir::Values& inputs) { return node.add(std::move(step), inputs); };
    const auto weigh = [&](Value* scores) {
      scores =
          sizes.reshape(precision != type ? cast_and_round(node, scores, precision) : scores, {q[0], q[1], q[2], k[2]});
      Value* weights = node.add(dfp::Softmax{}, {modified(node, "score_mod", scores)});
      return node.cast(modified(node, "prob_mod", weights), type);
    };
    y = ir::spell_out(op, operands, node.graph(), add, weigh).result;
  }
  set_narrowed_output(node, node.transpose(sizes.reshape(y, {q[0], q[2], q[1], v[3]}), {0, 2, 1, 3}));
}

}  // namespace mxflow::importer
