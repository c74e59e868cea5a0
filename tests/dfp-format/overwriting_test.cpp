// What a writer may replace, and that what it wrote is on the disk.
#include "dfp-format/base/overwriting.h"

#include <filesystem>

#include "dfp-format/base/file.h"
#include "tests/support/harness.h"

#ifdef __linux__
namespace {

namespace fs = std::filesystem;

std::function<int(int)> on_sync;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names.
extern "C" int __real_fsync(int descriptor);
extern "C" int __wrap_fsync(int descriptor) { return on_sync ? on_sync(descriptor) : __real_fsync(descriptor); }
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
#endif

namespace mxflow::test {
namespace {

using namespace std::string_view_literals;

TEST(Overwriting, ReplacesOnlyTextAndItsOwnKind) {
  const TemporaryFolder folder;
  const auto check = [&](std::string_view old) { dfp::check_may_overwrite(folder.write("a", old), dfp::kDfpHead); };
  for (const std::string_view old : {""sv, "größe"sv, dfp::kDfpHead}) EXPECT_NO_THROW(check(old));
  EXPECT_TRUE(fails_with("would overwrite a NumPy array", [&] { check("\x93NUMPY\1"); }));
  EXPECT_TRUE(fails_with("would overwrite an ONNX model", [&] { check("\x08\x09\x12"); }));
  EXPECT_TRUE(fails_with("such as a model's weights", [&] { check("\0\0\x80\x3f"sv); }));
  for (const std::string_view kind : {dfp::kDfpHead, dfp::kTextHead}) {
    EXPECT_TRUE(fails_with("such as a model's weights",
                           [&] { dfp::check_may_overwrite(folder.write("a", "\x80\x7e\x93\x71"), kind); }));
  }
  const std::array sources{folder.write("weights", "that read like text")};
  EXPECT_TRUE(fails_with("would overwrite the input", [&] { dfp::check_may_overwrite(sources[0], "", sources); }));
}

#ifdef __linux__
class Syncing : public ::testing::Test {
 protected:
  ~Syncing() override { on_sync = nullptr; }

  void replace() const {
    dfp::OutputFile file(path_);
    file.write("new");
    file.commit();
  }

  TemporaryFolder folder_;
  std::string path_ = folder_.write("a", "old");
};

TEST_F(Syncing, TheBytesGoBeforeTheName) {
  std::vector<std::string> steps;
  on_sync = [&](int descriptor) {
    const bool is_folder = fs::is_directory("/proc/self/fd/" + std::to_string(descriptor));
    steps.push_back((is_folder ? "folder " : "file ") + dfp::InputFile(path_).read_all());
    return 0;
  };
  replace();
  EXPECT_EQ(steps, (std::vector<std::string>{"file old", "folder new"}));
}

TEST_F(Syncing, AFailureLeavesTheOldFile) {
  on_sync = [](int /*descriptor*/) {
    errno = ENOSPC;
    return -1;
  };
  EXPECT_TRUE(fails_with("No space left", [&] { replace(); }));
  EXPECT_EQ(dfp::InputFile(path_).read_all(), "old");
}
#endif

}  // namespace
}  // namespace mxflow::test
