// Failing each allocation in turn.
#include <cstdlib>
#include <utility>

#include "tests/support/heap/allocations.h"
#include "tests/support/networks.h"

extern "C" int __real_posix_memalign(void** memory, size_t alignment, size_t size);
extern "C" int __wrap_posix_memalign(void** memory, size_t alignment, size_t size) {
  return mxflow::test::is_failure_due() ? ENOMEM : __real_posix_memalign(memory, alignment, size);
}

namespace mxflow {
namespace {

// Products, a loop, and a shape that depends on a value.
constexpr const char* kModel = R"(graph (%x: float32[?0,6,6,8], %count: int64[1]) {
  %w = constant float32[3,3,8,8] random 1
  %true = constant bool[] [1]
  %zero = constant int64[1] [0]
  %c = conv(%x, %w) {padding = same_upper}
  %r = unary(%c) {beta = inf}
  %last, %all = loop(%count, %true, %r) (%i: int64[], %v: float32[?0,6,6,8]) {
    %n = softmax(%v)
    yield %true, %n, %n
  }
  %y = slice(%all, %zero, %count)
  yield %last, %y
})";

// Runs `attempt` with its first allocation failing, then its second, and so on, until none is left to fail. It must
// report each failure as such, or do without. `check` follows each attempt.
void fail_each(const std::function<void()>& attempt, const std::function<void(bool)>& check, int64_t least) {
  int64_t& countdown = test::failure_countdown();
  for (int64_t number = 1; !testing::Test::HasFailure(); ++number) {
    bool has_failed = false;
    countdown = number;
    try {
      attempt();
    } catch (const Error& error) {
      has_failed = true;
      EXPECT_EQ(countdown, 0) << error.what();
      EXPECT_EQ(error.kind(), ErrorKind::kResource) << "allocation " << number << ": " << error.what();
    }
    const bool is_last = std::exchange(countdown, 0) > 0;
    check(has_failed);
    if (!is_last) continue;
    EXPECT_GT(number, least);
    return;
  }
}

class Allocations : public testing::TestWithParam<const char*> {
 protected:
  Allocations() {
    test::compile_text(kModel, {.target = Target::kCpu}).write(path_);
    inputs_.push_back(test::random_tensor(ElementType::kFloat32, {1, 6, 6, 8}, 1));
    inputs_.push_back(test::ints({1}, {2}));
    views_ = test::views(inputs_);
    right_ = test::run(Program::load(path_), inputs_, options_);
  }

  test::TemporaryFolder folder_;
  std::string path_ = folder_.path("model.dfp");
  SessionOptions options_{.device = GetParam(), .threads = 2};
  test::Tensors inputs_;
  std::vector<TensorView> views_;
  test::Tensors right_;
  test::Tensors outputs_;
  std::optional<Session> session_;
};

INSTANTIATE_TEST_SUITE_P(All, Allocations, testing::Values("cpu", "reference"),
                         [](const auto& info) { return info.param; });

TEST_P(Allocations, MayFailAnywhereInALoad) {
  fail_each([&] { session_.emplace(Program::load(path_), options_); },
            [&](bool has_failed) {
              if (has_failed) return;
              session_->run(views_, outputs_);
              EXPECT_TRUE(test::near(outputs_, right_, 0));
            },
            100);
}

TEST_P(Allocations, MayFailAnywhereInAFrameAndTheSessionGoesOn) {
  const Program program = Program::load(path_);
  session_.emplace(program, options_);
  fail_each([&] { session_->run(views_, outputs_); },
            [&](bool /*has_failed*/) {
              session_->run(views_, outputs_);
              EXPECT_TRUE(test::near(outputs_, right_, 0));
              session_.emplace(program, options_);
              outputs_.clear();
            },
            100);
}

TEST_P(Allocations, MayFailInASubmission) {
  session_.emplace(Program::load(path_), options_);
  fail_each([&] { session_->stream(0).submit(views_, outputs_); },
            [&](bool has_failed) {
              if (has_failed) session_->stream(0).submit(views_, outputs_);
              session_->stream(0).wait();
              EXPECT_TRUE(test::near(outputs_, right_, 0));
            },
            1);
}

}  // namespace
}  // namespace mxflow
