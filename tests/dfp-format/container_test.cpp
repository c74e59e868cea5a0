// Writing, reading and verifying DFPs, whole and damaged.
#include "dfp-format/dfp/container.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>

#include "dfp-format/base/file.h"
#include "dfp-format/dfp/reader.h"
#include "dfp-format/dfp/writer.h"
#include "dfp-format/graph/verifier.h"
#include "dfp_generated.h"
#include "tests/support/harness.h"
#include "tests/support/notation.h"

namespace mxflow::test {
namespace {

using Bytes = std::vector<std::byte>;
using ir::Graph;

// It uses every part of the format, with two segments and padding between them.
Graph sample() {
  Graph model = std::move(*ir::parse(R"(
    graph "sample" (%x: float32[?0,43], %any: uint8[*]) -> ("y", "codes", "flags", "nothing") symbols ("batch", "") {
      %weights = constant float32[43,3] random 1
      %codes = constant int8[2,300] random 2
      %pads = constant int64[2] [1, 2]
      %axes = constant int64[1] [1]
      %flags = constant bool[3] [1, 0, 1]
      %nothing = constant float32[0,2] []
      %fused = fused {
        %product = matmul(%x, %weights) from Gemm "head", Add
        %clamped = unary(%product) {alpha = -0.0, beta = inf}
        yield %clamped
      }
      %padded = pad(%fused, %pads, _, %axes) {mode = edge}
      yield %padded, %codes, %flags, %nothing
    })")[0]);
  model.body().results()[0]->fact.type = parse_type("[?1,?]");
  model.preprocessing = {{1, 2, 3.5}, {-4}, true, Preprocessing::Fit::kStretch};
  return model;
}

// Parts of the sample.
ir::Node& group_in(const Graph& model) { return model.body().nodes().front(); }
ir::Node& pad_in(const Graph& model) { return model.body().nodes().back(); }
ir::Value& weights_in(const Graph& model) { return *group_in(model).regions()[0]->nodes().front().input(1); }
ir::Value& codes_in(const Graph& model) { return *model.body().results()[1]; }
ir::Value& flags_in(const Graph& model) { return *model.body().results()[2]; }

// y = x, passed out of `depth` regions.
Graph nested(int depth) {
  Graph model;
  model.input_names = {"x"};
  model.output_names = {"y"};
  auto node = std::make_unique<ir::Node>(parse_op("transpose permutation=[0]"),
                                         ir::Values{model.body().add_argument(parse_type("[2]"))});
  for (int level = 0; level < depth; ++level) {
    ir::Regions regions;
    ir::Region& region = *regions.emplace_back(std::make_unique<ir::Region>());
    region.add_result(region.insert(std::move(node))->output());
    node = std::make_unique<ir::Node>(parse_op("fused"), ir::Values(), std::move(regions));
  }
  model.body().add_result(model.body().insert(std::move(node))->output());
  return model;
}

// It makes no copy, which a spoilt graph may not have.
Bytes bytes_of(Graph model) {
  dfp::Program program;
  program.models.push_back(std::move(model));
  return dfp::write_bytes(program);
}

// Reads the file with all its weights, and writes that anew.
Bytes rewrite(const Bytes& bytes) { return dfp::write_bytes(dfp::read_bytes(bytes)); }

void expect_equal(const Graph& a, const Graph& b) {
  EXPECT_EQ(ir::print(a), ir::print(b));
  EXPECT_EQ(a.preprocessing, b.preprocessing);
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
  const std::vector<Graph> models{sample(), nested(ir::kMaxNesting), sample()};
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
  const Graph model = dfp::read_file(path).models[0];
  EXPECT_NE(pad_in(model).input(1)->fact.value, nullptr);
  EXPECT_EQ(weights_in(model).fact.value, nullptr);
  std::filesystem::resize_file(path, size - 1);
  EXPECT_TRUE(near(*weights_in(model).load(), *weights_in(sample()).load(), 0));
  EXPECT_TRUE(fails_with("a.dfp' is cut off", [&] { codes_in(model).load(); }));
}

TEST(Container, MakesEveryTrueByteOne) {
  for (const int64_t size : {4, 600}) {
    Graph model = sample();
    Tensor flags(ElementType::kBool, dfp::Ints{size});
    std::fill(flags.bytes().begin(), flags.bytes().end(), std::byte{7});
    flags_in(model).fact = dfp::Fact::of(dfp::share(std::move(flags)));
    EXPECT_EQ(flags_in(dfp::read_bytes(bytes_of(model)).models[0]).load()->bytes().back(), std::byte{1});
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
  EXPECT_TRUE(refused(edited("matmul", "matmux"), "the program: fused: unknown operator 'matmux'"));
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
      const std::vector<uint32_t> ports{0};
      const std::vector names{builder.CreateString("x")};
      const bool is_input = data.empty() && segment == -1;
      const auto body = fb::CreateRegionDirect(builder, is_input ? &ports : nullptr);
      const std::vector models{fb::CreateModelDirect(builder, "", nullptr, &values, body, is_input ? &names : nullptr)};
      return fb::CreateProgramDirect(builder, dfp::kMajorVersion, dfp::kMinorVersion, "", &models);
    });
  };
  EXPECT_EQ(dfp::read_bytes(with_value(2, {1}, {9}, -1)).models[0].constants()[0]->load()->bytes()[0], std::byte{9});
  EXPECT_TRUE(refused(with_value(8, {1}, {}, -1), "unknown element type 8"));
  EXPECT_TRUE(refused(with_value(2, {2}, {9}, -1), "a constant uint8[2] has 1 bytes"));
  EXPECT_TRUE(refused(with_value(2, {-1}, {9}, -1), "a constant uint8[?] has 1 bytes"));
  EXPECT_TRUE(refused(with_value(2, {INT64_MAX, 2}, {9}, -1), "is too large"));
  EXPECT_TRUE(refused(with_value(2, {INT64_MIN}, {}, -1), "does not exist"));
  EXPECT_TRUE(refused(with_value(2, {1}, {}, 0), "segment 0 does not exist"));
  EXPECT_TRUE(refused(with_value(2, {1}, {}, -2), "segment -2 does not exist"));
}

TEST(Container, RefusesNumbersThatMakeNoGraph) {
  using Numbers = std::vector<uint32_t>;
  // One `unary` among three values, of which the last is a constant.
  const auto with = [](const Numbers& arguments, const Numbers& inputs, const Numbers& outputs,
                       const Numbers& results) {
    return built([&](flatbuffers::FlatBufferBuilder& builder) {
      const dfp::Ints shape{1};
      const std::vector<uint8_t> data(4);
      const auto type = fb::CreateTensorTypeDirect(builder, 1, &shape);
      const std::vector values{fb::CreateValue(builder, type), fb::CreateValue(builder, type),
                               fb::CreateValueDirect(builder, type, &data)};
      const std::vector nodes{fb::CreateNodeDirect(builder, "unary", nullptr, &inputs, &outputs)};
      const std::vector names{builder.CreateString("x")};
      const auto body = fb::CreateRegionDirect(builder, &arguments, &nodes, &results);
      const std::vector models{fb::CreateModelDirect(builder, "", nullptr, &values, body, &names, &names)};
      return fb::CreateProgramDirect(builder, dfp::kMajorVersion, dfp::kMinorVersion, "", &models);
    });
  };
  EXPECT_EQ(dfp::read_bytes(with({0}, {0}, {1}, {1})).models[0].node_count(), 1);
  EXPECT_TRUE(refused(with({0}, {0}, {1}, {99}), "value 99 does not exist"));
  EXPECT_TRUE(refused(with({0}, {0}, {dfp::kAbsentOperand}, {0}), "unary: value 4294967295 does not exist"));
  EXPECT_TRUE(refused(with({0, 0}, {0}, {1}, {1}), "value 0 is defined twice"));
  EXPECT_TRUE(refused(with({2}, {2}, {1}, {1}), "value 2 is defined twice"));
  EXPECT_TRUE(refused(with({0}, {0}, {0}, {0}), "unary: value 0 is defined twice"));
  EXPECT_TRUE(refused(with({0}, {1}, {1}, {1}), "unary: value 1 is used before it is defined"));
  EXPECT_TRUE(refused(with({0}, {dfp::kAbsentOperand}, {1}, {1}), "unary lacks its operand 0"));
  EXPECT_TRUE(refused(with({0}, {0}, {}, {0}), "unary: it has 1 results, not 0"));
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
    Graph model = sample();
    model.symbols.assign(1000, name.substr(0, length));
    EXPECT_EQ(dfp::read_bytes(bytes_of(model)).models[0].symbols, model.symbols);
  }
}

TEST(Verifier, NamesEachFault) {
  const struct {
    const char* message;
    void (*spoil)(Graph&);
  } cases[] = {
      {"2 inputs, but 1 input names", [](Graph& m) { m.input_names.pop_back(); }},
      {"4 outputs, but 3 output names", [](Graph& m) { m.output_names.pop_back(); }},
      {"two inputs are named 'x'", [](Graph& m) { m.input_names[1] = "x"; }},
      {"one or three finite numbers", [](Graph& m) { m.preprocessing->mean.pop_back(); }},
      {"one or three finite numbers", [](Graph& m) { m.preprocessing->mean.clear(); }},
      {"one or three finite numbers", [](Graph& m) { m.preprocessing->deviation.clear(); }},
      {"one or three finite numbers", [](Graph& m) { m.preprocessing->mean[1] = NAN; }},
      {"and no deviation 0", [](Graph& m) { m.preprocessing->deviation = {0}; }},
      {"unknown way 3 to fit", [](Graph& m) { m.preprocessing->fit = Preprocessing::Fit{3}; }},
      {"symbol 1 does not exist", [](Graph& m) { m.symbols.pop_back(); }},
      {"is too large", [](Graph& m) { m.body().arguments()[0]->fact.type = parse_type("[4294967296,4294967296]"); }},
      {"a constant", [](Graph& m) { flags_in(m).fact.type = parse_type("bool[?]"); }},
      {"a constant bool[4] h", [](Graph& m) { flags_in(m).fact.type = parse_type("bool[4]"); }},
      {"defined", [](Graph& m) { m.body().insert(m.body().remove(&group_in(m))); }},
      {"defined", [](Graph& m) { pad_in(m).set_input(0, pad_in(m).output()); }},
      {"defined", [](Graph& m) { group_in(m).regions()[0]->set_result(0, group_in(m).output()); }},
      {"pad: operand 0 is not defined there",
       [](Graph& m) { pad_in(m).set_input(0, group_in(m).regions()[0]->results()[0]); }},
      {"fused: its region must have no arguments", [](Graph& m) { group_in(m).regions()[0]->add_argument({}); }},
      {"fused takes 1 regions, not 0",
       [](Graph& m) {
         m.body().insert(std::make_unique<ir::Node>(parse_op("fused"), ir::Values(), ir::Regions(), dfp::Types()));
       }},
      {"pad lacks its operand 1", [](Graph& m) { pad_in(m).set_input(1, nullptr); }},
      {"its result is float32[?0,6], not float32[1,5]",
       [](Graph& m) { pad_in(m).output()->fact = parse_fact("[1,5]"); }},
      {"fused: Gemm node 'head': cannot multiply",
       [](Graph& m) { m.body().arguments()[0]->fact = parse_fact("[1,2]"); }},
      {"regions are nested more than 64 deep", [](Graph& m) { m = nested(ir::kMaxNesting + 1); }},
  };
  ir::verify(sample());
  for (const auto& test : cases) {
    Graph model = sample();
    test.spoil(model);
    EXPECT_TRUE(fails_with(test.message, [&] { ir::verify(model); })) << test.message;
    EXPECT_TRUE(refused(bytes_of(std::move(model)), test.message)) << test.message;
  }
}

}  // namespace
}  // namespace mxflow::test
