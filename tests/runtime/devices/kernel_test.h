// Holding a device's kernels against the reference, over seeded odd sizes.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "compiler/ir/text.h"
#include "dfp-format/platform/memory.h"
#include "runtime/devices/device.h"
#include "tests/support/harness.h"
#include "tests/support/system/system.h"

namespace mxflow::runtime {

using dfp::Ints;
using fmt::format;
using test::Tensors;

inline constexpr float kInf = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// A copy of a tensor that ends where an unreadable page begins, so that reading past it faults.
class Guarded {
 public:
  explicit Guarded(const Tensor& tensor) : view_(tensor.view()) {
    const size_t page = test::page_size();
    const size_t size = tensor.bytes().size();
    mapped_ = (size / page + 2) * page;
    memory_ = platform::allocate_pages(mapped_);
    test::forbid_page(memory_ + mapped_ - page);
    view_.data = std::memcpy(memory_ + mapped_ - page - size, tensor.bytes().data(), size);
  }
  ~Guarded() { platform::free_pages(memory_, mapped_); }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;

  TensorView view() const { return view_; }

 private:
  TensorView view_;
  std::byte* memory_;
  size_t mapped_;
};

inline std::string text_of(const Ints& list) { return dfp::to_string(list); }

inline Ints join(Ints a, const Ints& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

class KernelTest : public ::testing::Test {
 protected:
  virtual std::unique_ptr<Device> device() const = 0;

  int64_t between(int64_t low, int64_t high) { return low + random_() % (high - low + 1); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  Ints several(size_t count, int64_t low, int64_t high) {
    Ints list(count);
    for (int64_t& entry : list) entry = between(low, high);
    return list;
  }
  // Around the multiples of every vector and panel width.
  int64_t channels() { return one_of<int64_t>({1, 2, 3, 5, 8, 9, 15, 16, 17, 24, 31, 32, 33, 48, 64, 65, 80}); }

  // Runs the graph on the device, and returns its outputs and the names of its kernels.
  Tensors run(const ir::Graph& graph, const Tensors& inputs, std::vector<std::string>& kernels) {
    const int threads = static_cast<int>(between(1, 3));
    const auto stream = std::move(device()->prepare(graph)->open_streams(1, threads)[0]);
    stream->observe([&](const LayerRun& layer_run) {
      const Layer& layer = layer_run.layer;
      if (layer.kernel == "upload" || layer.kernel == "download") return;
      kernels.push_back((layer.device == place_ ? "" : "host ") + layer.kernel);
    });
    std::vector<std::unique_ptr<Guarded>> guarded;
    std::vector<TensorView> views;
    for (const Tensor& input : inputs) views.push_back(guarded.emplace_back(std::make_unique<Guarded>(input))->view());
    // The outputs are roomier than they need be, to show a write past their end.
    Tensors outputs;
    stream->run(views, outputs);
    std::vector<std::span<std::byte>> margins;
    for (Tensor& output : outputs) {
      const size_t size = output.bytes().size();
      output.resize(ElementType::kUint8, Ints{static_cast<int64_t>(size) + 256});
      std::memset(output.bytes().data(), 0xff, output.bytes().size());
      margins.push_back(output.bytes().subspan(size));
    }
    kernels.clear();
    stream->run(views, outputs);
    for (const auto margin : margins) EXPECT_EQ(std::count(margin.begin(), margin.end(), std::byte{0xff}), 256);
    return outputs;
  }

  // The graph must run as `count` kernels, or any number for 0, the first of them named `kernel`, and agree with the
  // reference.
  void check(const std::string& text, const std::string& kernel, size_t count = 1,
             const std::vector<float>& special = {}) {
    SCOPED_TRACE(text);
    const auto graph = std::move(ir::parse(text)[0]);
    Tensors inputs = test::random_inputs(*graph, random_() % 1000);
    for (float& value : inputs[0].elements<float>()) value *= input_scale_;
    for (const float value : special) inputs[0].elements<float>()[random_() % inputs[0].element_count()] = value;
    const Tensors outputs = run(*graph, inputs, kernels_);
    ASSERT_EQ(kernels_.size(), count != 0 ? count : kernels_.size());
    EXPECT_TRUE(kernels_[0].starts_with(kernel)) << kernels_[0];
    EXPECT_TRUE(test::near(outputs, test::run(*graph, inputs), tolerance_));
  }

  // A graph in which up to four random steps follow `head`, which gives %v0 of that shape, inside one fused region.
  std::string with_epilogue(std::string arguments, const std::string& constants, const std::string& head,
                            const Ints& shape) {
    std::string body = "%v0 = " + head + "\n";
    const int64_t steps = between(0, 4);
    for (int64_t step = 0; step < steps; ++step) {
      if (between(0, 2) == 0) {
        body += format("%v{} = unary(%v{}) {{{}}}\n", step + 1, step,
                       one_of({"alpha = 0.0, beta = inf", "alpha = -0.5, beta = 2.0", "function = silu",
                               "function = leaky_relu, alpha = 0.25"}));
        continue;
      }
      Ints per_row = shape;
      per_row.back() = 1;
      arguments +=
          format(", %e{}: float32{}", step, text_of(one_of<Ints>({{}, {shape.back()}, shape, shape, per_row})));
      const std::string operands = between(0, 1) == 0 ? format("%v{0}, %e{0}", step) : format("%e{0}, %v{0}", step);
      body += format("%v{} = binary({}) {{function = {}}}\n", step + 1, operands,
                     one_of({"add", "add", "add", "subtract", "multiply", "maximum"}));
    }
    return format("graph ({}) {{\n{}\n%y = fused {{\n{}yield %v{}\n}}\nyield %y\n}}", arguments, constants, body,
                  steps);
  }

  struct Window {
    Ints input;
    Ints kernel;
    Ints output;
    std::string attributes;
  };

  Window window(size_t rank, int64_t largest_kernel, int64_t widest) {
    Window result{.kernel = several(rank, 1, rank == 3 ? 3 : largest_kernel)};
    const Ints strides = several(rank, 1, between(1, 3));
    const Ints dilations = several(rank, 1, one_of({1, 1, 3}));
    const Ints pads = several(2 * rank, 0, between(0, 3));
    for (size_t axis = 0; axis < rank; ++axis) {
      const int64_t spare = pads[axis] + pads[rank + axis] - (result.kernel[axis] - 1) * dilations[axis] - 1;
      result.input.push_back(std::max<int64_t>(1, -spare) + between(0, axis + 1 == rank ? widest : 3));
      result.output.push_back((result.input.back() + spare) / strides[axis] + 1);
    }
    result.attributes =
        format("strides = {}, dilations = {}, pads = {}", text_of(strides), text_of(dilations), text_of(pads));
    return result;
  }

  void check_conv(const Window& sliding, int64_t groups, int64_t inputs, int64_t outputs, const std::string& kernel,
                  const std::string& op = "conv") {
    const int64_t batch = between(1, 2);
    std::string arguments = format("%x: float32{}", text_of(join(join({batch}, sliding.input), {groups * inputs})));
    const std::string weights = "float32" + text_of(join(sliding.kernel, {inputs, groups * outputs}));
    const bool is_constant = between(0, 3) > 0 || op != "conv";
    const bool has_bias = between(0, 1) == 0;
    if (!is_constant) arguments += ", %w: " + weights;
    if (has_bias) arguments += format(", %b: float32[{}]", groups * outputs);
    check(with_epilogue(
              arguments, is_constant ? format("%w = constant {} random 1", weights) : "",
              format("{}(%x, %w{}) {{{}, groups = {}}}", op, has_bias ? ", %b" : "", sliding.attributes, groups),
              join(join({batch}, sliding.output), {groups * outputs})),
          kernel);
  }

  // One node on one input.
  static std::string single(const Ints& shape, const std::string& node, const std::string& constants = "") {
    return format("graph (%x: float32{}) {{ {} %y = {} yield %y }}", text_of(shape), constants, node);
  }

  std::mt19937 random_{7};
  float input_scale_ = 1;
  double tolerance_ = 2e-5;
  std::string place_;  // The Layer::device of the kernels under test. Others' names get "host " in front.
  std::vector<std::string> kernels_;  // Those that the last check ran.
};

}  // namespace mxflow::runtime
