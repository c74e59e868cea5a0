// Attention, rotary embeddings and appending to a cache.
#include "runtime/devices/reference/attention.h"

#include "runtime/devices/gpu/libraries.h"

namespace mxflow::runtime::gpu {
namespace {

// The keys are split until there are about so many work-groups, which would fill a large GPU twice.
constexpr int64_t kWantedAttentionGroups = 256;
constexpr int64_t kMostKeyParts = 32;
// Merging the parts is one more launch, which takes about as long as a block.
constexpr int64_t kMostUnsplitBlocks = 2;

Attention arguments_of(const Call& call, const reference::AttentionGeometry& geometry) {
  using enum dfp::Attention::Operand;
  const auto number = [](auto value) { return static_cast<int>(value); };
  const auto step_of = [&](size_t operand) { return call.input(operand).dim(0).number() > 1 ? 1 : 0; };
  const dfp::Attention& op = geometry.op;
  Attention attention{.queries = number(geometry.queries),
                      .heads = number(geometry.heads),
                      .groups = number(geometry.groups),
                      .keys = number(geometry.keys),
                      .size = number(geometry.size),
                      .width = number(geometry.width),
                      .query_sequence_step = number(step_of(kQueries) * geometry.queries),
                      .keys_sequence_step = step_of(kKeys),
                      .values_sequence_step = step_of(kValues),
                      .cache_kind = float_kind_of(call.input(kKeys).element),
                      .scale = static_cast<float>(geometry.scale),
                      .soft_cap = op.soft_cap,
                      .window = number(std::min<int64_t>(op.window, INT32_MAX)),
                      .zeroed = number(op.zeroed),
                      .is_causal = number(op.causal),
                      .has_heads_outer = number(op.heads_outer),
                      .bias_replaces = number(op.bias_replaces),
                      .has_bias = number(call.has(kBias)),
                      .has_starts = number(call.has(kStarts)),
                      .has_ends = number(call.has(kEnds)),
                      .has_sinks = number(call.has(kSinks))};
  std::ranges::transform(geometry.bias_strides, attention.bias_strides, number);
  return attention;
}

}  // namespace

Made make_attention(const Call& call, const Target& target) {
  using enum dfp::Attention::Operand;
  const Programs& programs = target.programs;
  Sequence sequence;
  if (add_by_library(sequence, call, target)) return kernel_of("half attention, by library", std::move(sequence));
  const reference::AttentionGeometry geometry(call);
  Attention attention = arguments_of(call, geometry);
  const int64_t rows = geometry.batch * geometry.queries * geometry.heads;
  const int64_t tiles = geometry.batch * geometry.groups * divide_up(geometry.width, kAttentionWidth) *
                        divide_up(geometry.heads / geometry.groups * geometry.queries, kAttentionRows);
  const int64_t blocks = std::max<int64_t>(divide_up(geometry.keys, kAttentionKeys), 1);
  const int64_t parts =
      blocks <= kMostUnsplitBlocks ? 1 : std::clamp<int64_t>(kWantedAttentionGroups / tiles, 1, kMostKeyParts);
  const int64_t part_blocks = divide_up(blocks, parts);
  attention.parts = static_cast<int>(divide_up(blocks, part_blocks));
  attention.part_keys = static_cast<int>(part_blocks * kAttentionKeys);

  Launch::Argument result = Launch::Output{0};
  if (attention.parts > 1) result = sequence.reserve(rows * attention.parts * (geometry.width + 2) * sizeof(float));
  Launch launch = programs.for_groups("attend", tiles * attention.parts);
  for (size_t operand = 0; operand <= kSinks; ++operand) launch.input_if_any(call, operand);
  sequence.add(launch.add(result).value(attention).add(Launch::Room{kKeys}).add(Launch::Room{kValues}));
  if (attention.parts > 1) {
    Launch merge = programs.for_items("merge_attention", rows * programs.vectors_in(geometry.width));
    sequence.add(merge.add(result).input_if_any(call, kSinks).output().value(attention).number(rows));
  }
  return kernel_of("attention", std::move(sequence));
}

Made make_rotary(const Call& call, const Target& target) {
  const dfp::Rotary& op = *call.op->as<dfp::Rotary>();
  const auto outer_strides = [&](size_t operand) {
    dfp::Ints strides = reference::broadcast_strides(call.input(operand).sizes(), 4);
    strides.pop_back();
    return strides;
  };
  const std::array sizes = reference::sizes_of_four(call.output());
  const Rotation rotation{*loop_of(axes_of({{sizes[0], sizes[1], sizes[2]}, {outer_strides(0), outer_strides(1)}})),
                          divisor_of(sizes[3]), static_cast<int>(op.pairs(call.input(1).dim(3).number())),
                          op.interleaved ? 1 : 0, op.per_element ? 1 : 0};
  Launch launch = target.programs.for_items("rotary", call.output().element_count());
  return kernel_of("rotary", launch.input(0).input(1).input(2).output().value(rotation));
}

Made make_append_steps(const Call& call, const Target& target) {
  using enum dfp::AppendSteps::Operand;
  const std::array sizes = reference::sizes_of_four(call.output());
  const auto element_bytes = static_cast<int64_t>(dfp::size_of(call.output().element));
  const int64_t bundle = bundle_size(sizes[3], element_bytes);
  const Appending appending{.step = divisor_of(sizes[3] / bundle),
                            .length = divisor_of(sizes[2]),
                            .count = static_cast<int>(call.output().element_count() / bundle),
                            .bytes = static_cast<int>(bundle * element_bytes),
                            .heads = static_cast<int>(sizes[1]),
                            .past_length = static_cast<int>(call.input(kPast).dim(2).number()),
                            .steps = static_cast<int>(call.input(kFresh).dim(1).number()),
                            .has_starts = call.has(kStarts) ? 1 : 0};
  Launch launch = target.programs.for_items("append_steps", appending.count);
  launch.input(kPast).input(kFresh).input_if_any(call, kStarts).output().value(appending);
  RemoteKernel kernel = kernel_of("append steps", launch.add(Launch::Room{kPast}).add(Launch::Room{}));
  if (call.has(kStarts)) {
    check_operand(kernel, call, kStarts, [appender = reference::StepAppender(call)](const void* starts) {
      appender.check_starts({.inputs = std::array<const void*, 3>{nullptr, nullptr, starts}});
    });
  }
  return kernel;
}

}  // namespace mxflow::runtime::gpu
