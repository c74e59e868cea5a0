// The order in which a pipeline's stages make their rows, and where those lie.
#include "runtime/devices/cpu/rows/row_schedule.h"

namespace mxflow::runtime::cpu {
namespace {

// The first row of a value that a stage has yet to read, or else the first that is yet to be made.
int64_t first_needed(const RowGraph& graph, const std::vector<Range>& left, int value) {
  int64_t first = left[graph.values[value].maker].begin;
  for (size_t stage = graph.values[value].maker + 1; stage < left.size(); ++stage) {
    const RowGraph::Node& node = graph.nodes[stage];
    for (size_t operand = 0; operand < node.inputs.size() && left[stage].size() > 0; ++operand) {
      if (node.inputs[operand] == value) first = std::min(first, node.stage.rows_read(operand, left[stage]).begin);
    }
  }
  return first;
}

// How far each stage must get for the last one to make `step` more rows.
std::vector<int64_t> next_ends(const RowGraph& graph, const std::vector<Range>& left, int64_t step) {
  std::vector<int64_t> ends(left.size());
  ends.back() = left.back().begin + step;
  for (size_t stage = left.size(); stage-- > 0;) {
    const RowGraph::Node& node = graph.nodes[stage];
    const int64_t begin = left[stage].begin;
    ends[stage] = std::min(left[stage].end, begin + round_up(std::max<int64_t>(ends[stage] - begin, 0), node.granule));
    for (size_t operand = 0; operand < node.inputs.size() && ends[stage] > begin; ++operand) {
      if (node.inputs[operand] < 0) continue;
      int64_t& end = ends[graph.values[node.inputs[operand]].maker];
      end = std::max(end, node.stage.rows_read(operand, {begin, ends[stage]}).end);
    }
  }
  return ends;
}

}  // namespace

bool RowGraph::add(RowStage stage, int64_t granule) {
  std::vector<int> inputs;
  for (const RowStage::Operand& operand : stage.operands()) {
    const auto found =
        std::find_if(values.begin(), values.end(), [&](const Value& value) { return value.fact == operand.fact; });
    if (found != values.end() && !operand.has_rows) return false;
    inputs.push_back(found != values.end() ? static_cast<int>(found - values.begin()) : -1);
  }
  const auto first_output = static_cast<int>(values.size());
  for (const dfp::Fact* result : stage.results()) values.push_back({result, nodes.size()});
  nodes.push_back({std::move(stage), granule, std::move(inputs), first_output});
  return true;
}

std::vector<Range> RowGraph::rows_needed(size_t count, Range rows) const {
  std::vector<Range> needed(count);
  needed.back() = rows;
  for (size_t stage = count; stage-- > 0;) {
    for (size_t operand = 0; operand < nodes[stage].inputs.size() && needed[stage].size() > 0; ++operand) {
      if (nodes[stage].inputs[operand] < 0) continue;
      Range& hull = needed[values[nodes[stage].inputs[operand]].maker];
      const Range read = nodes[stage].stage.rows_read(operand, needed[stage]);
      hull = hull.size() > 0 ? Range{std::min(hull.begin, read.begin), std::max(hull.end, read.end)} : read;
    }
  }
  return needed;
}

RowSchedule::RowSchedule(const RowGraph& graph, size_t count, Range rows, int64_t step,
                         std::vector<int64_t>& capacities) {
  std::vector<Range> left = graph.rows_needed(count, rows);
  std::vector<int64_t> bases(graph.nodes[count - 1].first_output);
  for (size_t value = 0; value < bases.size(); ++value) bases[value] = left[graph.values[value].maker].begin;
  while (left.back().size() > 0) {
    const std::vector<int64_t> ends = next_ends(graph, left, step);
    for (size_t stage = 0; stage < count; ++stage) {
      const RowGraph::Node& node = graph.nodes[stage];
      if (ends[stage] <= left[stage].begin) continue;
      Action& action = actions.emplace_back(Action{stage, {left[stage].begin, ends[stage]}});
      action.bases.reserve(node.inputs.size() + node.stage.results().size());
      for (const int value : node.inputs) action.bases.push_back(value >= 0 ? bases[value] : 0);
      for (int value = node.first_output; value < node.first_output + std::ssize(node.stage.results()); ++value) {
        if (stage + 1 == count) {
          action.bases.push_back(0);
          continue;
        }
        const int64_t kept = first_needed(graph, left, value);
        if (kept > bases[value] && kept < action.rows.begin) {
          action.slides.push_back({value, kept - bases[value], action.rows.begin - kept});
        }
        action.bases.push_back(bases[value] = kept);
        capacities[value] = std::max(capacities[value], action.rows.end - kept);
      }
      left[stage].begin = ends[stage];
    }
  }
}

}  // namespace mxflow::runtime::cpu
