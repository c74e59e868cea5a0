// Element-wise steps that start from integers or end in them.
#include "runtime/devices/cpu/gemm/converting_chain.h"

#include <utility>
#include "dfp-format/core/ops/narrow_products.h"
#include "dfp-format/core/ops/quantization.h"

namespace mxflow::runtime::cpu {
namespace {

using Kind = Conversion::Kind;

bool adds(const Call& call, const dfp::Fact* a, const dfp::Fact* b) {
  const auto* binary = call.op->as<dfp::Binary>();
  return binary != nullptr && binary->function == dfp::BinaryFunction::kAdd && a->type == b->type &&
         ((call.inputs[0] == a && call.inputs[1] == b) || (call.inputs[0] == b && call.inputs[1] == a));
}

bool reads_only_outer_values(std::span<const Call> calls, const Call& call) {
  return std::none_of(calls.begin(), calls.end(), [&](const Call& other) {
    return std::count(call.inputs.begin(), call.inputs.end(), other.outputs[0]) > 0;
  });
}

}  // namespace

ByteFormat ConvertingChain::Format::in(const Buffers& buffers) const {
  return {*buffers.input<float>(scale), zero_point ? *buffers.input<uint8_t>(*zero_point) : uint8_t{0},
          is_signed ? kSignBit : uint8_t{0}};
}

// Of a `quantize` or a `dequantize`, if it is between float32 and bytes with one scale.
std::optional<ConvertingChain::Format> ConvertingChain::format_of(const Call& call, size_t first_input) {
  const ElementType stored = (call.op->as<dfp::Quantize>() ? call.output() : call.input(0)).element;
  if (!dfp::is_byte(stored) || call.input(1).element != ElementType::kFloat32 || !dfp::is_per_tensor(call.input(1))) {
    return std::nullopt;
  }
  return Format{first_input + 1, call.has(2) ? std::optional(first_input + 2) : std::nullopt,
                stored == ElementType::kInt8};
}

ConvertingChain::Pass* ConvertingChain::continue_pass(Pass::Stage stage) {
  Pass* pass = passes_.empty() ? nullptr : std::get_if<Pass>(&passes_.back());
  if (pass == nullptr || pass->last >= stage || (stage < Pass::Stage::kAddend && pass->source.kind != Kind::kSums)) {
    return nullptr;
  }
  pass->last = stage;
  return pass;
}

ConvertingChain::Pass& ConvertingChain::pass_for(Pass::Stage stage) {
  if (Pass* pass = continue_pass(stage)) return *pass;
  const Operand source{Kind::kFloats, passes_.empty() ? floats_ : std::nullopt};
  return std::get<Pass>(passes_.emplace_back(Pass{.last = stage, .source = source}));
}

bool ConvertingChain::add_step(const Call& call, size_t position, size_t first_input) {
  using enum Pass::Stage;
  const std::optional<ElementwiseStep> step = ElementwiseStep::of(call, position, first_input, columns_, *kernels_);
  if (!step || call.output().element != ElementType::kFloat32) return false;
  const auto* unary = call.op->as<dfp::Unary>();
  const auto is = [&](dfp::UnaryFunction function) { return unary != nullptr && unary->function == function; };
  if (Pass* scaling = step->scales() ? continue_pass(kScale) : nullptr) {
    scaling->scale = step;
  } else if (Pass* shifting = step->adds_bias() ? continue_pass(kBias) : nullptr) {
    shifting->bias = step->operand();
  } else if (Pass* snapping = is(dfp::UnaryFunction::kSnap) ? continue_pass(kSnap) : nullptr) {
    snapping->snap = *unary;
  } else if (Pass* adding = step->adds_residual() ? continue_pass(kAddend) : nullptr) {
    adding->addend = {Kind::kFloats, step->operand()};
  } else if (is(dfp::UnaryFunction::kClamp)) {
    pass_for(kClamp).clamp = {unary->alpha, unary->beta};
  } else {
    passes_.emplace_back(*step);
  }
  return true;
}

std::optional<ConvertingChain> ConvertingChain::match(std::span<const Call> calls, int64_t columns,
                                                      const Target& target) {
  ConvertingChain chain(columns, target);
  std::vector<size_t> first_inputs{0};
  for (const Call& call : calls) first_inputs.push_back(first_inputs.back() + call.inputs.size());
  size_t index = 1;
  if (dfp::is_integer_product(*calls[0].op)) {
    if (calls.size() < 2 || !calls[1].op->as<dfp::Cast>() || calls[1].inputs[0] != calls[0].outputs[0] ||
        calls[1].output().element != ElementType::kFloat32) {
      return std::nullopt;
    }
    chain.passes_.emplace_back(Pass{.source = {Kind::kSums}});
    index = 2;
  } else if (calls[0].op->as<dfp::Dequantize>()) {
    const std::optional<Format> format = format_of(calls[0], 0);
    if (!format) return std::nullopt;
    chain.passes_.emplace_back(Pass{.source = {Kind::kBytes, 0, *format}});
  } else if (calls[0].op->as<dfp::Quantize>()) {
    chain.floats_ = index = 0;
  } else {
    const int64_t elements = calls[0].output().element_count();
    chain.floats_ = calls[0].input(0).element_count() == elements ? 0 : 1;
    if (calls[0].input(*chain.floats_).element_count() != elements || !chain.add_step(calls[0], *chain.floats_, 0)) {
      return std::nullopt;
    }
  }

  for (; index < calls.size(); ++index) {
    const Call& call = calls[index];
    const dfp::Fact* previous = index > 0 ? calls[index - 1].outputs[0] : call.inputs[0];
    const std::optional<size_t> position = index > 0 ? position_in_chain(calls, call, previous) : 0;
    if (call.op->as<dfp::Dequantize>()) {
      const std::optional<Format> format = format_of(call, first_inputs[index]);
      if (!format || !reads_only_outer_values(calls, call) || index + 1 == calls.size() ||
          !adds(calls[index + 1], previous, call.outputs[0])) {
        return std::nullopt;
      }
      chain.pass_for(Pass::Stage::kAddend).addend = {Kind::kBytes, first_inputs[index++], *format};
    } else if (call.op->as<dfp::Quantize>()) {
      const std::optional<Format> format = format_of(call, first_inputs[index]);
      if (!format || position != 0 || index + 1 < calls.size()) return std::nullopt;
      chain.pass_for(Pass::Stage::kResult).result = format;
      chain.gives_bytes_ = true;
    } else if (!position || !chain.add_step(call, *position, first_inputs[index])) {
      return std::nullopt;
    }
  }
  chain.divides_ = calls.size() == 1;
  return chain;
}

// `block` comes with its sizes and its result, and with the work area as its source.
void ConvertingChain::run_pass(const Pass& pass, const Buffers& buffers, int64_t row, int64_t column,
                               Conversion& block) const {
  const auto resolve = [&](const Operand& operand, Conversion::Operand& resolved) {
    resolved.kind = operand.kind;
    if (!operand.data) return;
    resolved.stride = columns_;
    if (operand.kind == Kind::kBytes) {
      resolved.data = buffers.input<uint8_t>(*operand.data) + row * columns_ + column;
      resolved.format = operand.format.in(buffers);
    } else {
      resolved.data = buffers.input<float>(*operand.data) + row * columns_ + column;
    }
  };
  resolve(pass.source, block.source);
  resolve(pass.addend, block.addend);
  if (pass.scale && pass.scale->is_by_column()) {
    block.scales = buffers.input<float>(pass.scale->operand()) + column;
  } else if (pass.scale) {
    block.source.format.scale = *buffers.input<float>(pass.scale->operand());
  }
  if (pass.bias) block.bias = buffers.input<float>(*pass.bias) + column;
  if (pass.snap) block.snap = &*pass.snap;
  if (pass.result) block.result_format = pass.result->in(buffers);
  block.clamp = pass.clamp;
  block.divides = divides_;
  // Short rows are quicker as one long one.
  if (pass.source.kind != Kind::kSums && block.columns == columns_ && block.source.stride == columns_ &&
      block.result_stride == columns_) {
    block.columns *= std::exchange(block.rows, 1);
  }
  convert_(block);
}

void ConvertingChain::run(const Buffers& buffers, Range rows, Range columns, void* work, int64_t stride) const {
  const int64_t corner = rows.begin * columns_ + columns.begin;
  for (const auto& entry : passes_) {
    Conversion block{.rows = rows.size(),
                     .columns = columns.size(),
                     .source = {.data = work, .stride = stride},
                     .result = work,
                     .result_stride = stride};
    if (&entry == &passes_.back()) {
      block.result = buffers.output<std::byte>() + corner * (gives_bytes_ ? 1 : sizeof(float));
      block.result_stride = columns_;
    }
    if (const Pass* pass = std::get_if<Pass>(&entry)) {
      run_pass(*pass, buffers, rows.begin, columns.begin, block);
      continue;
    }
    const Matrix x = floats_ && &entry == passes_.data() ? Matrix{buffers.input<float>(*floats_) + corner, columns_}
                                                         : Matrix{static_cast<float*>(work), stride};
    std::get<ElementwiseStep>(entry).run(
        buffers, x, {static_cast<float*>(block.result), block.result_stride, block.rows, block.columns}, rows.begin,
        columns.begin);
  }
}

}  // namespace mxflow::runtime::cpu
