// Working out each layer's work, and the row buffers that it needs.
#include "dfp-format/accelerator/dataflow.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "dfp-format/accelerator/chip.h"
#include "dfp-format/accelerator/support.h"
#include "dfp-format/core/ops/control.h"
#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/pool.h"
#include "dfp-format/core/ops/quantization.h"
#include "dfp-format/core/ops/reduction.h"
#include "dfp-format/core/ops/resize.h"
#include "dfp-format/graph/fusion.h"
#include "dfp-format/graph/rewriting.h"

namespace mxflow::mxa {
namespace {

// A skip connection holds at most the frame that is being written and the one that is being read.
constexpr double kMostFramesOfSkew = 2;

double padded(int64_t count, int64_t multiple) {
  return std::ceil(static_cast<double>(count) / static_cast<double>(multiple)) * static_cast<double>(multiple);
}

double padded_elements(const WirePort& port) {
  return static_cast<double>(port.height * port.width * port.depth) * padded(port.channels, kGroupLanes);
}

// Clamps and leaky ReLUs cost a MAC core nothing.
bool is_relu(const dfp::Op& op) {
  if (const auto* binary = op.as<dfp::Binary>()) return binary->function == dfp::BinaryFunction::kLeakyRelu;
  const auto* unary = op.as<dfp::Unary>();
  return unary != nullptr &&
         (unary->function == dfp::UnaryFunction::kClamp || unary->function == dfp::UnaryFunction::kLeakyRelu);
}

int64_t groups_of(const dfp::Op& op) {
  if (const auto* conv = op.as<dfp::Conv>()) return conv->groups;
  const auto* transposed = op.as<dfp::ConvTranspose>();
  return transposed != nullptr ? transposed->groups : 1;
}

// By how much padding multiplies the work. A depthwise layer pads its channels, and any other each of its groups.
double padding_factor(const dfp::Op& op, const dfp::TensorType& weights) {
  const int64_t channels = weights.dim(-2).number();
  const int64_t outputs = weights.dim(-1).number();
  const int64_t groups = groups_of(op);
  if (groups > 1 && channels == 1) return padded(outputs, kChip.channel_multiple) / static_cast<double>(outputs);
  const int64_t filters = outputs / groups;
  return padded(channels, kChip.channel_multiple) * padded(filters, groups > 1 ? kGroupLanes : kChip.filter_multiple) /
         static_cast<double>(channels * filters);
}

// The rows of its input that a node holds, and how many of them lie ahead of the row that it is making.
struct Reach {
  int64_t held = 1;
  int64_t ahead = 0;
};

int64_t row_axis(const dfp::TensorType& type) {
  int64_t axis = 0;
  while (axis + 1 < type.rank() && type.dim(axis) == dfp::Dim(1)) ++axis;
  return axis;
}

Reach reach_of(const dfp::Op& op, const dfp::Operands& operands, const dfp::TensorType& result) {
  const dfp::TensorType& x = operands.type(0);
  const int64_t rows = WirePort::of(x).height;
  const int64_t axis = row_axis(x);
  if (rows == 1) return {};
  std::vector<dfp::WindowAxis> window;
  if (const auto* conv = op.as<dfp::Conv>()) window = conv->axes(operands);
  if (const auto* pool = op.as<dfp::Pool>()) window = pool->axes(operands);
  if (!window.empty()) {
    const dfp::WindowAxis& along = window[axis - 1];
    return {std::min(rows, along.extent() + along.stride - 1),
            std::clamp<int64_t>(along.extent() - 1 - along.pad_begin, 0, rows)};
  }
  if (const auto* transposed = op.as<dfp::ConvTranspose>()) {
    const dfp::WindowAxis along = transposed->axes(operands)[axis - 1];
    const int64_t held = std::min(rows, (along.extent() + along.stride - 1) / along.stride);
    return {held, held - 1};
  }
  if (op.as<dfp::Resize>()) return {2, 1};
  // Whatever changes the order of the rows needs them all.
  const auto* transpose = op.as<dfp::Transpose>();
  const auto* gather = op.as<dfp::Gather>();
  if ((transpose != nullptr && transpose->order(x.rank())[row_axis(result)] != axis) ||
      (gather != nullptr && dfp::normalize_axis(gather->axis, x.rank()) == axis) ||
      (op.as<dfp::Slice>() && dfp::Slice::ranges(operands)[axis].step < 0)) {
    return {rows, rows};
  }
  if (!op.signature().is_view) return {};
  const int64_t merged = std::max<int64_t>(1, rows / WirePort::of(result).height);
  return {merged, merged - 1};
}

// Adds one partition to a dataflow.
class Analysis {
 public:
  Analysis(const dfp::Partition& partition, size_t index, Dataflow& flow)
      : partition_(partition), index_(index), flow_(flow) {}

  // Returns the feature maps that go back to the host.
  std::vector<size_t> run() {
    const ir::Region& body = partition_.graph.body();
    for (const ir::Value* argument : body.arguments()) add_map(argument, -1, 0);
    for (const ir::Node& node : body.nodes()) {
      with_context([&] { return node.describe(); },
                   [&] { node.as<dfp::Dequantize>() ? check_weights(node) : add_layer(node); });
    }
    std::vector<size_t> results;
    for (const ir::Value* result : body.results()) {
      if (!sources_.contains(result)) invalid("a partition gives a constant");
      results.push_back(sources_[result].map);
    }
    return results;
  }

 private:
  struct Source {
    size_t map;
    double lag;  // By how many frames its rows trail those of the partition's inputs.
  };

  static bool is_constant(const ir::Value* value) {
    return value != nullptr && (value->is_constant() || ir::made_by<dfp::Dequantize>(value) != nullptr);
  }

  size_t add_map(const ir::Value* value, int64_t writer, double lag) {
    const dfp::TensorType& type = value->type();
    if (type.element != ElementType::kFloat32 || !type.is_static() || type.element_count() == 0) {
      invalid("{} is no feature map", to_string(type));
    }
    sources_[value] = {flow_.maps.size(), lag};
    flow_.maps.push_back({partition_.model, value, WirePort::of(type), writer, writer});
    return flow_.maps.size() - 1;
  }

  static void check_weights(const ir::Node& node) {
    for (const ir::Value* input : node.inputs()) {
      if (input == nullptr || !input->is_constant()) invalid("its operands are not constants");
    }
    if (!node.output()->type().is_static()) invalid("its shape is open");
  }

  void add_layer(const ir::Node& node) {
    const auto number = static_cast<int64_t>(flow_.layers.size());
    Layer layer{.name = node.origins.empty() ? fmt::format("layer_{}", number) : node.origins[0].name,
                .partition = index_,
                .node = &node};
    Reach reach;
    const ir::Node& head = ir::head_of(node);
    if (head.as<dfp::Fused>()) invalid("it is empty, or a group of groups");
    for (const ir::Node* member = &head; member != nullptr; member = &head != &node ? member->next() : nullptr) {
      add_member(*member, member == &head, layer, reach);
    }
    if (layer.inputs.empty()) invalid("it reads no feature map");
    if (layer.mac_steps == 0) layer.alu_steps = std::max(layer.alu_steps, 1.0);

    layer.wait = static_cast<double>(reach.ahead) / static_cast<double>(flow_.maps[layer.inputs[0]].port.height);
    const double lag = size_buffers(layer, reach) + (layer.accumulates ? 1 : layer.wait);
    for (const size_t map : layer.inputs) flow_.maps[map].last_reader = number;
    for (const ir::Value* output : node.outputs()) layer.outputs.push_back(add_map(output, number, lag));
    for (const auto* maps : {&layer.inputs, &layer.outputs}) {
      for (const size_t map : *maps) layer.elements = std::max(layer.elements, padded_elements(flow_.maps[map].port));
    }
    flow_.layers.push_back(std::move(layer));
  }

  void add_member(const ir::Node& node, bool is_head, Layer& layer, Reach& reach) const {
    const std::vector<const dfp::Fact*> facts = node.input_facts();
    const dfp::Types results = ir::types_of(node.outputs());
    const dfp::Op& op = node.op();
    const std::string fault =
        why_unsupported(op, {facts}, results, [&](size_t operand) { return is_constant(node.input(operand)); });
    if (!fault.empty()) invalid("the accelerator cannot run it: {}", fault);
    if (!is_head && !op.as<dfp::Unary>() && !op.as<dfp::Binary>()) invalid("a layer cannot go on with {}", op.name());

    bool has_constant = false;
    for (size_t operand = 0; operand < facts.size(); ++operand) {
      const ir::Value* input = node.input(operand);
      if (const auto source = sources_.find(input); source != sources_.end()) {
        layer.inputs.push_back(source->second.map);
      } else if (is_constant(input) && !op.signature().is_shape_operand(operand)) {
        // Weights count their scales here.
        layer.parameter_bytes +=
            4 * (has_weights(op) && operand == 1 ? input->type().dim(-1).number() : input->type().element_count());
        has_constant = true;
      }
    }

    const auto lanes = static_cast<double>(kChip.core_lanes);
    const double flops = op.cost({facts}, results).flops;
    const double elements = padded_elements(WirePort::of(results[0]));
    if (has_weights(op)) {
      layer.weight_count = facts[1]->type.element_count();
      layer.macs = flops / 2;
      layer.mac_steps = layer.macs * padding_factor(op, facts[1]->type) / lanes;
    } else if (op.as<dfp::Unary>() && !is_relu(op)) {
      layer.has_function = true;
      layer.alu_steps += elements * kChip.function_steps / lanes;
    } else if (layer.mac_steps == 0 || !(is_relu(op) || has_constant)) {
      layer.alu_steps += std::max(flops, elements) / lanes;
    }
    if (!is_head) return;
    reach = reach_of(op, {facts}, results[0]);
    layer.accumulates = op.as<dfp::Reduce>() && WirePort::of(results[0]).height < WirePort::of(facts[0]->type).height;
  }

  // Each input holds its window, a row that is arriving, and the rows by which it is ahead of the latest input.
  // Returns that one's lag.
  double size_buffers(Layer& layer, Reach reach) const {
    const auto lag_of = [&](size_t map) { return sources_.at(flow_.maps[map].value).lag; };
    double latest = 0;
    for (const size_t map : layer.inputs) latest = std::max(latest, lag_of(map));
    double bytes = 0;
    for (const size_t& map : layer.inputs) {
      const WirePort& port = flow_.maps[map].port;
      const auto height = static_cast<double>(port.height);
      const bool is_window = &map == layer.inputs.data();
      const double skew = std::min(latest + (is_window ? 0 : layer.wait) - lag_of(map), kMostFramesOfSkew);
      const double rows = static_cast<double>(is_window ? reach.held : 1) + 1 + std::ceil(skew * height - 1e-9);
      bytes += rows * padded_elements(port) / height * kGroupBytes / kGroupLanes;
    }
    layer.buffer_bytes = static_cast<int64_t>(std::min(bytes, static_cast<double>(dfp::kMaxElements)));
    return latest;
  }

  const dfp::Partition& partition_;
  size_t index_;
  Dataflow& flow_;
  std::unordered_map<const ir::Value*, Source> sources_;
};

}  // namespace

Dataflow::Dataflow(std::span<const dfp::Partition> partitions) {
  std::vector<size_t> leaving;
  for (size_t index = 0; index < partitions.size(); ++index) {
    for (const size_t map : Analysis(partitions[index], index, *this).run()) leaving.push_back(map);
  }
  for (const size_t map : leaving) maps[map].last_reader = std::ssize(layers);
}

std::vector<dfp::Placement> placements_of(std::span<const dfp::Partition> partitions) {
  std::vector<dfp::Placement> all;
  for (const dfp::Partition& partition : partitions) {
    all.insert(all.end(), partition.placements.begin(), partition.placements.end());
  }
  return all;
}

}  // namespace mxflow::mxa
