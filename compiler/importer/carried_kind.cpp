// Strings and narrow types through the operators that only move or compare elements.
#include "compiler/importer/carried_kind.h"

#include <llvm/ADT/STLExtras.h>

#include <map>

#include "compiler/importer/text.h"
#include "dfp-format/core/ops/indexing.h"
#include "dfp-format/core/ops/text.h"

namespace mxflow::importer {
namespace {

struct Carrier {
  std::vector<size_t> inputs{0};  // Those that have the elements. None stands for all.
  size_t outputs = 1;
  bool compares = false;
};

const Carrier* find_carrier(std::string_view name) {
  static const std::map<std::string_view, Carrier> table{
      {"CenterCropPad", {}},
      {"Compress", {}},
      {"Concat", {.inputs = {}}},
      {"ConcatFromSequence", {}},
      {"DepthToSpace", {}},
      {"Equal", {.inputs = {0, 1}, .outputs = 0, .compares = true}},
      {"Expand", {}},
      {"Flatten", {}},
      {"Gather", {}},
      {"GatherElements", {}},
      {"GatherND", {}},
      {"OneHot", {.inputs = {2}}},
      {"Pad", {.inputs = {0, 2}}},
      {"Reshape", {}},
      {"ReverseSequence", {}},
      {"Scatter", {.inputs = {0, 2}}},
      {"ScatterElements", {.inputs = {0, 2}}},
      {"ScatterND", {.inputs = {0, 2}}},
      {"SequenceAt", {}},
      {"SequenceConstruct", {.inputs = {}}},
      {"SequenceErase", {}},
      {"SequenceInsert", {.inputs = {0, 1}}},
      {"SequenceLength", {.outputs = 0}},
      {"Shape", {.outputs = 0}},
      {"Size", {.outputs = 0}},
      {"Slice", {}},
      {"SpaceToDepth", {}},
      {"Split", {.outputs = SIZE_MAX}},
      {"SplitToSequence", {}},
      {"Squeeze", {}},
      {"Tile", {}},
      {"Transpose", {}},
      {"Trilu", {}},
      {"Unique", {.compares = true}},
      {"Unsqueeze", {}},
      {"Where", {.inputs = {1, 2}}},
      {"ai.onnx.ml.ArrayFeatureExtractor", {}},
  };
  const auto found = table.find(name);
  return found != table.end() ? &found->second : nullptr;
}

bool asks_for_arithmetic(const Attribute& attribute) {
  const auto* choice = std::get_if<std::string>(&attribute.contents);
  return attribute.name == "reduction" && choice != nullptr && *choice != "none";
}

}  // namespace

CarriedKind::CarriedKind(ir::Builder builder, std::string_view name, std::span<const Attribute> attributes,
                         Items& inputs)
    : builder_(std::move(builder)) {
  const auto has_kind = [](const Item& item) { return item.narrow || item.text != nullptr; };
  const Carrier* carrier = llvm::any_of(inputs, has_kind) ? find_carrier(name) : nullptr;
  if (carrier == nullptr || llvm::any_of(attributes, asks_for_arithmetic)) return;
  std::vector<Item*> all;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!inputs[index].exists() || !(carrier->inputs.empty() || llvm::is_contained(carrier->inputs, index))) continue;
    if (!all.empty() || carrier->compares) inputs[index].require_tensor(fmt::format("input {}", index));
    all.push_back(&inputs[index]);
    if (all[0]->kind() != all.back()->kind()) {
      invalid("needs inputs of one element type, not {} and {}", all[0]->kind().name(), all.back()->kind().name());
    }
  }
  if (all.empty()) return;
  if (all[0]->text != nullptr) {
    share_text(builder_, all);
    if (carrier->compares) replace_by_ranks(all);
  }
  example_ = *all[0];
  outputs_ = carrier->outputs;
  for (Item* item : all) *item = Item().with_same_kind(*item);
}

void CarriedKind::replace_by_ranks(llvm::ArrayRef<Item*> all) {
  ir::Values lists;
  for (const Item* strings : all) lists.push_back(builder_.reshape(strings->tensor, {-1}));
  ir::Value* spans = builder_.concat(lists);
  ir::Value* ranks = builder_.add(dfp::OrderText{}, {spans, all[0]->text});
  span_by_rank_ = builder_.add(dfp::ScatterElements{}, {spans, ranks, spans});
  ir::Value* start = builder_.ints({0});
  for (size_t index = 0; index < all.size(); ++index) {
    ir::Value* end = builder_.plus(start, builder_.size(lists[index], 0));
    ir::Value*& tensor = all[index]->tensor;
    tensor = builder_.reshape_to(builder_.slice(ranks, 0, std::exchange(start, end), end), {builder_.shape(tensor)});
  }
}

void CarriedKind::restore(Items& outputs) {
  for (Item& output : std::span(outputs).first(std::min(outputs_, outputs.size()))) {
    if (!output.exists()) continue;
    if (span_by_rank_ != nullptr) output.tensor = builder_.gather(span_by_rank_, output.tensor);
    output = example_.with_same_kind(output);
  }
}

}  // namespace mxflow::importer
