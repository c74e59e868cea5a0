// Importing ONNX Runtime's operators on runs of tokens and characters.
#include <cmath>

#include "compiler/importer/control_flow.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/number_kinds.h"
#include "compiler/importer/operators/sizes.h"
#include "dfp-format/core/ops/indexing.h"
#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/ordering.h"

namespace mxflow::importer {
namespace {

// [count, length]: the places of the runs that start at 0, 1, and so on.
Value* places_of_runs(ir::Builder& builder, Value* count, Value* length) {
  Value* starts = builder.unsqueeze(builder.iota(count), {1});
  return builder.plus(starts, builder.iota(length));
}

// Where the first of a list of bools is true, or else its length, as a list of one.
Value* first_true(ir::Builder& builder, Value* list) {
  Value* ended = builder.concat({builder.cast(list, ElementType::kInt64), builder.ints({1})});
  return builder.add(dfp::TopIndices{0}, {ended, builder.index(1)});
}

int64_t ngram_size(std::string_view name, int64_t size) {
  if (size < 1 || size > dfp::kMaxElements) invalid("{} is {}, which is out of range", name, size);
  return size;
}

// A token is banned if it once followed the tokens that now stand last.
void import_ngram_repeat_block(NodeContext& node) {
  const Sizes sizes(node);
  const int64_t prefix = ngram_size("ngram_size", node.require<int64_t>("ngram_size")) - 1;
  const Sized tokens = sizes.require_rank(as_integer(node.input(0)), "input_ids", 2);
  Value* scores = sizes.require(as_float(node.input(1)), "scores", {tokens[0], {}}).value;
  Value* followers = node.slice(tokens.value, 1, prefix, ir::kToTheEnd);
  Value* count = node.size(followers, 1);
  Value* last = node.slice(tokens.value, 1, count, node.ints({ir::kToTheEnd}));
  Value* earlier = node.gather(tokens.value, places_of_runs(node, count, node.size(last, 1)), 1);
  Value* repeats = node.reduce(dfp::ReduceFunction::kMinimum, node.equal(earlier, node.unsqueeze(last, {1})), {2});
  Value* banned = node.select(repeats, followers, node.like(followers, 0));
  banned = provided(node, banned, node.less_or_equal(node.like(banned, 0), banned), "a token is negative");
  Value* ceilings = node.select(repeats, node.like(scores, -INFINITY), node.like(scores, INFINITY));
  node.set_output(node.add(dfp::ScatterElements{1, dfp::Update::kMinimum}, {scores, banned, ceilings}));
}

// The predicted tokens, as far as they copy the source from `start` on, and one more.
Value* accepted_tokens(NodeContext& node, Value* source, Value* start, Value* predicted) {
  Value* copied = node.slice(predicted, 0, 0, -1);
  Value* fits =
      node.concat({node.less_or_equal(node.index(0), start), node.less_or_equal(start, node.shape(source)),
                   node.equal(node.plus(node.shape(predicted), start), node.plus(node.shape(source), node.index(1)))});
  start = provided(node, start, fits, "pred_tokens must be one longer than src_tokens from prev_suffix_match_idx on");
  Value* differs = node.logical_not(node.equal(copied, node.slice(source, 0, start, node.ints({ir::kToTheEnd}))));
  return node.slice(predicted, 0, node.ints({0}), node.plus(first_true(node, differs), node.index(1)));
}

// Seeks ever longer ends of the tokens in the source. Gives where the longest that occurs ends there, or -1 if it
// occurs twice. One that first occurs at the source's end stops the search.
Value* end_of_suffix(NodeContext& node, Value* source, Value* tokens) {
  const int64_t shortest = ngram_size("min_ngram_size", node.integer("min_ngram_size", 1));
  const int64_t longest = ngram_size("max_ngram_size", node.integer("max_ngram_size", 3));
  if (longest < shortest) invalid("max_ngram_size is less than min_ngram_size");
  Value* size = node.shape(source);
  Value* lengths = node.minus(node.binary(dfp::BinaryFunction::kMinimum, node.shape(tokens), node.index(longest)),
                              node.index(shortest - 1));
  const auto seek = [&](ir::Builder& body, Value* iteration, const Items& carried) {
    Value* length = body.plus(iteration, body.ints({shortest}));
    Value* suffix = body.slice(tokens, 0, body.minus(body.index(0), length), body.ints({ir::kToTheEnd}));
    Value* runs = body.gather(source, places_of_runs(body, body.plus(body.minus(size, length), body.index(1)), length));
    Value* hits = body.reduce(dfp::ReduceFunction::kMinimum, body.equal(runs, suffix), {1});
    Value* count = body.reduce(dfp::ReduceFunction::kSum, body.cast(hits, ElementType::kInt64), {0});
    Value* end = body.plus(first_true(body, hits), length);
    Value* found = body.select(body.equal(count, body.index(1)), end, body.index(-1));
    // Without a hit, the end lies beyond the source.
    return Iteration{.goes_on = body.less(end, size),
                     .carried = {{body.select(body.equal(count, body.index(0)), carried[0].tensor, found)}}};
  };
  return build_loop(node, lengths, nullptr, {{node.ints({-1})}}, seek).carried[0].tensor;
}

void import_bifurcation_detector(NodeContext& node) {
  Value* source = with_rank(node, as_integer(node.input(0)), 1, "src_tokens");
  Value* tokens = with_rank(node, node.input(1), 1, "cur_tokens");
  Value* start = node.reshape(as_scalar(node, node.input(2), "prev_suffix_match_idx"), {1});
  if (Value* predicted = node.optional_input(3)) {
    tokens = node.concat({tokens, accepted_tokens(node, source, start, with_rank(node, predicted, 1, "pred_tokens"))});
  }
  node.set_output(0, tokens);
  node.set_output(1, node.reshape_to(end_of_suffix(node, source, tokens), {node.shape(node.input(2))}));
}

// Each word's characters are embedded, convolved and pooled. Zeros pad a word, and one that starts with 0 gives zeros.
void import_word_conv_embedding(NodeContext& node) {
  const Sizes sizes(node);
  const auto stated = [&](std::string_view name) {
    const int64_t size = node.integer(name, -1);
    return size == -1 ? Size() : Size(size);
  };
  const ElementType type = working_type({node.input(1), node.input(2), node.input(3)});
  const Sized words = sizes.require_rank(node.cast(as_integer(node.input(0)), ElementType::kInt64), "the sequence", 2);
  const Sized weights =
      sizes.require(node.cast(node.input(1), type), "W",
                    {stated("embedding_size"), 1, stated("conv_window_size"), stated("char_embedding_size")});
  Value* table = sizes.require(node.cast(node.input(3), type), "C", {{}, weights[3]}).value;
  Value* bias = sizes.reshape(node.cast(node.input(2), type), weights[0]);
  Value* kernel = node.transpose(node.squeeze(weights.value, {1}), {1, 2, 0});
  Value* y =
      node.unary(dfp::UnaryFunction::kTanh, node.add(dfp::Conv{}, {node.gather(table, words.value), kernel, bias}));

  Value* is_character = node.less(node.index(0), words.value);
  Value* lengths =
      node.reduce(dfp::ReduceFunction::kSum, node.cast(is_character, ElementType::kInt64), {1}, /*keep_dims=*/true);
  Value* last = node.binary(dfp::BinaryFunction::kMaximum, node.minus(lengths, sizes.list(weights[2])), node.index(0));
  Value* counts = node.unsqueeze(node.less_or_equal(node.iota(node.size(y, 1)), last), {2});
  y = node.reduce(dfp::ReduceFunction::kMaximum, node.select(counts, y, node.like(y, -INFINITY)), {1});
  y = node.select(node.slice(is_character, 1, 0, 1), y, node.like(y, 0));
  node.set_output(node.cast(y, node.input(1)->type().element));
}

}  // namespace

OnnxOperators token_operators() {
  return {
      {"com.microsoft.BifurcationDetector", import_bifurcation_detector},
      {"com.microsoft.NGramRepeatBlock", import_ngram_repeat_block},
      {"com.microsoft.WordConvEmbedding", import_word_conv_embedding},
  };
}

}  // namespace mxflow::importer
