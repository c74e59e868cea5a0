// Choosing the parts of a graph that the accelerator takes.
//
// The CPU and the accelerator take turns, and every node runs in the first turn of its kind in which its operands are
// ready. That gives the fewest partitions. Each is then trimmed to what lies between its layers with weights.
#include "compiler/mapper/partitioner.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>

#include <cmath>
#include <map>

#include "dfp-format/accelerator/support.h"
#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/pool.h"
#include "dfp-format/core/ops/reduction.h"

namespace mxflow::mapper {
namespace {

// A further partition costs a trip over the link and back. Those below the first share of the multiply-adds stay on the
// CPU, until together they reach the second.
constexpr double kSmallShare = 0.01;
constexpr double kMostDroppedShare = 0.05;
// A channel that is smaller than its neighbour by this factor has lost half of its bits.
constexpr float kMostSpread = 16;

dfp::Types result_types(const ir::Node& node) {
  dfp::Types types;
  for (const ir::Value* output : node.outputs()) types.push_back(output->type());
  return types;
}

std::string obstacle_of(const ir::Node& node) {
  if (!node.regions().empty()) return "the accelerator has no control flow";
  const auto facts = node.input_facts();
  std::string fault = mxa::why_unsupported(node.op(), {facts}, result_types(node),
                                           [&](size_t operand) { return node.input(operand)->constant() != nullptr; });
  if (!fault.empty() || !mxa::has_weights(node.op())) return fault;
  const std::span<const float> weights = node.input(1)->constant()->elements<float>();
  return llvm::all_of(weights, [](float weight) { return std::isfinite(weight); }) ? "" : "its weights are not finite";
}

// Whether it gives the channels such different sizes that the small ones would be lost in their group's exponent, as
// when boxes are scaled to pixels beside their scores, or a mask is added.
bool spreads_channels(const ir::Node& node) {
  const auto* binary = node.as<dfp::Binary>();
  if (binary == nullptr) return false;
  const Tensor* constant = node.input(0)->constant() != nullptr ? node.input(0)->constant() : node.input(1)->constant();
  if (constant == nullptr) return false;
  float least = std::numeric_limits<float>::infinity();
  float greatest = 0;
  const bool scales =
      binary->function == dfp::BinaryFunction::kMultiply || binary->function == dfp::BinaryFunction::kDivide;
  for (const float value : constant->elements<float>()) {
    if (value != 0 || !scales) least = std::min(least, std::abs(value));
    greatest = std::max(greatest, std::abs(value));
  }
  // What an offset is added to is taken to be about 1.
  return greatest > kMostSpread * (scales ? least : std::max(least, 1.0F));
}

// Pooling shrinks what goes back to the host, element-wise steps join the layer before them, and a concatenation of
// many saves ports.
bool is_worth_trailing(const ir::Node& node) {
  return node.as<dfp::Unary>() || node.as<dfp::Binary>() || node.as<dfp::Pool>() || node.as<dfp::Reduce>() ||
         (node.as<dfp::Concat>() && node.inputs().size() > mxa::kChip.ports / 4);
}

class Partitioner {
 public:
  explicit Partitioner(ir::Region& body) : body_(body) {
    for (ir::Node& node : body.nodes()) {
      Entry entry{&node, obstacle_of(node)};
      add_producers(node, entry.producers);
      // Even turns are the CPU's.
      for (const size_t producer : entry.producers) entry.turn = std::max(entry.turn, entries_[producer].turn);
      if (entry.turn % 2 != (entry.is_taken() ? 1 : 0)) ++entry.turn;
      index_of_[&node] = entries_.size();
      entries_.push_back(std::move(entry));
    }
  }

  Parts run(FreePorts& ports) {
    trim();
    std::map<int, Part> parts;
    for (const Entry& entry : entries_) {
      if (entry.is_taken()) parts[entry.turn].nodes.push_back(entry.node);
    }
    for (auto& [turn, part] : parts) find_boundary(turn, part);
    drop_parts(parts, ports);

    Parts result;
    for (auto& [turn, part] : parts) {
      if (!part.nodes.empty()) result.parts.push_back(std::move(part));
    }
    llvm::stable_sort(entries_, [](const Entry& a, const Entry& b) { return a.turn < b.turn; });
    for (Entry& entry : entries_) {
      body_.insert(body_.remove(entry.node));
      if (!entry.is_taken()) result.reasons[entry.node] = std::move(entry.reason);
    }
    return result;
  }

 private:
  struct Entry {
    ir::Node* node;
    std::string reason;
    std::vector<size_t> producers;
    int turn = 0;
    // Within its turn. A node with weights does both.
    bool follows_weights = false;
    bool precedes_weights = false;

    bool is_taken() const { return reason.empty(); }
  };

  void add_producer(const ir::Value* value, std::vector<size_t>& producers) const {
    const auto found = value != nullptr ? index_of_.find(value->producer()) : index_of_.end();
    if (found != index_of_.end()) producers.push_back(found->second);
  }

  void add_producers(const ir::Node& node, std::vector<size_t>& producers) const {
    for (const ir::Value* input : node.inputs()) add_producer(input, producers);
    for (const auto& region : node.regions()) {
      for (const ir::Node& inner : region->nodes()) add_producers(inner, producers);
      for (const ir::Value* result : region->results()) add_producer(result, producers);
    }
  }

  void trim() {
    for (Entry& entry : entries_) {
      if (!entry.is_taken()) continue;
      entry.precedes_weights = entry.follows_weights = mxa::has_weights(entry.node->op());
      for (const size_t producer : entry.producers) {
        entry.follows_weights |= entries_[producer].turn == entry.turn && entries_[producer].follows_weights;
      }
    }
    for (const Entry& entry : llvm::reverse(entries_)) {
      for (const size_t producer : entry.producers) {
        entries_[producer].precedes_weights |= entries_[producer].turn == entry.turn && entry.precedes_weights;
      }
    }
    for (Entry& entry : entries_) {
      if (!entry.is_taken()) continue;
      const auto runs_later = [&](size_t producer) { return entries_[producer].turn > entry.turn; };
      if (!entry.follows_weights) {
        --entry.turn;
        entry.reason = entry.precedes_weights ? "it comes before the accelerator's first layer"
                                              : "the nodes around it are on the CPU";
      } else if (!entry.precedes_weights && spreads_channels(*entry.node)) {
        ++entry.turn;
        entry.reason = "its channels would differ too much in size to share an exponent";
      } else if (!entry.precedes_weights &&
                 (!is_worth_trailing(*entry.node) || llvm::any_of(entry.producers, runs_later))) {
        ++entry.turn;
        entry.reason = "it comes after the accelerator's last layer";
      }
    }
  }

  void find_boundary(int turn, Part& part) const {
    const auto is_inside = [&](const ir::Node* node) {
      const auto found = index_of_.find(node);
      return found != index_of_.end() && entries_[found->second].turn == turn;
    };
    llvm::SetVector<ir::Value*> inputs;
    for (const ir::Node* node : part.nodes) {
      for (ir::Value* input : node->inputs()) {
        if (input != nullptr && input->constant() == nullptr && !is_inside(input->producer())) inputs.insert(input);
      }
      for (ir::Value* output : node->outputs()) {
        if (llvm::any_of(output->uses(), [&](const ir::Use& use) { return !is_inside(use.user()); })) {
          part.outputs.push_back(output);
        }
      }
      const auto facts = node->input_facts();
      if (mxa::has_weights(node->op())) part.macs += node->op().cost({facts}, result_types(*node)).flops / 2;
    }
    part.inputs.assign(inputs.begin(), inputs.end());
  }

  // The larger parts get ports first.
  void drop_parts(std::map<int, Part>& parts, FreePorts& ports) {
    std::vector<Part*> rising;
    double total = 0;
    for (auto& [turn, part] : parts) total += rising.emplace_back(&part)->macs;
    llvm::stable_sort(rising, [](const Part* a, const Part* b) { return a->macs < b->macs; });
    const auto drop = [&](Part& part, const std::string& reason) {
      for (const ir::Node* node : part.nodes) entries_[index_of_[node]].reason = reason;
      part = {};
    };
    double dropped = 0;
    for (Part* part : rising) {
      dropped += part->macs;
      if (part->macs >= kSmallShare * total || dropped > kMostDroppedShare * total) break;
      drop(*part, "it has too little work to be worth another trip to the accelerator");
    }
    for (Part* part : llvm::reverse(rising)) {
      if (part->inputs.size() > ports.inputs || part->outputs.size() > ports.outputs) {
        drop(*part,
             fmt::format(
                 "its partition needs {} input and {} output ports, where other partitions and models leave {} and {}",
                 part->inputs.size(), part->outputs.size(), ports.inputs, ports.outputs));
      }
      ports.inputs -= part->inputs.size();
      ports.outputs -= part->outputs.size();
    }
  }

  ir::Region& body_;
  std::vector<Entry> entries_;
  llvm::DenseMap<const ir::Node*, size_t> index_of_;
};

}  // namespace

Parts choose_parts(ir::Graph& graph, FreePorts& ports) { return Partitioner(graph.body()).run(ports); }

}  // namespace mxflow::mapper
