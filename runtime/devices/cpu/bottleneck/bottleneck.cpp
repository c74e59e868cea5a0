// Recognising a bottleneck among a list of stages.
#include "runtime/devices/cpu/bottleneck/bottleneck.h"

#include "dfp-format/core/ops/linear.h"
#include "runtime/devices/cpu/conv/conv.h"
#include "runtime/devices/cpu/conv/depthwise.h"

namespace mxflow::runtime::cpu {
namespace {

// The expansion takes its weights' depth in one go.
constexpr int64_t kDeepestExpansion = 1024;

const dfp::Fact* result_of(const Stage& stage) { return stage.calls.back().outputs[0]; }

int64_t count_readers(std::span<const Stage> stages, const dfp::Fact* value) {
  int64_t readers = 0;
  for (const Stage& stage : stages) {
    for (const Call& call : stage.calls) readers += std::ranges::count(call.inputs, value);
  }
  return readers;
}

// Whether `Kernels::gemm` can read the convolution's weights as they are packed.
bool has_float_panels(const Call& call, const Target& target) {
  return call.op->as<dfp::Conv>() != nullptr && target.weights != nullptr && target.narrow == nullptr &&
         !target.tiling && target.weights->shape().groups == 1 && !target.weights->shape().by_column;
}

bool is_picture_mean(const Call& call) {
  const auto* reduce = call.op->as<dfp::Reduce>();
  return reduce != nullptr && reduce->function == dfp::ReduceFunction::kMean && call.input(0).rank() == 4 &&
         call.output().element == ElementType::kFloat32 && call.output().rank() == 4 &&
         reduce->axes(call.operands()) == dfp::Ints{1, 2};
}

// `stages` follow the one that makes `picture`.
std::span<const Stage> find_gate(std::span<const Stage> stages, const dfp::Fact* picture) {
  if (stages.empty() || stages[0].calls.size() > 1 || !is_picture_mean(stages[0].calls[0]) ||
      stages[0].calls[0].inputs[0] != picture) {
    return {};
  }
  for (size_t index = 1; index < stages.size(); ++index) {
    const Call& head = stages[index].calls[0];
    const dfp::Fact* previous = result_of(stages[index - 1]);
    if (is_pointwise(head) && head.inputs[0] == previous) continue;
    const std::optional<size_t> gate = find_gate_operand(head);
    const bool applies =
        gate && stages[index].calls.size() == 1 && head.inputs[*gate] == previous && head.inputs[1 - *gate] == picture;
    return stages.first(applies ? index + 1 : 0);
  }
  return {};
}

// Whether each stage's result goes to the next one alone, but for the picture that a gate multiplies.
bool is_a_chain(const Bottleneck& found) {
  for (size_t index = 0; index + 1 < found.stages.size(); ++index) {
    const int64_t readers = index == 1 && !found.gate.empty() ? 2 : 1;
    if (count_readers(found.stages, result_of(found.stages[index])) != readers) return false;
  }
  return found.stages.back().can_end;
}

}  // namespace

bool may_be_in_bottleneck(const Call& head) {
  return (head.op->as<dfp::Conv>() != nullptr && head.output().rank() == 4) || is_picture_mean(head);
}

std::optional<Bottleneck> find_bottleneck(std::span<const Stage> stages, const StageKernels& device, int threads) {
  if (stages.size() < 2 || stages[1].calls[0].op->as<dfp::Conv>() == nullptr) return std::nullopt;
  const Call& expansion = stages[0].calls[0];
  const Call& depthwise = stages[1].calls[0];
  if (depthwise.inputs[0] != result_of(stages[0]) || depthwise.output().rank() != 4) return std::nullopt;
  const Target target = device.target_for(expansion);
  if (!is_plain_depthwise(depthwise, target.kernels) || !has_float_panels(expansion, target) ||
      target.weights->shape().depth > kDeepestExpansion) {
    return std::nullopt;
  }
  const Method method = device.target_for(depthwise).method;
  if (method == Method::kApart) return std::nullopt;
  BottleneckShape shape{Volume(depthwise.op->as<dfp::Conv>()->axes(depthwise.operands())),
                        depthwise.output().dim(0).number(), target.weights->shape()};
  shape.is_wanted = method == Method::kTogether;

  const std::span<const Stage> gate = find_gate(stages.subspan(2), result_of(stages[1]));
  if (const size_t last = 2 + gate.size(); last < stages.size()) {
    const Call& projection = stages[last].calls[0];
    Bottleneck whole{stages.first(last + 1), gate, true};
    BottleneckShape projected = shape;
    projected.outputs = projection.output().dim(-1).number();
    projected.has_gate = !gate.empty();
    // A wider one would go over its result once for each slice, and may well expand for the next depthwise layer.
    if (is_pointwise(projection) && projection.inputs[0] == result_of(stages[last - 1]) &&
        has_float_panels(projection, device.target_for(projection)) && projected.outputs < shape.expansion.columns &&
        is_a_chain(whole)) {
      const std::optional<Division> division = divide_bottleneck(projected, target, threads);
      if (!division) return std::nullopt;
      whole.division = *division;
      return whole;
    }
  }
  Bottleneck half{stages.first(2)};
  const std::optional<Division> division = is_a_chain(half) ? divide_bottleneck(shape, target, threads) : std::nullopt;
  if (!division) return std::nullopt;
  half.division = *division;
  return half;
}

}  // namespace mxflow::runtime::cpu
