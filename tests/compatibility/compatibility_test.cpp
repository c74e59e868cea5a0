// Each released version's files, which must give their outputs for ever. dfp-format/dfp/COMPATIBILITY.md has the
// policy.
#include <fmt/ranges.h>

#include <filesystem>
#include <set>

#include "dfp-format/accelerator/image.h"
#include "dfp-format/base/file.h"
#include "dfp-format/core/ops/families.h"
#include "dfp-format/dfp/container.h"
#include "dfp-format/dfp/reader.h"
#include "tests/support/harness.h"
#include "tools/inputs/npy.h"

namespace mxflow {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> versions() {
  std::vector<fs::path> folders;
  for (const fs::directory_entry& entry : fs::directory_iterator(VERSIONS)) {
    if (entry.is_directory()) folders.push_back(entry.path());
  }
  return folders;
}

fs::path current() { return fs::path(VERSIONS) / fmt::format("{}.{}", dfp::kMajorVersion, dfp::kMinorVersion); }

test::Tensors tensors_in(const fs::path& folder, const char* kind) {
  test::Tensors tensors;
  while (true) {
    const fs::path path = folder / fmt::format("{}_{}.npy", kind, tensors.size());
    if (!fs::exists(path)) return tensors;
    tensors.push_back(tools::read_npy(path.string()));
  }
}

void expect_outputs(const Program& program, const fs::path& stem, const std::string& device) {
  SCOPED_TRACE(stem.string() + " on " + device);
  const test::Tensors expected = tensors_in(stem / (device == "sim" ? "sim" : "cpu"), "output");
  ASSERT_FALSE(expected.empty());
  EXPECT_TRUE(test::near(test::run(program, tensors_in(stem, "input"), {.device = device}), expected, 3e-4));
}

void list_operators(const ir::Graph& graph, std::set<std::string_view>& names) {
  ir::walk(graph.body(), [&](const ir::Node& node) { names.insert(node.op().name()); });
}

TEST(Compatibility, EveryReleasedDfpGivesItsOutputsAndTogetherTheyHoldEveryOperator) {
  std::set<std::string_view> seen;
  for (const fs::path& version : versions()) {
    for (const fs::directory_entry& entry : fs::directory_iterator(version)) {
      if (entry.path().extension() != ".dfp") continue;
      const Program program = Program::load(entry.path().string());
      const dfp::Program stored = dfp::read_file(entry.path().string());
      const fs::path stem = fs::path(entry.path()).replace_extension();
      for (const char* device : {"reference", "cpu"}) expect_outputs(program, stem, device);
      list_operators(stored.models[0], seen);
      if (!stored.is_mapped(0)) continue;
      expect_outputs(program, stem, "sim");
      list_operators(*stored.mapping->hosts[0].graph, seen);
    }
  }
  for (const dfp::Signature* signature : dfp::all_signatures())
    EXPECT_TRUE(seen.contains(signature->name)) << signature->name;
}

TEST(Compatibility, EveryReleasedImageHoldsThePartitionsOfItsDfp) {
  for (const fs::path& version : versions()) {
    const std::string image = dfp::InputFile(version.string() + "/accelerator.image").read_all();
    const dfp::Mapping read = mxa::read_image(std::as_bytes(std::span(image)));
    EXPECT_EQ(mxa::write_image(read), mxa::write_image(*dfp::read_file(version.string() + "/accelerator.dfp").mapping));
    EXPECT_FALSE(read.partitions.empty());
  }
}

TEST(Compatibility, APreprocessingIsKeptSinceItsVersion) {
  const auto stored_in = [](const char* version) {
    return Program::load(fmt::format("{}/{}/accelerator.dfp", VERSIONS, version)).models()[0].preprocessing;
  };
  EXPECT_EQ(stored_in("1.0"), std::nullopt);
  EXPECT_EQ(stored_in("1.1"), (Preprocessing{{104, 117, 123}, {57.5}, true, Preprocessing::Fit::kCrop}));
}

// A file leaves out the attributes that have their defaults, so those are part of the format.
TEST(Compatibility, AttributesKeepTheirDefaults) {
  std::string all = "\n";
  for (const auto& [op, info] : dfp::registry()) {
    dfp::Fields defaults;
    info.make(defaults);
    for (const dfp::Attribute& attribute : defaults.visited()) {
      const std::string value = std::visit([](const auto& held) { return fmt::format("{}", held); }, attribute.value);
      all += fmt::format("{} {} = '{}'\n", op, attribute.name, value);
    }
  }
  EXPECT_EQ("\n" + dfp::InputFile(current().string() + "/defaults.txt").read_all(), all);
  for (const fs::path& version : versions()) {
    std::istringstream lines(dfp::InputFile(version.string() + "/defaults.txt").read_all());
    for (std::string line; std::getline(lines, line);)
      EXPECT_NE(all.find('\n' + line + '\n'), std::string::npos) << line;
  }
}

}  // namespace
}  // namespace mxflow
