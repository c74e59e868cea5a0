// Importing layer, RMS, instance and group normalisation, and ONNX Runtime's fusions around them.
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

TEST(ImportLayerNormalization, Layer) {
  const char* op = "LayerNormalization";
  const std::string x = "[2,2] 1 5 8 0";
  check({
      {17, op, "", {x, "[2] 2 3", "[2] 10 20"}, {"[2,2] 8 23 12 17", "[2,1] 3 4", "[2,1] .5 .25"}},
      {17, op, "axis=0 epsilon=12.0", {"[2,2] 1 1 5 5", "[2] 2 4"}, {"[2,2] -1 -2 1 2", "", "[1,1] .25"}},
      {17, op, "axis=-2", {"float16[2,1] 0 1000", "float16[] 2"}, {"float16[2,1] -2 2", "[1,1] 500"}},
      {17, op, "stash_type=16", {"[2] 0 200", "[] 1"}, {"[2] -1 1", "bfloat16[1] 100"}},
      {17, op, "", {"[0,2]", "[2] 1 1"}, {"[0,2]", "[0,1]"}},
      {12, op, "", {x, "float16[2] 2 3"}, {"float16[2,2] -2 3 2 -3"}},
  });
  expect_refusal({17, op, "", {x, "[3] 1 1 1"}, {"y"}}, "the scale float32[3] does not broadcast");
  expect_refusal({17, op, "axis=2", {x, "[] 1"}, {"y"}}, "axis 2 is out of range");
  expect_refusal({17, op, "stash_type=7", {x, "[] 1"}, {"y"}}, "'stash_type' must be a floating-point type");
}

TEST(ImportLayerNormalization, Rms) {
  check({
      {23, "RMSNormalization", "", {"[2,2] 1 7 3 -3", "[2] 5 10"}, {"[2,2] 1 14 5 -10"}},
      {23, "RMSNormalization", "axis=0", {"float16[2,1] 1000 7000", "[] 5"}, {"[2,1] 1 7"}},
      {14, "SimplifiedLayerNormalization", "epsilon=3.0", {"[2] 1 5", "[2] 4 8"}, {"[2] 1 10", "[1] .25"}},
  });
}

TEST(ImportLayerNormalization, InstanceAndGroup) {
  const std::string x = "[1,4,2] 1 1 5 5 8 0 0 8";
  const char* op = "GroupNormalization";
  check({
      {6, "InstanceNormalization", "", {"[1,2,2] 1 5 8 0", "[2] 2 3", "[2] 10 20"}, {"[1,2,2] 8 12 23 17"}},
      {18, op, "num_groups=2", {x, "[2] 2 3", "[2] 10 20"}, {"[1,4,2] 8 8 12 12 23 17 17 23"}},
      {21, op, "num_groups=2", {x, "[4] 1 2 3 4", "[4] 0 0 0 10"}, {"[1,4,2] -1 -1 2 2 3 -3 6 14"}},
      {21, op, "num_groups=1 epsilon=12.0", {"[1,2] 1 5", "[2] 2 4", "[2] 0 0"}, {"[1,2] -1 2"}},
      {21, op, "num_groups=1", {"[0,1,2]", "[1] 1", "[1] 0"}, {"[0,1,2]"}},
  });
  const Texts two_each{x, "[2] 1 1", "[2] 0 0"};
  expect_refusal({21, op, "num_groups=2", two_each, {"y"}}, "the scale is float32[2]");
  expect_refusal({18, op, "num_groups=3", two_each, {"y"}}, "do not divide into 3 groups");
  expect_refusal({18, op, "num_groups=0", two_each, {"y"}}, "do not divide into 0 groups");
  expect_refusal({22, "InstanceNormalization", "", two_each, {"y"}}, "the scale is float32[2]");
}

TEST(ImportLayerNormalization, Skip) {
  const char* layer = "com.microsoft.SkipLayerNormalization";
  const char* rms = "com.microsoft.SkipSimplifiedLayerNormalization";
  const std::string x = "[2,1,2] 0 2 7 -3";
  check({
      {13, layer, "", {x, "[1,2] 1 3", "[2] 2 3"}, {"[2,1,2] -2 3 2 -3", "[2,1,1] 3 4", "[2,1,1] .5 .25"}},
      {13,
       layer,
       "",
       {x, "[1,1,2] 1 1", "[2] 2 3", "[2] 10 20", "[2] 0 2"},
       {"[2,1,2] 8 23 12 17", "", "", "[2,1,2] 1 5 8 0"}},
      {13, rms, "", {"[1,2] 0 4", "[1,2] 1 2", "[2] 5 10", "[2] 0 1"}, {"[1,2] 1 14", "", "[1,1] .2", "[1,2] 1 7"}},
      {13, rms, "", {"float16[1,1] 60000", "float16[1,1] 60000", "float16[1] 2"}, {"float16[1,1] 2"}},
  });
  expect_refusal({13, layer, "", {"[1,2] 1 3", x, "[2] 2 3"}, {"y"}}, "does not broadcast to");
  expect_refusal({13, rms, "", {x, x, "[1] 2"}, {"y"}}, "gamma is float32[1]");
}

TEST(ImportLayerNormalization, Embed) {
  const char* op = "com.microsoft.EmbedLayerNormalization";
  const std::string ids = "int32[1,2] 1 0";
  const std::string words = "[2,2] 8 0 1 2";
  const std::string positions = "[3,2] 0 3 0 0 0 20";
  const std::string gamma = "[2] 2 3";
  const std::string beta = "[2] 10 20";
  check({
      {13, op, "", {ids, "", words, positions, "", gamma, beta}, {"[1,2,2] 8 23 12 17", "int32[1] 0"}},
      {13,
       op,
       "mask_index_type=1",
       {ids, "int32[1,2] 0 1", words, positions, "[2,2] 5 0 0 1", gamma, beta, ids, "int32[1,2] 1 2"},
       {"[1,2,2] 12 17 8 23", "int32[1] 1", "[1,2,2] 6 2 8 21"}},
  });
  const Case negative{13, op, "", {"int32[1,1] -1", "", words, positions, "", gamma, beta}, {"y"}};
  const Texts given{negative.inputs[0], words, positions, gamma, beta};
  EXPECT_TRUE(fails_as(ErrorKind::kInvalid, "an id is negative", [&] { build(negative, Form::kFixed).run(given); }));
}

// The sums are 1 7 and 8 7, gamma is 2 3, and beta is 10 20.
TEST(ImportLayerNormalization, QuantizedEmbed) {
  const Texts inputs{"int32[1,2] 1 0",
                     "int32[1,2] 0 1",
                     "uint8[2,2] 18 2 4 6",
                     "uint8[2,2] 1 6 1 1",
                     "uint8[2,2] 3 3 3 4",
                     "uint8[2] 8 10",
                     "uint8[2] 6 7",
                     "int32[1,2] 1 0",
                     "[] 0.5",
                     "[] 1",
                     "[] 7",
                     "[] 0.5",
                     "[] 10",
                     "uint8[] 2",
                     "uint8[] 1",
                     "uint8[] 3",
                     "uint8[] 4",
                     "uint8[] 5"};
  check({{13, "com.microsoft.QEmbedLayerNormalization", "", inputs, {"[1,2,2] 8 23 12 17", "int32[1] 1"}}});
}

}  // namespace
}  // namespace mxflow::test
