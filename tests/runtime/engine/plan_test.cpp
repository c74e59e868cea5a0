// Plans: what they reshape, where they put values, and frames that allocate nothing.
#include <random>

#include "compiler/ir/text.h"
#include "runtime/devices/reference/reference.h"
#include "runtime/engine/run/executor.h"
#include "tests/support/harness.h"
#include "tests/support/heap/allocations.h"

namespace mxflow::runtime {
namespace {

// What the engine asks of a device.
struct Requests {
  int reshapes = 0;
  std::vector<std::pair<const void*, const void*>> runs;  // Each kernel's first input and output.
  bool ties = false;                                      // Whether unaries and binaries offer to work in place.
};

class WatchedKernels final : public KernelLibrary {
 public:
  explicit WatchedKernels(Requests& requests) : requests_(requests) {}
  Kernel reshape_plainly(const Call& call) const override { return reference::make_kernel(call); }
  std::optional<Kernel> reshape(std::span<const Call> calls, int /*threads*/) const override {
    if (calls.size() > 1) return std::nullopt;
    ++requests_.reshapes;
    Kernel kernel = reference::make_kernel(calls[0]);
    kernel.run = [&runs = requests_.runs, run = kernel.run](const Buffers& buffers) {
      runs.emplace_back(buffers.inputs[0], buffers.outputs[0]);
      run(buffers);
    };
    if (requests_.ties && (calls[0].op->name() == "unary" || calls[0].op->name() == "binary")) kernel.tie = 0;
    return kernel;
  }

 private:
  Requests& requests_;
};

class Planner : public ::testing::Test {
 protected:
  void load(const std::string& text) {
    graph = std::move(*ir::parse(text)[0]);
    executor.emplace(std::make_shared<Schedule>(graph, std::make_unique<WatchedKernels>(requests)), 1);
  }

  // Returns how many kernels were reshaped.
  int run_on(const test::Tensors& inputs) {
    requests.runs.clear();
    executor->run(test::views(inputs), outputs);
    EXPECT_TRUE(test::near(outputs, test::run(graph, inputs), 0));
    return std::exchange(requests.reshapes, 0);
  }

  int run(const dfp::Ints& shape, const std::optional<dfp::Ints>& second = {}) {
    test::Tensors inputs;
    inputs.push_back(test::random_tensor(ElementType::kFloat32, shape, 1));
    if (second) inputs.push_back(test::random_tensor(ElementType::kFloat32, *second, 2));
    return run_on(inputs);
  }

  Requests requests;
  ir::Graph graph;
  std::optional<Executor> executor;
  test::Tensors outputs;
};

TEST_F(Planner, AChainNeedsTwoBuffersAndViewsNeedNone) {
  load(R"(graph (%x: float32[32,32]) {
    %flat = constant int64[1] [-1]
    %a = unary(%x) {function = sigmoid}
    %b = unary(%a) {function = sigmoid}
    %c = reshape(%b, %flat)
    %d = unary(%c) {function = sigmoid}
    %e = unary(%d) {function = sigmoid}
    %f = unary(%e) {function = sigmoid}
    %g = flatten(%f)
    yield %g
  })");
  run({32, 32});
  EXPECT_EQ(requests.runs.size(), 5);
  EXPECT_EQ(executor->body().arena_bytes(), 2 * 4096);
}

TEST_F(Planner, SlicesAndSplitsThatAreRunsNeedNoKernel) {
  const auto kernels_for = [&](const std::string& cut, const std::vector<double>& expected) {
    load(fmt::format(R"(graph (%x: float32[1,3,2]) {{
      %zero = constant int64[1] [0]
      %one = constant int64[1] [1]
      %two = constant int64[1] [2]
      %three = constant int64[1] [3]
      %a = unary(%x) {{function = negate}}
      {}
      %later = unary(%x) {{function = abs}}
      %y = unary(%part) {{function = negate}}
      %z = unary(%later) {{function = negate}}
      yield %y, %z }})",
                     cut));
    requests.runs.clear();
    executor->run(std::array{test::floats({1, 3, 2}, {1, 2, 3, 4, 5, 6}).view()}, outputs);
    EXPECT_EQ(dfp::to_doubles(outputs[0].view()), expected) << cut;
    return requests.runs.size();
  };
  EXPECT_EQ(kernels_for("%part = slice(%a, %one, %three, %one)", {3, 4, 5, 6}), 4);
  EXPECT_EQ(kernels_for("%p, %q, %part = split(%a) {axis = 1, parts = 3}", {5, 6}), 4);
  EXPECT_EQ(kernels_for("%p = slice(%a, %one, %two, %one) %part = slice(%p, %one, %two, %two)", {4}), 4);
  EXPECT_EQ(kernels_for("%part = slice(%a, %zero, %three, %one, %two)", {1, 2, 5, 6}), 5);
  EXPECT_EQ(kernels_for("%p, %part = split(%a) {axis = 2, parts = 2}", {2, 4, 6}), 5);
}

TEST_F(Planner, ShapeArithmeticRunsOnlyWhilePlanning) {
  load(R"(graph (%x: float32[?0,?1]) {
    %one = constant float32[] [1.0]
    %shape = shape(%x)
    %twice = binary(%shape, %shape) {function = add}
    %y = expand(%one, %twice)
    yield %y
  })");
  run({20, 30});
  EXPECT_EQ(outputs[0].shape(), (dfp::Ints{40, 60}));
  EXPECT_EQ(requests.runs.size(), 1);
  EXPECT_EQ(executor->body().plan().segment_count(), 1);
}

TEST_F(Planner, ANewShapeReshapesOnlyTheNodesThatItReaches) {
  load(R"(graph (%x: float32[?0,4], %y: float32[?1,4]) {
    %zero = constant int64[1] [0]
    %a = unary(%x) {function = exp}
    %sum = reduce(%a, %zero)
    %b = unary(%sum) {function = abs}
    %c = unary(%y) {function = tanh}
    yield %b, %c
  })");
  EXPECT_EQ(run({3, 4}, {{5, 4}}), 4);
  EXPECT_EQ(run({3, 4}, {{5, 4}}), 0);
  for (int64_t size = 6; size < 500; ++size) EXPECT_EQ(run({size, 4}, {{5, 4}}), 2);
  for (int64_t size = 6; size < 500; ++size) EXPECT_EQ(run({499, 4}, {{size, 4}}), 1);
  // Recent shapes still have their kernels, and the others are forgotten.
  for (int64_t size = 490; size < 500; ++size) EXPECT_EQ(run({499, 4}, {{size, 4}}), 0);
  EXPECT_LT(executor->body().plan().remembered(), 70);
}

TEST_F(Planner, NodesThatAreAlikeShareAKernelAndOthersDoNot) {
  load(R"(graph (%x: float32[?0,2]) {
    %v = constant float32[2] random 1
    %w = constant float32[2] random 2
    %swap = constant int64[2] [1, 0]
    %same = constant int64[2] [0, 0]
    %a = binary(%x, %v)
    %b = binary(%a, %w)
    %c = binary(%b, %w) {function = multiply}
    %d = gather(%c, %swap) {axis = 1}
    %e = gather(%c, %same) {axis = 1}
    yield %d, %e
  })");
  EXPECT_EQ(run({3, 2}), 4);
  EXPECT_EQ(requests.runs.size(), 5);
}

TEST_F(Planner, ATiedResultTakesAnOperandThatNothingElseNeeds) {
  requests.ties = true;
  const auto is_in_place = [&](const std::string& nodes) {
    load(fmt::format(R"(graph (%x: float32[2,8]) {{
      %flat = constant int64[1] [-1]
      %wide = constant float32[3,1,1] random 1
      %a = unary(%x) {{function = exp}}
      {} }})",
                     nodes));
    run({2, 8});
    EXPECT_NE(requests.runs[0].first, requests.runs[0].second);
    return requests.runs[1].first == requests.runs[1].second;
  };
  EXPECT_TRUE(is_in_place("%b = binary(%a, %x) %y = softmax(%b) yield %y"));
  EXPECT_TRUE(is_in_place("%v = reshape(%a, %flat) %b = unary(%v) %y = softmax(%b) yield %y"));
  EXPECT_FALSE(is_in_place("%b = binary(%a, %x) %y = binary(%b, %a) yield %y"));
  EXPECT_FALSE(
      is_in_place("%v = reshape(%a, %flat) %b = binary(%a, %x) %y = softmax(%b) %z = softmax(%v) yield %y, %z"));
  EXPECT_FALSE(is_in_place("%b = binary(%a, %a) %y = softmax(%b) yield %y"));
  EXPECT_FALSE(is_in_place("%b = binary(%a, %wide) %y = softmax(%b) yield %y"));
  EXPECT_FALSE(is_in_place("%b = binary(%a, %x) yield %b"));
}

TEST_F(Planner, BranchesAndLoopsWriteTheirResultsWhereTheyAreRead) {
  for (const char* control : {
           "if(%true) { %e = unary(%x) {function = exp} yield %e } { yield %x }",
           "loop(%three, %true, %x) (%i: int64[], %v: float32[4]) { %e = binary(%v, %x) yield %true, %e }",
           "loop(%three, %true, %x) (%i: int64[], %v: float32[4]) { %e = binary(%v, %x) yield %false, %e }",
       }) {
    const auto load_with = [&](const char* end) {
      load(fmt::format(R"(graph (%x: float32[4]) {{
        %true = constant bool[] [1] %false = constant bool[] [0] %three = constant int64[] [3]
        %r = {} {} }})",
                       control, end));
      run({4});
    };
    load_with("%y = softmax(%r) yield %y");
    EXPECT_EQ(requests.runs.end()[-2].second, requests.runs.back().first) << control;
    load_with("yield %r");
    const bool ends_early = std::string_view(control).find("%false") != std::string_view::npos;
    EXPECT_EQ(requests.runs.back().second == outputs[0].bytes().data(), !ends_early) << control;
  }
}

// A fresh session is the oracle. Shapes change before, at and after the ends of segments, and some frames fail.
TEST_F(Planner, FollowsAnyOrderOfShapesAndValues) {
  requests.ties = true;
  load(R"(graph (%x: float32[?0,6], %cut: int64[1], %trips: int64[], %flag: bool[]) {
    %zero = constant int64[1] [0]
    %true = constant bool[] [1]
    %a = unary(%x) {function = exp}
    %head = slice(%a, %zero, %cut)
    %b = unary(%head) {function = tanh}
    %chosen = if(%flag) {
      %twice = concat(%b, %a)
      yield %twice
    } {
      yield %b
    }
    %grown, %kept, %rows = loop(%trips, %true, %chosen, %a) (%i: int64[], %v: float32[?,6], %k: float32[?,6]) {
      %more = concat(%v, %head)
      %row = unary(%k) {function = negate}
      yield %flag, %more, %k, %row
    }
    %first = gather(%grown, %zero)
    %c = binary(%a, %first)
    %d = binary(%c, %kept)
    yield %d, %grown, %rows, %b
  })");
  std::mt19937 random(1);
  std::array<int64_t, 4> numbers{1, 1, 1, 1};
  int failures = 0;
  for (int turn = 0; turn < 150 && !HasFailure(); ++turn) {
    numbers[random() % 4] = static_cast<int64_t>(random() % 5);
    test::Tensors inputs;
    inputs.push_back(test::random_tensor(ElementType::kFloat32, {1 + 40 * numbers[0], 6}, turn));
    inputs.push_back(test::ints({1}, {numbers[1]}));
    inputs.push_back(test::ints({}, {numbers[2]}));
    inputs.push_back(dfp::tensor_from_ints(ElementType::kBool, {}, std::array{numbers[3] % 2}));
    if (turn % 7 == 0) executor->prepare(test::views(inputs));
    if (numbers[1] > 0 || numbers[3] % 2 == 1) {
      run_on(inputs);
    } else {
      EXPECT_THROW(run_on(inputs), Error);
      ++failures;
    }
  }
  EXPECT_GT(failures, 0);
}

TEST_F(Planner, PlansALoopsBodyOnceAndOnlyTheBranchThatIsTaken) {
  load(R"(graph (%x: float32[?0]) {
    %true = constant bool[] [1]
    %count = shape(%x)
    %y = loop(%count, %true, %x) (%i: int64[], %v: float32[?0]) {
      %w = if(%true) {
        %sum = binary(%v, %x)
        yield %sum
      } {
        %never = unary(%v) {function = exp}
        yield %never
      }
      yield %true, %w
    }
    yield %y
  })");
  EXPECT_EQ(run({1000}), 1);
  EXPECT_EQ(run({1000}), 0);
}

TEST(Frames, AllocateNothingOnceTheyArePlanned) {
  const auto graph = std::move(ir::parse(R"(graph (%x: float32[?0,16,16,3], %sizes: int64[2]) {
    %w = constant float32[3,3,3,24] random 1
    %depthwise = constant float32[3,3,1,24] random 2
    %scales = constant float32[4] [1.0, 2.0, 2.0, 1.0]
    %axes = constant int64[2] [1, 2]
    %pads = constant int64[4] [1, 1, 1, 1]
    %a = fused {
      %c = conv(%x, %w) {pads = [1,1,1,1]}
      %s = unary(%c) {function = silu}
      yield %s
    }
    %b = conv(%a, %depthwise) {groups = 24, pads = [1,1,1,1]}
    %p = pool(%b) {kernel = [2,2], strides = [2,2]}
    %r = resize(%p, _, %scales) {mode = linear}
    %j = concat(%r, %a) {axis = 3}
    %padded = pad(%j, %pads, _, %axes) {mode = reflect}
    %m = reduce(%padded, %axes)
    %t = transpose(%m)
    %square = matmul(%t, %m)
    %soft = softmax(%square)
    %late = reshape(%soft, %sizes)
    %y = cast(%late) {to = float16}
    %three = constant int64[] [3]
    %true = constant bool[] [1]
    %last, %all = loop(%three, %true, %m) (%i: int64[], %v: float32[?0,48]) {
      %next = if(%true) {
        %sum = binary(%v, %m)
        yield %sum
      } {
        yield %v
      }
      yield %true, %next, %v
    }
    yield %y, %x, %last, %all
  })")[0]);
  test::Tensors inputs = test::random_inputs(*graph);
  inputs[1] = test::ints({2}, {-1, 4});
  const std::vector<TensorView> views = test::views(inputs);
  for (const char* device : {"cpu", "reference"}) {
    Session session(test::load(*graph), {.device = device, .threads = 2});
    test::Tensors outputs;
    const int64_t at_start = test::allocations();
    session.stream(0).run(views, outputs);
    const int64_t after_planning = test::allocations();
    const std::byte* memory = outputs[0].bytes().data();
    session.stream(0).run(views, outputs);
    const int64_t after_frame = test::allocations();
    EXPECT_GT(after_planning, at_start);
    EXPECT_EQ(after_frame, after_planning) << device;
    EXPECT_EQ(outputs[0].bytes().data(), memory);
  }
}

}  // namespace
}  // namespace mxflow::runtime
