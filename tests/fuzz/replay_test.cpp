// The files that once broke a parser, and a short seeded run of each mutator.
#include <filesystem>

#include "dfp-format/accelerator/image.h"
#include "dfp-format/dfp/reader.h"
#include "tests/fuzz/targets.h"
#include "tests/support/networks.h"
#include "tests/support/onnx/onnx_model.h"
#include "tests/support/seeds.h"
#include "tools/inputs/npy.h"

namespace mxflow::fuzz {
namespace {

std::string text_of(const std::vector<std::byte>& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string good_file(std::string_view target) {
  if (target == "onnx")
    return test::OnnxModel().input("x", "[2,3]").constant("w", "[3] 1 2 3").node("y = Mul(x, w)").output("y").bytes();
  if (target == "ir") return test::classifier();
  if (target == "npy") {
    const test::TemporaryFolder folder;
    tools::write_npy(folder.path("x.npy"), test::floats({2, 3}, {1, 2, 3, 4, 5, 6}));
    return dfp::InputFile(folder.path("x.npy")).read_all();
  }
  std::vector<std::byte> program = test::compile_text(test::classifier()).bytes();
  return text_of(target == "dfp" ? program : mxa::write_image(*dfp::read_bytes(std::move(program)).mapping));
}

TEST(Fuzz, EachTargetTakesAGoodFileAndSurvivesItsMutations) {
  for (const Target& target : targets()) {
    SCOPED_TRACE(target.name);
    const std::string good = good_file(target.name);
    test::keep_seed(target.name, good);
    EXPECT_TRUE(try_file(target, good));
    EXPECT_FALSE(try_file(target, good.substr(0, good.size() / 2)));
    Random random(1);
    int changed = 0;
    for (int trial = 0; trial < 100 && target.mutate != nullptr; ++trial) {
      std::string file = good;
      changed += target.mutate(file, random) && file != good ? 1 : 0;
      EXPECT_NO_THROW(try_file(target, file)) << trial;
    }
    EXPECT_TRUE(target.mutate == nullptr || changed > 10) << changed;
  }
}

TEST(Fuzz, FindingsStayFixed) {
  int count = 0;
  for (const Target& target : targets()) {
    std::error_code none;
    for (const auto& entry : std::filesystem::directory_iterator(std::filesystem::path(FINDINGS) / target.name, none)) {
      EXPECT_NO_THROW(try_file(target, dfp::InputFile(entry.path()).read_all())) << entry.path();
      ++count;
    }
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace mxflow::fuzz
