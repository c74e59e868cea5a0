// The behaviour that every device must have.
#include <filesystem>
#include <fstream>
#include <set>

#include "compiler/ir/text.h"
#include "dfp-format/dfp/writer.h"
#include "tests/support/devices.h"
#include "tests/support/harness.h"

namespace mxflow {
namespace {

using test::fails_with;
using test::floats;
using test::near;
using test::Tensors;

template <class... All>
Tensors list(All... all) {
  Tensors tensors;
  (tensors.push_back(std::move(all)), ...);
  return tensors;
}

// y = relu(x * [[1, -1], [2, 0]] + [0, 2])
constexpr const char* kLayer = R"(graph "layer" (%x: float32[?0,2]) symbols ("batch") {
  %w = constant float32[2,2] [1.0, -1.0, 2.0, 0.0]
  %b = constant float32[2] [0.0, 2.0]
  %y = fused {
    %p = matmul(%x, %w) from Gemm "dense"
    %s = binary(%p, %b) {function = add} from Gemm "dense"
    %r = unary(%s) {alpha = 0.0, beta = inf} from Relu "act"
    yield %r
  }
  yield %y
})";

constexpr const char* kLookup = R"(graph (%i: int64[1]) {
  %table = constant float32[3] [10.0, 20.0, 30.0]
  %y = gather(%table, %i) from Gather "lookup"
  yield %y
})";

class Device : public ::testing::TestWithParam<const char*> {
 protected:
  void open(const std::string& text, int streams = 1, int threads = 2) {
    session.emplace(test::load(*ir::parse(text)[0]),
                    SessionOptions{.device = GetParam(), .threads = threads, .streams = streams});
  }

  const Tensors& run(const Tensors& inputs) {
    session->stream(0).run(test::views(inputs), outputs);
    return outputs;
  }

  std::optional<Session> session;
  Tensors outputs;
};

INSTANTIATE_TEST_SUITE_P(All, Device, ::testing::ValuesIn(test::all_devices()),
                         [](const auto& info) { return info.param; });

TEST_P(Device, RunsOneProgramAtEveryBatchSize) {
  open(kLayer);
  EXPECT_EQ(session->device(), GetParam());
  EXPECT_TRUE(near(run(list(floats({1, 2}, {1, 1})))[0], floats({1, 2}, {3, 1})));
  EXPECT_TRUE(near(run(list(floats({2, 2}, {3, 0, 0, -1})))[0], floats({2, 2}, {3, 0, 0, 2})));
  EXPECT_TRUE(near(run(list(floats({0, 2}, {})))[0], floats({0, 2}, {})));
  EXPECT_TRUE(near(run(list(floats({1, 2}, {0, 2})))[0], floats({1, 2}, {4, 2})));
}

TEST_P(Device, NamesAnInputThatDoesNotFit) {
  open(kLayer);
  EXPECT_TRUE(fails_with("input 'x': wrong shape: the model takes float32[batch,2], but got float32[2,3]",
                         [&] { run(list(floats({2, 3}, {0, 0, 0, 0, 0, 0}))); }));
  EXPECT_TRUE(fails_with("wrong shape", [&] { run(list(floats({2}, {0, 0}))); }));
  EXPECT_TRUE(fails_with("wrong type", [&] { run(list(test::ints({1, 2}, {0, 0}))); }));
  EXPECT_TRUE(fails_with("takes 1 inputs, but got 0", [&] { run({}); }));
  const dfp::Ints shape{1, 2};
  const dfp::Ints negative{-1, 2};
  const Tensor memory = floats({4}, {0, 0, 0, 0});
  const auto prepare = [&](TensorView view) { session->stream(0).prepare({&view, 1}); };
  EXPECT_TRUE(fails_with("null", [&] { prepare({.shape = shape}); }));
  EXPECT_TRUE(fails_with("not aligned", [&] { prepare({.shape = shape, .data = memory.bytes().data() + 1}); }));
  EXPECT_TRUE(fails_with("negative", [&] { prepare({.shape = negative, .data = memory.bytes().data()}); }));
}

TEST_P(Device, NamesTheNodeThatTheShapesDoNotFit) {
  open(R"(graph (%a: float32[?0], %b: float32[?1]) { %y = binary(%a, %b) from Add "sum" yield %y })");
  EXPECT_TRUE(fails_with("Add node 'sum': shapes [2] and [3] do not broadcast",
                         [&] { run(list(floats({2}, {1, 2}), floats({3}, {1, 2, 3}))); }));
  EXPECT_TRUE(near(run(list(floats({2}, {1, 2}), floats({1}, {5})))[0], floats({2}, {6, 7})));
}

TEST_P(Device, HoldsSizesToWhatTheProgramStates) {
  open("graph (%a: float32[?0], %b: float32[?0]) { %y = binary(%a, %b) yield %y }");
  EXPECT_TRUE(fails_with("input 'b': axis 0 has size 1", [&] { run(list(floats({2}, {1, 2}), floats({1}, {5}))); }));
  open("graph (%x: float32[2], %shape: int64[2]) { %y = reshape(%x, %shape) : float32[1,2] yield %y }");
  EXPECT_TRUE(fails_with("its result is float32[2,1], where the program states float32[1,2]",
                         [&] { run(list(floats({2}, {1, 2}), test::ints({2}, {2, 1}))); }));
}

TEST_P(Device, NeverOverwritesAnInputThatWasAnOutput) {
  open("graph (%a: float32[1], %b: float32[1]) { %y = binary(%a, %b) yield %y }");
  const TensorView older = run(list(floats({1}, {1}), floats({1}, {2})))[0].view();
  session->stream(0).run(std::array{older, older}, outputs);
  EXPECT_TRUE(near(outputs[0], floats({1}, {6})));
  EXPECT_TRUE(
      fails_with("copy it first", [&] { session->stream(0).run(std::array{older, outputs[0].view()}, outputs); }));
}

TEST_P(Device, WorksAgainAfterAFaultInTheData) {
  open(kLookup);
  EXPECT_TRUE(fails_with("Gather node 'lookup': index 3", [&] { run(list(test::ints({1}, {3}))); }));
  EXPECT_TRUE(near(run(list(test::ints({1}, {-1})))[0], floats({1}, {30})));
}

// %doubled lives on in the arena while later segments make the arena grow and move.
TEST_P(Device, FollowsShapesThatDependOnValues) {
  open(R"(graph (%x: float32[2], %rows: int64[1]) {
    %one = constant int64[1] [1]
    %zero = constant int64[1] [0]
    %doubled = binary(%x, %x)
    %shape = concat(%rows, %one)
    %wide = expand(%doubled, %shape)
    %mean = reduce(%wide, %zero)
    %end = cast(%mean) {to = int64}
    %first_end = slice(%end, %zero, %one)
    %sum = binary(%mean, %doubled)
    %head = slice(%sum, %zero, %first_end)
    yield %head, %sum
  })");
  for (const int64_t rows : {1, 100000, 7, 100000}) {
    EXPECT_TRUE(
        near(run(list(floats({2}, {0.5, 3}), test::ints({1}, {rows}))), list(floats({1}, {2}), floats({2}, {2, 12}))));
    EXPECT_TRUE(
        near(run(list(floats({2}, {1, 2}), test::ints({1}, {rows}))), list(floats({2}, {4, 8}), floats({2}, {4, 8}))));
  }
}

TEST_P(Device, GivesOutputsThatAreInputsConstantsViewsOrRepeats) {
  open(R"(graph (%x: float32[1,2]) {
    %k = constant float32[1] [7.0]
    %flat = constant int64[1] [2]
    %y = binary(%x, %x)
    %view = reshape(%y, %flat)
    %z = binary(%y, %k)
    yield %x, %k, %y, %view, %y, %z
  })");
  EXPECT_TRUE(near(run(list(floats({1, 2}, {1, 2}))),
                   list(floats({1, 2}, {1, 2}), floats({1}, {7}), floats({1, 2}, {2, 4}), floats({2}, {2, 4}),
                        floats({1, 2}, {2, 4}), floats({1, 2}, {9, 11}))));
}

TEST_P(Device, TakesItsOwnOutputsAsInputs) {
  open(R"(graph (%x: float32[2,2]) {
    %t = transpose(%x)
    %y = binary(%t, %x) {function = subtract}
    yield %t, %y
  })");
  run(list(floats({2, 2}, {1, 2, 3, 4})));
  for (int frame = 0; frame < 3; ++frame) session->stream(0).run(std::array{outputs[0].view()}, outputs);
  EXPECT_TRUE(near(outputs, list(floats({2, 2}, {1, 2, 3, 4}), floats({2, 2}, {0, -1, 1, 0}))));
}

TEST_P(Device, KeepsFramesInFlightApart) {
  constexpr int kStreams = 3;
  open(kLayer, kStreams, 2);
  std::array<Tensors, kStreams> inputs;
  std::array<std::vector<TensorView>, kStreams> views;
  std::array<Tensors, kStreams> results;
  for (int frame = 0; frame < 60; ++frame) {
    const int index = frame % kStreams;
    session->stream(index).wait();
    if (frame >= kStreams) {
      ASSERT_TRUE(near(results[index][0], floats({1, 2}, {2.0 * (frame - kStreams), 2})));
    }
    inputs[index] = list(floats({1, 2}, {0, 1.0 * frame}));
    views[index] = test::views(inputs[index]);
    session->stream(index).submit(views[index], results[index]);
  }
  session.reset();
  EXPECT_TRUE(near(results[2][0], floats({1, 2}, {118, 2})));
}

TEST_P(Device, ReportsASubmittedFramesErrorWhenWaitedFor) {
  open(kLookup);
  Stream& stream = session->stream(0);
  const Tensors inputs = list(test::ints({1}, {9}));
  const std::vector<TensorView> views = test::views(inputs);
  stream.submit(views, outputs);
  EXPECT_TRUE(fails_with("frame in flight", [&] { stream.submit(views, outputs); }));
  EXPECT_TRUE(fails_with("frame in flight", [&] { stream.run(views, outputs); }));
  EXPECT_TRUE(fails_with("index 9", [&] { stream.wait(); }));
  EXPECT_TRUE(near(run(list(test::ints({1}, {0})))[0], floats({1}, {10})));
}

TEST_P(Device, DrawsNewRandomNumbersInEachFrameAndIterationUntilSeeded) {
  open(R"(graph () {
    %two = constant int64[1] [2]
    %true = constant bool[] [1]
    %y = loop(%two, %true) (%i: int64[]) {
      %r = random(%two)
      yield %true, %r
    }
    yield %y
  })");
  const auto draw = [&] { return dfp::to_doubles(run({})[0].view()); };
  const std::vector<double> first = draw();
  const std::vector<double> second = draw();
  std::set<double> distinct(first.begin(), first.end());
  distinct.insert(second.begin(), second.end());
  EXPECT_EQ(distinct.size(), 8);
  session->stream(0).seed(1);
  EXPECT_NE(draw(), first);
  session->stream(0).seed(0);
  EXPECT_EQ(draw(), first);
  EXPECT_EQ(draw(), second);
}

TEST_P(Device, KeepsWorkingAfterAFaultInALoop) {
  open(R"(graph (%n: int64[]) {
    %table = constant float32[2] [10, 20]
    %true = constant bool[] [1]
    %y = loop(%n, %true) (%i: int64[]) {
      %row = gather(%table, %i)
      yield %true, %row
    }
    yield %y
  })");
  EXPECT_TRUE(fails_with("loop: iteration 2: gather: index 2", [&] { run(list(test::ints({}, {3}))); }));
  EXPECT_TRUE(near(run(list(test::ints({}, {2})))[0], floats({2}, {10, 20})));
}

TEST_P(Device, GrowsWhatALoopAppendsTo) {
  open(R"(graph (%n: int64[], %x: float32[?0,?1], %row: float32[?2,?3]) {
    %true = constant bool[] [1]
    %first = constant int64[1] [0]
    %y, %twice = loop(%n, %true, %x, %x) (%i: int64[], %v: float32[?,?], %w: float32[?,?]) {
      %sums = reduce(%v, %first) {function = sum, keep_dims = 1}
      %rows = concat(%sums, %row)
      %longer = concat(%v, %rows)
      %doubled = concat(%w, %w)
      yield %true, %longer, %doubled
    }
    yield %y, %twice
  })");
  const auto grown = [&](int64_t trips, Tensor row) {
    Tensors inputs = list(test::ints({}, {trips}));
    inputs.push_back(floats({1, 2}, {1, 2}));
    inputs.push_back(std::move(row));
    return Tensor(run(inputs)[0].view());
  };
  EXPECT_TRUE(near(grown(0, floats({0, 2}, {})), floats({1, 2}, {1, 2})));
  EXPECT_TRUE(near(grown(2, floats({1, 2}, {10, 20})), floats({5, 2}, {1, 2, 1, 2, 10, 20, 12, 24, 10, 20})));
  EXPECT_TRUE(near(grown(4, floats({0, 2}, {})), floats({5, 2}, {1, 2, 1, 2, 2, 4, 4, 8, 8, 16})));
}

TEST_P(Device, RefusesToAppendRowsOfAnotherWidth) {
  open(R"(graph (%x: float32[?0,?1], %row: float32[?2,?3]) {
    %true = constant bool[] [1]
    %two = constant int64[] [2]
    %y = loop(%two, %true, %x) (%i: int64[], %v: float32[?,?]) {
      %longer = concat(%v, %row)
      yield %true, %longer
    }
    yield %y
  })");
  Tensors inputs = list(floats({1, 2}, {1, 2}));
  inputs.push_back(floats({2, 1}, {1, 2}));
  EXPECT_TRUE(fails_with("cannot concatenate [1,2] and [2,1]", [&] { run(inputs); }));
}

TEST_P(Device, ReportsEachLayerWithItsCost) {
  open(kLayer);
  std::vector<Layer> layers;
  size_t next_id = 0;
  session->stream(0).observe([&](const LayerRun& layer_run) {
    EXPECT_GE(layer_run.id, next_id);
    EXPECT_GE(layer_run.end, layer_run.start);
    next_id = layer_run.id + 1;
    if (!layer_run.layer.operators.empty()) layers.push_back(layer_run.layer);
  });
  run(list(floats({1, 2}, {1, 1})));
  double flops = 0;
  for (const Layer& layer : layers) flops += layer.flops;
  EXPECT_EQ(flops, 8 + 2 + 2);
  EXPECT_EQ(layers.at(0).name, "dense");
  EXPECT_EQ(layers.back().output_shape, (dfp::Ints{1, 2}));
  if (layers.size() == 1) {
    EXPECT_EQ(layers[0].operators, "Gemm+Relu");
    EXPECT_EQ(layers[0].bytes, 4 * (2 + 4 + 2 + 2));
  }
}

TEST_P(Device, VerifiesWeightsAtTheStartAndThenNeedsNoFile) {
  const auto graph = std::move(ir::parse(R"(graph (%x: float32[?0,40]) {
    %w = constant float32[40,40] random 1
    %y = matmul(%x, %w)
    yield %y
  })")[0]);
  const test::TemporaryFolder folder;
  const std::string path = folder.path("model.dfp");
  const uint64_t size = dfp::write_file({{*graph}}, path);
  const Program program = Program::load(path);
  // Sessions of one program share their weights, so this one has its own.
  session.emplace(Program::load(path), SessionOptions{.device = GetParam()});

  std::fstream(std::filesystem::path(path), std::ios::in | std::ios::out).seekp(-8, std::ios::end) << "damaged";
  EXPECT_TRUE(fails_with("checksum", [&] { const Session other(program, {.device = GetParam()}); }));
  std::filesystem::resize_file(path, size / 2);
  EXPECT_TRUE(fails_with("cut off", [&] { const Session other(program, {.device = GetParam()}); }));
  const Tensors inputs = test::random_inputs(*graph);
  EXPECT_TRUE(near(run(inputs), test::run(*graph, inputs)));
}

TEST(Session, RefusesOptionsOutOfRange) {
  const Program program = test::load(*ir::parse(kLayer)[0]);
  const auto opening = [&](const SessionOptions& options) {
    return [&, options] { const Session session(program, options); };
  };
  EXPECT_TRUE(
      fails_with("no device 'tpu'; the devices are auto, cpu, reference, sim, mxa", opening({.device = "tpu"})));
  EXPECT_TRUE(fails_with("no model 1", opening({.model = 1})));
  EXPECT_TRUE(fails_with("threads", opening({.threads = -1})));
  EXPECT_TRUE(fails_with("streams", opening({.streams = 0})));
  EXPECT_TRUE(fails_with("no stream 1", [&] { Session(program).stream(1); }));
}

}  // namespace
}  // namespace mxflow
