// Reductions, softmax, layer norm and attention.
#include <algorithm>
#include <bit>

#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/normalization.h"
#include "dfp-format/core/ops/reduction.h"
#include "runtime/devices/gpu/opencl/operators.h"
#include "runtime/devices/gpu/opencl/steps.h"

namespace mxflow::runtime::opencl {
namespace {

// Fewer queries would leave most of a work-group idle.
constexpr int64_t kLeastQueries = 4;
// So many neighbouring work-items should read neighbouring vectors.
constexpr int64_t kCoalescedItems = 8;

// For the lines along the axes [first, end). The kernel's first arguments are added.
Launch launch_over_lines(std::string_view kernel, const dfp::Ints& sizes, int64_t first, int64_t end,
                         const Programs& programs) {
  const std::span all(sizes);
  const int64_t outer = dfp::element_count(all.first(first));
  const int64_t length = dfp::element_count(all.subspan(first, end - first));
  const int64_t inner = dfp::element_count(all.subspan(end));
  const int64_t across = programs.vectors_in(inner);
  const int64_t items = programs.tuning.group_items;
  const int64_t most = programs.tuning.has_teams ? std::min(items / std::min(across, kCoalescedItems),
                                                            (inner == 1 ? programs.vectors_in(length) : length) / 2)
                                                 : 1;
  const auto team = static_cast<int>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(most, 1))));
  Launch launch = programs.for_groups(kernel, divide_up(outer * across, items / team));
  return launch.input(0).output().value(
      Lines{static_cast<int>(outer), static_cast<int>(length), static_cast<int>(inner), team});
}

}  // namespace

Made make_reduce(const Call& call, const Target& target) {
  const dfp::Reduce& reduce = *call.op->as<dfp::Reduce>();
  const dfp::Ints sizes = call.input(0).sizes();
  dfp::Ints axes = *reduce.axes(call.operands());
  std::erase_if(axes, [&](int64_t axis) { return sizes[axis] == 1; });
  const int64_t first = axes.empty() ? std::ssize(sizes) : axes.front();
  const int64_t end = axes.empty() ? first : axes.back() + 1;
  const int64_t length = dfp::element_count(std::span(sizes).subspan(first, end - first));
  if (call.input(0).element_count() == 0 || length * call.output().element_count() != call.input(0).element_count())
    return std::nullopt;
  Launch launch = launch_over_lines("reduce", sizes, first, end, target.programs);
  return kernel_of(dfp::enumerator_name(reduce.function), {launch.number(static_cast<int>(reduce.function))});
}

Made make_softmax(const Call& call, const Target& target) {
  const dfp::Softmax& softmax = *call.op->as<dfp::Softmax>();
  const int64_t axis = dfp::normalize_axis(softmax.axis, call.output().rank());
  Launch launch = launch_over_lines("softmax", call.output().sizes(), axis, axis + 1, target.programs);
  return kernel_of("softmax", {launch.number(softmax.log ? 1 : 0)});
}

Made make_layer_norm(const Call& call, const Target& target) {
  const dfp::LayerNorm& norm = *call.op->as<dfp::LayerNorm>();
  const dfp::Ints sizes = call.output().sizes();
  const int64_t axis = dfp::normalize_axis(norm.axis, std::ssize(sizes));
  StepList steps(call.output());
  if (call.has(1)) steps.add_scale(*call.inputs[1], 1);
  if (call.has(2)) steps.add_bias(*call.inputs[2], 2);
  Launch launch = launch_over_lines("layer_norm", sizes, axis, std::ssize(sizes), target.programs);
  launch.value(norm.epsilon).number(norm.rms ? 1 : 0);
  if (!steps.append_to(launch, dfp::element_count(std::span(sizes).subspan(axis)))) return std::nullopt;
  return kernel_of("layer norm", {launch});
}

Made make_attention(std::span<const Stage> stages, const Target& target) {
  const std::vector<Call>& scoring = stages[0].calls;
  const Call& weighing = stages[1].calls[0];
  const Call& summing = stages[2].calls[0];
  const auto* softmax = weighing.op->as<dfp::Softmax>();
  if (!scoring[0].op->as<dfp::MatMul>() || softmax == nullptr || softmax->log || !summing.op->as<dfp::MatMul>() ||
      stages[1].calls.size() + stages[2].calls.size() > 2 || !stages[2].can_end ||
      weighing.inputs[0] != scoring.back().outputs[0] || summing.inputs[0] != weighing.outputs[0]) {
    return std::nullopt;
  }
  const dfp::TensorType& scores = weighing.output();
  const std::vector tensors{scoring[0].input(0).sizes(), scoring[0].input(1).sizes(), summing.input(1).sizes()};
  const auto makes_values = [&](const Call& call) { return call.outputs[0] == summing.inputs[1]; };
  if (std::any_of(tensors.begin(), tensors.end(),
                  [](const dfp::Ints& sizes) { return sizes.size() < 2 || sizes.back() == 0; }) ||
      std::any_of(scoring.begin(), scoring.end(), makes_values) || makes_values(weighing) ||
      dfp::normalize_axis(softmax->axis, scores.rank()) != scores.rank() - 1) {
    return std::nullopt;
  }
  const std::optional<Loop> heads = batch_loop(tensors);
  const int64_t queries = scores.dim(-2).number();
  const int64_t keys = scores.dim(-1).number();
  const int64_t width = tensors[2].back();
  if (!heads || heads->count * queries * keys != scores.element_count() || queries < kLeastQueries ||
      width > kMostAttentionWidth)
    return std::nullopt;

  size_t values = weighing.inputs.size() + 1;
  for (const Call& call : scoring) values += call.inputs.size();
  Launch launch = target.programs.for_groups("attend", heads->count * divide_up(queries, kAttentionQueries));
  launch.input(0).input(1).input(values).output().value(
      Attention{*heads, static_cast<int>(queries), static_cast<int>(keys), static_cast<int>(tensors[0].back()),
                static_cast<int>(width)});
  StepList steps(scores);
  steps.add_following(scoring);
  return steps.append_to(launch, keys) ? Made(kernel_of("attention", {launch})) : std::nullopt;
}

}  // namespace mxflow::runtime::opencl
