// Importing TfIdfVectorizer, which counts the runs of words that a pool lists.
#include <map>

#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/lookup.h"
#include "dfp-format/core/ops/indexing.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/shape.h"

namespace mxflow::importer {
namespace {

// The beginnings of the pool's n-grams that have one length. A word's number is its first place in the pool.
struct GramLevel {
  std::map<int64_t, int64_t> numbers;  // By the number of the beginning before it, and its last word's.
  Ints columns;                        // By number: where it is counted, if it is a whole n-gram.
};

struct GramPool {
  Item words;
  std::vector<GramLevel> levels;
  std::vector<float> weights;  // By column.

  int64_t width() const { return std::ssize(weights); }
  // Neither part is below -1, which stands for none, so that is no beginning's key.
  int64_t base() const { return length_of_list(words) + 1; }
};

template <class Word>
Ints first_places(const std::vector<Word>& words) {
  std::map<Word, int64_t> firsts;
  Ints places;
  for (const Word& word : words) places.push_back(firsts.try_emplace(word, std::ssize(places)).first->second);
  return places;
}

void add_gram(GramPool& pool, std::span<const int64_t> words, int64_t column) {
  pool.levels.resize(std::max(pool.levels.size(), words.size()));
  int64_t number = 0;
  for (size_t index = 0; index < words.size(); ++index) {
    GramLevel& level = pool.levels[index];
    number = level.numbers.try_emplace(number * pool.base() + words[index], level.numbers.size()).first->second;
    level.columns.resize(level.numbers.size(), pool.width());
  }
  int64_t& counted = pool.levels[words.size() - 1].columns[number];
  if (counted != pool.width()) invalid("the pool has an n-gram twice");
  counted = column;
}

GramPool read_gram_pool(NodeContext& node) {
  GramPool pool{integers_or_strings(node, "pool_int64s", "pool_strings")};
  const Ints words = pool.words.text != nullptr ? first_places(known_strings(pool.words))
                                                : first_places(dfp::to_ints(pool.words.tensor->constant()->view()));
  const auto shortest = node.require<int64_t>("min_gram_length");
  const auto longest = node.require<int64_t>("max_gram_length");
  if (shortest < 1 || shortest > longest) invalid("n-grams cannot be from {} to {} words long", shortest, longest);
  const auto columns = node.require<Ints>("ngram_indexes");
  if (columns.empty() || std::ranges::min(columns) < 0 || std::ranges::max(columns) >= INT32_MAX) {
    invalid("ngram_indexes must hold indices");
  }
  const Floats weights = node.find<Floats>("weights").value_or(Floats());
  if (!weights.empty() && weights.size() != columns.size()) invalid("needs one weight for each of ngram_indexes");
  dfp::LimitScope::require_room_for(std::ranges::max(columns) * sizeof(float));
  pool.weights.assign(std::ranges::max(columns) + 1, 1);

  auto starts = node.require<Ints>("ngram_counts");
  starts.push_back(std::ssize(words));
  size_t gram = 0;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    const int64_t first = starts[length - 1];
    const int64_t end = starts[length];
    if (first < 0 || first > end || end > std::ssize(words) || (end - first) % length != 0) {
      invalid("ngram_counts does not divide the pool into whole n-grams");
    }
    for (int64_t start = first; start < end; start += length, ++gram) {
      if (length < shortest || length > longest) continue;
      if (gram >= columns.size()) invalid("the pool has more n-grams than there are ngram_indexes");
      add_gram(pool, std::span(words).subspan(start, length), columns[gram]);
      if (!weights.empty()) pool.weights[columns[gram]] = weights[gram];
    }
  }
  return pool;
}

// Words [rows, length] -> counts [rows, width]. All beginnings are followed at once: from each place, with each skip.
Value* count_grams(NodeContext& node, Value* words, const GramPool& pool, int64_t most_skipped) {
  const auto least = [&](Value* a, Value* b) { return node.binary(dfp::BinaryFunction::kMinimum, a, b); };
  Value* rows = node.size(words, 0);
  Value* length = node.size(words, 1);
  Value* padded = node.add(dfp::Pad{}, {words, node.ints({0, 0, 0, 1}), node.index(-1)});
  Value* skips = least(length, node.index(std::min(most_skipped, dfp::kMaxElements) + 1));
  Value* strides = node.unsqueeze(node.plus(node.iota(skips), node.index(1)), {1});
  Value* places = node.unsqueeze(node.iota(length), {0});
  // The last column takes all that is no n-gram.
  Value* counts =
      node.expand(node.scalar(ElementType::kFloat32, 0), node.concat({rows, node.ints({pool.width() + 1})}));
  Value* numbers = node.index(0);
  for (const GramLevel& level : pool.levels) {
    Ints keys(level.numbers.size());
    for (const auto& [key, number] : level.numbers) keys[number] = key;
    Value* next = node.gather(padded, least(places, length), 1);
    numbers = index_among(node, {node.plus(node.times(numbers, node.index(pool.base())), next)}, {node.ints(keys)});
    Ints columns = level.columns;
    columns.push_back(pool.width());
    Value* hits = node.add(dfp::Flatten{}, {node.gather(node.ints(columns), numbers)});
    counts = node.add(dfp::ScatterElements{1, dfp::Update::kAdd},
                      {counts, hits, node.expand(node.like(counts, 1), node.shape(hits))});
    places = node.plus(places, strides);
  }
  return node.slice(counts, 1, 0, pool.width());
}

void import_tf_idf(NodeContext& node) {
  const Item x = node.any_tensor(0);
  const GramPool pool = read_gram_pool(node);
  const auto most_skipped = node.require<int64_t>("max_skip_count");
  if (most_skipped < 0) invalid("max_skip_count cannot be {}", most_skipped);
  node.require<std::string>("mode");
  const size_t mode = node.choice("mode", std::array{"TF", "IDF", "TFIDF"});

  Value* words = index_among(node, x, pool.words);
  Value* leading = node.shape(words, 0, -1);
  const auto product = [&](Value* sizes) { return node.reduce(dfp::ReduceFunction::kProduct, sizes, {0}, true); };
  Value* y =
      count_grams(node, node.reshape_to(words, {product(leading), product(node.shape(words, -1))}), pool, most_skipped);
  if (mode == 1) y = node.unary(dfp::UnaryFunction::kClamp, y, 0, 1);
  if (mode != 0) y = node.times(y, node.floats(pool.weights));
  node.set_output(node.reshape_to(y, {leading, node.ints({pool.width()})}));
}

}  // namespace

OnnxOperators tf_idf_operators() { return {{"TfIdfVectorizer", import_tf_idf, 9}}; }

}  // namespace mxflow::importer
