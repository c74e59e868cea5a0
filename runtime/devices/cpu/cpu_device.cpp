// The cpu device: which tuned kernel runs which operator. The reference kernels run the rest.
#include "runtime/devices/cpu/cpu_device.h"

#include <array>

#include "dfp-format/base/usual_arithmetic.h"
#include "dfp-format/core/ops/estimators.h"
#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/packed.h"
#include "dfp-format/platform/build_identity.h"
#include "runtime/devices/cpu/attention/attention.h"
#include "runtime/devices/cpu/bottleneck/bottleneck.h"
#include "runtime/devices/cpu/conv/conv.h"
#include "runtime/devices/cpu/formats/weight_format.h"
#include "runtime/devices/cpu/integer_costs.h"
#include "runtime/devices/cpu/ops/operators.h"
#include "runtime/devices/cpu/rows/pipeline.h"
#include "runtime/devices/cpu/trees/forest.h"
#include "runtime/devices/cpu/weights/paired_weights.h"
#include "runtime/devices/host_executable.h"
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

// Matrix products, and dense convolutions in integers, are in the table of weight formats.
constexpr std::array kEntries{
    Entry{.op = "conv", .make_with_epilogue = make_conv, .weight_shape = conv_weight_shape},
    Entry{
        .op = "conv_transpose", .make_with_epilogue = make_conv_transpose, .weight_shape = conv_transpose_weight_shape},
    Entry{.op = "recurrence", .make = make_recurrence, .weight_shape = recurrence_weight_shape},
    Entry{.op = "integer_conv", .make_with_epilogue = make_integer_depthwise},
    Entry{.op = "quantize", .make_with_epilogue = make_chain},
    Entry{.op = "dequantize", .make_with_epilogue = make_chain},
    Entry{.op = "unary", .make_with_epilogue = make_chain},
    Entry{.op = "binary", .make_with_epilogue = make_chain},
    Entry{"cast", make_cast},
    Entry{"compare", make_compare},
    Entry{"select", make_select},
    Entry{"layer_norm", make_layer_norm},
    Entry{"attention", make_attention},
    Entry{"append_steps", make_append_steps},
    Entry{"rotary", make_rotary},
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
    Entry{"gather_columns", make_gather_columns},
    Entry{"packed_gather", make_gather_columns},
    Entry{"dynamic_range", make_dynamic_range},
    Entry{"scatter_nd", make_scatter},
    Entry{"forest", make_forest},
};

Entry entry_for(const dfp::Op& op) {
  for (const Entry& entry : kEntries) {
    if (entry.op == op.name()) return entry;
  }
  return {};
}

std::optional<Kernel> make_tuned(std::span<const Call> calls, const Target& target) {
  const Call& head = calls[0];
  const Entry entry = entry_for(*head.op);
  if (entry.make != nullptr) return calls.size() == 1 ? entry.make(head, target) : std::nullopt;
  std::optional<Kernel> kernel =
      entry.make_with_epilogue != nullptr ? entry.make_with_epilogue(calls, target) : std::nullopt;
  const WeightFormat* format = !kernel && head.has(1) ? find_format(*head.op, head.input(1).element) : nullptr;
  if (format != nullptr) kernel = format->reshape(calls, target);
  return kernel;
}

class CpuKernels final : public KernelLibrary {
 public:
  CpuKernels(Isa isa, bool may_use_winograd, int64_t level2_bytes, FindAmx imitated_amx = nullptr,
             bool has_free_adders = cpu::has_free_adders())
      : store_(isa, may_use_winograd && has_free_adders),
        may_use_winograd_(may_use_winograd),
        level2_bytes_(level2_bytes),
        find_amx_(imitated_amx == nullptr && isa == Isa::kAmx ? find_amx : imitated_amx) {}

  WeightStore& store() { return store_; }

  dfp::TensorPtr load(const ir::Value& constant) override { return store_.plain(constant); }

  const Packed* create(const ir::Node& node) override {
    const ir::Value* weights = node.input(1);
    if (weights == nullptr || !weights->is_constant()) return nullptr;
    if (const WeightFormat* format = find_format(node.op(), weights->type().element)) {
      return format->create(node, store_);
    }
    if (node.as<dfp::GatherColumns>()) return pack_matrix(node, store_);
    if (node.as<dfp::PackedGather>()) return pack_blocks(node, store_);
    if (node.as<dfp::Forest>()) return pack_forest(node, store_);
    const Entry entry = entry_for(node.op());
    const std::optional<WeightShape> shape =
        entry.weight_shape != nullptr ? entry.weight_shape(node.op(), weights->type(), store_.kernels) : std::nullopt;
    if (!shape) return nullptr;
    if (node.as<dfp::Conv>()) return pack_conv(node, *shape, may_use_winograd_, store_);
    return store_.floats(*weights, *shape, std::nullopt, 0);
  }

  std::optional<Kernel> reshape(std::span<const Call> calls, int threads) const override {
    std::optional<Kernel> kernel = make_tuned(calls, target_for(calls[0], threads));
    if (!kernel && calls.size() == 1) kernel = reference::make_kernel(calls[0]);
    return kernel;
  }

  Kernel reshape_plainly(const Call& call) const override { return reference::make_kernel(call); }

  bool may_pipeline(const Stage& stage) const override {
    return may_join(stage.calls) || may_be_in_bottleneck(stage.calls[0]) || row_stage_of(stage, level2_bytes_);
  }

  std::optional<Pipeline> reshape_pipeline(std::span<const Stage> stages, int threads) const override {
    const StageKernels kernels{[this](const Call& call) { return target_for(call, 1); }, make_tuned};
    if (const std::optional<Bottleneck> found = find_bottleneck(stages, kernels, threads)) {
      std::optional<Kernel> kernel = make_bottleneck_kernel(*found, kernels, threads);
      if (kernel) return Pipeline{found->stages.size(), std::move(*kernel)};
    }
    size_t before_next = 1;
    while (before_next < stages.size() && !find_bottleneck(stages.subspan(before_next), kernels, threads))
      ++before_next;
    if (before_next == 1) return std::nullopt;
    std::optional<Pipeline> rows = cpu::make_pipeline(stages.first(before_next), kernels, threads);
    if (rows || !stages[1].can_end) return rows;
    std::optional<Kernel> joined =
        make_joined_conv(stages[0].calls[0], stages[1].calls, target_for(stages[1].calls[0], threads));
    return joined && stages[0].calls.size() == 1 ? std::optional(Pipeline{2, std::move(*joined)}) : std::nullopt;
  }

 private:
  Target target_for(const Call& call, int threads) const {
    const PairKernels* pairs =
        dynamic_cast<const PairedWeights*>(call.packed) != nullptr ? store_.pair_kernels : nullptr;
    Target target{pairs != nullptr ? *pairs->kernels : store_.kernels,
                  store_.integer_kernels,
                  store_.narrow_kernels,
                  level2_bytes_,
                  threads,
                  dynamic_cast<const NodeWeights*>(call.packed)};
    target.pairs = pairs;
    if (call.has(0) && call.has(1)) target.method = store_.methods.of(*call.op, call.input(0), call.input(1));
    target.has_small_groups = dynamic_cast<const SmallGroupWeights*>(call.packed) != nullptr;
    target.find_amx = find_amx_;
    if (const auto* narrow = dynamic_cast<const NarrowWeights*>(call.packed)) target.narrow = &narrow->matrix;
    if (target.weights == nullptr) return target;
    target.narrow = target.weights->narrow();
    target.tiling = target.weights->fixed_tiling();
    if (!target.tiling && may_use_winograd_ && call.op->as<dfp::Conv>()) {
      target.tiling =
          conv_tiling(*call.op, call.input(0), call.input(1), store_.kernels, target.narrow != nullptr, target.method);
    }
    return target;
  }

  WeightStore store_;
  bool may_use_winograd_;
  int64_t level2_bytes_;
  FindAmx find_amx_;
};

class CpuDevice final : public Device {
 public:
  CpuDevice(Isa isa, bool may_use_winograd, int64_t level2_bytes, Arithmetic arithmetic, FindAmx imitated_amx,
            bool has_free_adders)
      : isa_(isa),
        may_use_winograd_(may_use_winograd),
        level2_bytes_(level2_bytes),
        arithmetic_(arithmetic),
        imitated_amx_(imitated_amx),
        has_free_adders_(has_free_adders) {}
  std::string name() const override { return "cpu"; }
  std::string detail() const override { return std::string(name_of(isa_)); }
  std::string sharing_key() const override { return Device::sharing_key() + (may_use_winograd_ ? " winograd" : ""); }
  std::unique_ptr<Executable> prepare(const ir::Graph& stored) const override { return prepare(stored, nullptr, ""); }

  std::unique_ptr<Executable> prepare_stored(const dfp::Program& program, size_t model) const override {
    const ir::Graph& graph = choose(program, model);
    const std::unique_ptr<cache::Cache> cache =
        program.stored.size >= cache::kLeastBlobBytes ? cache::Cache::open_for_blobs(program.stored.size) : nullptr;
    const std::string identity = cache ? program.stored.identity(*cache) : "";
    if (identity.empty()) return prepare(graph);
    // All that the passes and `create` can see. The number of threads comes in only later.
    const std::string device = fmt::format("{} {} {} {} {} {}", sharing_key(), is_amd(), cpu_key(isa_, level2_bytes_),
                                           static_cast<int>(arithmetic_), imitated_amx_ != nullptr, has_free_adders_);
    return prepare(graph, cache.get(),
                   cache::join({platform::own_build_identity(), identity, std::to_string(model), device}));
  }

 private:
  std::unique_ptr<Executable> prepare(const ir::Graph& stored, cache::Cache* cache, const std::string& key) const {
    const dfp::UsualArithmetic usual;
    const ir::Graph model = adapt_to_device(stored, [&](const ir::Graph& graph) -> PrefersFloats {
      if (arithmetic_ == Arithmetic::kFaster) return find_faster_in_floats(graph, isa_, may_use_winograd_);
      return [&](const ir::Node& /*product*/) { return arithmetic_ == Arithmetic::kFloats; };
    });
    auto kernels =
        std::make_unique<CpuKernels>(isa_, may_use_winograd_, level2_bytes_, imitated_amx_, has_free_adders_);
    WeightStore& store = kernels->store();
    store.methods = Methods(stored.tuning, cpu_key(isa_, level2_bytes_));
    if (cache != nullptr) store.use_cache(*cache, key);
    std::unique_ptr<Executable> executable = make_host_executable(model, std::move(kernels));
    store.finish();
    return executable;
  }

  Isa isa_;
  bool may_use_winograd_;
  int64_t level2_bytes_;
  Arithmetic arithmetic_;
  FindAmx imitated_amx_;
  bool has_free_adders_;
};

}  // namespace

std::unique_ptr<Device> make_device(Isa isa, bool may_use_winograd, int64_t level2_bytes, Arithmetic arithmetic,
                                    FindAmx imitated_amx, bool has_free_adders) {
  return std::make_unique<CpuDevice>(isa, may_use_winograd, level2_bytes, arithmetic, imitated_amx, has_free_adders);
}

std::unique_ptr<KernelLibrary> make_library(Isa isa, bool may_use_winograd) {
  return std::make_unique<CpuKernels>(isa, may_use_winograd, level2_cache_bytes());
}

}  // namespace mxflow::runtime::cpu
