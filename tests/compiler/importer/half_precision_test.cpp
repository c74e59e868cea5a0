// Models of 16-bit floats compute in float32, and round only at their ports and their own casts.
#include <algorithm>

#include "compiler/passes/passes.h"
#include "dfp-format/core/ops/packed.h"
#include "tests/compiler/importer/nested_graphs.h"

namespace mxflow::test {
namespace {

TEST(HalfPrecision, SquaresAndSumsDoNotOverflow) {
  const OnnxModel norm = OnnxModel(13)
                             .input("x", "float16[2]")
                             .node("squares = Mul(x, x)")
                             .node("mean = ReduceMean(squares)")
                             .node("root = Sqrt(mean)")
                             .node("y = Div(x, root)")
                             .output("y");
  expect_outputs(norm, {"float16[2] 300 -300"}, {"float16[2] 1 -1"});
  const OnnxModel mean = OnnxModel(13)
                             .input("x", "float16[3]")
                             .constant("count", "float16[] 3")
                             .constant("zero", "float16[] 0")
                             .node("sum = ReduceSum(x)")
                             .node("positive = Clip(sum, zero)")
                             .node("y = Div(positive, count)")
                             .output("y");
  expect_outputs(mean, {"float16[3] 60000 60000 60000"}, {"float16[1] 60000"});
}

TEST(HalfPrecision, AttentionsScoresMayPassTheRangeBeforeTheyAreScaled) {
  const OnnxModel model = OnnxModel(13)
                              .input("q", "float16[1,1]")
                              .constant("k", "float16[1,2] 300 -300")
                              .constant("scale", "float16[] 64")
                              .node("scores = MatMul(q, k)")
                              .node("scaled = Div(scores, scale)")
                              .node("y = Softmax(scaled)")
                              .output("y");
  expect_outputs(model, {"float16[1,1] 300"}, {"float16[1,2] 1 0"});
}

TEST(HalfPrecision, SmallTermsAreNotLost) {
  for (const std::string type : {"float16", "bfloat16"}) {
    const OnnxModel model = OnnxModel(14)
                                .input("x", type + "[1]")
                                .constant("large", type + "[1] 4096")
                                .node("sum = Add(x, large)")
                                .node("y = Sub(sum, large)")
                                .output("y")
                                .output("sum");
    expect_outputs(model, {type + "[1] 1"}, {type + "[1] 1", type + "[1] 4096"});
  }
}

TEST(HalfPrecision, TheModelsOwnCastsRound) {
  const OnnxModel model = OnnxModel(15)
                              .input("x", "[3]")
                              .node("half = Cast(x) to=10")
                              .node("y = Cast(half) to=1")
                              .node("brain = Cast(x) to=16")
                              .node("again = CastLike(brain, half)")
                              .node("z = Cast(again) to=1")
                              .output("y")
                              .output("z");
  expect_outputs(model, {"[3] 2049 257 70000"}, {"[3] 2048 257 inf", "[3] 2048 256 inf"});
}

TEST(HalfPrecision, ACastLosesDigitsButNotRangeForTheArithmeticAfterIt) {
  const OnnxModel model = OnnxModel(20)
                              .input("x", "[2]")
                              .constant("offset", "float16[2] 2048 40000")
                              .node("half = Cast(x) to=10")
                              .node("y = Sub(half, offset)")
                              .node("overflows = IsInf(half)")
                              .output("y")
                              .output("overflows")
                              .output("half");
  expect_outputs(model, {"[2] 2049 100000"}, {"float16[2] 0 60000", "bool[2] 0 1", "float16[2] 2048 inf"});
}

TEST(HalfPrecision, ABitCastReadsTheRoundedBits) {
  const OnnxModel model =
      OnnxModel(26).input("x", "float16[1]").node("sum = Add(x, x)").node("y = BitCast(sum) to=4").output("y");
  expect_outputs(model, {"float16[1] 0.5"}, {"uint16[1] 15360"});
}

TEST(HalfPrecision, BranchesAndLoopsCarryFloat32) {
  const OnnxModel step = body({"i", "go", "total"}, {"next = Add(total, one)"}, {"go", "next", "one"});
  const OnnxModel model =
      OnnxModel(18)
          .input("x", "float16[1]")
          .input("c", "bool[]")
          .constant("one", "float16[1] 1")
          .constant("trips", "int64[] 3")
          .node("sum, rows = Loop(trips, , x)", graph_attribute("body", step))
          .node("chosen = If(c)", branches(body({}, {"a = Add(sum, one)"}, {"a"}), body({}, {}, {"x"})))
          .node("y = Sub(chosen, x)")
          .output("y")
          .output("rows");
  expect_outputs(model, {"float16[1] 4096", "bool[] 1"}, {"float16[1] 4", "float16[3,1] 1 1 1"});
  expect_outputs(model, {"float16[1] 4096", "bool[] 0"}, {"float16[1] 0", "float16[3,1] 1 1 1"});
}

std::string repeated(const std::string& type, int count, const std::string& element) {
  std::string text = type;
  for (int index = 0; index < count; ++index) text += " " + element;
  return text;
}

std::unique_ptr<ir::Graph> optimised(const OnnxModel& model) {
  std::unique_ptr<ir::Graph> graph = model.import().graph;
  for (const std::string_view pass : passes::default_pipeline()) passes::run_pass(passes::find_pass(pass), *graph);
  return graph;
}

TEST(HalfPrecision, WeightsStaySmallAndTheLayersRunOnTunedKernels) {
  const OnnxModel model = OnnxModel(13)
                              .input("ids", "int64[1,32]")
                              .constant("table", repeated("float16[128,1,64]", 8192, "0.5"))
                              .constant("w", repeated("float16[16,32,3,3]", 4608, "0.25"))
                              .node("x = Gather(table, ids)")
                              .node("c = Conv(x, w) pads=[1,1,1,1]")
                              .node("y = Relu(c)")
                              .output("y");
  const std::unique_ptr<ir::Graph> graph = optimised(model);
  size_t bytes = 0;
  for (const ir::Value* constant : graph->constants()) bytes += constant->type().byte_size();
  EXPECT_LT(bytes, 2 * (8192 + 4608) + 256);

  Session session(load(*graph), {.device = "cpu"});
  std::vector<std::string> layers;
  session.stream(0).observe([&](const LayerRun& run) { layers.push_back(run.layer.kernel); });
  Tensors outputs;
  session.run(views(random_inputs(*graph)), outputs);
  EXPECT_EQ(std::ranges::count_if(layers, [](const std::string& kernel) { return kernel.starts_with("conv"); }), 1);
  EXPECT_EQ(dfp::to_doubles(outputs[0].view())[1], 3 * 32 * 0.125);
}

TEST(HalfPrecision, FourBitWeightsWithHalfScalesStayPacked) {
  const OnnxModel model = OnnxModel(21)
                              .input("x", "float16[1,128]")
                              .constant("w", repeated("uint8[600,8,8]", 38400, "153"))
                              .constant("scales", repeated("float16[4800]", 4800, "0.5"))
                              .node("y = com.microsoft.MatMulNBits(x, w, scales) K=128 N=600 bits=4 block_size=16")
                              .output("y");
  EXPECT_NE(ir::print(*optimised(model), {.most_elements = 1}).find(dfp::PackedMatMul::kSignature.name),
            std::string::npos);
  expect_outputs(model, {repeated("float16[1,128]", 128, "1")}, {repeated("float16[1,600]", 600, "64")});
}

}  // namespace
}  // namespace mxflow::test
