// Forking while a session is open on the vendor's driver.
#include <sys/wait.h>
#include <unistd.h>

#include "tests/runtime/mxa/vendor_test.h"

namespace mxflow::test {
namespace {

TEST_F(Vendor, LeavesItsModuleToTheParentInAForkedChild) {
  std::optional<Session> session(std::in_place, program_, SessionOptions{.threads = 1});
  Tensors outputs;
  calls();
  const pid_t child = fork();
  if (child == 0) {
    const bool is_told = fails_with("after the fork", [&] { session->run(views(inputs_), outputs); });
    session.reset();
    _exit(is_told ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(calls(), Calls());
  session->run(views(inputs_), outputs);
  EXPECT_TRUE(near(outputs, outputs_, 0));
}

}  // namespace
}  // namespace mxflow::test
