// A stage seen row by row.
#include "runtime/devices/cpu/rows/row_stage.h"

#include "dfp-format/core/ops/accelerator.h"
#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/pool.h"
#include "dfp-format/core/ops/reduction.h"

namespace mxflow::runtime::cpu {
namespace {

bool is_within_rows(int64_t axis, const Call& call) { return dfp::normalize_axis(axis, call.output().rank()) > 1; }

// For an operator without a window.
bool keeps_rows_apart(const Call& call) {
  const dfp::Op& op = *call.op;
  if (const auto* concat = op.as<dfp::Concat>()) return is_within_rows(concat->axis, call);
  if (const auto* split = op.as<dfp::Split>()) return is_within_rows(split->axis, call);
  if (const auto* softmax = op.as<dfp::Softmax>()) return is_within_rows(softmax->axis, call);
  // The heads of attention are rows.
  if (op.as<dfp::MatMul>()) return call.input(0).rank() > 3 && call.input(1).rank() == call.input(0).rank();
  return op.as<dfp::Unary>() || op.as<dfp::Binary>() || op.as<dfp::RoundGroups>();
}

std::vector<dfp::WindowAxis> window_of(const Call& call) {
  if (const auto* conv = call.op->as<dfp::Conv>()) return conv->axes(call.operands());
  if (const auto* pool = call.op->as<dfp::Pool>(); pool != nullptr && !pool->ceil_mode) {
    return pool->axes(call.operands());
  }
  const auto* transposed = call.op->as<dfp::ConvTranspose>();
  if (transposed != nullptr && transposed->window.padding == dfp::Padding::kExplicit) {
    return transposed->axes(call.operands());
  }
  return {};
}

int64_t divide_down(int64_t a, int64_t b) { return a >= 0 ? a / b : -divide_up(-a, b); }

}  // namespace

int64_t row_floats(const dfp::TensorType& type) {
  return type.element_count() / type.dim(0).number() / type.dim(1).number();
}

std::optional<RowStage> RowStage::of(const Stage& stage) {
  RowStage result;
  result.calls_ = &stage.calls;
  const dfp::TensorType& made = stage.calls[0].output();
  if (made.rank() < 3 || made.element != ElementType::kFloat32) return std::nullopt;
  result.axes_ = window_of(stage.calls[0]);
  result.is_transposed_ = stage.calls[0].op->as<dfp::ConvTranspose>() != nullptr;
  const dfp::Fact* previous = nullptr;
  for (const Call& call : stage.calls) {
    const bool slides = previous == nullptr && !result.axes_.empty();
    if (!slides && !keeps_rows_apart(call)) return std::nullopt;
    if (previous != nullptr && call.output() != made) return std::nullopt;
    for (const dfp::Fact* output : call.outputs) {
      if (output->type.element_count() == 0) return std::nullopt;
    }
    for (size_t index = 0; index < call.inputs.size(); ++index) {
      const dfp::Fact* input = call.inputs[index];
      if (input != nullptr && input->type.element_count() == 0) return std::nullopt;
      if (input == nullptr || input == previous || slides || call.op->signature().is_shape_operand(index)) {
        result.operands_.push_back({input, slides && index == 0});
        continue;
      }
      const auto makes_it = [&](const Call& other) { return other.outputs[0] == input; };
      if (std::any_of(stage.calls.begin(), stage.calls.end(), makes_it)) return std::nullopt;
      const auto size = [&](int64_t axis) {
        return made.rank() - axis <= input->type.rank() ? input->type.dim(axis - made.rank()) : dfp::Dim(1);
      };
      const bool has_rows = input->type.rank() == made.rank() && size(0) == made.dim(0) && size(1) == made.dim(1);
      if (!has_rows && (size(0) != dfp::Dim(1) || size(1) != dfp::Dim(1))) return std::nullopt;
      result.operands_.push_back({input, has_rows});
    }
    previous = call.outputs[0];
  }
  return result;
}

Range RowStage::reach(Range rows) const {
  const dfp::WindowAxis& axis = axes_[0];
  if (!is_transposed_) return {axis.source(rows.begin, 0), axis.source(rows.end - 1, 0) + axis.extent()};
  return {divide_down(rows.begin + axis.pad_begin - axis.extent(), axis.stride) + 1,
          divide_down(rows.end - 1 + axis.pad_begin, axis.stride) + 1};
}

Range RowStage::rows_read(size_t operand, Range rows) const {
  if (operand > 0 || axes_.empty()) return rows;
  const Range reached = reach(rows);
  const int64_t all = operands_[0].fact->type.dim(1).number();
  return {std::clamp<int64_t>(reached.begin, 0, all), std::clamp<int64_t>(reached.end, 0, all)};
}

std::array<int64_t, 3> RowStage::slab_key(Range rows) const {
  if (axes_.empty()) return {rows.size()};
  const dfp::WindowAxis& axis = axes_[0];
  const Range read = rows_read(0, rows);
  const int64_t pad = is_transposed_ ? rows.begin - axis.source(read.begin, 0) : read.begin - reach(rows).begin;
  return {rows.size(), read.size(), pad};
}

// The slab's edges take the place of the padding along axis 1.
dfp::Op RowStage::cut_window(Range rows) const {
  const dfp::Op& op = *calls()[0].op;
  const auto [outputs, inputs, pad] = slab_key(rows);
  dfp::Window window;
  window.pads.resize(2 * axes_.size());
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    window.strides.push_back(axes_[axis].stride);
    window.dilations.push_back(axes_[axis].dilation);
    window.pads[axis] = axes_[axis].pad_begin;
    window.pads[axes_.size() + axis] = axes_[axis].pad_end;
  }
  window.pads[0] = pad;
  int64_t& pad_end = window.pads[axes_.size()];
  if (const auto* transposed = op.as<dfp::ConvTranspose>()) {
    dfp::ConvTranspose part = *transposed;
    if (!part.window.pads.empty()) {
      std::copy(part.window.pads.begin() + 1, part.window.pads.end(), window.pads.begin() + 1);
    }
    if (!part.output_padding.empty()) part.output_padding[0] = 0;
    pad_end = (inputs - 1) * axes_[0].stride + axes_[0].extent() - pad - outputs;
    part.window.pads = window.pads;
    return part;
  }
  pad_end = reach(rows).size() - inputs - pad;
  if (const auto* conv = op.as<dfp::Conv>()) return dfp::Conv{window, conv->groups};
  dfp::Pool pool = *op.as<dfp::Pool>();
  pool.window = window;
  return pool;
}

void RowStage::cut(Range rows, Slab& slab) const {
  const auto cut_to = [&](const dfp::Fact* whole, int64_t count) {
    dfp::Fact& part = slab.facts.emplace_back(dfp::Fact{whole->type});
    (*part.type.shape)[0] = 1;
    (*part.type.shape)[1] = count;
    return &part;
  };
  size_t operand = 0;
  for (size_t index = 0; index < calls().size(); ++index) {
    Call call = calls()[index];
    for (const dfp::Fact*& input : call.inputs) {
      if (index > 0 && input == calls()[index - 1].outputs[0]) {
        input = slab.calls.back().outputs[0];
      } else if (operands_[operand].has_rows) {
        input = cut_to(input, rows_read(operand, rows).size());
      }
      ++operand;
    }
    for (const dfp::Fact*& output : call.outputs) output = cut_to(output, rows.size());
    slab.calls.push_back(std::move(call));
  }
  if (!axes_.empty()) slab.calls[0].op = &slab.head.emplace(cut_window(rows));
}

}  // namespace mxflow::runtime::cpu
