// Files that are being written when the process dies or the disk fills, and DFPs that change while they are in use.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "dfp-format/base/file.h"
#include "tests/support/networks.h"

namespace mxflow {
namespace {

class Files : public testing::Test {
 protected:
  // Its status as `waitpid` gives it.
  static int in_child(const std::function<int()>& body) {
    const pid_t child = fork();
    if (child == 0) _exit(body());
    int status = 0;
    waitpid(child, &status, 0);
    return status;
  }

  void expect_only_the_old_file() const {
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_.path()), {}), 1);
    EXPECT_EQ(dfp::InputFile(path_).read_all(), "old");
  }

  test::TemporaryFolder folder_;
  std::string path_ = folder_.write("model.dfp", "old");
};

TEST_F(Files, AKillWhileWritingLeavesNothing) {
  for (const int signal : {SIGKILL, SIGINT, SIGTERM}) {
    const int status = in_child([&] {
      dfp::OutputFile replacement(path_);
      dfp::OutputFile fresh(folder_.path("new.dfp"));
      replacement.write("half");
      fresh.write("half");
      std::signal(signal, SIG_DFL);
      return raise(signal);
    });
    EXPECT_EQ(WTERMSIG(status), signal);
    expect_only_the_old_file();
  }
}

TEST_F(Files, AFullDiskIsAnErrorAndLeavesNothing) {
  const Compilation compilation = test::compile_text(test::classifier());
  EXPECT_TRUE(test::fails_with("No space left", [&] { compilation.write("/dev/full"); }));
  const int status = in_child([&] {
    const rlimit limit{1000, 1000};
    setrlimit(RLIMIT_FSIZE, &limit);
    std::signal(SIGXFSZ, SIG_IGN);
    return test::fails_with("cannot write", [&] { compilation.write(path_); }) ? 0 : 1;
  });
  EXPECT_EQ(status, 0);
  expect_only_the_old_file();
}

TEST_F(Files, AProgramOutlivesItsReplacementAndNoticesAnOverwrite) {
  const std::string text = test::dense_chain(1, 32);
  const test::Tensors inputs = test::inputs_for(text);
  std::string other_text = text;
  other_text.replace(other_text.find("random 1"), 8, "random 2");
  const Compilation other = test::compile_text(other_text);
  test::compile_text(text).write(path_);
  const test::Tensors right = test::run(Program::load(path_), inputs, {});

  const Program replaced = Program::load(path_);
  other.write(path_);
  EXPECT_TRUE(test::near(test::run(replaced, inputs, {}), right, 0));

  const Program overwritten = Program::load(path_);
  test::compile_text(text).write(folder_.path("first.dfp"));
  std::filesystem::copy_file(folder_.path("first.dfp"), path_, std::filesystem::copy_options::overwrite_existing);
  EXPECT_TRUE(test::fails_with("checksum", [&] { test::run(overwritten, inputs, {}); }));
}

}  // namespace
}  // namespace mxflow
