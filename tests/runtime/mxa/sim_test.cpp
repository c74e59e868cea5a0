// The accelerator's device, through the virtual driver: frames, streams, models and faults.
#include <filesystem>
#include <thread>

#include "mxflow/connection.h"
#include "runtime/devices/mxa/driver.h"
#include "tests/support/networks.h"
#include "tests/support/system/system.h"

namespace mxflow::test {
namespace {

// Two partitions, with a step on the CPU between them.
constexpr const char* kTwoTrips = R"(graph "trips" (%x: float32[1,16]) {
  %w = constant float32[16,16] random 1
  %a = matmul(%x, %w)
  %s = softmax(%a)
  %y = matmul(%s, %w)
  yield %y
})";

class Sim : public ::testing::Test {
 protected:
  void frame(Session& session) { session.stream(0).run(views(inputs_), outputs_); }

  // More often than the driver has modules or contexts, so that one that leaked would show.
  void expect_error_and_recovery(const std::string& fault, const std::string& message) {
    for (int round = 0; round < 40; ++round) {
      const ScopedVariable variable("MXFLOW_SIM_FAULT", fault);
      ASSERT_TRUE(fails_with(message, [&] { run(program_, inputs_, {.device = "sim", .device_timeout_ms = 2}); }));
    }
    EXPECT_TRUE(near(run(program_, inputs_, {.device = "sim"}), expected_, 0));
  }

  Program program_ = program_of(classifier(), {.chips = 2});
  Tensors inputs_ = inputs_for(classifier());
  Tensors expected_ = run(program_, inputs_, {.device = "sim"});
  Tensors outputs_;
};

TEST_F(Sim, IsCloseToFloat32ButNotEqual) {
  const double error = relative_error(expected_[0], run(program_, inputs_, {.device = "cpu"})[0]);
  EXPECT_LT(error, 0.03);
  EXPECT_GT(error, 1e-4);
}

TEST_F(Sim, RoundsEachLayersResultToGroupBf16) {
  // The first layer makes 128 and 0.25, and the second picks out the latter, which is lost beside the former.
  const Program program = program_of(R"(graph (%x: float32[1,1]) {
    %w = constant float32[1,2] [128.0, 0.25]
    %v = constant float32[2,1] [0.0, 1.0]
    %a = matmul(%x, %w)
    %y = matmul(%a, %v)
    yield %y
  })");
  Tensors one;
  one.push_back(floats({1, 1}, {1}));
  EXPECT_TRUE(near(run(program, one, {.device = "cpu"})[0], floats({1, 1}, {0.25}), 0));
  EXPECT_TRUE(near(run(program, one, {.device = "sim"})[0], floats({1, 1}, {0}), 0));
}

TEST_F(Sim, NeedsNoFloatWeights) {
  const Program alone = program_of(classifier(), {.target = Target::kMxa, .chips = 2});
  EXPECT_TRUE(near(run(alone, inputs_, {.device = "sim"}), expected_, 0));
  EXPECT_TRUE(fails_with("--target mxa", [&] { Session(alone, {.device = "cpu"}); }));
  EXPECT_TRUE(fails_with("--target cpu",
                         [] { Session(program_of(classifier(), {.target = Target::kCpu}), {.device = "sim"}); }));
}

TEST_F(Sim, TakesABatchOfOneOnly) {
  Session session(program_, {.device = "sim"});
  EXPECT_EQ(describe_type(session.model().inputs[0]), "float32[1,12,12,3]");
  const Tensors two = random_inputs(*ir::parse(classifier())[0], 1, 2);
  EXPECT_TRUE(fails_with("float32[1,12,12,3]", [&] { session.stream(0).run(views(two), outputs_); }));
  frame(session);
  EXPECT_TRUE(near(outputs_, expected_, 0));
}

TEST_F(Sim, IsWhatAutoTakesWhenItsDriverIsNamed) {
  const ScopedVariable driver("MXFLOW_DRIVER", runtime::Driver::virtual_path());
  EXPECT_EQ(Session(program_).device(), "mxa");
  const ScopedVariable fault("MXFLOW_SIM_FAULT", "busy");
  EXPECT_EQ(Session(program_).device(), "cpu");
}

TEST_F(Sim, RunsTwoModelsAtOnceWithEachStreamsFramesInOrder) {
  constexpr int kStreams = 3;
  constexpr int kFrames = 30;
  const std::array<std::string, 2> texts{classifier(), kTwoTrips};
  const Program both = program_of(texts[0] + texts[1]);
  std::vector<Session> sessions;
  std::array<std::vector<Tensors>, 2> inputs;
  std::array<std::vector<Tensors>, 2> alone;
  for (size_t model = 0; model < 2; ++model) {
    Session& session =
        sessions.emplace_back(both, SessionOptions{.device = "sim", .model = model, .streams = kStreams});
    for (int seed = 0; seed < kStreams * kFrames; ++seed) {
      session.stream(0).run(views(inputs[model].emplace_back(inputs_for(texts[model], seed))),
                            alone[model].emplace_back());
    }
  }
  std::vector<std::jthread> threads;
  threads.reserve(size_t{2} * kStreams);
  for (int index = 0; index < 2 * kStreams; ++index) {
    threads.emplace_back([&, model = index % 2, stream = index / 2] {
      Tensors outputs;
      for (int number = stream; number < kStreams * kFrames; number += kStreams) {
        sessions[model].stream(stream).run(views(inputs[model][number]), outputs);
        EXPECT_TRUE(near(outputs, alone[model][number], 0));
      }
    });
  }
}

TEST_F(Sim, SharesTheLoadAmongModules) {
  // Each module is lost after three frames, so it takes both for six.
  const ScopedVariable variable("MXFLOW_SIM_FAULT", "lost:3");
  Session session(program_, {.device = "sim:2,0"});
  EXPECT_EQ(session.device(), "sim:2,0");
  EXPECT_EQ(session.device_detail(), "2 modules of 2 chips");
  for (int count = 0; count < 6; ++count) {
    frame(session);
    EXPECT_TRUE(near(outputs_, expected_, 0));
  }
  EXPECT_TRUE(fails_with("lost", [&] { frame(session); }));
  const Program other = program_of(kTwoTrips);
  EXPECT_TRUE(fails_with("module 2: the accelerator is busy", [&] { Session(other, {.device = "sim:1,2"}); }));
  EXPECT_EQ(Session(other, {.device = "sim:1"}).device_detail(), "1 chip");
}

TEST_F(Sim, KeepsAConnectionsFramesInOrderOnSeveralModules) {
  constexpr int kFrames = 40;
  const Program program = program_of(kTwoTrips);
  Session one(program, {.device = "sim"});
  Session three(program, {.device = "sim:0,1,2", .streams = 5});
  int sent = 0;
  int received = 0;
  const auto on_input = [&](Tensors& inputs) {
    inputs = inputs_for(kTwoTrips, sent);
    return sent++ < kFrames;
  };
  Connection(three, on_input, [&](Tensors& outputs) {
    one.run(views(inputs_for(kTwoTrips, received++)), outputs_);
    EXPECT_TRUE(near(outputs, outputs_, 0));
  }).wait();
  EXPECT_EQ(received, kFrames);
}

TEST_F(Sim, RefusesModulesThatAreNamedWrongly) {
  for (const char* device : {"sim:", "sim:0,", "sim:,0", "sim:-1", "sim:1,1", "sim:0 1", "sim:all", "sim:9999999999"}) {
    EXPECT_TRUE(fails_with("once and by number", [&] { Session(program_, {.device = device}); })) << device;
  }
  EXPECT_TRUE(fails_with("there is no module 32", [&] { Session(program_, {.device = "sim:32"}); }));
}

TEST_F(Sim, ReportsABusyDevice) { expect_error_and_recovery("busy", "the accelerator is busy"); }
TEST_F(Sim, ReportsATimeout) { expect_error_and_recovery("timeout", "did not answer within 2 ms"); }
TEST_F(Sim, ReportsALostDevice) { expect_error_and_recovery("lost", "the device is lost"); }
TEST_F(Sim, ReportsTooFewChips) {
  expect_error_and_recovery("chips:1", "the program needs 2 chips, and the accelerator has 1");
}
TEST_F(Sim, ReportsAFaultThatItDoesNotKnow) { expect_error_and_recovery("lots", "MXFLOW_SIM_FAULT is 'lots'"); }

TEST_F(Sim, FailsEveryFrameInFlightAndLeavesNoThreadBehind) {
  const auto before = thread_count();
  for (const char* fault : {"timeout:2", "lost:2"}) {
    const ScopedVariable variable("MXFLOW_SIM_FAULT", fault);
    Session session(program_, {.device = "sim", .streams = 12, .device_timeout_ms = 200});
    frame(session);
    frame(session);
    EXPECT_TRUE(near(outputs_, expected_, 0));
    const std::vector<TensorView> inputs = views(inputs_);
    std::vector<Tensors> outputs(session.streams());
    for (int index = 0; index < session.streams(); ++index) session.stream(index).submit(inputs, outputs[index]);
    for (int index = 0; index < session.streams(); ++index) {
      EXPECT_TRUE(fails_with("open a new session", [&] { session.stream(index).wait(); })) << fault;
    }
  }
  // The kernel lists a thread for a moment after it was joined.
  for (int wait = 0; wait < 1000 && thread_count() > before; ++wait) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  EXPECT_LE(thread_count(), before);
}

TEST_F(Sim, OpensANewSessionBesideOneThatFailed) {
  std::optional<ScopedVariable> variable(std::in_place, "MXFLOW_SIM_FAULT", "lost:1");
  Session failed(program_, {.device = "sim"});
  variable.reset();
  frame(failed);
  EXPECT_TRUE(fails_with("lost", [&] { frame(failed); }));
  EXPECT_TRUE(near(run(program_, inputs_, {.device = "sim"}), expected_, 0));
}

}  // namespace
}  // namespace mxflow::test
