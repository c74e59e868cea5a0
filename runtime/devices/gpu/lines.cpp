// Reductions, softmax and layer norm.
#include <algorithm>
#include <bit>

#include "dfp-format/core/ops/normalization.h"
#include "dfp-format/core/ops/reduction.h"
#include "runtime/devices/gpu/operators.h"
#include "runtime/devices/gpu/steps.h"

namespace mxflow::runtime::gpu {
namespace {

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
  return kernel_of(dfp::enumerator_name(reduce.function), launch.number(static_cast<int>(reduce.function)));
}

Made make_softmax(const Call& call, const Target& target) {
  const dfp::Softmax& softmax = *call.op->as<dfp::Softmax>();
  const int64_t axis = dfp::normalize_axis(softmax.axis, call.output().rank());
  Launch launch = launch_over_lines("softmax", call.output().sizes(), axis, axis + 1, target.programs);
  return kernel_of("softmax", launch.number(softmax.log ? 1 : 0));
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
  return kernel_of("layer norm", launch);
}

}  // namespace mxflow::runtime::gpu
