// Sessions and streams, as a user's program meets them.
#include <mxflow/version.h>

#include <array>
#include <filesystem>
#include <latch>
#include <thread>

#include "models.h"
#include "tests/support/system/system.h"

namespace mxflow::test {
namespace {

TEST(Session, RunsAProgram) {
  Session session = open(kScale);
  EXPECT_EQ(session.device(), "cpu");
  EXPECT_EQ(describe_type(session.model().inputs[0]), "float32[batch,2]");
  Tensors outputs;
  session.run({{filled({2, 2}, 3).view()}}, outputs);
  EXPECT_EQ(values_of(outputs.at(0)), (Floats{6, -3, 6, -3}));
  EXPECT_FALSE(version().empty());
  EXPECT_THROW(Program::from_bytes({}), Error);
}

TEST(Session, DescriptionsOutliveATemporary) {
  std::vector<std::string> types;
  for (const ModelInfo& model : Program::load(PROGRAM_PATH).models()) types.push_back(describe_type(model.inputs[0]));
  EXPECT_EQ(types.at(kScale), "float32[batch,2]");
  types.clear();
  for (const Port& port : open(kScale).model().inputs) types.push_back(describe_type(port));
  EXPECT_EQ(types, std::vector<std::string>{"float32[batch,2]"});
}

TEST(Session, WritesStraightIntoTheCallersBuffers) {
  Session session = open(kNetwork);
  const Tensor input = filled({1, 24, 24, 32}, 1);
  Tensors expected;
  session.run({{input.view()}}, expected);
  const OutputShapes shapes = session.stream(0).prepare({{input.view()}});
  ASSERT_EQ(shapes, (OutputShapes{Shape{1, 22, 22, 32}, Shape{1, 24, 24, 32}}));

  // One float on, so that it is aligned for nothing wider, and with a float to spare at each end.
  Floats memory(expected[0].element_count() + 2, 7);
  Tensors outputs;
  outputs.push_back(Tensor::borrow(std::as_writable_bytes(std::span(memory).subspan(1, memory.size() - 2))));
  session.run({{input.view()}}, outputs);
  EXPECT_EQ(Floats(memory.begin() + 1, memory.end() - 1), values_of(expected[0]));
  EXPECT_EQ(outputs[0].shape(), shapes[0]);
  EXPECT_EQ(memory.front() + memory.back(), 14);
  EXPECT_EQ(values_of(outputs[1]), values_of(expected[1]));
}

TEST(Session, RefusesABufferThatIsSmallMisalignedOrShared) {
  Session session = open(kNetwork);
  Tensor input = filled({1, 24, 24, 32}, 1);
  Tensor memory = filled({2, 24, 24, 32}, 0);
  const auto error_with = [&](std::span<std::byte> first, std::span<std::byte> second) {
    Tensors outputs;
    outputs.push_back(Tensor::borrow(first));
    outputs.push_back(Tensor::borrow(second));
    return error_of(ErrorKind::kInvalid, [&] { session.run({{input.view()}}, outputs); });
  };
  const auto front = memory.bytes().first(input.bytes().size());
  const auto back = memory.bytes().last(input.bytes().size());
  EXPECT_EQ(error_with(front, back), "no error");
  EXPECT_EQ(error_with(front.first(8), back), "output 0: float32[1,22,22,32] takes 61952 bytes, but its buffer has 8");
  EXPECT_PRED2(has, error_with(front.subspan(1), back), "not aligned");
  EXPECT_EQ(error_with(front, front), "the buffers of outputs 0 and 1 overlap");
  EXPECT_EQ(error_with(front, input.bytes()), "the buffer of output 1 overlaps an input");
}

TEST(Session, SharesOneCopyOfTheWeightsAmongEightThreads) {
  const std::string folder = test::make_temporary_folder();
  // Windows keeps a folder while a file in it is open.
  const std::shared_ptr<void> removal(nullptr, [&](void*) { std::filesystem::remove(test::path_from(folder)); });
  const std::string path = folder + "/models.dfp";
  std::filesystem::copy_file(PROGRAM_PATH, test::path_from(path), std::filesystem::copy_options::overwrite_existing);
  const Program program = Program::load(path);
  Session first(program, {.model = kNetwork, .threads = 2, .streams = 2});
  // From here on, a session that read the weights again would fail.
  std::filesystem::resize_file(test::path_from(path), 0);
  std::filesystem::remove(test::path_from(path));
  EXPECT_THROW(Session(program, {.model = kNetwork, .winograd = false}), Error);

  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int index = 0; index < 8; ++index) {
    threads.emplace_back([&, index] {
      Session own(program, {.model = kNetwork, .threads = 1});
      Tensors mine;
      Tensors shared;
      for (int frame = 0; frame < 5; ++frame) {
        const Tensor input = filled({1, 24, 24, 32}, static_cast<float>(8 * frame + index));
        own.run({{input.view()}}, mine);
        first.run({{input.view()}}, shared);
        EXPECT_EQ(values_of(mine[0]), values_of(shared[0]));
      }
    });
  }
}

TEST(Session, OpensFromEightThreadsAtOnce) {
  const Program program = Program::load(PROGRAM_PATH);
  std::array<Tensors, 8> outputs;
  std::latch ready(outputs.size());
  {
    std::vector<std::jthread> threads;
    threads.reserve(outputs.size());
    for (Tensors& own : outputs) {
      threads.emplace_back([&] {
        ready.arrive_and_wait();
        const bool simulates = (&own - outputs.data()) % 2 == 1;
        Session(program, {.device = simulates ? "sim" : "cpu", .model = kNetwork, .threads = 2})
            .run({{filled({1, 24, 24, 32}, 1).view()}}, own);
      });
    }
  }
  for (size_t index = 2; index < outputs.size(); ++index) {
    EXPECT_EQ(values_of(outputs[index].at(0)), values_of(outputs[index % 2].at(0)));
  }
}

TEST(Stream, CancelsASubmittedFrameAndThenWorksAgain) {
  Session session = open(kCount);
  Stream& stream = session.stream(0);
  const Tensor endless = trips(INT64_MAX);
  const Tensor start = filled({}, 1);
  std::stop_source source;
  Tensors outputs;
  stream.submit({{endless.view(), start.view()}}, outputs, {.stop = source.get_token()});
  Tensors others;
  EXPECT_PRED2(has, error_of(ErrorKind::kInvalid, [&] { stream.run({{trips(1).view(), start.view()}}, others); }),
               "in flight");
  source.request_stop();
  EXPECT_PRED2(has, error_of(ErrorKind::kCancelled, [&] { stream.wait(); }), "cancelled");
  stream.run({{trips(3).view(), start.view()}}, outputs);
  EXPECT_EQ(values_of(outputs[0]), Floats{4});
}

TEST(Session, EndsARunningFrameAndAWaitingOneWithWhatThePollThrows) {
  Session session = open(kCount);
  const Tensor endless = trips(INT64_MAX);
  const Tensor start = filled({}, 1);
  const auto run = [&](const std::function<void()>& poll) {
    Tensors outputs;
    session.run({{endless.view(), start.view()}}, outputs, {.poll = poll});
  };
  // The first frame holds the only stream until the second has given up.
  const auto outer = [&] {
    std::jthread([&] { EXPECT_THROW(run([] { throw std::range_error("waiting"); }), std::range_error); }).join();
    throw std::length_error("running");
  };
  EXPECT_THROW(run(outer), std::length_error);
}

}  // namespace
}  // namespace mxflow::test
