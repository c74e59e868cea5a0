// Plans: the arena, the cache, and frames that allocate nothing.
#include <map>
#include <random>

#include "compiler/emitter/emitter.h"
#include "compiler/ir/text.h"
#include "runtime/devices/reference/reference.h"
#include "runtime/engine/run/executor.h"
#include "tests/support/harness.h"
#include "tests/support/heap/allocations.h"

namespace mxflow::runtime {
namespace {

class CountingKernels final : public KernelLibrary {
 public:
  explicit CountingKernels(int& made) : made_(made) {}
  Kernel make_plain(const Call& call) const override { return reference::make_kernel(call); }
  Kernel make(const Call& call, int /*threads*/) const override {
    ++made_;
    return reference::make_kernel(call);
  }

 private:
  int& made_;
};

class Planner : public ::testing::Test {
 protected:
  void load(const std::string& text) {
    executor.emplace(
        std::make_shared<Schedule>(emitter::emit(*ir::parse(text)[0]), std::make_unique<CountingKernels>(kernels_made)),
        1);
  }

  void run(const dfp::Ints& shape) {
    const Tensor x = test::random_tensor(ElementType::kFloat32, shape, 1);
    executor->run(std::array{x.view()}, outputs);
  }

  int kernels_made = 0;
  std::optional<Executor> executor;
  test::Tensors outputs;
};

TEST(ArenaLayout, LiveBlocksNeverOverlap) {
  std::mt19937 random(1);
  ArenaLayout layout;
  std::map<size_t, size_t> live;
  for (int turn = 0; turn < 3000; ++turn) {
    if (live.size() > random() % 20) {
      const auto block = std::next(live.begin(), random() % live.size());
      layout.release(block->first);
      live.erase(block);
      continue;
    }
    const size_t size = 1 + random() % 1000;
    ASSERT_TRUE(live.emplace(layout.allocate(size), size).second);
    size_t end = 0;
    for (const auto& [offset, bytes] : live) {
      ASSERT_GE(offset, end);
      ASSERT_EQ(offset % ArenaLayout::kAlignment, 0);
      end = offset + bytes;
    }
    ASSERT_LE(end, layout.peak());
  }
  EXPECT_LT(layout.peak(), 30 * 1024);
}

TEST(ArenaLayout, TakesTheLowestGapThatFits) {
  ArenaLayout layout;
  for (const size_t size : {128, 64, 1024, 64, 192, 64}) layout.allocate(size);
  for (const size_t offset : {0, 192, 1280}) layout.release(offset);
  EXPECT_EQ(layout.allocate(192), 192);
  layout.release(192);
  layout.release(128);
  EXPECT_EQ(layout.allocate(1216), 0);
  EXPECT_EQ(layout.allocate(256), 1536);
  EXPECT_EQ(layout.allocate(192), 1280);
}

// To pass over all blocks or gaps for each new one would take hours.
TEST(ArenaLayout, TakesAMillionBlocksBesideGapsThatAreTooSmall) {
  constexpr size_t kBlocks = 1 << 19;
  ArenaLayout layout;
  for (size_t block = 0; block < kBlocks; ++block) layout.allocate(128);
  for (size_t block = 0; block < kBlocks; block += 2) layout.release(128 * block);
  for (size_t block = 0; block < kBlocks; ++block) layout.allocate(192);
  EXPECT_EQ(layout.peak(), (128 + 192) * kBlocks);
}

TEST(ArenaLayout, KeepsABlockUntilItsLastReference) {
  ArenaLayout layout;
  const size_t first = layout.allocate(64);
  layout.retain(first);
  layout.release(first);
  EXPECT_NE(layout.allocate(64), first);
  layout.release(first);
  EXPECT_EQ(layout.allocate(64), first);
}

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
  EXPECT_EQ(kernels_made, 5);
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
    kernels_made = 0;
    executor->run(std::array{test::floats({1, 3, 2}, {1, 2, 3, 4, 5, 6}).view()}, outputs);
    EXPECT_EQ(dfp::to_doubles(outputs[0].view()), expected) << cut;
    return kernels_made;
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
  EXPECT_EQ(kernels_made, 1);
  EXPECT_EQ(executor->body().cached_segments(), 1);
}

TEST_F(Planner, PlansOncePerShapeAndKeepsTheRecentOnes) {
  load("graph (%x: float32[?0]) { %y = unary(%x) {function = exp} yield %y }");
  for (int64_t size = 2; size < 200; ++size) {
    run({1});
    run({size});
  }
  EXPECT_EQ(kernels_made, 199);
  EXPECT_EQ(executor->body().cached_segments(), PlanCache::kPlans);
  run({2});
  EXPECT_EQ(kernels_made, 200);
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
  run({1000});
  run({1000});
  EXPECT_EQ(kernels_made, 1);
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
