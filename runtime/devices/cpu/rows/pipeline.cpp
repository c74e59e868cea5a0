// Choosing the layers that run together by rows, and the size of their slabs.
#include "runtime/devices/cpu/rows/pipeline.h"

#include "dfp-format/core/ops/linear.h"
#include "runtime/devices/cpu/conv/conv.h"
#include "runtime/devices/cpu/rows/row_kernel.h"

namespace mxflow::runtime::cpu {
namespace {

// A product wants this many rows of its matrix in a slab, to spread the cost of fetching its weights.
constexpr int64_t kLeastProductRows = 96;
constexpr int64_t kLeastTiles = 24;
// The share of the work that may be done twice.
constexpr double kMostWaste = 0.04;
// In second-level caches. Smaller tensors come from the third level about as fast, and their layers then share out
// their work more evenly alone.
constexpr int64_t kSmallestTensor = 4;
constexpr int64_t kLargestSlabs = 4;

// What the choice of a pipeline's length needs to know of a stage.
struct StageCost {
  int64_t least_rows;  // In a slab.
  double flops_per_row;
  int64_t weight_bytes;
};

StageCost cost_of(const RowStage& stage, int64_t granule, const Target& target) {
  const Call& head = stage.calls()[0];
  const dfp::TensorType& result = head.output();
  dfp::Types results;
  for (const dfp::Fact* output : head.outputs) results.push_back(output->type);
  const dfp::Cost cost = head.op->cost(head.operands(), results);
  const auto rows = static_cast<double>(result.dim(0).number() * result.dim(1).number());
  StageCost found{1, (cost.flops + cost.bytes) / rows, 0};
  if (!target.has_packed_weights()) return found;
  int64_t pixels = kLeastProductRows;
  found.weight_bytes = static_cast<int64_t>(head.input(1).byte_size());
  if (const std::optional<Tiling>& tiling = target.tiling) {
    pixels = kLeastTiles * tiling->outputs() * (tiling->is_square ? tiling->outputs() : 1);
    found.weight_bytes = found.weight_bytes / tiling->taps() * tiling->points();
  } else if (head.op->as<dfp::ConvTranspose>()) {
    pixels = pixels / 2 * result.dim(-2).number() / head.input(0).dim(-2).number();
  }
  found.least_rows = round_up(divide_up(pixels, row_floats(result) / result.dim(-1).number()), granule);
  return found;
}

// Winograd's tiles should not be cut.
int64_t granule_of(const Call& head, const Target& target) {
  const std::optional<Tiling>& tiling = target.tiling;
  if (!tiling) return 1;
  const std::vector<dfp::WindowAxis> axes = head.op->as<dfp::Conv>()->axes(head.operands());
  const dfp::TensorType& result = head.output();
  const bool tiles_rows = tiling->is_square ? axes.size() == 2 : row_floats(result) == result.dim(-1).number();
  return tiles_rows ? tiling->outputs() * axes[0].dilation : 1;
}

// The work that one more cut between parts adds, as a share of one item's.
double waste_of_a_cut(const RowGraph& graph, std::span<const StageCost> costs) {
  const int64_t rows = graph.nodes[costs.size() - 1].rows();
  const std::vector<Range> before = graph.rows_needed(costs.size(), {0, rows / 2});
  const std::vector<Range> after = graph.rows_needed(costs.size(), {rows / 2, rows});
  double twice = 0;
  double all = 0;
  for (size_t stage = 0; stage < costs.size(); ++stage) {
    twice +=
        costs[stage].flops_per_row * static_cast<double>(std::max<int64_t>(0, before[stage].end - after[stage].begin));
    all += costs[stage].flops_per_row * static_cast<double>(graph.nodes[stage].rows());
  }
  return twice / all;
}

// For the stages that `costs` covers.
std::optional<RowPlan> consider(const RowGraph& graph, std::span<const StageCost> costs, int threads,
                                int64_t level2_bytes) {
  const RowGraph::Node& last = graph.nodes[costs.size() - 1];
  const int64_t rows = last.rows();
  const int64_t batch = last.batch();
  int64_t step = 1;
  int64_t weight_bytes = 0;
  for (size_t stage = 0; stage < costs.size(); ++stage) {
    step = std::max(step, divide_up(costs[stage].least_rows * rows, graph.nodes[stage].rows()));
    weight_bytes += costs[stage].weight_bytes;
  }
  int64_t item_bytes = 0;
  int64_t largest = 0;
  for (int value = 0; value < last.first_output; ++value) {
    const auto bytes = static_cast<int64_t>(graph.values[value].fact->type.byte_size());
    item_bytes += bytes / batch;
    largest = std::max(largest, bytes);
  }
  // The slabs fill the cache. With the weights they may overflow it, which still beats tensors many times that size.
  const int64_t row_bytes = divide_up(item_bytes, rows);
  step = round_up(std::max(step, level2_bytes / row_bytes), last.granule);
  const int64_t room = std::min(largest * 3 / 4, kLargestSlabs * level2_bytes);
  if (largest < kSmallestTensor * level2_bytes || 2 * step > rows * batch || weight_bytes + step * row_bytes > room) {
    return std::nullopt;
  }

  // Several parts for each thread even out their speeds.
  const double waste = waste_of_a_cut(graph, costs);
  for (const int64_t turns : {4, 2, 1}) {
    const int64_t parts = threads == 1 ? 1 : divide_up(turns * threads, batch);
    if (parts * (turns > 1 ? 2 * step : 1) <= rows &&
        waste * static_cast<double>((parts - 1) * (turns > 1 ? 2 : 1)) <= kMostWaste) {
      return RowPlan{costs.size(), step, parts};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<RowStage> row_stage_of(const Stage& stage, int64_t level2_bytes) {
  const Call& head = stage.calls[0];
  const size_t bytes = std::max(head.output().byte_size(), head.has(0) ? head.input(0).byte_size() : 0);
  return bytes >= level2_bytes / 8 ? RowStage::of(stage) : std::nullopt;
}

std::optional<Pipeline> make_pipeline(std::span<const Stage> stages, const StageKernels& kernels, int threads) {
  RowGraph graph;
  std::vector<Target> targets;
  std::vector<StageCost> costs;
  std::optional<RowPlan> best;
  for (const Stage& stage : stages) {
    const Call& head = stage.calls[0];
    const Target& target = targets.emplace_back(kernels.target_for(head));
    std::optional<RowStage> rows = row_stage_of(stage, target.level2_bytes);
    if (!rows) break;
    // Weights that are not packed yet would be packed again for each slab.
    if (head.op->as<dfp::Conv>() && !target.has_packed_weights() &&
        conv_weight_shape(*head.op, head.input(1), target.kernels)) {
      break;
    }
    const int64_t granule = granule_of(head, target);
    if (head.output().dim(0) != stages[0].calls[0].output().dim(0) || !graph.add(std::move(*rows), granule)) break;
    costs.push_back(cost_of(graph.nodes.back().stage, granule, target));
    if (!stage.can_end || costs.size() == 1) continue;
    if (const std::optional<RowPlan> plan = consider(graph, costs, threads, target.level2_bytes)) best = plan;
  }
  std::optional<Kernel> kernel = best ? make_row_kernel(graph, *best, targets, kernels, threads) : std::nullopt;
  if (!kernel) return std::nullopt;
  kernel->name = fmt::format("rows of {} layers", best->stages);
  return Pipeline{best->stages, std::move(*kernel)};
}

}  // namespace mxflow::runtime::cpu
