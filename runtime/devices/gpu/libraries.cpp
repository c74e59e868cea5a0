// Handing products and attention to the GPU maker's libraries.
#include "runtime/devices/gpu/libraries.h"

#include "dfp-format/core/ops/linear.h"
#include "runtime/devices/reference/attention.h"

namespace mxflow::runtime::gpu {
namespace {

Launch::Scratch add_narrowing(Sequence& sequence, size_t input, int64_t elements, const Programs& programs) {
  const Launch::Scratch halves = sequence.reserve(elements * sizeof(dfp::Float16));
  sequence.add(programs.for_items("narrow", elements).input(input).add(halves).number(elements));
  return halves;
}

// A routine with the launches around it.
struct Work {
  std::shared_ptr<const Routine> routine;
  std::array<Launch::Argument, kRoutineArguments> arguments;
  StepList rest;
  bool has_half_result = false;
};

void add_work(Sequence& sequence, Work work, const Programs& programs) {
  const int64_t columns = work.rest.widest_columns();
  const int64_t rows = work.rest.elements() / columns;
  work.arguments[kResult] = Launch::Output{0};
  if (work.has_half_result) work.arguments[kResult] = sequence.reserve(rows * columns * sizeof(dfp::Float16));
  if (const size_t bytes = work.routine->workspace_bytes; bytes > 0) {
    work.arguments[kWorkspace] = sequence.reserve(bytes + kWorkspaceAlignment);
  }
  sequence.add({{.routine = work.routine}, {work.arguments.begin(), work.arguments.end()}});
  if (work.rest.is_empty() && !work.has_half_result) return;
  Launch launch = programs.for_items("follow", rows * programs.vectors_in(columns));
  launch.add(work.arguments[kResult]).output().number(work.has_half_result ? kHalf : kSingle);
  if (!work.rest.append_to(launch.number(rows).number(columns), columns)) {
    fail(ErrorKind::kInternal, "a product's last steps have no kernel");
  }
  sequence.add(std::move(launch));
}

// The library is first offered the whole epilogue, and then none. With a part, it would have fewer kernels to choose
// from, and no launch would be saved.
template <class Shape>
bool add_product_routine(Sequence& sequence, Shape shape, int64_t input_elements, int64_t columns,
                         const Launch::Argument& weights, const StepList& steps, const Target& target) {
  Launch trial;
  if (!steps.append_to(trial, columns)) return false;
  shape.precision = target.has_half_weights() ? Precision::kHalf
                    : target.uses_tf32        ? Precision::kTf32
                                              : Precision::kFloat32;
  Work work{.rest = steps};
  const StepList::Leading leading = work.rest.take_leading(columns);
  shape.epilogue = {leading.bias.has_value(), leading.addend.has_value(), leading.has_relu};
  if (work.rest.is_empty() && shape.epilogue != Epilogue()) work.routine = target.programs.backend.plan(shape);
  if (work.routine) {
    if (leading.bias) work.arguments[kBias] = Launch::Input{*leading.bias};
    if (leading.addend) work.arguments[kAddend] = Launch::Input{*leading.addend};
  } else {
    work.rest = steps;
    shape.epilogue = {};
    work.routine = target.programs.backend.plan(shape);
    if (!work.routine) return false;
  }
  work.has_half_result = std::is_same_v<Shape, ConvolutionShape> && target.has_half_weights();
  work.arguments[kWeights] = weights;
  work.arguments[kInput] = Launch::Input{0};
  if (target.has_half_weights()) work.arguments[kInput] = add_narrowing(sequence, 0, input_elements, target.programs);
  add_work(sequence, std::move(work), target.programs);
  return true;
}

// Any padding at the end will do that gives the same positions, and libraries have most to offer for an even one.
std::optional<ConvolutionAxis> axis_for_library(const dfp::WindowAxis& axis) {
  const int64_t least = (axis.output - 1) * axis.stride + axis.extent() - axis.input - axis.pad_begin;
  const int64_t most = least + axis.stride - 1;
  if (axis.pad_begin < 0 || most < 0 || axis.input == 0 || axis.output == 0) return std::nullopt;
  return ConvolutionAxis{axis.input,
                         axis.output,
                         axis.kernel,
                         axis.stride,
                         axis.dilation,
                         axis.pad_begin,
                         std::clamp(axis.pad_begin, least, most)};
}

}  // namespace

bool add_by_library(Sequence& sequence, const ProductShape& shape, int64_t input_elements,
                    const Launch::Argument& weights, const StepList& steps, const Target& target) {
  // A library may sum all the terms in one float, which loses too much beyond this.
  constexpr int64_t kDeepest = 1 << 16;
  return target.programs.backend.traits().has_products && shape.depth <= kDeepest &&
         add_product_routine(sequence, shape, input_elements, shape.columns, weights, steps, target);
}

bool add_by_library(Sequence& sequence, const Call& convolution, const std::vector<dfp::WindowAxis>& axes,
                    const StepList& steps, const Target& target) {
  const bool is_transposed = !convolution.op->as<dfp::Conv>();
  const int64_t inputs = convolution.input(0).dim(-1).number();
  const int64_t outputs = convolution.output().dim(-1).number();
  ConvolutionShape shape{.batch = convolution.output().dim(0).number(),
                         .wide_channels = is_transposed ? outputs : inputs,
                         .narrow_channels = is_transposed ? inputs : outputs,
                         .groups = groups_of(*convolution.op),
                         .rank = std::ssize(axes),
                         .is_transposed = is_transposed};
  for (size_t index = 0; index < axes.size(); ++index) {
    const std::optional<ConvolutionAxis> axis = axis_for_library(axes[index]);
    if (!axis) return false;
    shape.axes[index] = *axis;
  }
  return add_product_routine(sequence, shape, convolution.input(0).element_count(), outputs, target.weights_argument(),
                             steps, target);
}

bool add_by_library(Sequence& sequence, const Call& attention, const Target& target) {
  using enum dfp::Attention::Operand;
  const reference::AttentionGeometry geometry(attention);
  const dfp::Attention& op = geometry.op;
  const auto is_plain = [&](size_t operand) {
    const dfp::TensorType& type = attention.input(operand);
    return type.element == ElementType::kFloat32 && type.dim(0).number() == geometry.batch && type.element_count() > 0;
  };
  if (!target.uses_half || !target.has_fixed_sizes || !target.programs.backend.traits().has_convolutions || op.causal ||
      op.heads_outer || op.soft_cap > 0 || !std::ranges::all_of(std::array{kQueries, kKeys, kValues}, is_plain) ||
      std::ranges::any_of(std::array{kBias, kStarts, kEnds, kSinks}, [&](size_t one) { return attention.has(one); })) {
    return false;
  }
  Work work{.routine = target.programs.backend.plan(AttentionShape{geometry.batch, geometry.heads, geometry.groups,
                                                                   geometry.queries, geometry.keys, geometry.size,
                                                                   geometry.width, static_cast<float>(geometry.scale)}),
            .rest = StepList(attention.output()),
            .has_half_result = true};
  if (!work.routine) return false;
  for (const auto& [argument, operand] : {std::pair{kInput, kQueries}, {kWeights, kKeys}, {gpu::kValues, kValues}}) {
    work.arguments[argument] =
        add_narrowing(sequence, operand, attention.input(operand).element_count(), target.programs);
  }
  add_work(sequence, std::move(work), target.programs);
  return true;
}

std::string name_of_product(std::string_view name, const Sequence& sequence, const Target& target) {
  const bool is_by_library = std::ranges::any_of(sequence.launches, [](const Launch& one) { return !!one.routine; });
  const char* precision = target.has_half_weights() ? "half " : target.uses_tf32 && is_by_library ? "tf32 " : "";
  return fmt::format("{}{}{}", precision, name, is_by_library ? ", by library" : "");
}

}  // namespace mxflow::runtime::gpu
