// Which OpenCL kernel runs which operator.
#include "runtime/devices/gpu/opencl/coprocessor.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>

#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/reduction.h"
#include "runtime/devices/gpu/opencl/command_queue.h"
#include "runtime/devices/gpu/opencl/operators.h"

namespace mxflow::runtime::opencl {
namespace {

enum class Takes { kFloats, kAnyType, kMixable, kFloatsOrMixable };

struct Entry {
  std::string_view op;
  Takes takes = Takes::kFloats;
  // One of these two is set.
  Made (*make)(const Call&, const Target&) = nullptr;
  Made (*make_with_steps)(std::span<const Call>, const Target&) = nullptr;
  bool is_product = false;
};

constexpr std::array kEntries{
    Entry{.op = "conv", .make_with_steps = make_conv, .is_product = true},
    Entry{.op = "conv_transpose", .make_with_steps = make_conv, .is_product = true},
    Entry{.op = "matmul", .make_with_steps = make_matmul, .is_product = true},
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
  if (op.as<dfp::MatMul>()) return true;
  dfp::Ints kernel = weights.sizes();
  kernel.resize(kernel.size() - 2);
  const auto* conv = op.as<dfp::Conv>();
  return is_countable(conv != nullptr ? conv->window : op.as<dfp::ConvTranspose>()->window, kernel, conv == nullptr);
}

// Empty if a weight overflows half, or they are all so small that they would lose digits.
std::vector<dfp::Float16> halves_of(std::span<const float> weights) {
  constexpr float kLargestHalf = 65504;
  constexpr float kLeastPeak = 0x1p-10F;
  float peak = 0;
  for (const float weight : weights) peak = std::max(peak, std::abs(weight));
  if (peak > kLargestHalf || peak < kLeastPeak) return {};
  std::vector<dfp::Float16> halves;
  halves.reserve(weights.size());
  for (const float weight : weights) halves.emplace_back(weight);
  return halves;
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

class OpenClKernels final : public Coprocessor {
 public:
  OpenClKernels(const Programs& programs, const Settings& settings) : programs_(programs), settings_(settings) {}

  std::string name() const override { return "opencl"; }

  Affinity affinity(const ir::Node& node) const override {
    const Entry* entry = entry_for(node.op());
    if (entry == nullptr || !takes_types(*entry, node)) return Affinity::kHost;
    if (!entry->is_product) return settings_.takes_light_nodes ? Affinity::kCoprocessor : Affinity::kEither;
    const ir::Value& weights = *node.input(1);
    return !weights.is_constant() || takes_weights(node.op(), weights.type()) ? Affinity::kCoprocessor
                                                                              : Affinity::kHost;
  }

  const Packed* create(const ir::Node& node) override {
    const Entry* entry = entry_for(node.op());
    if (entry == nullptr || !entry->is_product) return nullptr;
    const ir::Value& value = *node.input(1);
    if (!value.is_constant() || (node.as<dfp::MatMul>() && value.type().rank() > 2)) return nullptr;
    const bool wants_half = settings_.uses_half && !is_depthwise(node.op(), value.type());
    Weights& weights = weights_[{&value, wants_half}];
    if (!weights.buffer) {
      const dfp::TensorPtr floats = value.load();
      const std::vector<dfp::Float16> halves =
          wants_half ? halves_of(floats->elements<float>()) : std::vector<dfp::Float16>();
      weights.buffer = copy_of(halves.empty() ? floats->bytes() : std::as_bytes(std::span(halves)));
      weights.is_half = !halves.empty();
    }
    return &weights;
  }

  RemotePlace place_of_constant(const Tensor& value) const override {
    const std::lock_guard lock(mutex_);
    Launch::Own& buffer = constants_[&value];
    if (!buffer) buffer = copy_of(value.bytes());
    return {buffer->handle(), 0, buffer->bytes()};
  }

  bool may_pipeline(const Stage& stage) const override {
    const Call& head = stage.calls[0];
    return (head.op->as<dfp::MatMul>() || head.op->as<dfp::Softmax>()) &&
           head.output().element == ElementType::kFloat32 && head.packed == nullptr && !is_too_large(stage.calls);
  }

  std::optional<RemotePipeline> reshape(std::span<const Stage> stages) const override {
    if (Made attention = stages.size() >= 3 ? make_attention(stages, {programs_}) : std::nullopt)
      return RemotePipeline{3, std::move(*attention)};
    const std::vector<Call>& calls = stages[0].calls;
    const Weights weights = calls[0].packed != nullptr ? static_cast<const Weights&>(*calls[0].packed) : Weights();
    if (is_too_large(calls)) {
      if (!weights.buffer) return std::nullopt;
      unsupported("the opencl device takes no tensor of more than {} elements; use the cpu device", kMostElements);
    }
    const Entry& entry = *entry_for(*calls[0].op);
    if (entry.make != nullptr && calls.size() > 1) return std::nullopt;
    const Target target{programs_, weights.buffer, weights.is_half};
    Made kernel = entry.make != nullptr ? entry.make(calls[0], target) : entry.make_with_steps(calls, target);
    return kernel ? std::optional(RemotePipeline{1, std::move(*kernel)}) : std::nullopt;
  }

  std::unique_ptr<Queue> open_queue() const override {
    return std::make_unique<CommandQueue>(programs_.context, settings_.isolates_tensors);
  }

 private:
  struct Weights : Packed {
    Launch::Own buffer;
    bool is_half = false;
  };

  Launch::Own copy_of(std::span<const std::byte> bytes) const {
    return std::make_shared<const Buffer>(programs_.context, bytes.size(), "a layer's weights", bytes.data());
  }

  const Programs& programs_;
  Settings settings_;
  std::map<std::pair<const ir::Value*, bool>, Weights> weights_;  // Nodes that share weights share these.
  mutable std::mutex mutex_;
  mutable std::map<const Tensor*, Launch::Own> constants_;
};

}  // namespace

std::unique_ptr<Coprocessor> make_coprocessor(const Programs& programs, const Settings& settings) {
  return std::make_unique<OpenClKernels>(programs, settings);
}

}  // namespace mxflow::runtime::opencl
