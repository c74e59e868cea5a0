// Importing the operators that find, read or write the elements at places that data or their own indices name.
#include "dfp-format/core/ops/indexing.h"
#include "compiler/importer/data_type.h"
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/checks.h"
#include "dfp-format/core/ops/shape.h"

namespace mxflow::importer {
namespace {

void import_gather_elements(NodeContext& node) {
  node.set_output(node.add(dfp::GatherElements{node.integer("axis", 0)}, {node.input(0), node.input(1)}));
}

void import_gather_nd(NodeContext& node) {
  const dfp::GatherNd gather{node.opset() >= 12 ? node.integer("batch_dims", 0) : 0};
  node.set_output(node.add(gather, {node.input(0), node.input(1)}));
}

dfp::Update update_of(NodeContext& node) {
  if (node.opset() < 16) return dfp::Update::kReplace;
  // The last two belong to opset 18, but PyTorch exports them in 16 too.
  return static_cast<dfp::Update>(node.choice("reduction", std::array{"none", "add", "mul", "max", "min"}));
}

void scatter(NodeContext& node, dfp::Op op) {
  node.set_output(node.add(std::move(op), {node.input(0), node.input(1), node.input(2)}));
}

void import_scatter(NodeContext& node) { scatter(node, dfp::ScatterElements{node.integer("axis", 0)}); }

void import_scatter_elements(NodeContext& node) {
  scatter(node, dfp::ScatterElements{node.integer("axis", 0), update_of(node)});
}

void import_scatter_nd(NodeContext& node) { scatter(node, dfp::ScatterNd{.update = update_of(node)}); }

// `size`, provided that `list` has one entry for each of `batch`. A list of one must not be broadcast.
Value* provided_one_each(NodeContext& node, Value* size, Value* list, Value* batch, std::string_view role) {
  return provided(node, size, node.equal(node.shape(list), batch),
                  fmt::format("{} must be one for each of the batch", role));
}

void import_tensor_scatter(NodeContext& node) {
  Value* cache = node.input(0);
  const int64_t rank = NodeContext::rank_of(cache);
  Value* update = with_rank(node, node.input(1), rank, "the update");
  const int64_t axis = dfp::normalize_axis(node.integer("axis", -2), rank);
  if (axis == 0) invalid("the axis must not be the batch's");
  const bool is_circular = node.choice("mode", std::array{"linear", "circular"}) == 1;
  Value* steps = node.size(update, axis);
  Value* starts = node.index(0);
  if (node.optional_input(2) != nullptr) {
    starts = with_rank(node, node.input(2), 1, "the write indices");
    steps = provided_one_each(node, steps, starts, node.size(update, 0), "the write indices");
    if (!is_circular) {
      starts = provided(node, starts, node.less_or_equal(node.index(0), starts), "a write index is negative");
    }
    for (int64_t later = 0; later < axis; ++later) starts = node.unsqueeze(starts, {-1});
  }
  Value* places = node.plus(starts, node.iota(steps));
  if (is_circular) places = node.binary(dfp::BinaryFunction::kModulo, places, node.size(cache, axis));
  places = node.unsqueeze(node.expand(places, node.shape(update, 0, axis + 1)), {-1});
  node.set_output(node.add(dfp::ScatterNd{.batch_axes = axis}, {cache, places, update}));
}

// One row for each true element.
Value* coordinates(NodeContext& node, Value* mask) {
  const ir::Node* found = node.node(dfp::Find{}, {mask});
  return node.slice(found->output(0), 0, node.ints({0}), found->output(1));
}

void import_non_zero(NodeContext& node) {
  node.set_output(node.transpose(coordinates(node, node.cast(node.input(0), ElementType::kBool)), {1, 0}));
}

void import_compress(NodeContext& node) {
  const std::optional<int64_t> axis = node.find<int64_t>("axis");
  Value* x = axis ? node.input(0) : node.reshape(node.input(0), {-1});
  Value* kept = coordinates(node, with_rank(node, as_list(node, node.input(1)), 1, "the condition"));
  node.set_output(node.gather(x, node.squeeze(kept, {1}), axis.value_or(0)));
}

void import_one_hot(NodeContext& node) {
  const ElementType index_type = node.input(0)->type().element;
  Value* indices = node.cast(node.input(0), ElementType::kInt64);
  Value* depth = node.cast(as_scalar(node, node.input(1), "the depth"), ElementType::kInt64);
  depth = provided(node, depth, node.less_or_equal(node.index(0), depth), "the depth is negative");
  if (node.opset() >= 11 && (dfp::is_float(index_type) || dfp::is_signed_integer(index_type))) {
    indices = node.select(node.less(indices, node.index(0)), node.plus(indices, depth), indices);
  }
  const int64_t axis = node.integer("axis", -1);
  if (axis < -dfp::kMaxRank || axis >= dfp::kMaxRank) invalid("axis {} is out of range", axis);
  indices = node.unsqueeze(indices, {axis});

  // The classes lie along `axis` once they have as many axes after them as the indices have.
  Value* after = axis < 0 ? node.ints(dfp::first_axes(-axis - 1))
                          : node.minus(node.axes_from(indices, axis + 1), node.index(axis + 1));
  Value* classes = node.add(dfp::Unsqueeze{}, {node.iota(depth), node.plus(after, node.index(1))});
  Value* values = node.reshape(node.input(2), {2});
  node.set_output(node.select(node.equal(indices, classes), node.gather(values, node.index(1)),
                              node.gather(values, node.index(0))));
}

// For each place in x's last two axes, which diagonal it lies on: its column less its row.
Value* diagonals(NodeContext& node, Value* x) {
  if (x->type().has_rank() && x->type().rank() < 2) invalid("needs a rank of 2 or more, not {}", to_string(x->type()));
  return node.minus(node.iota(node.size(x, -1)), node.unsqueeze(node.iota(node.size(x, -2)), {1}));
}

void import_trilu(NodeContext& node) {
  Value* x = node.input(0);
  Value* k = node.optional_input(1);
  k = k != nullptr ? as_scalar(node, k, "k") : node.index(0);
  Value* diagonal = diagonals(node, x);
  Value* is_kept = node.flag("upper", true) ? node.less_or_equal(k, diagonal) : node.less_or_equal(diagonal, k);
  node.set_output(node.select(is_kept, x, node.like(x, 0)));
}

void import_eye_like(NodeContext& node) {
  Value* x = with_rank(node, node.input(0), 2, "the input");
  const std::optional<int64_t> type = node.find<int64_t>("dtype");
  Value* is_one = node.equal(diagonals(node, x), node.index(node.integer("k", 0)));
  node.set_output(node.cast(is_one, type ? element_type(*type) : x->type().element));
}

void import_reverse_sequence(NodeContext& node) {
  Value* x = node.input(0);
  const int64_t batch_axis = node.flag("batch_axis", true) ? 1 : 0;
  const int64_t time_axis = node.flag("time_axis", false) ? 1 : 0;
  if (batch_axis == time_axis) invalid("the batch and time axes are both {}", time_axis);
  if (x->type().has_rank() && x->type().rank() < 2) invalid("needs a rank of 2 or more, not {}", to_string(x->type()));
  Value* batch = node.size(x, batch_axis);
  Value* steps = node.size(x, time_axis);
  Value* lengths = with_rank(node, node.input(1), 1, "the lengths");
  batch = provided_one_each(node, batch, lengths, batch, "the lengths");
  Value* fits = node.binary(dfp::BinaryFunction::kAnd, node.less_or_equal(node.index(0), lengths),
                            node.less_or_equal(lengths, steps));
  lengths = provided(node, lengths, fits, "a length is negative or beyond the time axis");

  // Each of these broadcasts to [x's first two axes, 1].
  lengths = node.unsqueeze(lengths, {time_axis, 2});
  Value* sequence = node.unsqueeze(node.iota(batch), {time_axis, 2});
  Value* time = node.unsqueeze(node.iota(steps), {batch_axis, 2});
  time = node.select(node.less(time, lengths), node.minus(node.minus(lengths, node.index(1)), time), time);
  std::array<Value*, 2> places{};
  places[time_axis] = time;
  places[batch_axis] = node.expand(sequence, node.shape(time));
  node.set_output(node.add(dfp::GatherNd{}, {x, node.concat(places, 2)}));
}

void import_bit_cast(NodeContext& node) {
  node.set_output(node.add(dfp::BitCast{element_type(node.require<int64_t>("to"))}, {node.input(0)}));
}

}  // namespace

OnnxOperators indexing_operators() {
  return {
      {"BitCast", import_bit_cast, 26},      {"Compress", import_compress, 9},
      {"EyeLike", import_eye_like, 9},       {"GatherElements", import_gather_elements, 11},
      {"GatherND", import_gather_nd, 11},    {"NonZero", import_non_zero, 9},
      {"OneHot", import_one_hot, 9},         {"ReverseSequence", import_reverse_sequence, 10},
      {"Scatter", import_scatter, 9},        {"ScatterElements", import_scatter_elements, 11},
      {"ScatterND", import_scatter_nd, 11},  {"TensorScatter", import_tensor_scatter, 24, "A cache of open rank"},
      {"Trilu", import_trilu, 14},           {"com.microsoft.GatherND", import_gather_nd},
      {"com.microsoft.Trilu", import_trilu},
  };
}

}  // namespace mxflow::importer
