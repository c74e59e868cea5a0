// The cpu device: which tuned kernel runs which operator. The reference kernels run the rest.
#include "runtime/devices/cpu/cpu_device.h"

#include <array>
#include <map>

#include "runtime/devices/cpu/caches.h"
#include "runtime/devices/cpu/operators.h"
#include "runtime/devices/host_executable.h"
#include "runtime/devices/reference/reference.h"

namespace mxflow::runtime::cpu {
namespace {

struct Entry {
  std::string_view op;
  // One of these two is set.
  std::optional<Kernel> (*make)(const Call&, const Target&) = nullptr;
  std::optional<Kernel> (*make_with_epilogue)(std::span<const Call>, const Target&) = nullptr;
  std::optional<WeightShape> (*weight_shape)(const dfp::Op&, const dfp::TensorType&) = nullptr;
};

constexpr std::array kEntries{
    Entry{.op = "conv", .make_with_epilogue = make_conv, .weight_shape = conv_weight_shape},
    Entry{.op = "matmul", .make_with_epilogue = make_matmul, .weight_shape = matmul_weight_shape},
    Entry{"unary", make_unary},
    Entry{"cast", make_cast},
    Entry{"binary", make_binary},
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
};

Entry entry_for(const dfp::Op& op) {
  for (const Entry& entry : kEntries) {
    if (entry.op == op.name()) return entry;
  }
  return {};
}

class CpuKernels final : public KernelLibrary {
 public:
  explicit CpuKernels(Isa isa) : kernels_(kernels_for(isa)) {}

  std::optional<size_t> absorb(const dfp::Model& model, const dfp::Node& node) override {
    constexpr size_t kWeights = 1;
    const Entry entry = entry_for(node.op);
    if (entry.weight_shape == nullptr) return std::nullopt;
    const dfp::Value& value = model.values[node.inputs[kWeights]];
    const auto shape = value.is_constant() ? entry.weight_shape(node.op, value.fact.type) : std::nullopt;
    if (!shape) return std::nullopt;
    const float*& packed = packed_[{node.inputs[kWeights], *shape}];
    if (packed == nullptr) {
      const PanelLayout layout(*shape, kernels_);
      float* memory = memory_.allocate(layout.floats());
      layout.pack(value.load()->elements<float>().data(), {0, layout.panels()}, memory);
      packed = memory;
    }
    weights_of_[&node.op] = packed;
    return kWeights;
  }

  Kernel make(const Call& call, int threads) const override {
    std::optional<Kernel> kernel = make_group({&call, 1}, threads);
    return kernel ? std::move(*kernel) : reference::make_kernel(call);
  }

  std::optional<Kernel> make_group(std::span<const Call> calls, int threads) const override {
    const Entry entry = entry_for(*calls[0].op);
    const auto weights = weights_of_.find(calls[0].op);
    const Target target{kernels_, level2_bytes_, threads, weights != weights_of_.end() ? weights->second : nullptr};
    if (entry.make_with_epilogue != nullptr) return entry.make_with_epilogue(calls, target);
    if (entry.make != nullptr && calls.size() == 1) return entry.make(calls[0], target);
    return std::nullopt;
  }

 private:
  const Kernels& kernels_;
  int64_t level2_bytes_ = level2_cache_bytes();
  WeightMemory memory_;
  std::map<std::pair<dfp::ValueId, WeightShape>, const float*> packed_;  // Nodes that share weights share these.
  std::map<const dfp::Op*, const float*> weights_of_;
};

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(Isa isa) : isa_(isa) {}
  std::string name() const override { return "cpu"; }
  std::string detail() const override { return std::string(name_of(isa_)); }
  std::unique_ptr<Executable> prepare(const dfp::Model& model) const override {
    return make_host_executable(model, std::make_unique<CpuKernels>(isa_));
  }

 private:
  Isa isa_;
};

}  // namespace

std::unique_ptr<Device> make_device(Isa isa) { return std::make_unique<CpuDevice>(isa); }

}  // namespace mxflow::runtime::cpu
