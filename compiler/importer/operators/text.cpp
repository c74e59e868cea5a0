// Importing the operators on strings.
#include "dfp-format/core/ops/text.h"

#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/lookup.h"
#include "dfp-format/core/ops/indexing.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/ordering.h"
#include "runtime/devices/reference/reference.h"

namespace mxflow::importer {
namespace {

Item strings_input(NodeContext& node, size_t index = 0) {
  Item strings = node.any_tensor(index);
  if (strings.text == nullptr) invalid("input {} must hold strings, not {}", index, strings.kind().name());
  return strings;
}

// So that a wrong pattern is found when the model is compiled.
std::string checked_pattern(NodeContext& node, std::string pattern) {
  const Item empty = constant_strings(node.graph(), {""});
  runtime::reference::evaluate(dfp::MatchText{pattern}, std::array{empty.tensor->fact.value, empty.text->fact.value});
  return pattern;
}

void import_regex_full_match(NodeContext& node) {
  const Item x = strings_input(node);
  node.set_output(
      node.add(dfp::MatchText{checked_pattern(node, node.require<std::string>("pattern"))}, {x.tensor, x.text}));
}

void import_string_concat(NodeContext& node) {
  Item a = strings_input(node, 0);
  Item b = strings_input(node, 1);
  share_text(node, {&a, &b});
  Value* lengths = node.plus(lengths_of(node, a), lengths_of(node, b));
  const auto column = [&](const Item& side) {
    return node.reshape(node.expand(side.tensor, node.shape(lengths)), {-1, 1});
  };
  const Item pairs = a.with_same_kind({node.concat({column(a), column(b)}, 1)});
  node.set_item(0, strings_from(node, lengths, compacted(node, pairs).text));
}

// Strings that were cut from others, in order.
struct Pieces {
  Item strings;   // A list.
  Value* owners;  // For each, the index of the string that it came from.
};

Pieces cut_into_pieces(NodeContext& node, const Item& x, const dfp::SplitText& op) {
  Value* room = node.plus(total_length(node, x), node.size(node.reshape(x.tensor, {-1}), 0));
  const ir::Node* split = node.node(op, {x.tensor, x.text, room});
  const auto used = [&](size_t result) {
    return node.slice(split->output(result), 0, node.ints({0}), split->output(2));
  };
  return {x.with_same_kind({used(0)}), used(1)};
}

// Gives each of x's strings a row with its pieces, and the filler after them.
class PieceRows {
 public:
  PieceRows(NodeContext& node, const Item& x, Value* owners)
      : node_(node), shape_(node.shape(x.tensor)), rows_(node.size(node.reshape(x.tensor, {-1}), 0)), owners_(owners) {
    counts_ = node.add(dfp::ScatterElements{.update = dfp::Update::kAdd},
                       {node.expand(node.index(0), rows_), owners, node.expand(node.index(1), node.shape(owners))});
    longest_ = node.reduce(dfp::ReduceFunction::kMaximum, node.concat({counts_, node.ints({0})}), {0}, true);
  }

  Value* counts() const { return node_.reshape_to(counts_, {shape_}); }

  Value* padded(Value* spans, Value* filler) const {
    return node_.reshape_to(table(spans, filler, longest_), {shape_, longest_});
  }

  // With one mark before each row's pieces and one after them, unless there are no pieces at all.
  Value* marked(Value* spans, Value* filler, Value* first, Value* last) const {
    Value* one = node_.ints({1});
    const auto column = [&](Value* span) { return node_.expand(span, node_.concat({rows_, one})); };
    Value* rows = node_.add(dfp::ScatterElements{.axis = 1}, {table(spans, filler, node_.plus(longest_, one)),
                                                              node_.unsqueeze(counts_, {1}), column(last)});
    Value* width = node_.select(node_.equal(longest_, node_.index(0)), longest_, node_.plus(longest_, node_.index(2)));
    return node_.reshape_to(node_.slice(node_.concat({column(first), rows}, 1), 1, node_.ints({0}), width),
                            {shape_, width});
  }

 private:
  Value* table(Value* spans, Value* filler, Value* width) const {
    Value* firsts = node_.add(dfp::Cumulate{.exclusive = true}, {counts_, node_.index(0)});
    Value* columns = node_.minus(node_.iota(node_.shape(owners_)), node_.gather(firsts, owners_));
    Value* all = node_.add(dfp::ScatterElements{}, {node_.expand(filler, node_.times(rows_, width)),
                                                    node_.plus(node_.times(owners_, width), columns), spans});
    return node_.reshape_to(all, {rows_, width});
  }

  NodeContext& node_;
  Value* shape_;
  Value* rows_;
  Value* owners_;
  Value* counts_;
  Value* longest_;
};

std::string literal_pattern(std::string_view text) {
  std::string pattern;
  for (const char byte : text) {
    pattern += static_cast<uint8_t>(byte) <= INT8_MAX ? fmt::format("\\x{:02x}", byte) : std::string(1, byte);
  }
  return pattern;
}

void import_string_split(NodeContext& node) {
  const Item x = strings_input(node);
  const std::string delimiter = node.find<std::string>("delimiter").value_or("");
  // All that Python takes for white space.
  constexpr const char* kWord = R"([^\t-\r\x1c-\x1f\x85\pZ]+)";
  const Pieces pieces =
      cut_into_pieces(node, x,
                      {.pattern = checked_pattern(node, delimiter.empty() ? kWord : literal_pattern(delimiter)),
                       .separates = !delimiter.empty(),
                       .most_splits = node.integer("maxsplit", -1)});
  const PieceRows rows(node, x, pieces.owners);
  node.set_item(0, x.with_same_kind({rows.padded(pieces.strings.tensor, node.index(0))}));
  node.set_output(1, rows.counts());
}

// Each separator cuts what those before it have left.
void import_tokenizer(NodeContext& node) {
  const Item x = strings_input(node);
  const auto least = node.require<int64_t>("mincharnum");
  if (least < 1) invalid("mincharnum must be at least 1, not {}", least);
  Strings patterns = node.find<Strings>("separators").value_or(Strings());
  const std::string token = node.find<std::string>("tokenexp").value_or("");
  if (patterns.empty() && token.empty()) invalid("needs the attribute 'separators' or 'tokenexp'");
  const bool by_characters = patterns.empty() ? token == "." : patterns == Strings{""};
  const bool separates = !patterns.empty() && !by_characters;
  if (!separates) patterns = {by_characters ? "(?s)." : token};

  Pieces pieces{x, nullptr};
  for (const std::string& pattern : patterns) {
    const Pieces finer = cut_into_pieces(node, pieces.strings, {checked_pattern(node, pattern), separates, least});
    pieces = {finer.strings, pieces.owners != nullptr ? node.gather(pieces.owners, finer.owners) : finer.owners};
  }
  Item extras = constant_strings(node.graph(), {node.require<std::string>("pad_value"), "\x02", "\x03"});
  share_text(node, {&pieces.strings, &extras});
  const auto extra = [&](int64_t index) { return node.gather(extras.tensor, node.index(index)); };
  const PieceRows rows(node, x, pieces.owners);
  Value* spans = node.require<int64_t>("mark") != 0 ? rows.marked(pieces.strings.tensor, extra(0), extra(1), extra(2))
                                                    : rows.padded(pieces.strings.tensor, extra(0));
  node.set_item(0, extras.with_same_kind({spans}));
}

Item in_case(NodeContext& node, const Item& x, bool upper) {
  const ir::Node* changed =
      node.node(dfp::ChangeCase{upper}, {x.tensor, x.text, node.times(total_length(node, x), node.index(2))});
  return {.tensor = changed->output(0), .text = changed->output(1)};
}

Item known_in_lower_case(NodeContext& node, const Item& words) {
  const std::array operands{words.tensor->fact.value, words.text->fact.value,
                            node.index(2 * words.text->type().element_count())->fact.value};
  const std::vector<dfp::TensorPtr> changed = runtime::reference::evaluate(dfp::ChangeCase{}, operands);
  return {.tensor = node.graph().add_constant(changed[0]), .text = node.graph().add_constant(changed[1])};
}

// If no string is left, one empty one is.
Item without_stop_words(NodeContext& node, const Item& x, const Item& words, bool minds_case) {
  Value* leading = node.shape(x.tensor, 0, -1);
  Value* is_row = node.equal(leading, node.index(1));
  const Item list = x.with_same_kind(
      {node.reshape(provided(node, x.tensor, is_row, "stop words can be taken only from one row of strings"), {-1})});
  Value* found = minds_case ? index_among(node, list, words)
                            : index_among(node, in_case(node, list, false), known_in_lower_case(node, words));
  const ir::Node* kept = node.node(dfp::Find{}, {node.less(found, node.index(0))});
  Value* places = node.slice(node.squeeze(kept->output(0), {1}), 0, node.ints({0}), kept->output(1));
  Value* spans = node.concat({node.gather(list.tensor, places), node.ints({0})});
  spans = node.slice(spans, 0, node.ints({0}),
                     node.binary(dfp::BinaryFunction::kMaximum, node.shape(places), node.index(1)));
  return x.with_same_kind({node.reshape_to(spans, {leading, node.shape(spans)})});
}

void import_string_normalizer(NodeContext& node) {
  Item x = strings_input(node);
  const std::string locale = node.find<std::string>("locale").value_or("");
  for (const std::string_view language : {"tr", "az"}) {
    if (locale.substr(0, locale.find_first_of("_-.")) == language)
      unsupported("the locale {} is not supported", quote(locale));
  }
  const bool minds_case = node.flag("is_case_sensitive");
  if (const Strings words = node.find<Strings>("stopwords").value_or(Strings()); !words.empty()) {
    x = without_stop_words(node, x, constant_strings(node.graph(), words), minds_case);
  }
  const size_t action = node.choice("case_change_action", std::array{"NONE", "LOWER", "UPPER"});
  node.set_item(0, action == 0 ? x : in_case(node, x, action == 2));
}

// Each number's bytes, as a string.
Item bytes_as_strings(NodeContext& node, Value* x) {
  const auto width = static_cast<int64_t>(dfp::size_of(x->type().element));
  if (width != 4 && width != 8) invalid("needs strings, or numbers of 32 or 64 bits, not {}", to_string(x->type()));
  Value* bits = node.add(dfp::BitCast{width == 4 ? ElementType::kUint32 : ElementType::kUint64}, {x});
  Value* shifts = node.cast(node.times(node.iota(node.index(width)), node.index(8)), bits->type().element);
  Value* bytes = node.binary(dfp::BinaryFunction::kShiftRight, node.reshape(bits, {-1, 1}), shifts);
  return strings_from(node, node.expand(node.index(width), node.shape(x)),
                      node.reshape(node.cast(bytes, ElementType::kUint8), {-1}));
}

void import_murmur_hash(NodeContext& node) {
  const Item x = node.any_tensor(0).text != nullptr ? node.any_tensor(0) : bytes_as_strings(node, node.input(0));
  Value* hashes = node.add(dfp::HashText{node.integer("seed", 0)}, {x.tensor, x.text});
  node.set_output(node.flag("positive", true) ? hashes : node.add(dfp::BitCast{ElementType::kInt32}, {hashes}));
}

}  // namespace

OnnxOperators text_operators() {
  return {
      {"RegexFullMatch", import_regex_full_match, 20},
      {"StringConcat", import_string_concat, 20},
      {"StringNormalizer", import_string_normalizer, 10, "Turkish and Azerbaijani locales"},
      {"StringSplit", import_string_split, 20},
      {"com.microsoft.MurmurHash3", import_murmur_hash},
      {"com.microsoft.Tokenizer", import_tokenizer},
  };
}

}  // namespace mxflow::importer
