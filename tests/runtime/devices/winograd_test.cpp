// Winograd's convolution against the reference, and when it is chosen.
#include <set>

#include "tests/runtime/devices/cpu_kernels.h"

namespace mxflow::runtime::cpu {
namespace {

TEST_P(CpuKernels, Winograd) {
  input_scale_ = 1.0F / 8;
  std::set<std::string> seen;
  for (int trial = 0; trial < 70 && !HasFailure(); ++trial) {
    const Ints kernel = one_of<Ints>({{3}, {5}, {7}, {1, 3}, {3, 3}, {3, 3}, {5, 5}, {3, 3, 3}, {2, 3, 3}, {5, 1}});
    const size_t rank = kernel.size();
    Window sliding{.kernel = kernel};
    const Ints dilations = several(rank, 1, one_of({1, 1, 3}));
    Ints pads = several(2 * rank, 0, 2);
    Ints strides(rank, 1);
    strides[0] = rank == 3 || kernel[0] == 1 ? between(1, 2) : 1;
    for (size_t axis = 0; axis < rank; ++axis) {
      const bool is_trivial = axis > 0 && kernel[axis] == 1;
      if (is_trivial) pads[axis] = pads[rank + axis] = 0;
      const bool is_line = rank == 1 || kernel.back() == 1;
      const int64_t wanted = is_trivial        ? 1
                             : is_line         ? between(60, 400)
                             : axis + 2 < rank ? between(1, 4)
                                               : between(6, 15);
      const int64_t spare = pads[axis] + pads[rank + axis] - (kernel[axis] - 1) * dilations[axis] - 1;
      sliding.input.push_back(std::max<int64_t>(1, (wanted - 1) * strides[axis] - spare));
      sliding.output.push_back((sliding.input.back() + spare) / strides[axis] + 1);
    }
    sliding.attributes =
        format("strides = {}, dilations = {}, pads = {}", text_of(strides), text_of(dilations), text_of(pads));
    check_conv(sliding, 1, between(24, 40), between(20, 70), "conv");
    seen.insert(kernels_[0]);
  }
  for (const char* name : {"conv 3x3 winograd 4", "conv 5x5 winograd 2", "conv 3x3x3 winograd 4", "conv 7 winograd 4",
                           "conv 5x1 winograd 6"}) {
    EXPECT_TRUE(seen.contains(name)) << name << " is not among " << ::testing::PrintToString(seen);
  }
}

std::string square_conv(const std::string& size, int channels) {
  return format(
      "graph (%x: float32[1,{0},{0},{1}]) {{ %w = constant float32[3,3,{1},{1}] random 1 %y = conv(%x, %w) {{pads = "
      "[1,1,1,1]}} yield %y }}",
      size, channels);
}

TEST_P(CpuKernels, WinogradTakesSmallerTilesOrNoneWhereWeightsDominate) {
  if (kernels_for(GetParam()).lanes == 1) GTEST_SKIP() << "scalar arithmetic is slower than any memory";
  check(square_conv("24", 64), "conv 3x3 winograd 4");
  check(square_conv("10", 128), "conv 3x3 winograd 2");
  check(square_conv("2", 64), "conv 3x3");
  EXPECT_EQ(kernels_[0], "conv 3x3");
}

TEST_P(CpuKernels, WinogradCanBeTurnedOff) {
  may_use_winograd_ = false;
  check(square_conv("16", 32), "conv 3x3");
  EXPECT_EQ(kernels_[0], "conv 3x3");
}

TEST_P(CpuKernels, WinogradIsChosenForEachSizeThatIsOpen) {
  const auto graph = std::move(ir::parse(square_conv("?0", 32))[0]);
  const auto stream = std::move(make_device(GetParam())->prepare(emitter::emit(*graph))->open_streams(1, 2)[0]);
  std::set<std::string> seen;
  stream->observe([&](const LayerRun& layer_run) { seen.insert(layer_run.layer.kernel); });
  for (const int64_t size : {1, 24, 2, 23}) {
    const Tensors inputs = test::random_inputs(*graph, 1, size);
    Tensors outputs;
    stream->run(test::views(inputs), outputs);
    EXPECT_TRUE(test::near(outputs, test::run(*graph, inputs)));
  }
  EXPECT_TRUE(seen.contains("conv 3x3") && seen.contains("conv 3x3 winograd 4"));
}

}  // namespace
}  // namespace mxflow::runtime::cpu
