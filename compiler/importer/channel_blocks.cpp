// Finding the size of the channel blocks in a model that ONNX Runtime saved, and the nodes that depend on it.
#include "compiler/importer/channel_blocks.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>

#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "compiler/importer/operator_table.h"

namespace mxflow::importer {
namespace {

constexpr int64_t kSmallBlock = 8;
constexpr int64_t kLargeBlock = 16;

bool is_nchwc(const onnx::NodeProto& node) { return node.domain() == "com.microsoft.nchwc"; }

// Protobuf's limit on nesting bounds the recursion.
void list_nchwc_graphs(onnx::GraphProto& graph, std::vector<onnx::GraphProto*>& graphs) {
  if (llvm::any_of(graph.node(), is_nchwc)) graphs.push_back(&graph);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) list_nchwc_graphs(*attribute.mutable_g(), graphs);
    }
  }
}

int64_t integer_of(const onnx::NodeProto& node, std::string_view name) {
  const auto found = llvm::find_if(node.attribute(), [&](const auto& attribute) { return attribute.name() == name; });
  return found != node.attribute().end() ? found->i() : 0;
}

// Whether the node gives the same on plain tensors as on blocked ones.
bool ignores_blocks(const onnx::NodeProto& node) {
  constexpr auto kElementwise = std::to_array<std::string_view>({"Add",
                                                                 "Clip",
                                                                 "Div",
                                                                 "Elu",
                                                                 "Erf",
                                                                 "Gelu",
                                                                 "HardSigmoid",
                                                                 "HardSwish",
                                                                 "Identity",
                                                                 "LeakyRelu",
                                                                 "Mul",
                                                                 "Relu",
                                                                 "Sigmoid",
                                                                 "Softplus",
                                                                 "Sub",
                                                                 "Sum",
                                                                 "Tanh",
                                                                 "com.microsoft.FastGelu",
                                                                 "com.microsoft.Gelu",
                                                                 "com.microsoft.QuickGelu"});
  const std::string name = qualified_name(node.domain(), node.op_type());
  return llvm::is_contained(kElementwise, name) || (name == "Concat" && integer_of(node, "axis") == 1);
}

// The size that a layer's weights speak for, or 0. In each run of weights for 16 filters, the filters f and f + 8 are
// the two halves if blocks hold 8, and otherwise take turns. Trained filters differ in magnitude, so the right way to
// tell them apart shows the greater contrast. What all eight pairs share comes from the input channels, and is left
// out.
int64_t block_size_of_filters(std::span<const float> weights, int64_t filters) {
  constexpr double kClearRatio = 3;
  const int64_t run = std::ssize(weights) / filters * kLargeBlock;
  std::array<double, 2> contrasts{};
  for (int64_t start = 0; start < std::ssize(weights); start += run) {
    std::array<std::array<double, kSmallBlock>, 2> differences{};
    for (int64_t index = 0; index < run; ++index) {
      const double magnitude = std::abs(weights[start + index]);
      differences[0][index % kSmallBlock] += index < run / 2 ? magnitude : -magnitude;
      differences[1][index % kSmallBlock] += index % kLargeBlock < kSmallBlock ? magnitude : -magnitude;
    }
    for (const size_t way : {0, 1}) {
      const double shared = std::accumulate(differences[way].begin(), differences[way].end(), 0.0) / kSmallBlock;
      for (const double difference : differences[way]) contrasts[way] += std::abs(difference - shared);
    }
  }
  if (contrasts[0] > kClearRatio * contrasts[1]) return kSmallBlock;
  return contrasts[1] > kClearRatio * contrasts[0] ? kLargeBlock : 0;
}

class BlockSurvey {
 public:
  explicit BlockSurvey(ModelReader& reader) : reader_(&reader) {}

  void visit(const onnx::GraphProto& graph) {
    blocked_.clear();
    for (const onnx::TensorProto& initializer : graph.initializer()) initializers_[initializer.name()] = &initializer;
    for (const onnx::NodeProto* node : find_needs(graph).nodes) {
      if (node->input().empty() || node->output().empty()) continue;
      with_context([&] { return dfp::describe_origin(origin_of(*node)); },
                   [&] { is_nchwc(*node) ? visit_blocked(*node) : visit_ordinary(*node); });
    }
    for (const onnx::ValueInfoProto& output : graph.output()) {
      if (is_blocked(output.name())) unsupported("output {} is in ONNX Runtime's blocked layout", quote(output.name()));
    }
  }

  void conclude(int64_t size) {
    if (size != kSmallBlock && size != kLargeBlock) unsupported("channel blocks of {} are not supported", size);
    if (size_ != 0 && size_ != size) invalid("the model has signs of channel blocks of both 8 and 16");
    size_ = size;
  }

  // 0 if it stays open. Without weights, either size gives the same results.
  int64_t block_size() const {
    if (size_ != 0) return size_;
    return has_convolutions_ ? vote() : kSmallBlock;
  }

  bool only_exposes_blocks(const onnx::NodeProto& node) const { return reshapes_.contains(&node); }

 private:
  bool is_blocked(const std::string& name) const { return blocked_.count(name) != 0; }

  // Null unless that input is an initializer of this type.
  dfp::TensorPtr constant(const onnx::NodeProto& node, int index, onnx::TensorProto::DataType type) const {
    const onnx::TensorProto* message = index < node.input_size() ? initializers_.lookup(node.input(index)) : nullptr;
    return message != nullptr && message->data_type() == type ? reader_->tensor(*message) : nullptr;
  }

  void visit_blocked(const onnx::NodeProto& node) {
    const bool takes_blocks = is_blocked(node.input(0));
    int64_t channels = blocked_.lookup(node.input(0));
    if (node.op_type() == "Conv") {
      channels = visit_conv(node, takes_blocks);
    } else if (takes_blocks == (node.op_type() == "ReorderInput")) {
      invalid("its input must {}be in the blocked layout", takes_blocks ? "not " : "");
    }
    if (node.op_type() != "ReorderOutput") {
      blocked_[node.output(0)] = channels;
    } else if (channels != 0 && integer_of(node, "channels") <= channels - kSmallBlock) {
      conclude(kLargeBlock);
    }
  }

  // Gives the output's channels. Only fewer channels than a block holds are read from a plain tensor.
  int64_t visit_conv(const onnx::NodeProto& node, bool takes_blocks) {
    const dfp::TensorPtr weights = constant(node, 1, onnx::TensorProto::FLOAT);
    if (!weights || weights->shape().size() != 4) unsupported("the weights must be a float32 initializer of rank 4");
    if (node.input_size() > 3 && !node.input(3).empty() && !is_blocked(node.input(3))) {
      invalid("the sum must be in the blocked layout");
    }
    has_convolutions_ = true;
    const int64_t filters = weights->shape()[0];
    const int64_t inputs = weights->shape()[1];
    if (!takes_blocks && inputs >= kLargeBlock) invalid("its input must be in the blocked layout");
    if (!takes_blocks && inputs >= kSmallBlock) conclude(kLargeBlock);
    if (filters % kLargeBlock != 0 || (takes_blocks && inputs > 1 && inputs % kLargeBlock != 0)) conclude(kSmallBlock);
    if (filters > kLargeBlock && inputs >= kLargeBlock && weights->element_count() > 0) wide_layers_.push_back(weights);
    return filters;
  }

  void visit_ordinary(const onnx::NodeProto& node) {
    if (llvm::none_of(names_read_by(node), [&](const std::string& name) { return is_blocked(name); })) return;
    blocked_[node.output(0)] = node.op_type() == "Concat" ? 0 : blocked_.lookup(node.input(0));
    if (is_standard_domain(node.domain()) && node.op_type() == "Reshape" && visit_reshape(node)) return;
    bool is_safe = ignores_blocks(node);
    for (int index = 0; index < node.input_size() && is_safe; ++index) {
      if (node.input(index).empty() || is_blocked(node.input(index))) continue;
      const dfp::TensorPtr other = constant(node, index, onnx::TensorProto::FLOAT);
      is_safe = other && other->element_count() == 1;
    }
    if (!is_safe) unsupported("reading a tensor in ONNX Runtime's blocked layout is not supported");
  }

  // Operands that broadcast are reshaped to [0, blocks, 0, 0, block], and their result back to [0, channels, 0, 0].
  bool visit_reshape(const onnx::NodeProto& node) {
    const dfp::TensorPtr given = constant(node, 1, onnx::TensorProto::INT64);
    const dfp::Ints shape = given ? dfp::to_ints(given->view()) : dfp::Ints();
    if (shape.size() < 4 || shape.size() > 5 || shape[0] != 0 || shape[2] != 0 || shape[3] != 0) return false;
    if (shape.size() == 5) conclude(shape[4]);
    reshapes_.insert(&node);
    return true;
  }

  // Several layers must speak for one size, and none for the other. Those of an untrained model speak for neither.
  int64_t vote() const {
    constexpr int64_t kFewestVotes = 3;
    std::map<int64_t, int64_t> votes;
    for (const dfp::TensorPtr& weights : wide_layers_) {
      ++votes[block_size_of_filters(weights->elements<float>(), weights->shape()[0])];
    }
    votes.erase(0);
    const int64_t needed = std::max<int64_t>(kFewestVotes, std::ssize(wide_layers_) / 8);
    return votes.size() == 1 && votes.begin()->second >= needed ? votes.begin()->first : 0;
  }

  ModelReader* reader_;
  llvm::StringMap<const onnx::TensorProto*> initializers_;
  llvm::StringMap<int64_t> blocked_;  // With their channels, or 0 where those are not followed.
  std::set<const onnx::NodeProto*> reshapes_;
  std::vector<dfp::TensorPtr> wide_layers_;
  bool has_convolutions_ = false;
  int64_t size_ = 0;
};

}  // namespace

void resolve_channel_blocks(onnx::ModelProto& model, ModelReader& reader) {
  std::vector<onnx::GraphProto*> graphs;
  list_nchwc_graphs(*model.mutable_graph(), graphs);
  if (graphs.empty()) return;
  BlockSurvey survey(reader);
  for (const auto& property : model.metadata_props()) {
    if (property.key() != "nchwc_block_size") continue;
    int64_t size = 0;
    if (llvm::StringRef(property.value()).getAsInteger(10, size)) {
      invalid("nchwc_block_size must be 8 or 16, not {}", quote(property.value()));
    }
    survey.conclude(size);
  }
  for (const onnx::GraphProto* graph : graphs) survey.visit(*graph);

  const int64_t size = survey.block_size();
  for (onnx::GraphProto* graph : graphs) {
    for (onnx::NodeProto& node : *graph->mutable_node()) {
      if (survey.only_exposes_blocks(node)) {
        node.set_op_type("Identity");
        node.mutable_input()->RemoveLast();
        node.clear_attribute();
      } else if (size != 0 && is_nchwc(node) && (node.op_type() == "Conv" || node.op_type() == "ReorderInput")) {
        onnx::AttributeProto& attribute = *node.add_attribute();
        attribute.set_name("block_size");
        attribute.set_type(onnx::AttributeProto::INT);
        attribute.set_i(size);
      }
    }
  }
}

}  // namespace mxflow::importer
