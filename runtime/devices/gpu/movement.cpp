// Copies, gathers, pads and resizes.
#include <algorithm>
#include <bit>
#include <numeric>

#include "dfp-format/core/ops/movement.h"
#include "runtime/devices/gpu/operators.h"
#include "runtime/devices/reference/moves.h"
#include "runtime/devices/reference/resize_taps.h"

namespace mxflow::runtime::gpu {
namespace {

constexpr int64_t kWidestElement = 16;
// A shorter side would leave most of a tile empty.
constexpr int64_t kShortestTiledSide = 8;
constexpr int64_t kMostResizeTaps = 1 << 12;

std::optional<Loop> loop_of_copy(const Axes& axes, const reference::StridedCopy& copy, int64_t bundle) {
  std::optional<Loop> loop = loop_of(axes);
  if (loop) {
    loop->firsts[0] = static_cast<int>(copy.source_first() / bundle);
    loop->firsts[1] = static_cast<int>(copy.destination_first() / bundle);
  }
  return loop;
}

// These two leave out the tensors, which are the first arguments.
std::optional<Launch> tiled_launch(const reference::StridedCopy& copy, const Programs& programs) {
  Axes axes = axes_of(copy.loop());
  const auto is_source_row = [](const auto& axis) { return axis.strides[0] == 1 && axis.size >= kShortestTiledSide; };
  const auto found = std::find_if(axes.begin() + 1, axes.end(), is_source_row);
  if (found == axes.end() || axes[0].strides[1] != 1 || axes[0].size < kShortestTiledSide) return std::nullopt;
  const auto down = axes[0];
  const auto across = *found;
  axes.erase(found);
  axes.erase(axes.begin());
  const std::optional<Loop> matrices = loop_of_copy(axes, copy, 1);
  if (!matrices) return std::nullopt;
  Launch launch = programs.for_groups(
      "transpose", matrices->count * divide_up(down.size, kTransposeTile) * divide_up(across.size, kTransposeTile));
  return launch.value(*matrices)
      .number(down.size)
      .number(across.size)
      .number(down.strides[0])
      .number(across.strides[1]);
}

std::optional<Launch> plain_launch(const reference::StridedCopy& copy, int64_t element_bytes,
                                   const Programs& programs) {
  Axes axes = axes_of(copy.loop());
  int64_t bundle = 1;
  if (axes[0].strides[0] == 1 && axes[0].strides[1] == 1) {
    int64_t multiple = std::gcd(axes[0].size, std::gcd(copy.source_first(), copy.destination_first()));
    for (const auto& axis : std::span(axes).subspan(1))
      multiple = std::gcd(multiple, std::gcd(axis.strides[0], axis.strides[1]));
    bundle = bundle_size(multiple, element_bytes);
    axes[0].size /= bundle;
    for (auto& axis : std::span(axes).subspan(1)) axis.strides = {axis.strides[0] / bundle, axis.strides[1] / bundle};
  }
  const std::optional<Loop> loop = loop_of_copy(axes, copy, bundle);
  if (!loop) return std::nullopt;
  return programs.for_items("copy", loop->count).value(*loop).number(bundle * element_bytes);
}

Made make_moves(const Call& call, const std::vector<reference::Move>& moves, const Programs& programs) {
  const auto element_bytes = static_cast<int64_t>(dfp::size_of(call.output().element));
  Sequence sequence;
  for (const reference::Move& move : moves) {
    if (call.input(move.input).element_count() == 0 || call.output(move.output).element_count() == 0) continue;
    std::optional<Launch> launch =
        launch_of_copy(move.copy, element_bytes, Launch::Input{move.input}, Launch::Output{move.output}, programs);
    if (!launch) return std::nullopt;
    sequence.add(std::move(*launch));
  }
  return kernel_of(std::string(call.op->name()), std::move(sequence));
}

template <class Index>
void require_within(const void* indices, int64_t count, int64_t size) {
  for (const Index index : std::span(static_cast<const Index*>(indices), count)) {
    if (index < -size || index >= size) invalid("index {} is out of range for a size of {}", index, size);
  }
}

}  // namespace

int64_t bundle_size(int64_t multiple, int64_t element_bytes) {
  return std::gcd(multiple, kWidestElement / element_bytes);
}

std::optional<Launch> launch_of_copy(const reference::StridedCopy& copy, int64_t element_bytes,
                                     const Launch::Argument& source, const Launch::Argument& result,
                                     const Programs& programs) {
  std::optional<Launch> launch = element_bytes == 4 ? tiled_launch(copy, programs) : std::nullopt;
  if (!launch) launch = plain_launch(copy, element_bytes, programs);
  if (launch) launch->arguments.insert(launch->arguments.begin(), {source, result});
  return launch;
}

void check_operand(RemoteKernel& kernel, const Call& call, size_t operand, std::function<void(const void*)> check) {
  if (call.inputs[operand]->value) return check(call.inputs[operand]->value->bytes().data());
  kernel.check = std::move(check);
  kernel.checked_operand = operand;
}

void check_indices(RemoteKernel& kernel, const Call& call, size_t operand, int64_t size) {
  const int64_t count = call.input(operand).element_count();
  const auto require =
      call.input(operand).element == ElementType::kInt64 ? require_within<int64_t> : require_within<int32_t>;
  check_operand(kernel, call, operand, [=](const void* indices) { require(indices, count, size); });
}

Made make_copy(const Call& call, const Target& target) {
  return make_moves(call, reference::moves_of(call), target.programs);
}

Made make_gather(const Call& call, const Target& target) {
  if (const std::vector<reference::Move> moves = reference::gather_moves(call); !moves.empty())
    return make_moves(call, moves, target.programs);
  const dfp::Ints sizes = call.input(0).sizes();
  const int64_t axis = dfp::normalize_axis(call.op->as<dfp::Gather>()->axis, std::ssize(sizes));
  const int64_t inner = dfp::element_count(std::span(sizes).subspan(axis + 1));
  const auto element_bytes = static_cast<int64_t>(dfp::size_of(call.output().element));
  const int64_t bundle = bundle_size(inner, element_bytes);
  const int64_t items = call.output().element_count() / bundle;
  const int64_t count = call.input(1).element_count();
  const bool is_long = call.input(1).element == ElementType::kInt64;
  Launch launch = target.programs.for_items("gather", items);
  launch.input(0).input(1).output().number(items).value(divisor_of(inner / bundle)).value(divisor_of(count));
  RemoteKernel kernel =
      kernel_of("gather", launch.number(sizes[axis]).number(is_long ? 1 : 0).number(bundle * element_bytes));
  check_indices(kernel, call, 1, sizes[axis]);
  return kernel;
}

Made make_pad(const Call& call, const Target& target) {
  const dfp::Ints amounts = *dfp::Pad::amounts(call.operands());
  const dfp::Ints sizes = call.input(0).sizes();
  const dfp::Ints results = call.output().sizes();
  const dfp::Ints strides = reference::dense_strides(sizes);
  if (sizes.size() > kMostAxes) return std::nullopt;
  Padding padding{.mode = static_cast<int>(call.op->as<dfp::Pad>()->mode), .has_value = call.has(2) ? 1 : 0};
  Axes axes;
  int64_t first = 0;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    const int64_t cropped = std::max<int64_t>(-amounts[axis], 0);
    const int64_t kept = sizes[axis] - cropped + std::min<int64_t>(amounts[sizes.size() + axis], 0);
    if (kept <= 0) return std::nullopt;
    first += cropped * strides[axis];
    padding.before[axes.size()] = static_cast<int>(std::max<int64_t>(amounts[axis], 0));
    padding.kept[axes.size()] = static_cast<int>(kept);
    axes.push_back({results[axis], {strides[axis]}});
  }
  padding.loop = *loop_of(axes);
  padding.loop.firsts[0] = static_cast<int>(first);
  const size_t element_bytes = dfp::size_of(call.output().element);
  Launch launch = target.programs.for_items("pad", padding.loop.count);
  launch.input(0).input_if_any(call, 2).output();
  return kernel_of("pad", launch.value(padding).number(static_cast<int64_t>(element_bytes)));
}

// The axes that change must lie within three neighbouring ones.
Made make_resize(const Call& call, const Target& target) {
  const dfp::Resize& op = *call.op->as<dfp::Resize>();
  std::vector<dfp::ResizeAxis> axes = op.geometry(call.operands());
  if (call.input(0).element_count() == 0) return std::nullopt;
  Resizing resizing{.channels = 1};
  for (; !axes.empty() && reference::is_unchanged(axes.back()); axes.pop_back())
    resizing.channels *= static_cast<int>(axes.back().input);
  axes.erase(axes.begin(), std::find_if_not(axes.begin(), axes.end(), reference::is_unchanged));
  if (axes.size() > 3) return std::nullopt;
  resizing.pixels = static_cast<int>(call.output().element_count() / resizing.channels);
  // The first pair serves the axes that are missing.
  std::vector<int32_t> table{0, std::bit_cast<int32_t>(1.0F)};
  int64_t all_taps = 1;
  for (ResizedAxis* resized : {&resizing.x, &resizing.y, &resizing.z}) {
    *resized = {divisor_of(1), 1, 1, 0};
    if (axes.empty()) continue;
    const reference::ResizeTaps taps = reference::resize_taps(op, axes.back());
    all_taps *= taps.count;
    if (!taps.outside.empty() || all_taps > kMostResizeTaps || std::ssize(taps.indices) > kMostElements / 8)
      return std::nullopt;
    *resized = {divisor_of(axes.back().output), static_cast<int>(axes.back().input), static_cast<int>(taps.count),
                static_cast<int>(table.size() / 2)};
    for (size_t index = 0; index < taps.indices.size(); ++index) {
      table.insert(table.end(),
                   {static_cast<int32_t>(taps.indices[index]), std::bit_cast<int32_t>(taps.weights[index])});
    }
    axes.pop_back();
  }
  const Programs& programs = target.programs;
  Launch launch = programs.for_items("resize", resizing.pixels * programs.vectors_in(resizing.channels));
  launch.input(0).add(
      Launch::Own(programs.backend.allocate(table.size() * sizeof table[0], "a plan's tables", table.data())));
  return kernel_of("resize", launch.output().value(resizing));
}

}  // namespace mxflow::runtime::gpu
