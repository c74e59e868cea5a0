// Writing, reading and verifying DFPs, whole and damaged.
#include "dfp-format/dfp/container.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>

#include "dfp-format/base/file.h"
#include "dfp-format/core/verifier.h"
#include "dfp-format/dfp/reader.h"
#include "dfp-format/dfp/writer.h"
#include "dfp_generated.h"
#include "tests/support/harness.h"
#include "tests/support/notation.h"

namespace mxflow::test {
namespace {

using Bytes = std::vector<std::byte>;
using dfp::Model;
using dfp::ValueId;

// The sample model's values.
enum : ValueId { kX, kWeights, kProduct, kClamped, kFused, kPads, kAxes, kPadded, kCodes, kFlags, kNothing, kAnyRank };

dfp::Value constant(Tensor tensor) { return {dfp::Fact::of(dfp::share(std::move(tensor)))}; }

// It uses every part of the format, with two segments and padding between them.
Model sample() {
  Model model{.name = "sample", .symbols = {"batch", ""}, .input_names = {"x", "any"}, .output_names = {"y", "codes"}};
  for (const std::optional<dfp::Fact>& fact :
       parse_facts("[?0,43] [] [?0,3] [?0,3] [?0,3] {1,2} {1} [?1,?] [] bool[3]{1,0,1} [0,2]{} uint8[*]")) {
    model.values.push_back({*fact});
  }
  model.values[kWeights] = constant(random_tensor(ElementType::kFloat32, {43, 3}, 1));
  model.values[kCodes] = constant(random_tensor(ElementType::kInt8, {2, 300}, 2));
  const dfp::Region region{
      .nodes = {{parse_op("matmul"), {kX, kWeights}, {kProduct}, {}, {{"Gemm", "head"}, {"Add", ""}}},
                {parse_op("unary alpha=-0.0 beta=inf"), {kProduct}, {kClamped}}},
      .results = {kClamped}};
  model.body = {.arguments = {kX, kAnyRank},
                .nodes = {{parse_op("fused"), {}, {kFused}, {region}},
                          {parse_op("pad mode=edge"), {kFused, kPads, dfp::kNoValue, kAxes}, {kPadded}}},
                .results = {kPadded, kCodes}};
  model.preprocessing = {{1, 2, 3.5}, {-4}, true, Preprocessing::Fit::kStretch};
  return model;
}

// y = x, passed out of `depth` regions.
Model nested(int depth) {
  Model model{.name = "nested", .values = {{parse_fact("[2]")}}, .input_names = {"x"}, .output_names = {"y"}};
  model.values.resize(depth + 2, model.values[0]);
  model.body = {.nodes = {{parse_op("transpose permutation=[0]"), {0}, {1}}}, .results = {1}};
  for (ValueId id = 2; id < model.values.size(); ++id) {
    model.body = {.nodes = {{parse_op("fused"), {}, {id}, {model.body}}}, .results = {id}};
  }
  model.body.arguments = {0};
  return model;
}

Bytes bytes_of(const Model& model) { return dfp::write_bytes({{model}}); }

// Reads the file with all its weights, and writes that anew.
Bytes rewrite(const Bytes& bytes) { return dfp::write_bytes(dfp::read_bytes(bytes)); }

void expect_equal(const dfp::Region& a, const dfp::Region& b) {
  EXPECT_EQ(a.arguments, b.arguments);
  EXPECT_EQ(a.results, b.results);
  ASSERT_EQ(a.nodes.size(), b.nodes.size());
  for (size_t index = 0; index < a.nodes.size(); ++index) {
    const dfp::Node& x = a.nodes[index];
    const dfp::Node& y = b.nodes[index];
    EXPECT_TRUE(x.op == y.op && x.inputs == y.inputs && x.outputs == y.outputs && x.origins == y.origins)
        << x.op.name();
    ASSERT_EQ(x.regions.size(), y.regions.size());
    for (size_t region = 0; region < x.regions.size(); ++region) expect_equal(x.regions[region], y.regions[region]);
  }
}

void expect_equal(const Model& a, const Model& b) {
  EXPECT_EQ(a.name, b.name);
  EXPECT_EQ(a.symbols, b.symbols);
  EXPECT_EQ(a.input_names, b.input_names);
  EXPECT_EQ(a.output_names, b.output_names);
  EXPECT_EQ(a.preprocessing, b.preprocessing);
  expect_equal(a.body, b.body);
  ASSERT_EQ(a.values.size(), b.values.size());
  for (size_t id = 0; id < a.values.size(); ++id) {
    EXPECT_TRUE(a.values[id].fact.type == b.values[id].fact.type) << id;
    ASSERT_EQ(a.values[id].is_constant(), b.values[id].is_constant()) << id;
    EXPECT_TRUE(!a.values[id].is_constant() || near(*a.values[id].load(), *b.values[id].load(), 0)) << id;
  }
}

size_t description_size(const Bytes& bytes) {
  return flatbuffers::ReadScalar<uint32_t>(bytes.data()) + sizeof(uint32_t);
}

// Gives an edited description its checksum, as if a writer had made it so.
void seal(Bytes& bytes, size_t size) {
  const uint64_t sum = dfp::checksum(std::span(bytes).first(size));
  std::memcpy(&bytes[size], &sum, sizeof sum);
}

// The sample with the first `from` in its description replaced.
Bytes edited(std::string_view from, std::string_view to) {
  Bytes bytes = bytes_of(sample());
  const size_t at = std::string_view(reinterpret_cast<const char*>(bytes.data()), description_size(bytes)).find(from);
  std::memcpy(&bytes.at(at), to.data(), to.size());
  seal(bytes, description_size(bytes));
  return bytes;
}

// A file whose description is whatever `build` makes.
template <class Build>
Bytes built(const Build& build) {
  flatbuffers::FlatBufferBuilder builder;
  builder.FinishSizePrefixed(build(builder), fb::ProgramIdentifier());
  Bytes bytes(builder.GetSize() + sizeof(uint64_t));
  std::memcpy(bytes.data(), builder.GetBufferPointer(), builder.GetSize());
  seal(bytes, builder.GetSize());
  return bytes;
}

testing::AssertionResult refused(const Bytes& bytes, const std::string& message) {
  return fails_with(message, [&] { dfp::read_bytes(bytes); });
}

TEST(Container, GivesBackWhatWasWritten) {
  const std::vector<Model> models{sample(), nested(dfp::kMaxNesting), sample()};
  const TemporaryFolder folder;
  const uint64_t size = dfp::write_file({models}, folder.path("a.dfp"));
  EXPECT_EQ(size, std::filesystem::file_size(folder.path("a.dfp")));
  for (const auto& read : {dfp::read_file(folder.path("a.dfp")), dfp::read_bytes(dfp::write_bytes({models}))}) {
    ASSERT_EQ(read.models.size(), models.size());
    for (size_t index = 0; index < models.size(); ++index) expect_equal(read.models[index], models[index]);
  }
}

TEST(Container, HasTheSameBytesEveryTime) {
  const Bytes bytes = bytes_of(sample());
  EXPECT_EQ(bytes_of(sample()), bytes);
  EXPECT_EQ(rewrite(bytes), bytes);
}

TEST(Container, ReadsLargeConstantsOnlyOnRequest) {
  const TemporaryFolder folder;
  const std::string path = folder.path("a.dfp");
  const uint64_t size = dfp::write_file({{sample()}}, path);
  const Model model = dfp::read_file(path).models[0];
  EXPECT_NE(model.values[kPads].fact.value, nullptr);
  EXPECT_EQ(model.values[kWeights].fact.value, nullptr);
  std::filesystem::resize_file(path, size - 1);
  EXPECT_TRUE(near(*model.values[kWeights].load(), *sample().values[kWeights].load(), 0));
  EXPECT_TRUE(fails_with("a.dfp' is cut off", [&] { model.values[kCodes].load(); }));
}

TEST(Container, MakesEveryTrueByteOne) {
  for (const int64_t size : {4, 600}) {
    Model model = sample();
    Tensor flags(ElementType::kBool, dfp::Ints{size});
    std::fill(flags.bytes().begin(), flags.bytes().end(), std::byte{7});
    model.values[kFlags] = constant(std::move(flags));
    EXPECT_EQ(dfp::read_bytes(bytes_of(model)).models[0].values[kFlags].load()->bytes().back(), std::byte{1});
  }
}

TEST(Container, RefusesEveryOtherLength) {
  Bytes bytes = bytes_of(sample());
  for (size_t size = 12; size < bytes.size(); ++size) {
    ASSERT_TRUE(refused({bytes.begin(), bytes.begin() + size}, "is cut off")) << size;
  }
  for (size_t size = 0; size < 12; ++size) {
    EXPECT_TRUE(refused({bytes.begin(), bytes.begin() + size}, "is not a")) << size;
  }
  bytes.resize(bytes.size() + 3);
  EXPECT_TRUE(refused(bytes, "3 stray bytes follow its end"));
}

TEST(Container, NoticesEveryChangedByteThatMatters) {
  const Bytes original = bytes_of(sample());
  int unnoticed = 0;
  for (size_t at = 0; at < original.size(); ++at) {
    for (const std::byte bits : {std::byte{0x01}, std::byte{0xff}}) {
      Bytes bytes = original;
      bytes[at] ^= bits;
      try {
        ASSERT_TRUE(rewrite(bytes) == original) << at;
        ++unnoticed;
      } catch (const Error& error) {
        ASSERT_EQ(error.kind(), ErrorKind::kInvalid) << error.what();
      }
    }
  }
  EXPECT_LT(unnoticed, 2 * 2 * 64);  // The padding before each segment.
}

// With a checksum that fits, only the checks of structure and meaning stand in the way.
TEST(Container, SurvivesAnyDescriptionFromAFaultyWriter) {
  const Bytes original = bytes_of(sample());
  for (size_t at = 0; at < description_size(original); ++at) {
    for (const std::byte bits : {std::byte{0x01}, std::byte{0x04}, std::byte{0x80}, std::byte{0xff}}) {
      Bytes bytes = original;
      bytes[at] ^= bits;
      seal(bytes, description_size(original));
      try {
        bytes = rewrite(bytes);
      } catch (const Error& error) {
        ASSERT_NE(error.kind(), ErrorKind::kInternal) << error.what();
        continue;
      }
      ASSERT_TRUE(rewrite(bytes) == bytes) << at;
    }
  }
}

TEST(Container, RefusesOtherVersionsWhateverTheirStructure) {
  const auto of_version = [](int major, int minor) {
    return built([&](auto& builder) { return fb::CreateVersion(builder, major, minor); });
  };
  EXPECT_TRUE(refused(of_version(dfp::kMajorVersion + 1, 0), "has format version"));
  EXPECT_TRUE(refused(of_version(dfp::kMajorVersion, dfp::kMinorVersion + 1), "update mxflow"));
  EXPECT_TRUE(refused(of_version(dfp::kMajorVersion, dfp::kMinorVersion), "its description is malformed"));
}

TEST(Container, RefusesWhatItDoesNotKnow) {
  EXPECT_TRUE(refused(edited("matmul", "matmux"), "the program: unknown operator 'matmux'"));
  EXPECT_TRUE(refused(edited("alpha", "gamma"), "unary has no attribute 'gamma'"));
  EXPECT_TRUE(refused(edited("edge", "edgy"), "unknown value 'edgy'"));
  EXPECT_TRUE(refused(dfp::write_bytes({}), "it holds no model"));
  const TemporaryFolder folder;
  EXPECT_TRUE(fails_with("a.dfp' is not an mxflow DFP: it is a PNG picture",
                         [&] { dfp::read_file(folder.write("a.dfp", "\x89PNG")); }));
}

TEST(Container, RefusesValuesThatCannotBe) {
  const auto with_value = [](uint8_t element, const dfp::Ints& shape, const std::vector<uint8_t>& data, int segment) {
    return built([&](flatbuffers::FlatBufferBuilder& builder) {
      const auto type = fb::CreateTensorTypeDirect(builder, element, &shape);
      const std::vector values{fb::CreateValueDirect(builder, type, data.empty() ? nullptr : &data, segment)};
      const std::vector models{fb::CreateModelDirect(builder, "", nullptr, &values, fb::CreateRegion(builder))};
      return fb::CreateProgramDirect(builder, dfp::kMajorVersion, dfp::kMinorVersion, "", &models);
    });
  };
  EXPECT_EQ(dfp::read_bytes(with_value(2, {1}, {9}, -1)).models[0].values[0].load()->bytes()[0], std::byte{9});
  EXPECT_TRUE(refused(with_value(8, {1}, {}, -1), "unknown element type 8"));
  EXPECT_TRUE(refused(with_value(2, {2}, {9}, -1), "a constant uint8[2] has 1 bytes"));
  EXPECT_TRUE(refused(with_value(2, {-1}, {9}, -1), "a constant uint8[?] has 1 bytes"));
  EXPECT_TRUE(refused(with_value(2, {INT64_MAX, 2}, {9}, -1), "is too large"));
  EXPECT_TRUE(refused(with_value(2, {INT64_MIN}, {}, -1), "does not exist"));
  EXPECT_TRUE(refused(with_value(2, {1}, {}, 0), "segment 0 does not exist"));
  EXPECT_TRUE(refused(with_value(2, {1}, {}, -2), "segment -2 does not exist"));
}

TEST(Container, BoundsHowFarADescriptionUnfolds) {
  const std::string name(5000, 'n');
  EXPECT_TRUE(refused(built([&](flatbuffers::FlatBufferBuilder& builder) {
                        const std::vector symbols(1000, builder.CreateString(name));
                        const auto body = fb::CreateRegion(builder);
                        const std::vector models{fb::CreateModelDirect(builder, "", &symbols, nullptr, body)};
                        return fb::CreateProgramDirect(builder, dfp::kMajorVersion, dfp::kMinorVersion, "", &models);
                      }),
                      "repeats its own parts"));
  for (const size_t length : {dfp::kLongestSharedString, name.size()}) {
    Model model = sample();
    model.symbols.assign(1000, name.substr(0, length));
    EXPECT_EQ(dfp::read_bytes(bytes_of(model)).models[0].symbols, model.symbols);
  }
}

TEST(Verifier, NamesEachFault) {
  const struct {
    const char* message;
    void (*spoil)(Model&);
  } cases[] = {
      {"the ports and their names differ in number", [](Model& m) { m.input_names.pop_back(); }},
      {"the ports and their names differ in number", [](Model& m) { m.output_names.pop_back(); }},
      {"two inputs are named 'x'", [](Model& m) { m.input_names[1] = "x"; }},
      {"one or three finite numbers", [](Model& m) { m.preprocessing->mean.pop_back(); }},
      {"one or three finite numbers", [](Model& m) { m.preprocessing->mean.clear(); }},
      {"one or three finite numbers", [](Model& m) { m.preprocessing->deviation.clear(); }},
      {"one or three finite numbers", [](Model& m) { m.preprocessing->mean[1] = NAN; }},
      {"and no deviation 0", [](Model& m) { m.preprocessing->deviation = {0}; }},
      {"unknown way 3 to fit", [](Model& m) { m.preprocessing->fit = Preprocessing::Fit{3}; }},
      {"symbol 1 does not exist", [](Model& m) { m.symbols.pop_back(); }},
      {"is too large", [](Model& m) { m.values[kX].fact.type = parse_type("[4294967296,4294967296]"); }},
      {"a constant", [](Model& m) { m.values[kFlags].fact.type = parse_type("bool[?]"); }},
      {"a constant bool[4] h", [](Model& m) { m.values[kFlags].fact.type = parse_type("bool[4]"); }},
      {"value 99 does not exist", [](Model& m) { m.body.results[0] = 99; }},
      {"pad: value 4294967295 does not exist", [](Model& m) { m.body.nodes[1].outputs[0] = dfp::kNoValue; }},
      {"value 0 is defined twice", [](Model& m) { m.body.arguments[1] = kX; }},
      {"value 1 is defined twice", [](Model& m) { m.body.arguments[1] = kWeights; }},
      {"pad: value 2 is defined twice", [](Model& m) { m.body.nodes[1].outputs[0] = kProduct; }},
      {"pad: value 4 is used where it is not defined", [](Model& m) { std::swap(m.body.nodes[0], m.body.nodes[1]); }},
      {"pad: value 7 is used where it is not defined", [](Model& m) { m.body.nodes[1].inputs[0] = kPadded; }},
      {"pad: value 3 is used where it is not defined", [](Model& m) { m.body.nodes[1].inputs[0] = kClamped; }},
      {"fused: value 4 is used where", [](Model& m) { m.body.nodes[0].regions[0].results[0] = kFused; }},
      {"fused: its region must have no arguments", [](Model& m) { m.body.nodes[0].regions[0].arguments = {kPadded}; }},
      {"fused takes 1 regions, not 0", [](Model& m) { m.body.nodes[0].regions.clear(); }},
      {"pad lacks its operand 1", [](Model& m) { m.body.nodes[1].inputs[1] = dfp::kNoValue; }},
      {"pad: it has 1 results, not 0", [](Model& m) { m.body.nodes[1].outputs.clear(); }},
      {"its result is float32[?0,6], not float32[1,5]", [](Model& m) { m.values[kPadded].fact = parse_fact("[1,5]"); }},
      {"fused: Gemm node 'head': cannot multiply", [](Model& m) { m.values[kX].fact = parse_fact("[1,2]"); }},
      {"regions are nested more than 64 deep", [](Model& m) { m = nested(dfp::kMaxNesting + 1); }},
  };
  dfp::verify(sample());
  for (const auto& test : cases) {
    Model model = sample();
    test.spoil(model);
    EXPECT_TRUE(fails_with(test.message, [&] { dfp::verify(model); })) << test.message;
    EXPECT_TRUE(refused(bytes_of(model), test.message)) << test.message;
  }
}

}  // namespace
}  // namespace mxflow::test
