// Importing the recurrent layers: each direction is a matrix product over all steps, and then a recurrence.
#include "dfp-format/core/ops/recurrent.h"

#include <llvm/ADT/StringRef.h>

#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/number_kinds.h"
#include "compiler/importer/operators/sizes.h"

namespace mxflow::importer {
namespace {

using dfp::ActivationFunction;
using dfp::Cell;
using dfp::Recurrence;

struct NamedActivation {
  const char* name;
  ActivationFunction function;
  int parameters = 0;  // It takes an alpha, or an alpha and a beta.
  std::optional<float> alpha;
  std::optional<float> beta;
};

// The defaults are those of the ONNX operators with these names.
constexpr std::array<NamedActivation, 11> kActivations{{
    {"Sigmoid", ActivationFunction::kSigmoid},
    {"Tanh", ActivationFunction::kTanh},
    {"Relu", ActivationFunction::kRelu},
    {"Affine", ActivationFunction::kAffine, 2, 1.0F, 0.0F},
    {"LeakyRelu", ActivationFunction::kLeakyRelu, 1, 0.01F},
    {"ThresholdedRelu", ActivationFunction::kThresholdedRelu, 1, 1.0F},
    {"ScaledTanh", ActivationFunction::kScaledTanh, 2},
    {"HardSigmoid", ActivationFunction::kHardSigmoid, 2, 0.2F, 0.5F},
    {"Elu", ActivationFunction::kElu, 1, 1.0F},
    {"Softsign", ActivationFunction::kSoftsign},
    {"Softplus", ActivationFunction::kSoftplus},
}};

// Exporters differ in how they capitalise the names.
const NamedActivation& find_activation(const std::string& name) {
  for (const NamedActivation& activation : kActivations) {
    if (llvm::StringRef(name).equals_insensitive(activation.name)) return activation;
  }
  invalid("there is no activation {}", quote(name));
}

// The alphas or the betas. Each goes to the next activation that takes one.
class Parameters {
 public:
  Parameters(NodeContext& node, std::string_view name)
      : name_(name), values_(node.find<Floats>(name).value_or(Floats())) {}

  float take(const char* activation, std::optional<float> fallback) {
    if (next_ < values_.size()) return values_[next_++];
    if (!fallback) invalid("attribute {} has no value for {}", quote(name_), activation);
    return *fallback;
  }

 private:
  std::string_view name_;
  Floats values_;
  size_t next_ = 0;
};

std::vector<dfp::Activation*> activations_of(Recurrence& op) {
  if (op.cell == Cell::kSimple) return {&op.candidate};
  if (op.is_lstm()) return {&op.gate, &op.candidate, &op.output};
  return {&op.gate, &op.candidate};
}

void read_activations(NodeContext& node, std::vector<Recurrence>& directions) {
  std::vector<dfp::Activation*> slots;
  for (Recurrence& op : directions) {
    for (dfp::Activation* slot : activations_of(op)) slots.push_back(slot);
  }
  const bool is_simple = directions[0].cell == Cell::kSimple;
  const Strings names = node.find<Strings>("activations").value_or(Strings());
  Parameters alphas(node, "activation_alpha");
  Parameters betas(node, "activation_beta");
  if (names.empty()) return;
  // RNN's default has two names, also for one direction.
  if (names.size() != slots.size() && !(is_simple && names.size() == 2)) {
    invalid("needs {} activations, not {}", slots.size(), names.size());
  }
  for (size_t index = 0; index < slots.size(); ++index) {
    const NamedActivation& named = find_activation(names[index]);
    slots[index]->function = named.function;
    if (named.parameters > 0) slots[index]->alpha = alphas.take(named.name, named.alpha);
    if (named.parameters > 1) slots[index]->beta = betas.take(named.name, named.beta);
  }
}

std::vector<Recurrence> read_directions(NodeContext& node, Cell cell) {
  Recurrence op{.cell = cell};
  op.clip = node.real("clip", op.clip);
  const size_t direction = node.choice("direction", std::array{"forward", "reverse", "bidirectional"});
  std::vector<Recurrence> directions(direction == 2 ? 2 : 1, op);
  directions.back().reverse = direction != 0;
  read_activations(node, directions);
  return directions;
}

// The weights of all directions, with the gates along axis 1, or along axis 2 as a matmul takes them.
struct Weights {
  Value* input;
  Value* recurrent;
  bool gates_last = false;
};

// A layer's inputs. Those with an axis of directions are checked to have `count` of them.
class Layer {
 public:
  Layer(NodeContext& node, const Recurrence& op, int64_t count, Weights weights)
      : node_(&node),
        sizes_(node),
        count_(count),
        batch_first_(!weights.gates_last && node.opset() >= 14 && node.flag("layout")),
        weights_(weights) {
    const auto optional = [&](size_t index) {
      return index < 6 || op.is_lstm() ? node.optional_input(index) : nullptr;
    };
    type_ = working_type(
        {node.input(0), weights.input, weights.recurrent, optional(3), optional(5), optional(6), optional(7)});
    const auto checked = [&](size_t index, std::string_view role, llvm::ArrayRef<Size> sizes) {
      return optional(index) != nullptr ? sizes_.require(optional(index), role, sizes).value : nullptr;
    };

    const std::optional<int64_t> hidden_size = node.find<int64_t>("hidden_size");
    hidden_ =
        hidden_size ? Size(*hidden_size) : sizes_.require_rank(weights.recurrent, "R", 3)[weights.gates_last ? 1 : 2];
    width_ = sizes_.product(hidden_, op.gates());
    x_ = node.cast(checked(0, "X", {{}, {}, {}}), type_);
    if (batch_first_) x_ = node.transpose(x_, {1, 0, 2});
    weights_.input = checked_weights(weights.input, "W", {});
    weights_.recurrent = checked_weights(weights.recurrent, "R", hidden_);
    biases_ = checked(3, "B", {count, sizes_.product(width_, 2)});
    lengths_ = optional(4);
    std::array<Size, 3> state_sizes;
    state_sizes[state_axis()] = count;
    state_ = checked(5, "initial_h", state_sizes);
    memory_ = checked(6, "initial_c", state_sizes);
    peepholes_ = checked(7, "P", {count, {}});
  }

  ir::Node* run(const Recurrence& op, int64_t direction) const {
    const auto part = [&](Value* x, int64_t axis = 0) {
      return x != nullptr ? node_->cast(pick(x, direction, axis), type_) : nullptr;
    };

    Value* projected = node_->matmul(x_, matrix(weights_.input, direction));
    Value* inner_bias = nullptr;
    if (Value* both = part(biases_)) {
      Value* recurrent = tail(both, width_);
      if (op.cell == Cell::kGruResetAfter) {
        const Size outer = sizes_.product(hidden_, 2);
        inner_bias = tail(recurrent, outer);
        recurrent = node_->concat({head(recurrent, outer), node_->expand(node_->like(both, 0), sizes_.list(hidden_))});
      }
      projected = node_->plus(projected, node_->plus(head(both, width_), recurrent));
    }
    return node_->node(op, {projected, matrix(weights_.recurrent, direction), lengths_, part(state_, state_axis()),
                            part(memory_, state_axis()), part(peepholes_), inner_bias});
  }

  // Joins one result of every direction into the node's output of that number.
  void set_output(size_t index, llvm::ArrayRef<ir::Node*> runs) const {
    if (!node_->wants_output(index)) return;
    const int64_t axis = state_axis() + (index == 0 ? 1 : 0);
    ir::Values parts;
    for (const ir::Node* run : runs) parts.push_back(node_->unsqueeze(run->outputs()[index], {axis}));
    Value* y = node_->concat(parts, axis);
    if (index == 0 && batch_first_) y = node_->transpose(y, {1, 0, 2, 3});
    node_->set_output(index, node_->cast(y, node_->input(0)->type().element));
  }

 private:
  // Where a state has its directions.
  int64_t state_axis() const { return batch_first_ ? 1 : 0; }

  Value* checked_weights(Value* x, std::string_view role, Size depth) const {
    if (weights_.gates_last) return sizes_.require(x, role, {count_, depth, width_}).value;
    return sizes_.require(x, role, {count_, width_, depth}).value;
  }

  // The cast comes last, so that what precedes it folds for 16-bit weights too.
  Value* matrix(Value* weights, int64_t direction) const {
    Value* x = pick(weights, direction, 0);
    return node_->cast(weights_.gates_last ? x : node_->transpose(x, {1, 0}), type_);
  }

  Value* pick(Value* x, int64_t direction, int64_t axis) const {
    return count_ == 1 ? node_->squeeze(x, {axis}) : node_->gather(x, node_->index(direction), axis);
  }
  Value* head(Value* x, Size end) const { return node_->slice(x, 0, node_->ints({0}), sizes_.list(end)); }
  Value* tail(Value* x, Size start) const {
    return node_->slice(x, 0, sizes_.list(start), node_->ints({ir::kToTheEnd}));
  }

  NodeContext* node_;
  Sizes sizes_;
  int64_t count_;
  bool batch_first_;
  Weights weights_;
  ElementType type_;
  Size hidden_;
  Size width_;  // Of all gates together.
  Value* x_;
  Value* biases_;
  Value* lengths_;
  Value* state_;
  Value* memory_;
  Value* peepholes_;
};

void import_layer(NodeContext& node, Cell cell, Weights weights) {
  const std::vector<Recurrence> directions = read_directions(node, cell);
  const Layer layer(node, directions[0], std::ssize(directions), weights);
  std::vector<ir::Node*> runs;
  runs.reserve(directions.size());
  for (const Recurrence& op : directions) runs.push_back(layer.run(op, std::ssize(runs)));
  for (size_t index = 0; index < runs[0]->output_count(); ++index) layer.set_output(index, runs);
}

void import_standard_layer(NodeContext& node, Cell cell) {
  // It only said whether the first output may be left out.
  if (node.opset() < 7) node.flag("output_sequence");
  import_layer(node, cell, {node.input(1), node.input(2)});
}

void import_rnn(NodeContext& node) { import_standard_layer(node, Cell::kSimple); }

void import_gru(NodeContext& node) {
  import_standard_layer(node, node.integer("linear_before_reset", 0) != 0 ? Cell::kGruResetAfter : Cell::kGru);
}

Cell lstm_cell(NodeContext& node) { return node.flag("input_forget") ? Cell::kLstmCoupled : Cell::kLstm; }

void import_lstm(NodeContext& node) { import_standard_layer(node, lstm_cell(node)); }

// The scale, and the zero point in the input after it, are one for each direction or for each of its columns.
Value* dequantized(NodeContext& node, size_t index, size_t scale_index, std::string_view role) {
  const Sizes sizes(node);
  const Sized stored = sizes.require_rank(node.input(index), role, 3);
  const ElementType type = stored.value->type().element;
  if ((type != ElementType::kInt8 && type != ElementType::kUint8) ||
      node.input(scale_index + 1)->type().element != type) {
    invalid("{} and its zero point must both be int8 or both be uint8", role);
  }
  const auto per_column = [&](Value* x) { return sizes.reshape(x, {stored[0], 1, -1}); };
  Value* zero_point = node.cast(per_column(node.input(scale_index + 1)), ElementType::kFloat32);
  Value* steps = node.minus(node.cast(stored.value, ElementType::kFloat32), zero_point);
  return node.times(steps, per_column(node.input(scale_index)));
}

// The input and the state stay in float32, where ONNX Runtime rounds them to 8 bits for each product.
void import_dynamic_quantize_lstm(NodeContext& node) {
  import_layer(node, lstm_cell(node), {dequantized(node, 1, 8, "W"), dequantized(node, 2, 10, "R"), true});
}

}  // namespace

OnnxOperators recurrent_operators() {
  return {
      {"GRU", import_gru},
      {"LSTM", import_lstm},
      {"RNN", import_rnn},
      {"com.microsoft.DynamicQuantizeLSTM", import_dynamic_quantize_lstm},
  };
}

}  // namespace mxflow::importer
