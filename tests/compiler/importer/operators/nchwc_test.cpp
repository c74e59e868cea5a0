// Importing the com.microsoft.nchwc operators. Each model is held against the plain one that it stands for.
#include <fmt/ranges.h>

#include <random>

#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

struct Filters {
  int64_t count;
  int64_t inputs;
  int64_t side = 1;
  bool are_trained = false;  // Then each has a magnitude of its own.

  float at(int64_t filter, int64_t input, int64_t tap) const {
    std::seed_seq seed{filter, input, tap};
    const float noise = static_cast<float>(std::mt19937(seed)() % 2001) / 4000 - 0.25F;
    return are_trained ? noise * static_cast<float>(1 + filter * filter % 7) / 4 : noise;
  }

  // As ONNX Runtime stores them, with zeros for the filters that fill the last block. Blocks of 1 are ONNX's own
  // layout.
  std::string text(int64_t block) const {
    const int64_t padded = (count + block - 1) / block * block;
    const int64_t inner = inputs < block ? 1 : block;
    const int64_t taps = side * side;
    std::vector<float> weights(padded * inputs * taps);
    for (int64_t index = 0; index < count * inputs * taps; ++index) {
      const int64_t filter = index / taps / inputs;
      const int64_t input = index / taps % inputs;
      const int64_t tile = (filter / block * (inputs / inner) + input / inner) * taps + index % taps;
      weights[(tile * inner + input % inner) * block + filter % block] = at(filter, input, index % taps);
    }
    return fmt::format("[{},{},{},{}] {}", padded, inputs, side, side, fmt::join(weights, " "));
  }
};

std::string image_of(int64_t channels) { return Filters{1, channels, 3}.text(1); }

OnnxModel with_image(int64_t channels) {
  return OnnxModel().input("x", fmt::format("[1,{},?,?]", channels)).output("y");
}

std::string nchwc(const std::string& output, const std::string& call) {
  return output + " = com.microsoft.nchwc." + call;
}

void expect_equal_results(const OnnxModel& blocked, const OnnxModel& plain, int64_t channels) {
  const Texts inputs{image_of(channels)};
  const Tensors expected = plain.run(inputs);
  EXPECT_TRUE(near(blocked.run(inputs), expected, 1e-5));
  EXPECT_TRUE(near(blocked.run_optimised(inputs), expected, 1e-4));
}

// Convolutions one after another, in blocks of that size, or plain for 1.
OnnxModel chain_of(const std::vector<Filters>& layers, int64_t block) {
  OnnxModel model = with_image(layers[0].inputs);
  model.node(block > 1 && layers[0].inputs >= block ? nchwc("t0", "ReorderInput(x)") : "t0 = Identity(x)");
  for (size_t index = 0; index < layers.size(); ++index) {
    model.constant(fmt::format("w{}", index), layers[index].text(block));
    model.node(fmt::format("t{} = {}Conv(t{}, w{}) auto_pad=SAME_UPPER", index + 1,
                           block > 1 ? "com.microsoft.nchwc." : "", index, index));
  }
  return model.node(block > 1
                        ? nchwc("y", fmt::format("ReorderOutput(t{}) channels={}", layers.size(), layers.back().count))
                        : fmt::format("y = Identity(t{})", layers.size()));
}

void expect_found(const std::vector<Filters>& layers, int64_t block) {
  SCOPED_TRACE(fmt::format("blocks of {}, {} inputs, {} filters", block, layers[0].inputs, layers.back().count));
  expect_equal_results(chain_of(layers, block), chain_of(layers, 1), layers[0].inputs);
}

TEST(ImportNchwc, FindsTheBlockSizeFromSizes) {
  expect_found({{16, 3, 3}, {21, 16, 3}}, 8);   // 24 filters.
  expect_found({{16, 24, 3}}, 8);               // 24 inputs.
  expect_found({{16, 3, 3}, {21, 16, 3}}, 16);  // 11 channels of padding.
  expect_found({{16, 8, 3}, {16, 16, 3}}, 16);  // 8 plain inputs.
}

TEST(ImportNchwc, FindsTheBlockSizeFromTrainedWeights) {
  const Filters layer{32, 32, 3, true};
  for (const int64_t block : {8, 16}) expect_found({layer, layer, layer}, block);
}

TEST(ImportNchwc, MustBeToldABlockSizeThatNothingShows) {
  const std::vector<Filters> layers(3, {32, 32, 3});
  const auto told = [](OnnxModel model, const std::string& size) {
    return model.model("metadata_props { key: 'nchwc_block_size' value: '" + size + "' }");
  };
  for (const int64_t block : {8, 16}) {
    const OnnxModel model = chain_of(layers, block);
    EXPECT_TRUE(fails_as(ErrorKind::kUnsupported, "blocks of 8 or 16", [&] { model.import(); }));
    expect_equal_results(told(model, std::to_string(block)), chain_of(layers, 1), 32);
  }
  EXPECT_TRUE(fails_as(ErrorKind::kInvalid, "both 8 and 16", [&] { told(chain_of({{8, 3}}, 8), "16").import(); }));
  EXPECT_TRUE(fails_as(ErrorKind::kInvalid, "must be 8 or 16", [&] { told(chain_of({{8, 3}}, 8), "big").import(); }));
}

TEST(ImportNchwc, PaddedDepthwiseConvolutionWithSumAndActivation) {
  const Filters filters{12, 1, 3};
  const OnnxModel plain = with_image(12)
                              .constant("w", filters.text(1))
                              .node("c = Conv(x, w) group=12 pads=[1,1,1,1]")
                              .node("s = Add(c, x)")
                              .node("a = LeakyRelu(s) alpha=0.5")
                              .node("y = Transpose(a) perm=[0,2,3,1]");
  for (const int64_t block : {8, 16}) {
    OnnxModel blocked = with_image(12).constant("w", filters.text(block));
    blocked.model(fmt::format("metadata_props {{ key: 'nchwc_block_size' value: '{}' }}", block))
        .node("t = Transpose(x) perm=[0,2,3,1]")
        .node(nchwc("b", "ReorderInput(t) channels_last=1"))
        .node(nchwc("c", "Conv(b, w, , b) group=16 pads=[1,1,1,1] activation=LeakyRelu activation_params=[0.5]"))
        .node(nchwc("y", "ReorderOutput(c) channels=12 channels_last=1"));
    expect_equal_results(blocked, plain, 12);
  }
}

TEST(ImportNchwc, PoolsAndUpsampling) {
  const std::string resize = "Resize(x, , scales) coordinate_transformation_mode=";
  const std::string upsample = "Upsample(b) scales=[1,1,2,3] coordinate_transformation_mode=";
  const std::vector<std::pair<std::string, std::string>> calls{
      {"MaxPool(b) kernel_shape=[2,2] strides=[2,2] ceil_mode=1",
       "MaxPool(x) kernel_shape=[2,2] strides=[2,2] ceil_mode=1"},
      {"AveragePool(b) kernel_shape=[2,2] pads=[1,1,0,0] count_include_pad=1",
       "AveragePool(x) kernel_shape=[2,2] pads=[1,1,0,0] count_include_pad=1"},
      {"GlobalAveragePool(b)", "GlobalAveragePool(x)"},
      {"GlobalMaxPool(b)", "GlobalMaxPool(x)"},
      {upsample + "asymmetric", resize + "asymmetric nearest_mode=floor"},
      {upsample + "half_pixel mode=linear", resize + "half_pixel mode=linear"},
      {upsample + "align_corners mode=linear", resize + "align_corners mode=linear"},
  };
  for (const auto& [blocked, plain] : calls) {
    SCOPED_TRACE(blocked);
    expect_equal_results(with_image(16)
                             .node(nchwc("b", "ReorderInput(x)"))
                             .node(nchwc("p", blocked))
                             .node(nchwc("y", "ReorderOutput(p) channels=16")),
                         with_image(16).constant("scales", "[4] 1 1 2 3").node("y = " + plain), 16);
  }
}

TEST(ImportNchwc, BroadcastsThroughTheReshapesThatShowTheBlockSize) {
  const Filters filters{16, 16};
  const OnnxModel plain = with_image(16)
                              .constant("w", filters.text(1))
                              .node("g = GlobalMaxPool(x)")
                              .node("c = Conv(g, w)")
                              .node("y = Add(x, c)");
  for (const int64_t block : {8, 16}) {
    OnnxModel blocked = with_image(16).constant("w", filters.text(block));
    blocked.constant("split", fmt::format("int64[5] 0 {} 0 0 {}", 16 / block, block))
        .constant("whole", "int64[4] 0 16 0 0")
        .node(nchwc("b", "ReorderInput(x)"))
        .node(nchwc("g", "GlobalMaxPool(b)"))
        .node(nchwc("c", "Conv(g, w)"))
        .node("b5 = Reshape(b, split)")
        .node("c5 = Reshape(c, split)")
        .node("s5 = Add(b5, c5)")
        .node("s = Reshape(s5, whole)")
        .node(nchwc("y", "ReorderOutput(s) channels=16"));
    expect_equal_results(blocked, plain, 16);
  }
}

TEST(ImportNchwc, RefusesWhatWouldSeeTheBlocks) {
  for (const char* call : {"y = Flatten(b)", "y = Add(b, x)", "y = Concat(b, b) axis=2", "y = Relu(b)"}) {
    const OnnxModel model = with_image(8).node(nchwc("b", "ReorderInput(x)")).node(call);
    EXPECT_TRUE(fails_as(ErrorKind::kUnsupported, "blocked layout", [&] { model.import(); })) << call;
  }
  const OnnxModel unordered = with_image(8).node(nchwc("y", "ReorderOutput(x) channels=8"));
  EXPECT_TRUE(fails_as(ErrorKind::kInvalid, "must be in the blocked layout", [&] { unordered.import(); }));
}

}  // namespace
}  // namespace mxflow::test
