// Grouping nodes by stages. In each stage ONNX Runtime runs its own nodes, and then one partition.
#include "bindings/provider/partitions.h"

#include <algorithm>
#include <limits>
#include <set>

namespace mxflow::provider {
namespace {

// Leaving nodes moves the edges, which may then cut other values. After this many rounds no such value is kept.
constexpr int kMostRounds = 3;

class Stages {
 public:
  Stages(const SourceGraph& graph, Survey& survey)
      : nodes_(graph.nodes()), values_(graph.values()), survey_(survey), stages_(nodes_.size()) {
    for (int round = 1;; ++round) {
      place_early();
      move_to_readers();
      if (!leave_cut_values(round >= kMostRounds)) break;
    }
  }

  std::vector<Partition> partitions() const {
    std::vector<Partition> partitions;
    for (size_t node = 0; node < nodes_.size(); ++node) {
      if (!is_taken(node)) continue;
      partitions.resize(std::max(partitions.size(), stages_[node] + 1));
      partitions[stages_[node]].nodes.push_back(node);
    }
    std::erase_if(partitions, [](const Partition& partition) { return partition.nodes.empty(); });
    for (Partition& partition : partitions) find_ports(partition);
    return partitions;
  }

 private:
  bool is_taken(size_t node) const { return survey_.objections[node].empty(); }
  bool are_together(size_t a, size_t b) const { return is_taken(a) && is_taken(b) && stages_[a] == stages_[b]; }
  // Sequences, optionals, and elements that are no whole bytes or that the ports lack, must stay on one side.
  static bool can_cross(const SourceValue& value) { return value.is_constant || value.port_type(); }

  bool leaves_its_partition(const SourceValue& value) const {
    return value.is_output ||
           std::ranges::any_of(value.readers, [&](size_t reader) { return !are_together(*value.producer, reader); });
  }

  void place_early() {
    for (size_t node = 0; node < nodes_.size(); ++node) {
      stages_[node] = 0;
      for (const size_t input : nodes_[node].inputs) {
        if (const std::optional<size_t> from = values_[input].producer) {
          stages_[node] = std::max(stages_[node], stages_[*from] + (is_taken(*from) && !is_taken(node) ? 1 : 0));
        }
      }
    }
  }

  // Both sides are quick only if a product sees that its weights are constant, and its operands quantised.
  std::vector<bool> find_followers() const {
    std::vector<bool> is_constant(nodes_.size());
    std::vector<bool> follows(nodes_.size());
    for (size_t node = 0; node < nodes_.size(); ++node) {
      const std::vector<size_t>& inputs = nodes_[node].inputs;
      is_constant[node] = std::ranges::all_of(inputs, [&](size_t input) {
        return values_[input].producer ? is_constant[*values_[input].producer]
                                       : values_[input].is_frozen(Frozen::kDefaultsToo);
      });
      follows[node] =
          is_constant[node] || (nodes_[node].proto.op_type() == "DequantizeLinear" &&
                                std::ranges::all_of(inputs, [&](size_t in) { return can_cross(values_[in]); }));
    }
    return follows;
  }

  void move_to_readers() {
    const std::vector<bool> follows = find_followers();
    for (size_t node = nodes_.size(); node-- > 0;) {
      if (!follows[node] || !is_taken(node)) continue;
      std::optional<size_t> latest;
      bool has_taken_reader = false;
      for (const size_t output : nodes_[node].outputs) {
        for (const size_t reader : values_[output].readers) {
          const size_t stage = stages_[reader] - (is_taken(reader) ? 0 : 1);
          latest = std::min(latest.value_or(stage), stage);
          has_taken_reader = has_taken_reader || is_taken(reader);
        }
      }
      if (!latest) continue;
      if (has_taken_reader) {
        stages_[node] = *latest;
      } else {
        stages_[node] = *latest + 1;
        survey_.objections[node] = "it stays with the nodes that read it";
      }
    }
  }

  // Leaves the nodes around each value that cannot cross and would have to, or with `all` might. Returns whether there
  // were any.
  bool leave_cut_values(bool all) {
    std::vector<size_t> pending;
    for (size_t index = 0; index < values_.size(); ++index) {
      const SourceValue& value = values_[index];
      if (!can_cross(value) && (all || !value.producer || leaves_its_partition(value))) pending.push_back(index);
    }
    bool has_left = false;
    std::vector<bool> is_done(values_.size());
    const auto leave = [&](size_t node, const SourceValue& cause) {
      if (!is_taken(node)) return;
      has_left = true;
      survey_.objections[node] = cause.why_no_port();
      pending.insert(pending.end(), nodes_[node].inputs.begin(), nodes_[node].inputs.end());
      pending.insert(pending.end(), nodes_[node].outputs.begin(), nodes_[node].outputs.end());
    };
    while (!pending.empty()) {
      const size_t index = pending.back();
      pending.pop_back();
      const SourceValue& value = values_[index];
      if (can_cross(value) || is_done[index]) continue;
      is_done[index] = true;
      if (value.producer) leave(*value.producer, value);
      for (const size_t reader : value.readers) leave(reader, value);
    }
    return has_left;
  }

  void find_ports(Partition& partition) const {
    std::set<size_t> inputs;
    for (const size_t node : partition.nodes) {
      for (const size_t input : nodes_[node].inputs) {
        const SourceValue& value = values_[input];
        if (!value.is_constant && !(value.producer && are_together(*value.producer, node))) inputs.insert(input);
      }
      for (const size_t output : nodes_[node].outputs) {
        if (leaves_its_partition(values_[output])) partition.outputs.push_back(output);
      }
    }
    partition.inputs.assign(inputs.begin(), inputs.end());
  }

  const std::vector<SourceNode>& nodes_;
  const std::vector<SourceValue>& values_;
  Survey& survey_;
  std::vector<size_t> stages_;  // By node.
};

}  // namespace

std::vector<Partition> find_partitions(const SourceGraph& graph, Survey& survey, size_t min_nodes) {
  std::vector<Partition> kept;
  for (Partition& partition : Stages(graph, survey).partitions()) {
    const bool gains = partition.nodes.size() >= min_nodes ||
                       std::ranges::any_of(partition.nodes, [&](size_t node) { return survey.is_heavy[node]; });
    if (gains && !partition.outputs.empty()) {
      kept.push_back(std::move(partition));
    } else {
      for (const size_t node : partition.nodes) survey.objections[node] = "its partition would have too little to do";
    }
  }
  return kept;
}

}  // namespace mxflow::provider
