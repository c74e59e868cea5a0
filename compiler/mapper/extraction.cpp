// Cutting models into partitions for the accelerator, and what is left for the CPU.
#include "compiler/mapper/extraction.h"

#include <llvm/ADT/STLExtras.h>

#include "compiler/ir/builder.h"
#include "compiler/mapper/partitioner.h"
#include "compiler/mapper/static_graph.h"
#include "compiler/passes/passes.h"
#include "dfp-format/accelerator/support.h"
#include "dfp-format/core/ops/accelerator.h"
#include "dfp-format/core/ops/control.h"
#include "dfp-format/core/ops/packed.h"

namespace mxflow::mapper {
namespace {

// At 16 bits, a layer of this many weights takes half of a chip. A larger one is cut in pieces, so that it can spread
// over several. Its bits do not count, so that they never change a partition's layers.
constexpr int64_t kMostLayerWeights = mxa::kChip.weight_bytes / 4;

constexpr const char* kNoWeights = "it has no convolution or dense layer";

// How many output channels each piece of a layer gets.
int64_t piece_width(const ir::Node& node) {
  const dfp::TensorType& weights = node.input(1)->type();
  const int64_t outputs = weights.dim(-1).number();
  const auto* conv = node.as<dfp::Conv>();
  const auto* transposed = node.as<dfp::ConvTranspose>();
  if (weights.element_count() <= kMostLayerWeights || (conv != nullptr && conv->groups > 1) ||
      (transposed != nullptr && transposed->groups > 1)) {
    return outputs;
  }
  const int64_t most = kMostLayerWeights / (weights.element_count() / outputs);
  const int64_t multiple =
      most >= mxa::kChip.filter_multiple ? mxa::kChip.filter_multiple : mxa::kChip.channel_multiple;
  return std::max<int64_t>(1, most / 2 / multiple) * multiple;
}

// Each piece joins those before it at once, so that few feature maps ever pass between two chips.
ir::Value* add_pieces(ir::Builder& builder, const dfp::Op& op, const ir::Values& inputs, int64_t width) {
  ir::Value* joined = nullptr;
  for (int64_t first = 0; first < inputs[1]->type().dim(-1).number(); first += width) {
    ir::Values operands = inputs;
    for (ir::Value*& operand : llvm::drop_begin(operands)) operand = builder.slice(operand, -1, first, first + width);
    ir::Value* piece = builder.add(op, operands);
    joined = joined != nullptr ? builder.concat({joined, piece}, -1) : piece;
  }
  return joined;
}

ir::Graph extract(const Part& part, const std::string& name) {
  ir::Graph graph;
  graph.name = name;
  llvm::DenseMap<const ir::Value*, ir::Value*> copies;
  for (const ir::Value* input : part.inputs) {
    copies[input] = graph.body().add_argument(input->type());
    graph.input_names.push_back(fmt::format("input_{}", graph.input_names.size()));
  }
  for (const ir::Node* node : part.nodes) {
    // Each layer gets constants of its own, which can then have bits of their own.
    ir::Values inputs = node->inputs();
    for (ir::Value*& input : inputs) {
      if (input != nullptr) {
        input = input->constant() != nullptr ? graph.add_constant(input->fact.value) : copies[input];
      }
    }
    ir::Builder builder(graph, graph.body(), node->origins);
    const bool is_cut = mxa::has_weights(node->op()) && piece_width(*node) < inputs[1]->type().dim(-1).number();
    const ir::Values outputs = is_cut ? ir::Values{add_pieces(builder, node->op(), inputs, piece_width(*node))}
                                      : builder.node(node->op(), inputs)->outputs();
    for (size_t index = 0; index < outputs.size(); ++index) copies[node->output(index)] = outputs[index];
  }
  for (const ir::Value* output : part.outputs) {
    graph.body().add_result(copies[output]);
    graph.output_names.push_back(fmt::format("output_{}", graph.output_names.size()));
  }
  passes::fold_constants(graph);
  ir::fuse_epilogues(graph);
  return graph;
}

void replace_by_offload(ir::Graph& graph, const Part& part, size_t number) {
  dfp::Offload offload{.partition = static_cast<int64_t>(number)};
  for (const ir::Value* output : part.outputs) offload.add_result(output->type().sizes());
  ir::Node* node = ir::Builder(graph, *part.nodes.front()).node(offload, part.inputs);
  node->origins = {{"Accelerator", fmt::format("partition {}", number)}};
  for (size_t index = 0; index < part.outputs.size(); ++index) {
    part.outputs[index]->replace_uses_with(node->output(index));
  }
  for (ir::Node* taken : llvm::reverse(part.nodes)) graph.body().erase(taken);
}

// The few layers of such a model that happen to be static would give a mapping, and an estimate, that mean nothing.
bool has_open_layers(const ir::Graph& graph) {
  const auto is_open = [](const ir::Value* value) { return !value->type().is_static(); };
  return llvm::any_of(graph.body().arguments(), is_open) &&
         llvm::any_of(graph.body().nodes(),
                      [&](const ir::Node& node) { return mxa::has_weights(node.op()) && is_open(node.output(0)); });
}

bool is_weighted(const ir::Node& node) { return mxa::has_weights(node.op()) || node.as<dfp::PackedMatMul>(); }

// Names the first node with weights, and what keeps it on the CPU.
std::string why_nothing_is_taken(const ir::Graph& graph, const Parts& parts) {
  for (const ir::Node& node : graph.body().nodes()) {
    if (!is_weighted(node) && node.regions().empty()) continue;
    return fmt::format("no layer with weights suits it; for {}, {}", node.describe(), parts.reasons.lookup(&node));
  }
  return kNoWeights;
}

bool has_weights(const ir::Graph& graph) {
  bool found = false;
  ir::walk(graph.body(), [&](const ir::Node& node) { found = found || is_weighted(node); });
  return found;
}

// Cutting layers in pieces copies their weights, which is not worth doing for a model that is far too large.
std::string why_no_chain_holds(const Parts& parts) {
  double bytes = 0;
  for (const Part& part : parts.parts) {
    for (const ir::Node* node : part.nodes) {
      if (mxa::has_weights(node->op())) bytes += static_cast<double>(node->input(1)->type().element_count()) / 2;
    }
  }
  const int chips = mxa::kChains.back().chips;
  const auto room = static_cast<double>(chips * mxa::kChip.weight_bytes);
  if (bytes <= room) return "";
  return fmt::format("it does not fit {} chips: even at 4 bits its weights take {:.2f} MB, where there is {:.2f} MB",
                     chips, bytes / 1e6, room / 1e6);
}

dfp::Host cut_model(const ir::Graph& model, size_t number, FreePorts& ports, std::vector<dfp::Partition>& partitions) {
  if (!has_weights(model)) return {.reasons = {kNoWeights}};
  ir::Graph graph;
  try {
    graph = static_graph(model);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalid) throw;
    return {.reasons = {fmt::format("it does not take a batch of 1: {}", error.what())}};
  }
  if (has_open_layers(graph))
    return {.reasons = {"it has open sizes besides the batch; pin them with mxcc --input-shape"}};
  FreePorts ports_left = ports;
  const Parts parts = choose_parts(graph, ports_left);
  if (parts.parts.empty()) return {.reasons = {why_nothing_is_taken(graph, parts)}};
  if (std::string reason = why_no_chain_holds(parts); !reason.empty()) return {.reasons = {std::move(reason)}};
  ports = ports_left;
  const size_t first = partitions.size();
  for (const Part& part : parts.parts) partitions.push_back({number, extract(part, model.name)});
  // Going backward, no part's inputs have been replaced yet.
  for (size_t index = parts.parts.size(); index-- > 0;) replace_by_offload(graph, parts.parts[index], first + index);
  ir::fuse_epilogues(graph);

  dfp::Host host{graph};
  for (const ir::Node& node : graph.body().nodes()) {
    host.reasons.push_back(node.as<dfp::Offload>() ? "" : parts.reasons.lookup(&ir::head_of(node)));
  }
  return host;
}

}  // namespace

dfp::Mapping cut_models(std::span<const ir::Graph> models) {
  dfp::Mapping mapping;
  FreePorts ports;
  for (size_t number = 0; number < models.size(); ++number) {
    mapping.hosts.push_back(cut_model(models[number], number, ports, mapping.partitions));
  }
  return mapping;
}

}  // namespace mxflow::mapper
