// A session that a forked child takes over.
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/networks.h"

namespace mxflow {
namespace {

TEST(Fork, AChildSubmitsFramesAndEndsTheSession) {
  const test::Tensors inputs = test::inputs_for(test::classifier(), 1);
  std::optional<Session> session(std::in_place, test::program_of(test::classifier()),
                                 SessionOptions{.device = "cpu", .threads = 2});
  const auto run = [&] {
    test::Tensors outputs;
    session->stream(0).submit(test::views(inputs), outputs);
    session->stream(0).wait();
    return outputs;
  };
  const test::Tensors expected = run();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const bool agrees = test::near(run(), expected);
    session.reset();
    _exit(agrees ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace mxflow
