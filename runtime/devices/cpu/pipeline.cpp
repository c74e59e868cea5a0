// Running several layers a few rows at a time, so that what passes between them stays in cache.
//
// Each thread takes a run of the last stage's rows through all stages, with their ordinary kernels made for slabs of
// rows. Only the rows around a run's two ends are computed twice.
#include "runtime/devices/cpu/pipeline.h"

#include <cstring>
#include <map>

#include "dfp-format/ops/linear.h"
#include "runtime/devices/cpu/row_schedule.h"

namespace mxflow::runtime::cpu {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);
// A product wants this many rows of its matrix in a slab, to spread the cost of fetching its weights.
constexpr int64_t kLeastProductRows = 96;
constexpr int64_t kLeastTiles = 24;
// The share of the work that may be done twice.
constexpr double kMostWaste = 0.04;
// In second-level caches. Smaller tensors come from the third level about as fast, and their layers then share out
// their work more evenly alone.
constexpr int64_t kSmallestTensor = 4;
constexpr int64_t kLargestSlabs = 4;

int64_t rows_of(const RowGraph::Node& node) { return node.stage.results()[0]->type.dim(1).number(); }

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
  if (target.weights == nullptr) return found;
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

struct Choice {
  size_t stages;
  int64_t step;   // Rows of the last stage at a time.
  int64_t parts;  // Of one item of the batch.
};

// The work that one more cut between parts adds, as a share of one item's.
double waste_of_a_cut(const RowGraph& graph, std::span<const StageCost> costs) {
  const int64_t rows = rows_of(graph.nodes[costs.size() - 1]);
  const std::vector<Range> before = graph.rows_needed(costs.size(), {0, rows / 2});
  const std::vector<Range> after = graph.rows_needed(costs.size(), {rows / 2, rows});
  double twice = 0;
  double all = 0;
  for (size_t stage = 0; stage < costs.size(); ++stage) {
    twice +=
        costs[stage].flops_per_row * static_cast<double>(std::max<int64_t>(0, before[stage].end - after[stage].begin));
    all += costs[stage].flops_per_row * static_cast<double>(rows_of(graph.nodes[stage]));
  }
  return twice / all;
}

// For the stages that `costs` covers.
std::optional<Choice> consider(const RowGraph& graph, std::span<const StageCost> costs, int threads,
                               int64_t level2_bytes) {
  const RowGraph::Node& last = graph.nodes[costs.size() - 1];
  const int64_t rows = rows_of(last);
  const int64_t batch = last.stage.results()[0]->type.dim(0).number();
  int64_t step = 1;
  int64_t weight_bytes = 0;
  for (size_t stage = 0; stage < costs.size(); ++stage) {
    step = std::max(step, divide_up(costs[stage].least_rows * rows, rows_of(graph.nodes[stage])));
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
  if (largest < kSmallestTensor * level2_bytes || 2 * step > rows * batch || weight_bytes + step * row_bytes > room)
    return std::nullopt;

  // Several parts for each thread even out their speeds.
  const double waste = waste_of_a_cut(graph, costs);
  for (const int64_t turns : {4, 2, 1}) {
    const int64_t parts = threads == 1 ? 1 : divide_up(turns * threads, batch);
    if (parts * (turns > 1 ? 2 * step : 1) <= rows &&
        waste * static_cast<double>((parts - 1) * (turns > 1 ? 2 : 1)) <= kMostWaste)
      return Choice{costs.size(), step, parts};
  }
  return std::nullopt;
}

class PipelineKernel {
 public:
  // Where a slab's operand or result lies: in the pipeline's own buffers, or in one of its inputs, or in its output.
  struct Address {
    enum class Kind { kBuffer, kInput, kOutput } kind;
    size_t index;         // Of the value, or the input.
    int64_t offset;       // In floats.
    int64_t item_stride;  // From one item of the batch to the next.
  };

  struct Action {
    size_t kernel;
    std::vector<RowSchedule::Slide> slides;  // In floats.
    std::vector<Address> addresses;
    size_t inputs;  // How many of those are.
  };

  std::vector<Kernel> kernels;
  std::vector<std::vector<Action>> parts;
  int64_t batch = 1;

  // Reserves the scratch memory, and hands this object over.
  Kernel finish(std::span<const int64_t> buffer_floats, int threads) && {
    Kernel kernel;
    for (const int64_t floats : buffer_floats) buffers_.emplace_back(kernel, floats, threads);
    size_t bytes = 0;
    for (const Kernel& slab : kernels) bytes = std::max(bytes, slab.scratch_bytes);
    size_t pointers = 0;
    for (const std::vector<Action>& part : parts) {
      for (const Action& action : part) pointers = std::max(pointers, action.addresses.size());
    }
    scratch_.emplace(kernel, bytes, threads);
    pointers_.emplace(kernel, pointers, threads);
    kernel.run = std::move(*this);
    return kernel;
  }

  void operator()(const Buffers& buffers) const {
    buffers.pool->for_each(batch * std::ssize(parts), [&](int64_t task, int thread) {
      for (const Action& action : parts[task % parts.size()]) run(buffers, action, task / std::ssize(parts), thread);
    });
  }

 private:
  void run(const Buffers& buffers, const Action& action, int64_t item, int thread) const {
    for (const RowSchedule::Slide& slide : action.slides) {
      float* buffer = buffers_[slide.value].in(buffers, thread);
      std::memmove(buffer, buffer + slide.from, slide.count * kFloatBytes);
    }
    const std::span<void*> pointers(pointers_->in(buffers, thread), action.addresses.size());
    for (size_t index = 0; index < pointers.size(); ++index) {
      const Address& address = action.addresses[index];
      float* first = address.kind == Address::Kind::kBuffer  ? buffers_[address.index].in(buffers, thread)
                     : address.kind == Address::Kind::kInput ? const_cast<float*>(buffers.input<float>(address.index))
                                                             : buffers.output<float>();
      pointers[index] = first + address.offset + item * address.item_stride;
    }
    // A kernel made for one thread hands the pool no job.
    kernels[action.kernel].run({{pointers.data(), action.inputs},
                                pointers.subspan(action.inputs),
                                scratch_->in(buffers, thread),
                                buffers.pool});
  }

  std::vector<ThreadScratch<float>> buffers_;
  std::optional<ThreadScratch<std::byte>> scratch_;
  std::optional<ThreadScratch<void*>> pointers_;
};

std::vector<PipelineKernel::Address> addresses_of(const RowGraph& graph, size_t stages,
                                                  const RowSchedule::Action& action) {
  using Kind = PipelineKernel::Address::Kind;
  const RowGraph::Node& node = graph.nodes[action.stage];
  size_t input = 0;
  for (size_t stage = 0; stage < action.stage; ++stage) input += graph.nodes[stage].inputs.size();
  std::vector<PipelineKernel::Address> addresses;
  addresses.reserve(action.bases.size());
  const auto add = [&](Kind kind, size_t index, const dfp::TensorType& type, int64_t row) {
    const int64_t floats = row_floats(type);
    addresses.push_back({kind, index, (row - action.bases[addresses.size()]) * floats,
                         kind == Kind::kBuffer ? 0 : type.dim(1).number() * floats});
  };
  for (size_t index = 0; index < node.inputs.size(); ++index, ++input) {
    const RowStage::Operand& operand = node.stage.operands()[index];
    const int value = node.inputs[index];
    if (operand.has_rows) {
      add(value >= 0 ? Kind::kBuffer : Kind::kInput, value >= 0 ? value : input, operand.fact->type,
          node.stage.rows_read(index, action.rows).begin);
    } else {
      addresses.push_back({Kind::kInput, input});
    }
  }
  for (size_t index = 0; index < node.stage.results().size(); ++index) {
    add(action.stage + 1 == stages ? Kind::kOutput : Kind::kBuffer, node.first_output + index,
        node.stage.results()[index]->type, action.rows.begin);
  }
  return addresses;
}

std::optional<Kernel> build(const RowGraph& graph, const Choice& choice, std::span<const Target> targets,
                            const StageKernels& device, int threads) {
  const RowGraph::Node& last = graph.nodes[choice.stages - 1];
  PipelineKernel pipeline;
  pipeline.batch = last.stage.results()[0]->type.dim(0).number();
  std::vector<int64_t> capacities(last.first_output);
  std::map<std::pair<size_t, std::array<int64_t, 3>>, size_t> made;
  for (int64_t part = 0; part < choice.parts; ++part) {
    const Range granules = part_of(divide_up(rows_of(last), last.granule), choice.parts, part);
    const Range rows{granules.begin * last.granule, std::min(granules.end * last.granule, rows_of(last))};
    std::vector<PipelineKernel::Action>& actions = pipeline.parts.emplace_back();
    for (RowSchedule::Action& action : RowSchedule(graph, choice.stages, rows, choice.step, capacities).actions) {
      const RowStage& stage = graph.nodes[action.stage].stage;
      const auto [entry, is_new] =
          made.try_emplace({action.stage, stage.slab_key(action.rows)}, pipeline.kernels.size());
      if (is_new) {
        // A slab that reads nothing but padding is not worth a kernel.
        if (stage.rows_read(0, action.rows).size() <= 0) return std::nullopt;
        Slab slab;
        stage.cut(action.rows, slab);
        std::optional<Kernel> kernel = device.make(slab.calls, targets[action.stage]);
        if (!kernel) return std::nullopt;
        pipeline.kernels.push_back(std::move(*kernel));
      }
      for (RowSchedule::Slide& slide : action.slides) {
        const int64_t floats = row_floats(graph.values[slide.value].fact->type);
        slide = {slide.value, slide.from * floats, slide.count * floats};
      }
      actions.push_back({entry->second, std::move(action.slides), addresses_of(graph, choice.stages, action),
                         stage.operands().size()});
    }
  }
  for (size_t value = 0; value < capacities.size(); ++value)
    capacities[value] *= row_floats(graph.values[value].fact->type);
  return std::move(pipeline).finish(capacities, threads);
}

}  // namespace

bool may_pipeline(const Stage& stage, int64_t level2_bytes) {
  const Call& head = stage.calls[0];
  const size_t bytes = std::max(head.output().byte_size(), head.has(0) ? head.input(0).byte_size() : 0);
  return bytes >= level2_bytes / 8 && RowStage::of(stage).has_value();
}

std::optional<Pipeline> make_pipeline(std::span<const Stage> stages, const StageKernels& kernels, int threads) {
  RowGraph graph;
  std::vector<Target> targets;
  std::vector<StageCost> costs;
  std::optional<Choice> best;
  for (const Stage& stage : stages) {
    const Call& head = stage.calls[0];
    const Target& target = targets.emplace_back(kernels.target_for(head));
    // Weights that are not packed yet would be packed again for each slab.
    if (head.op->as<dfp::Conv>() && target.weights == nullptr &&
        conv_weight_shape(*head.op, head.input(1), target.kernels))
      break;
    const int64_t granule = granule_of(head, target);
    if (head.output().dim(0) != stages[0].calls[0].output().dim(0) || !graph.add(*RowStage::of(stage), granule)) break;
    costs.push_back(cost_of(graph.nodes.back().stage, granule, target));
    if (!stage.can_end || costs.size() == 1) continue;
    if (const std::optional<Choice> choice = consider(graph, costs, threads, target.level2_bytes)) best = choice;
  }
  std::optional<Kernel> kernel = best ? build(graph, *best, targets, kernels, threads) : std::nullopt;
  if (!kernel) return std::nullopt;
  kernel->name = fmt::format("rows of {} layers", best->stages);
  return Pipeline{best->stages, std::move(*kernel)};
}

}  // namespace mxflow::runtime::cpu
