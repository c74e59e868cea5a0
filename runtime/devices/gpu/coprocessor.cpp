// Which GPU kernel runs which operator.
#include "runtime/devices/gpu/coprocessor.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "dfp-format/core/ops/attention.h"
#include "dfp-format/core/ops/linear.h"
#include "runtime/devices/gpu/command_queue.h"
#include "runtime/devices/gpu/memory.h"
#include "runtime/devices/gpu/operators.h"

namespace mxflow::runtime::gpu {
namespace {

enum class Takes { kFloats, kAnyType, kMixable, kFloatsOrMixable };

enum class Demand {
  kLight,
  kHeavy,     // It is never declined, as its cache may have room that only the GPU knows of.
  kWeighted,  // Operand 1 is its weights.
};

struct Entry {
  std::string_view op;
  Takes takes = Takes::kFloats;
  // One of these two is set.
  Made (*make)(const Call&, const Target&) = nullptr;
  Made (*make_with_steps)(std::span<const Call>, const Target&) = nullptr;
  Demand demand = Demand::kLight;
};

constexpr std::array kEntries{
    Entry{.op = "conv", .make_with_steps = make_conv, .demand = Demand::kWeighted},
    Entry{.op = "conv_transpose", .make_with_steps = make_conv, .demand = Demand::kWeighted},
    Entry{.op = "matmul", .make_with_steps = make_matmul, .demand = Demand::kWeighted},
    Entry{.op = "packed_matmul", .make_with_steps = make_packed_matmul, .demand = Demand::kWeighted},
    Entry{.op = "packed_gather", .make = make_gather_columns, .demand = Demand::kWeighted},
    Entry{.op = "gather_columns", .make = make_gather_columns, .demand = Demand::kWeighted},
    Entry{.op = "attention", .make = make_attention, .demand = Demand::kHeavy},
    Entry{.op = "append_steps", .takes = Takes::kAnyType, .make = make_append_steps, .demand = Demand::kHeavy},
    Entry{.op = "rotary", .make = make_rotary},
    Entry{.op = "unary", .make_with_steps = make_chain},
    Entry{.op = "binary", .takes = Takes::kFloatsOrMixable, .make_with_steps = make_chain},
    Entry{.op = "pool", .make = make_pool},
    Entry{.op = "resize", .make = make_resize},
    Entry{.op = "reduce", .make = make_reduce},
    Entry{.op = "softmax", .make = make_softmax},
    Entry{.op = "layer_norm", .make = make_layer_norm},
    Entry{"cast", Takes::kMixable, make_mixed},
    Entry{"compare", Takes::kMixable, make_mixed},
    Entry{"select", Takes::kMixable, make_mixed},
    Entry{"quantize", Takes::kMixable, make_mixed},
    Entry{"dequantize", Takes::kMixable, make_mixed},
    Entry{"transpose", Takes::kAnyType, make_copy},
    Entry{"slice", Takes::kAnyType, make_copy},
    Entry{"split", Takes::kAnyType, make_copy},
    Entry{"concat", Takes::kAnyType, make_copy},
    Entry{"expand", Takes::kAnyType, make_copy},
    Entry{"gather", Takes::kAnyType, make_gather},
    Entry{"pad", Takes::kAnyType, make_pad},
};

const Entry* entry_for(const dfp::Op& op) {
  const auto* found =
      std::find_if(kEntries.begin(), kEntries.end(), [&](const Entry& entry) { return entry.op == op.name(); });
  return found != kEntries.end() ? found : nullptr;
}

bool takes_types(const Entry& entry, const ir::Node& node) {
  std::vector<ElementType> types{node.output()->type().element};
  for (const ir::Value* input : node.inputs()) {
    if (input != nullptr) types.push_back(input->type().element);
  }
  if (entry.takes == Takes::kAnyType || (entry.takes != Takes::kMixable && types[0] == ElementType::kFloat32))
    return true;
  return entry.takes != Takes::kFloats && is_mixable(node.op(), types);
}

// Whether a product with such constant weights can run on the device, at any size that is not too large.
bool takes_weights(const dfp::Op& op, const dfp::TensorType& weights) {
  if (weights.element_count() == 0 || weights.element_count() > kMostElements) return false;
  if (!op.as<dfp::Conv>() && !op.as<dfp::ConvTranspose>()) return true;
  dfp::Ints kernel = weights.sizes();
  kernel.resize(kernel.size() - 2);
  const auto* conv = op.as<dfp::Conv>();
  return is_countable(conv != nullptr ? conv->window : op.as<dfp::ConvTranspose>()->window, kernel, conv == nullptr);
}

bool is_too_large(std::span<const Call> calls) {
  const auto has_too_many = [](const dfp::Fact* fact) {
    return fact != nullptr && fact->type.element_count() > kMostElements;
  };
  return std::any_of(calls.begin(), calls.end(), [&](const Call& call) {
    return std::any_of(call.inputs.begin(), call.inputs.end(), has_too_many) ||
           std::any_of(call.outputs.begin(), call.outputs.end(), has_too_many);
  });
}

class GpuKernels final : public Coprocessor {
 public:
  GpuKernels(const Programs& programs, const Settings& settings)
      : programs_(programs),
        settings_(settings),
        weights_(programs.backend, settings.uses_half),
        memory_(make_memory(programs.backend)) {
    fixed_sizes_.operands = 0;
  }

  std::string name() const override { return programs_.backend.traits().device; }

  Affinity affinity(const ir::Node& node) const override {
    const Entry* entry = entry_for(node.op());
    if (entry == nullptr || !takes_types(*entry, node)) return Affinity::kHost;
    if (entry->demand == Demand::kLight && !settings_.takes_light_nodes) return Affinity::kEither;
    const bool has_weights = entry->demand == Demand::kWeighted && node.input(1)->is_constant();
    return !has_weights || takes_weights(node.op(), node.input(1)->type()) ? Affinity::kCoprocessor : Affinity::kHost;
  }

  const Packed* create(const ir::Node& node) override {
    const auto is_fixed = [](const ir::Value* input) { return input == nullptr || input->type().is_static(); };
    if (node.as<dfp::Attention>() && std::ranges::all_of(node.inputs(), is_fixed)) return &fixed_sizes_;
    return entry_for(node.op())->demand == Demand::kWeighted ? weights_.add(node) : nullptr;
  }

  RemotePlace place_of_constant(const Tensor& value) const override {
    const std::lock_guard lock(mutex_);
    std::unique_ptr<RemoteBuffer>& buffer = constants_[&value];
    if (!buffer) buffer = programs_.backend.allocate(value.bytes().size(), "a layer's weights", value.bytes().data());
    return {buffer->handle, 0, buffer->bytes};
  }

  std::optional<RemoteKernel> reshape(std::span<const Call> calls) const override {
    const Entry& entry = *entry_for(*calls[0].op);
    if (entry.make != nullptr && calls.size() > 1) return std::nullopt;
    const Target target{programs_, dynamic_cast<const Weights*>(calls[0].packed), settings_.uses_half,
                        settings_.uses_tf32, calls[0].packed == &fixed_sizes_};
    if (is_too_large(calls)) {
      if (target.weights == nullptr && entry.demand != Demand::kHeavy) return std::nullopt;
      unsupported("the {} device takes no tensor of more than {} elements; use the cpu device", name(), kMostElements);
    }
    return entry.make != nullptr ? entry.make(calls[0], target) : entry.make_with_steps(calls, target);
  }

  std::unique_ptr<Queue> open_queue() const override {
    return std::make_unique<CommandQueue>(programs_.backend, settings_.isolates_tensors);
  }

  std::shared_ptr<const RemoteMemory> memory() const override { return memory_; }

 private:
  const Programs& programs_;
  Settings settings_;
  WeightStore weights_;
  Packed fixed_sizes_;  // It holds no operand, and only marks a node.
  std::shared_ptr<const RemoteMemory> memory_;
  mutable std::mutex mutex_;
  mutable std::map<const Tensor*, std::unique_ptr<RemoteBuffer>> constants_;
};

}  // namespace

std::unique_ptr<Coprocessor> make_coprocessor(const Programs& programs, const Settings& settings) {
  return std::make_unique<GpuKernels>(programs, settings);
}

}  // namespace mxflow::runtime::gpu
