// Tensors whose bytes lie in files beside the model.
#include <filesystem>

#include "dfp-format/base/file.h"
#include "mxflow/compiler.h"
#include "tests/support/onnx/onnx_model.h"

namespace mxflow::test {
namespace {

namespace fs = std::filesystem;

class ExternalData : public ::testing::Test {
 protected:
  ExternalData() {
    fs::create_directories(folder_.path("model/inner"));
    folder_.write("model/weights.bin", "\x01\x02\x03\x04\x05");
    folder_.write("model/inner/more.bin", "\x07\x08");
    folder_.write("private.bin", "\x09\x09");
  }

  // The fields of a uint8[2] tensor.
  static std::string fields(const std::string& location, const std::string& offset = "",
                            const std::string& length = "") {
    std::string text = "data_type: 2 dims: 2 data_location: EXTERNAL";
    for (const auto& [key, value] : {std::pair{"location", location}, {"offset", offset}, {"length", length}}) {
      if (!value.empty()) text += fmt::format(" external_data {{ key: '{}' value: '{}' }}", key, value);
    }
    return text;
  }

  static OnnxModel model_with(const std::string& tensor) {
    return OnnxModel().graph("initializer { name: 'w' " + tensor + " }").output("w");
  }

  std::string save(const OnnxModel& model) const { return folder_.write("model/net.onnx", model.bytes()); }

  static dfp::Ints output_of(const std::string& path) {
    return dfp::to_ints(run(*importer::import_file(path).graph, {})[0].view());
  }

  ::testing::AssertionResult refuses(const std::string& tensor, const std::string& cause) const {
    return fails_with(cause, [&] { output_of(save(model_with(tensor))); });
  }

  TemporaryFolder folder_;
};

TEST_F(ExternalData, IsReadFromItsOffset) {
  EXPECT_EQ(output_of(save(model_with(fields("weights.bin")))), (dfp::Ints{1, 2}));
  EXPECT_EQ(output_of(save(model_with(fields("./weights.bin", "3", "2")))), (dfp::Ints{4, 5}));
  EXPECT_EQ(output_of(save(model_with(fields("inner/more.bin", "0", "0")))), (dfp::Ints{7, 8}));
  const std::string value = "attribute { name: 'value' type: TENSOR t { " + fields("weights.bin", "1") + " } }";
  EXPECT_EQ(output_of(save(OnnxModel().node("y = Constant()", value).output("y"))), (dfp::Ints{2, 3}));
}

TEST_F(ExternalData, MayLieInMemory) {
  alignas(2) const std::array<uint8_t, 5> memory{1, 0, 2, 0, 3};
  const CompileOptions options{.external_data = {{"lent", std::as_bytes(std::span(memory))}}};
  const auto constant_at = [&](const std::string& location, const std::string& offset) {
    const std::string uint16s = "data_type: 4" + fields(location, offset).substr(12);
    return importer::import_bytes(model_with(uint16s).bytes(), "net", options).graph->body().results()[0]->load();
  };
  EXPECT_EQ(constant_at("lent", "0")->view().data, memory.data());
  EXPECT_EQ(dfp::to_ints(constant_at("lent", "0")->view()), (dfp::Ints{1, 2}));
  EXPECT_EQ(dfp::to_ints(constant_at("lent", "1")->view()), (dfp::Ints{512, 768}));
  EXPECT_TRUE(fails_with("is cut off", [&] { constant_at("lent", "2"); }));
  EXPECT_TRUE(fails_with("needs the model's folder", [&] { constant_at("weights.bin", "0"); }));
}

TEST_F(ExternalData, IsReadBeyondFourGibibytes) {
  fs::resize_file(folder_.path("model/weights.bin"), (uint64_t{1} << 32) + 2);  // Sparse, so it takes no room.
  EXPECT_EQ(output_of(save(model_with(fields("weights.bin", "4294967296")))), (dfp::Ints{0, 0}));
}

TEST_F(ExternalData, StaysInsideTheModelsFolder) {
  fs::create_symlink("../private.bin", folder_.path("model/link.bin"));
  fs::create_directory_symlink("..", folder_.path("model/up"));
  for (const std::string& location :
       Texts{"../private.bin", "inner/../../private.bin", folder_.path("private.bin"), "link.bin", "up/private.bin"}) {
    EXPECT_TRUE(refuses(fields(location), "lies outside the model's folder")) << location;
  }
}

TEST_F(ExternalData, FollowsTheLinksOfAHubsCache) {
  save(model_with(fields("net.data")));
  fs::create_directory(folder_.path("snapshot"));
  fs::create_symlink("../model/net.onnx", folder_.path("snapshot/net.onnx"));
  fs::create_symlink("../model/weights.bin", folder_.path("snapshot/net.data"));
  EXPECT_EQ(output_of(folder_.path("snapshot/net.onnx")), (dfp::Ints{1, 2}));
}

TEST_F(ExternalData, FollowsTheLinksIntoACachesSharedBlobs) {
  const std::string model = model_with(fields("net.data")).bytes();
  const auto output_with = [&](const std::string& model_blob, const std::string& data_blob) {
    const fs::path snapshot = folder_.path("hub/models--a/snapshots/1/onnx");
    fs::remove_all(snapshot);
    fs::create_directories(snapshot);
    for (const auto& [name, blob] : {std::pair{"net.onnx", model_blob}, {"net.data", data_blob}}) {
      fs::create_directories(fs::path(folder_.path(blob)).parent_path());
      fs::create_symlink(folder_.write(blob, blob == model_blob ? model : "\7\11"), snapshot / name);
    }
    return output_of(snapshot / "net.onnx");
  };
  const dfp::Ints expected{7, 9};
  EXPECT_EQ(output_with("hub/blobs/0a/0a1", "hub/blobs/f3/f31"), expected);
  EXPECT_EQ(output_with("hub/models--a/blobs/0a1", "hub/blobs/f3/f31"), expected);
  EXPECT_EQ(output_with("hub/blobs/0a/0a1", "hub/models--a/blobs/f31"), expected);
  for (const char* data : {"hub/token", "hub/blobs/keys/f31", "other/blobs/f3/f31", "hub/models--b/blobs/f31"}) {
    for (const char* own : {"hub/blobs/0a/0a1", "hub/models--a/blobs/0a1"}) {
      EXPECT_TRUE(fails_with("lies outside the model's folder", [&] { output_with(own, data); })) << data;
    }
  }
}

TEST_F(ExternalData, FaultsAreNamed) {
  folder_.write("model/pointer.bin", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_TRUE(refuses(fields("gone.bin"), "gone.bin': No such file"));
  EXPECT_TRUE(refuses(fields("inner"), "a folder"));
  EXPECT_TRUE(refuses(fields(""), "no usable location"));
  EXPECT_TRUE(refuses(fields("pointer.bin"), "Git LFS"));
  EXPECT_TRUE(refuses(fields("weights.bin", "4"), "cut off"));
  EXPECT_TRUE(refuses(fields("weights.bin", "18446744073709551615"), "cut off"));
  EXPECT_TRUE(refuses(fields("weights.bin", "-1"), "not a count of bytes"));
  EXPECT_TRUE(refuses(fields("weights.bin", "0", "3"), "takes 2 bytes"));
  EXPECT_TRUE(fails_with("needs the model's folder", [] { model_with(fields("weights.bin")).import(); }));
}

TEST_F(ExternalData, IsNeverOverwrittenByTheProgram) {
  const Compilation compilation = compile({save(model_with(fields("weights.bin")))});
  const std::string weights = folder_.path("model/weights.bin");
  EXPECT_TRUE(fails_with("would overwrite", [&] { compilation.write(weights); }));
  EXPECT_EQ(dfp::InputFile(weights).size(), 5);
}

}  // namespace
}  // namespace mxflow::test
