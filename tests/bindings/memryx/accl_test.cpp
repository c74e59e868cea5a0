// MxAccl and MxAcclMT, as programs for SDK 2 use them.
#include "memx/accl/MxAccl.h"
#include "memx/accl/MxAcclMT.h"
#include "tests/bindings/memryx/models.h"

namespace mxflow::test {
namespace {

using Maps = std::vector<const MX::Types::FeatureMap*>;
using MX::Runtime::MxAccl;
using MX::Runtime::MxAcclMT;

std::vector<Floats> run_once(MxAcclMT& accl, std::vector<Floats> inputs, const std::vector<size_t>& sizes) {
  std::vector<Floats> outputs(sizes.size());
  std::vector<float*> from(inputs.size());
  std::vector<float*> to(sizes.size());
  std::ranges::transform(inputs, from.begin(), [](Floats& input) { return input.data(); });
  for (size_t port = 0; port < sizes.size(); ++port) {
    outputs[port].resize(sizes[port], -1);
    to[port] = outputs[port].data();
  }
  EXPECT_TRUE(accl.run(from, to, 0, 0));
  return outputs;
}

const Floats kGiven{1, 2, 3, 4, 5, 6};
const Floats kSwapped{8, 10, 12, 1, 2, 3};

TEST_P(Sdk, StreamsEachModelsFramesInOrderOnSeveralModules) {
  const OnnxModel plain =
      OnnxModel().input("x", "[1,6]").constant("w", "[6,1] 1 0 0 0 0 0").node("y = MatMul(x, w)").output("y");
  MxAccl accl(dfp_of({swapper(), plain}), {0, 1}, {true, true}, true, {600, 0, false, 16, 12}, {false, 0});
  EXPECT_EQ(accl.get_num_models(), 2);
  EXPECT_EQ(accl.get_dfp_num_chips(), 1);
  std::array<int, 3> sent{};
  std::array<Floats, 3> received;
  const auto on_input = [&](const Maps& inputs, int stream) {
    inputs[0]->set_data(Floats(6, 30.0F * stream + sent[stream] % 20).data());
    return ++sent[stream] % 21 != 0;
  };
  const auto on_output = [&](const Maps& outputs, int stream) {
    Floats values(6);
    outputs[0]->get_data(values.data());
    received[stream].push_back(values[stream == 2 ? 0 : 5]);
    return true;
  };
  for (int stream = 0; stream < 3; ++stream) accl.connect_stream(on_input, on_output, stream, stream / 2);
  EXPECT_EQ(accl.get_num_streams(0), 2);
  for (int round = 0; round < 2; ++round) {
    sent = {};
    received = {};
    accl.start();
    accl.wait();
    accl.stop();
    for (int stream = 0; stream < 3; ++stream) {
      ASSERT_EQ(received[stream].size(), 20);
      for (int frame = 0; frame < 20; ++frame) EXPECT_EQ(received[stream][frame], 30 * stream + frame);
    }
  }
}

TEST_P(Sdk, EndsEndlessStreamsAtAnErrorOrAStop) {
  MxAccl accl(dfp_of({swapper()}));
  std::atomic<bool> throws = true;
  const auto on_input = [](const Maps& inputs, int /*stream*/) {
    return inputs[0]->set_data(kGiven.data()) == MX_STATUS_OK;
  };
  const auto on_output = [&](const Maps& /*outputs*/, int stream) {
    if (stream == 1) throws ? throw std::runtime_error("the window closed") : accl.stop();
    return true;
  };
  accl.connect_stream(on_input, on_output, 0);
  accl.connect_stream(on_input, on_output, 1);
  accl.start();
  EXPECT_EQ(refusal_of([&] { accl.wait(); }), "the window closed");
  throws = false;
  accl.start();
  accl.wait();
  EXPECT_PRED2(says, refusal_of([&] { accl.connect_stream(on_input, on_output, 1); }), "has a stream 1 already");
  EXPECT_PRED2(says, refusal_of([&] { accl.connect_stream(on_input, on_output, 2, 1); }), "there is no model 1");
}

TEST_P(Sdk, StartsAgainAfterACallbackHasStoppedIt) {
  MxAccl accl(dfp_of({swapper()}));
  std::atomic<int> stops = 0;
  std::atomic<bool> is_over = false;
  const auto on_input = [&](const Maps& inputs, int /*stream*/) {
    if (stops > 0) is_over = true;
    if (stops == 0) accl.stop();
    inputs[0]->set_data(kGiven.data());
    ++stops;
    stops.notify_all();
    return false;
  };
  accl.connect_stream(on_input, [](const Maps& /*outputs*/, int /*stream*/) { return true; }, 0);
  accl.start();
  stops.wait(0);
  accl.start();
  accl.wait();
  EXPECT_TRUE(is_over);
}

TEST_P(Sdk, MovesNoChannelsThatAreLastAlready) {
  const OnnxModel tokens =
      OnnxModel().input("x", "[1,3,2]").constant("w", "[2,2] 1 0 0 1").node("y = MatMul(x, w)").output("y");
  MxAcclMT of_tokens(dfp_of({tokens}), {0}, {false, true});
  EXPECT_EQ(of_tokens.get_model_info().in_featuremap_shapes.at(0), MX::Types::ShapeVector(1, 3, 1, 2));
  EXPECT_EQ(run_once(of_tokens, {kGiven}, {6}).at(0), kGiven);
}

TEST_P(Sdk, TakesTheOutputsLayoutFromTheOutputs) {
  const OnnxModel transposing = OnnxModel()
                                    .input("x", "[1,2,2,3]")
                                    .constant("w", "[1,2,2,2] 1 0 0 0 0 0 0 0")
                                    .constant("v", "[3,1,1,1] 1 2 4")
                                    .node("c = Conv(x, w)")
                                    .node("d = Conv(c, v)")
                                    .node("y = Transpose(d) perm=[0,2,3,1]")
                                    .output("y");
  MxAcclMT accl(dfp_of({transposing}), {0}, {true, false});
  EXPECT_EQ(accl.get_model_info().out_featuremap_shapes.at(0), MX::Types::ShapeVector(1, 2, 1, 3));
  EXPECT_EQ(run_once(accl, {{1, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}}, {6}).at(0), (Floats{1, 2, 4, 3, 6, 12}));
}

TEST_P(Sdk, OrdersTheDataAsTheModelOrAsAChipDoes) {
  const std::string dfp = dfp_of({swapper()});
  MxAcclMT as_model(dfp);
  const MX::Types::MxModelInfo info = as_model.get_model_info();
  EXPECT_EQ(info.in_featuremap_shapes.at(0), MX::Types::ShapeVector(1, 3, 1, 2));
  EXPECT_EQ(info.out_raw_shapes.at(0), (dfp::Ints{1, 2, 1, 3}));
  EXPECT_EQ(info.output_layer_names.at(0), "y");
  EXPECT_EQ(run_once(as_model, {kGiven}, info.out_featuremap_sizes).at(0), kSwapped);
  MxAcclMT chip_in(dfp, {0}, {false, true});
  EXPECT_EQ(run_once(chip_in, {kGiven}, {6}).at(0), (Floats{4, 8, 12, 1, 3, 5}));
  MxAcclMT chip_out(dfp, {0}, {true, false});
  EXPECT_EQ(run_once(chip_out, {kGiven}, {6}).at(0), (Floats{8, 1, 10, 2, 12, 3}));
}

TEST_P(Sdk, KeepsEachStreamsFramesUntilTheyAreReceived) {
  MxAcclMT accl(dfp_of({swapper()}));
  Floats values(6);
  EXPECT_FALSE(accl.receive_output({values.data()}, 0, 7, 5));
  for (int frame = 0; frame < 40; ++frame) EXPECT_TRUE(accl.send_input({Floats(6, frame).data()}, 0, 7 + frame % 2));
  for (const int first : {1, 0}) {
    for (int frame = first; frame < 38; frame += 2) {
      ASSERT_TRUE(accl.receive_output({values.data()}, 0, 7 + first));
      EXPECT_EQ(values[0], 2 * frame);
    }
  }
  EXPECT_PRED2(says, refusal_of([&] { accl.send_input({}, 0, 0); }), "each of its inputs, which number 1");
}

TEST_P(Sdk, RunsNothingTwiceThatTheDfpHolds) {
  const std::string dfp = dfp_of({swapper()});
  const auto placeholder = [](const std::string& port) {
    return OnnxModel().input(port, "[batch,2,1,3]").output(port).model(R"(producer_name: "mxflow.placeholder")");
  };
  const OnnxModel tail =
      OnnxModel().input("inner", "[1,6]").constant("s", "int64[4] 1 2 1 3").node("y = Reshape(inner, s)").output("y");
  for (const std::string& post : {write("a_post.tflite", placeholder("y")), write("tail.onnx", tail),
                                  folder_.path("model_0_net0_post.onnx"), folder_.path("program_post.onnx")}) {
    MxAcclMT accl(dfp, {0}, {false, false});
    accl.connect_pre_model(write("a_pre.onnx", placeholder("x")));
    accl.connect_post_model(post);
    EXPECT_EQ(accl.get_pre_model_info().in_featuremap_shapes.at(0).to_string(), "[1, 2, 1, 3]");
    EXPECT_EQ(run_once(accl, {kGiven}, accl.get_post_model_info().out_featuremap_sizes).at(0), kSwapped) << post;
  }
  MxAcclMT accl(dfp);
  const auto refusal = [&](const std::string& path) { return refusal_of([&] { accl.connect_post_model(path); }); };
  EXPECT_PRED2(says, refusal(write("b.onnx", placeholder("z"))), "from another compilation");
  EXPECT_PRED2(says, refusal(write("c.onnx", swapper("inner", "y"))), "holds already");
  EXPECT_PRED2(says, refusal(write("d.onnx", OnnxModel().input("a", "[5]").node("b = Neg(a)").output("b"))),
               "does not fit");
  EXPECT_PRED2(says, refusal(folder_.path("other_post.onnx")), "other_post.onnx");
}

TEST_P(Sdk, RunsOtherModelsBeforeAndAfter) {
  MxAcclMT accl(dfp_of({swapper().input("more", "[1,2]").node("z = Neg(more)").output("z")}));
  accl.connect_pre_model(
      write("pre.onnx", OnnxModel().input("bytes", "uint8[1,2,1,3]").node("x = Cast(bytes) to=1").output("x")));
  const std::string post =
      write("post.onnx", OnnxModel().input("z", "[1,2]").node("places = NonZero(z)").output("places"));
  accl.connect_post_model(post, 0, {4});
  EXPECT_EQ(accl.get_post_model_info().output_layer_names, (Texts{"places", "y"}));
  EXPECT_EQ(run_once(accl, {kGiven, {0, 5}}, {4, 6}), (std::vector<Floats>{{0, 1, 0, 0}, kSwapped}));
  EXPECT_PRED2(says, refusal_of([&] { accl.connect_post_model(post); }), "after the first frame");

  MxAcclMT small(folder_.path("program.dfp"));
  small.connect_post_model(post, 0, {3});
  EXPECT_PRED2(says, refusal_of([&] { run_once(small, {kGiven, {5, 5}}, {3, 6}); }), "has 4 values");
  MxAcclMT unbounded(folder_.path("program.dfp"));
  unbounded.connect_post_model(post);
  EXPECT_PRED2(says, refusal_of([&] { run_once(unbounded, {kGiven, {5, 5}}, {4, 6}); }), "only running can tell");
}

TEST_P(Sdk, ChoosesModulesOnlyOnTheAccelerator) {
  const std::string dfp = dfp_of({swapper()});
  const std::string refusal = refusal_of([&] { MxAccl(dfp, {0, 99}); });
  EXPECT_PRED2(says, refusal, GetParam() == std::string("sim") ? "there is no module 99" : "nothing was thrown");
  EXPECT_PRED2(says, refusal_of([&] { MxAccl(dfp, {0, -1}); }), "numbers from 0");
}

TEST(SdkQueue, HandsItemsOverInOrder) {
  MX::Utils::fifo_queue<int> queue;
  const std::jthread producer([&] {
    for (int item = 0; item < 100; ++item) queue.push(item);
  });
  for (int item = 0; item < 100; ++item) EXPECT_EQ(queue.pop(), item);
  EXPECT_EQ(queue.size(), 0);
}

INSTANTIATE_TEST_SUITE_P(On, Sdk, ::testing::Values("cpu", "sim"));

}  // namespace
}  // namespace mxflow::test
