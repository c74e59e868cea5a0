// Importing the operators of ai.onnx.ml that look categories up, and those that read or make maps.
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/lookup.h"
#include "compiler/importer/operators/ml_scores.h"
#include "dfp-format/core/ops/indexing.h"
#include "dfp-format/core/ops/ordering.h"
#include "dfp-format/core/ops/text.h"

namespace mxflow::importer {
namespace {

// What stands for an unknown key, among values of that kind.
Item default_value(NodeContext& node, const ElementKind& kind) {
  const std::string string = node.find<std::string>("default_string").value_or("_Unused");
  const int64_t integer = node.integer("default_int64", -1);
  const float real = node.real("default_float", -0.0F);
  if (const std::optional<Item> given = node.find_tensor("default_tensor")) {
    if (length_of_list(*given) != 1) invalid("default_tensor must be one element");
    return *given;
  }
  if (kind.is_string) return constant_strings(node.graph(), {string});
  return {node.cast(dfp::is_float(kind.holder) ? node.floats({real}) : node.ints({integer}), kind.holder)};
}

void translate(NodeContext& node, const Item& keys, const Item& values, bool last_counts) {
  if (length_of_list(keys) != length_of_list(values)) {
    invalid("has {} keys, but {} values", length_of_list(keys), length_of_list(values));
  }
  node.set_item(0, pick_from(node, joined_lists(node, values, default_value(node, values.kind())),
                             index_among(node, node.any_tensor(0), keys, last_counts)));
}

// In whichever direction the input calls for.
void translate_either_way(NodeContext& node, const Strings& strings, const Ints& integers) {
  const Item words = constant_strings(node.graph(), strings);
  const Item numbers{node.ints(integers)};
  node.any_tensor(0).text != nullptr ? translate(node, words, numbers, true) : translate(node, numbers, words, true);
}

void import_category_mapper(NodeContext& node) {
  translate_either_way(node, node.require<Strings>("cats_strings"), node.require<Ints>("cats_int64s"));
}

Item list_of_any_type(NodeContext& node, const std::string& stem) {
  Items given;
  if (const auto strings = node.find<Strings>(stem + "_strings"))
    given.push_back(constant_strings(node.graph(), *strings));
  if (const auto integers = node.find<Ints>(stem + "_int64s")) given.push_back({node.ints(*integers)});
  if (const auto reals = node.find<Floats>(stem + "_floats")) given.push_back({node.floats(*reals)});
  if (const auto tensor = node.find_tensor(stem + "_tensor")) given.push_back(*tensor);
  if (given.size() != 1) invalid("needs exactly one attribute with its {}, but has {}", stem, given.size());
  return given[0];
}

void import_label_encoder(NodeContext& node) {
  if (const std::optional<Strings> classes = node.find<Strings>("classes_strings")) {
    return translate_either_way(node, *classes, dfp::first_axes(std::ssize(*classes)));
  }
  translate(node, list_of_any_type(node, "keys"), list_of_any_type(node, "values"), false);
}

void import_one_hot_encoder(NodeContext& node) {
  const Item categories = integers_or_strings(node, "cats_int64s", "cats_strings");
  Item x = node.any_tensor(0);
  if (x.text == nullptr) x = {node.cast(node.input(0), ElementType::kInt64)};
  Value* found = index_among(node, x, categories, true);
  if (!node.flag("zeros", true)) {
    found = provided(node, found, node.less_or_equal(node.index(0), found), "a value is not among the categories");
  }
  Value* is_hot = node.equal(node.unsqueeze(found, {-1}), node.iota(node.index(length_of_list(categories))));
  node.set_output(node.cast(is_hot, ElementType::kFloat32));
}

Map map_input(NodeContext& node) {
  const Item item = node.any_item(0);
  if (!item.map || item.map->is_sequence) invalid("its input must be a map");
  return *item.map;
}

// A list of `count` zeros, with the values at their places. A place of -1 is none.
Value* spread_out(NodeContext& node, Value* values, Value* places, int64_t count) {
  Value* zeros = node.expand(node.like(values, 0), node.ints({count + 1}));
  return node.slice(node.add(dfp::ScatterElements{}, {zeros, places, values}), 0, 0, count);
}

void import_dict_vectorizer(NodeContext& node) {
  const Map map = map_input(node);
  const Item words = integers_or_strings(node, "int64_vocabulary", "string_vocabulary");
  Value* row = spread_out(node, map.values.tensor, index_among(node, map.keys, words), length_of_list(words));
  // A word that is listed twice fills both of its places.
  row = node.gather(row, index_among(node, words, words));
  node.set_item(0, map.values.with_same_kind({node.unsqueeze(row, {0})}));
}

void import_cast_map(NodeContext& node) {
  const Map map = map_input(node);
  Value* keys = map.keys.plain_tensor("");
  const size_t target = node.choice("cast_to", std::array{"TO_FLOAT", "TO_INT64", "TO_STRING"});
  const bool is_sparse = node.choice("map_form", std::array{"DENSE", "SPARSE"}) == 1;
  const int64_t count = node.integer("max_map", 1);
  Item values = map.values;
  if (target == 2) {
    if (values.text == nullptr || is_sparse) unsupported("only a dense map of strings can give strings");
  } else {
    const ElementType type = target == 0 ? ElementType::kFloat32 : ElementType::kInt64;
    const dfp::ParseText parse{target == 0 ? ElementType::kFloat64 : type};
    values = {node.cast(values.text != nullptr ? node.add(parse, {values.tensor, values.text}) : values.tensor, type)};
  }
  if (is_sparse) {
    if (count < 1 || count > dfp::kMaxElements) invalid("max_map cannot be {}", count);
    keys = provided(node, keys, node.less_or_equal(node.like(keys, 0), keys), "a key is negative");
    Value* fits = node.less(keys, node.like(keys, static_cast<double>(count)));
    values.tensor = spread_out(node, values.tensor, node.select(fits, keys, node.like(keys, -1)), count);
  } else {
    values.tensor = node.gather(values.tensor, node.add(dfp::TopIndices{.least = true}, {keys, node.shape(keys)}));
  }
  node.set_item(0, values.with_same_kind({node.unsqueeze(values.tensor, {0})}));
}

void import_zip_map(NodeContext& node) {
  const Item keys = integers_or_strings(node, "classlabels_int64s", "classlabels_strings");
  Value* rows = as_rows(node, node.input(0));
  const dfp::Dim labels = length_of_list(keys);
  if (conflict(rows->type().dim(1), labels)) invalid("has {} labels for {}", labels.number(), to_string(rows->type()));
  if (rows->type().dim(1) != labels) {
    rows = with_sizes(node, rows, {node.size(rows, 0), node.ints({labels.number()})}, "the scores");
  }
  node.set_item(0, {.map = std::make_shared<Map>(Map{keys, {rows}, true})});
}

}  // namespace

OnnxOperators ml_encoder_operators() {
  return {
      {"ai.onnx.ml.CastMap", import_cast_map, 1, "TO_STRING, but for a dense map of strings"},
      {"ai.onnx.ml.CategoryMapper", import_category_mapper},
      {"ai.onnx.ml.DictVectorizer", import_dict_vectorizer},
      {"ai.onnx.ml.LabelEncoder", import_label_encoder},
      {"ai.onnx.ml.OneHotEncoder", import_one_hot_encoder},
      {"ai.onnx.ml.ZipMap", import_zip_map},
  };
}

}  // namespace mxflow::importer
