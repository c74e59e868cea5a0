// The cpu device: which tuned kernel runs which operator. The reference kernels run the rest.
#include "runtime/devices/cpu/cpu_device.h"

#include <array>
#include <map>

#include "dfp-format/core/ops/narrow_products.h"
#include "runtime/devices/cpu/conv/conv.h"
#include "runtime/devices/cpu/conv/integer_costs.h"
#include "runtime/devices/cpu/gemm/matmul.h"
#include "runtime/devices/cpu/ops/operators.h"
#include "runtime/devices/cpu/rows/pipeline.h"
#include "runtime/devices/cpu/weights/integer_weights.h"
#include "runtime/devices/host_executable.h"
#include "runtime/devices/passes/float_products.h"
#include "runtime/devices/passes/wide_weights.h"
#include "runtime/devices/reference/reference.h"

namespace mxflow::runtime::cpu {
namespace {

struct Entry {
  std::string_view op;
  // One of these two is set.
  std::optional<Kernel> (*make)(const Call&, const Target&) = nullptr;
  std::optional<Kernel> (*make_with_epilogue)(std::span<const Call>, const Target&) = nullptr;
  std::optional<WeightShape> (*weight_shape)(const dfp::Op&, const dfp::TensorType&, const Kernels&) = nullptr;
};

constexpr std::array kEntries{
    Entry{.op = "conv", .make_with_epilogue = make_conv, .weight_shape = conv_weight_shape},
    Entry{.op = "matmul", .make_with_epilogue = make_matmul, .weight_shape = matmul_weight_shape},
    Entry{
        .op = "conv_transpose", .make_with_epilogue = make_conv_transpose, .weight_shape = conv_transpose_weight_shape},
    Entry{.op = "recurrence", .make = make_recurrence, .weight_shape = recurrence_weight_shape},
    Entry{.op = "packed_matmul", .make_with_epilogue = make_packed_matmul},
    Entry{.op = "integer_conv", .make_with_epilogue = make_integer_product},
    Entry{.op = "integer_matmul", .make_with_epilogue = make_integer_product},
    Entry{.op = "quantize", .make_with_epilogue = make_chain},
    Entry{.op = "dequantize", .make_with_epilogue = make_chain},
    Entry{.op = "unary", .make_with_epilogue = make_chain},
    Entry{.op = "binary", .make_with_epilogue = make_chain},
    Entry{"cast", make_cast},
    Entry{"compare", make_compare},
    Entry{"select", make_select},
    Entry{"layer_norm", make_layer_norm},
    Entry{"round_groups", make_round_groups},
    Entry{"pool", make_pool},
    Entry{"reduce", make_reduce},
    Entry{"softmax", make_softmax},
    Entry{"resize", make_resize},
    Entry{"transpose", make_copy},
    Entry{"slice", make_copy},
    Entry{"split", make_copy},
    Entry{"concat", make_copy},
    Entry{"expand", make_copy},
    Entry{"gather", make_gather},
    Entry{"scatter_nd", make_scatter},
};

Entry entry_for(const dfp::Op& op) {
  for (const Entry& entry : kEntries) {
    if (entry.op == op.name()) return entry;
  }
  return {};
}

std::optional<Kernel> make_tuned(std::span<const Call> calls, const Target& target) {
  const Entry entry = entry_for(*calls[0].op);
  if (entry.make_with_epilogue != nullptr) return entry.make_with_epilogue(calls, target);
  if (entry.make != nullptr && calls.size() == 1) return entry.make(calls[0], target);
  return std::nullopt;
}

class CpuKernels final : public KernelLibrary {
 public:
  CpuKernels(Isa isa, bool may_use_winograd, int64_t level2_bytes)
      : kernels_(kernels_for(isa)),
        integer_kernels_(integer_kernels_for(isa)),
        may_use_winograd_(may_use_winograd),
        level2_bytes_(level2_bytes) {}

  std::optional<size_t> absorb(const dfp::Model& model, const dfp::Node& node) override {
    if (dfp::is_integer_product(node.op)) return absorb_integers(model, node);
    const Entry entry = entry_for(node.op);
    if (entry.weight_shape == nullptr) return std::nullopt;
    const dfp::Value& value = model.values[node.inputs[kWeights]];
    const auto shape = value.is_constant() ? entry.weight_shape(node.op, value.fact.type, kernels_) : std::nullopt;
    if (!shape) return std::nullopt;
    const std::optional<Tiling> tiling =
        may_use_winograd_ && node.op.as<dfp::Conv>()
            ? conv_tiling(node.op, model.values[node.inputs[0]].fact.type, value.fact.type, kernels_)
            : std::nullopt;
    std::unique_ptr<NodeWeights>& weights = packed_[{node.inputs[kWeights], *shape, tiling}];
    if (!weights) {
      weights = std::make_unique<NodeWeights>(value.load()->elements<float>().data(), *shape, tiling, kernels_, memory_,
                                              seldom_read_);
    }
    weights_of_[&node.op] = weights.get();
    return kWeights;
  }

  Kernel make_plain(const Call& call) const override { return reference::make_kernel(call); }

  Kernel make(const Call& call, int threads) const override {
    std::optional<Kernel> kernel = make_group({&call, 1}, threads);
    return kernel ? std::move(*kernel) : reference::make_kernel(call);
  }

  std::optional<Kernel> make_group(std::span<const Call> calls, int threads) const override {
    return make_tuned(calls, target_for(calls[0], threads));
  }

  bool may_pipeline(const Stage& stage) const override {
    return may_join(stage.calls) || row_stage_of(stage, level2_bytes_);
  }

  std::optional<Pipeline> make_pipeline(std::span<const Stage> stages, int threads) const override {
    const StageKernels kernels{[this](const Call& call) { return target_for(call, 1); }, make_tuned};
    std::optional<Pipeline> rows = cpu::make_pipeline(stages, kernels, threads);
    if (rows || !stages[1].can_end) return rows;
    std::optional<Kernel> joined =
        make_joined_conv(stages[0].calls[0], stages[1].calls, target_for(stages[1].calls[0], threads));
    return joined && stages[0].calls.size() == 1 ? std::optional(Pipeline{2, std::move(*joined)}) : std::nullopt;
  }

 private:
  static constexpr size_t kWeights = 1;

  std::optional<size_t> absorb_integers(const dfp::Model& model, const dfp::Node& node) {
    constexpr size_t kZeroPoints = dfp::IntegerOperands::kWeightZeroPoint;
    const dfp::Value& value = model.values[node.inputs[kWeights]];
    const dfp::ValueId zeros = node.inputs.size() > kZeroPoints ? node.inputs[kZeroPoints] : dfp::kNoValue;
    if (!value.is_constant() || value.fact.type.element_count() == 0) return std::nullopt;
    if (zeros != dfp::kNoValue && !model.values[zeros].is_constant()) return std::nullopt;
    const IntegerShape shape(node.op, value.fact.type);
    std::unique_ptr<IntegerWeights>& weights = packed_integers_[{node.inputs[kWeights], zeros, shape}];
    if (!weights) {
      const dfp::TensorPtr bytes = value.load();
      const dfp::TensorPtr points = zeros != dfp::kNoValue ? model.values[zeros].load() : nullptr;
      const StoredWeights stored{bytes->elements<uint8_t>().data(), bytes->type() == ElementType::kInt8,
                                 points ? points->elements<uint8_t>().data() : nullptr,
                                 points && points->element_count() > 1};
      const Packing packing = IntegerWeights::best_packing(shape, stored, integer_kernels_);
      float* memory = memory_.allocate(IntegerWeights::size(shape, packing, kernels_));
      weights = std::make_unique<IntegerWeights>(shape, packing, kernels_, reinterpret_cast<int32_t*>(memory));
      weights->pack(stored);
    }
    integer_weights_of_[&node.op] = weights.get();
    return kWeights;
  }

  Target target_for(const Call& call, int threads) const {
    Target target{kernels_, integer_kernels_, level2_bytes_, threads};
    if (const auto found = integer_weights_of_.find(call.op); found != integer_weights_of_.end()) {
      target.integer_weights = found->second;
    }
    const auto found = weights_of_.find(call.op);
    if (found == weights_of_.end()) return target;
    target.weights = found->second;
    target.tiling = found->second->fixed_tiling();
    if (!target.tiling && may_use_winograd_ && call.op->as<dfp::Conv>()) {
      target.tiling = conv_tiling(*call.op, call.input(0), call.input(1), kernels_);
    }
    return target;
  }

  const Kernels& kernels_;
  const IntegerKernels& integer_kernels_;
  bool may_use_winograd_;
  int64_t level2_bytes_;
  WeightMemory memory_;
  WeightMemory seldom_read_;
  // Nodes that share weights share these.
  std::map<std::tuple<dfp::ValueId, WeightShape, std::optional<Tiling>>, std::unique_ptr<NodeWeights>> packed_;
  std::map<const dfp::Op*, const NodeWeights*> weights_of_;
  std::map<std::tuple<dfp::ValueId, dfp::ValueId, IntegerShape>, std::unique_ptr<IntegerWeights>> packed_integers_;
  std::map<const dfp::Op*, const IntegerWeights*> integer_weights_of_;
};

class CpuDevice final : public Device {
 public:
  CpuDevice(Isa isa, bool may_use_winograd, int64_t level2_bytes, Arithmetic arithmetic)
      : isa_(isa), may_use_winograd_(may_use_winograd), level2_bytes_(level2_bytes), arithmetic_(arithmetic) {}
  std::string name() const override { return "cpu"; }
  std::string detail() const override { return std::string(name_of(isa_)); }
  std::string sharing_key() const override { return Device::sharing_key() + (may_use_winograd_ ? " winograd" : ""); }
  std::unique_ptr<Executable> prepare(const dfp::Model& stored) const override {
    dfp::Model model = stored;
    widen_weights(model);
    if (arithmetic_ == Arithmetic::kFaster)
      use_float_products(model, find_faster_in_floats(model, isa_, may_use_winograd_));
    if (arithmetic_ == Arithmetic::kFloats)
      use_float_products(model, [](const dfp::Node& /*product*/) { return true; });
    return make_host_executable(model, std::make_unique<CpuKernels>(isa_, may_use_winograd_, level2_bytes_));
  }

 private:
  Isa isa_;
  bool may_use_winograd_;
  int64_t level2_bytes_;
  Arithmetic arithmetic_;
};

}  // namespace

std::unique_ptr<Device> make_device(Isa isa, bool may_use_winograd, int64_t level2_bytes, Arithmetic arithmetic) {
  return std::make_unique<CpuDevice>(isa, may_use_winograd, level2_bytes, arithmetic);
}

std::unique_ptr<KernelLibrary> make_library(Isa isa, bool may_use_winograd) {
  return std::make_unique<CpuKernels>(isa, may_use_winograd, level2_cache_bytes());
}

}  // namespace mxflow::runtime::cpu
