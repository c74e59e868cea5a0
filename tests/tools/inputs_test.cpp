// What mxrun reads: .npy files, pictures, and the rules that make a model's inputs of them.
#include "tools/inputs/inputs.h"

#include <stb_image_write.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dfp-format/base/file.h"
#include "tests/support/harness.h"
#include "tests/support/seeds.h"
#include "tools/cli/console.h"
#include "tools/inputs/npy.h"
#include "tools/inputs/preprocess.h"

namespace mxflow::tools {
namespace {

using namespace std::string_literals;
using dfp::Ints;
using test::fails_with;
using test::floats;
using test::near;
using enum ElementType;
using Fit = Preprocessing::Fit;
using Samples = std::vector<uint16_t>;

constexpr int64_t kOpen = -1;

Port port_of(const Ints& sizes, ElementType type = kFloat32, const std::string& name = "x") {
  Port port{name, type, std::vector<Dimension>()};
  for (const int64_t size : sizes) port.shape->push_back(size == kOpen ? Dimension{} : Dimension{size});
  return port;
}

Tensor tensor_of(ElementType type, const Ints& shape, const std::vector<double>& values) {
  return dfp::tensor_from_doubles(type, shape, values);
}

std::string npy_file(const std::string& header, const std::string& data, char format = 1) {
  return "\x93NUMPY"s + format + '\0' + static_cast<char>(header.size()) + std::string(format == 1 ? 1 : 3, '\0') +
         header + data;
}

std::string npy_header(const std::string& type, const std::string& shape, const std::string& fortran = "False") {
  return "{'descr': " + type + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
}

class Npy : public ::testing::Test {
 protected:
  Tensor read(const std::string& contents) const {
    test::keep_seed("npy", contents);
    return read_npy(folder_.write("a.npy", contents));
  }
  test::TemporaryFolder folder_;
};

TEST_F(Npy, RoundTripsEveryTypeAndOddShapes) {
  for (const ElementType type :
       {kFloat16, kFloat32, kFloat64, kBool, kInt8, kInt16, kInt32, kInt64, kUint8, kUint16, kUint32, kUint64}) {
    for (const Ints& shape : {Ints{}, Ints{5}, Ints{2, 0, 3}, Ints{2, 3, 4}}) {
      const Tensor tensor = test::random_tensor(type, shape, 1);
      write_npy(folder_.path("a.npy"), tensor);
      EXPECT_TRUE(near(read_npy(folder_.path("a.npy")), tensor, 0));
    }
  }
}

TEST_F(Npy, WritesAHeaderThatNumPyReads) {
  write_npy(folder_.path("a.npy"), tensor_of(kInt16, {1}, {258}));
  const std::string header = "{'descr': '<i2', 'fortran_order': False, 'shape': (1, ), }";
  EXPECT_EQ(dfp::InputFile(folder_.path("a.npy")).read_all(),
            npy_file(header + std::string(117 - header.size(), ' ') + '\n', "\2\1"));
}

TEST_F(Npy, ReadsEveryFormatAndOrder) {
  for (const char format : {'\1', '\2', '\3'}) {
    EXPECT_TRUE(
        near(read(npy_file(npy_header("'>i2'", "(2,)"), "\1\2\xff\xfe", format)), tensor_of(kInt16, {2}, {258, -2})));
  }
  EXPECT_TRUE(near(read(npy_file(npy_header("'>f4'", "()"), "\x3f\xc0\0\0"s)), floats({}, {1.5})));
  EXPECT_TRUE(near(read(npy_file(npy_header("'|u1'", "(2, 3, 2)", "True"), "\0\1\2\3\4\5\6\7\10\11\12\13"s)),
                   tensor_of(kUint8, {2, 3, 2}, {0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11})));
  const Tensor flags = read(npy_file(R"({"shape":(2L,),"fortran_order":False,"descr":"|b1"})", "\0\7"s));
  EXPECT_EQ(flags.bytes()[1], std::byte{1});
}

TEST_F(Npy, NamesWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"it is empty", ""},
      {"a PNG picture", "\x89PNG\r\n"},
      {"format 4", npy_file(npy_header("'<f4'", "()"), "1234", 4)},
      {"Python objects", npy_file(npy_header("'|O'", "(1,)"), "x")},
      {"structured", npy_file(npy_header("[('a', '<f4')]", "(1,)"), "1234")},
      {"'<c8'", npy_file(npy_header("'<c8'", "(1,)"), "12345678")},
      {"'<U3'", npy_file(npy_header("'<U3'", "(0,)"), "")},
      {"expected a size", npy_file(npy_header("'<f4'", "(-1,)"), "")},
      {"damaged", npy_file("{'descr': '<f4', 'shape': ()}", "1234")},
      {"damaged", npy_file("{'descr': '<f4", "1234")},
      {"too long", npy_file(npy_header("'<f4'", "()"), "12345")},
      {"cut off", npy_file(npy_header("'<f4'", "(1000000000000,)"), "1234")},
      {"a.npy", npy_file(npy_header("'<f4'", "(4000000000, 4000000000)"), "1234")},
  };
  for (const auto& entry : cases) EXPECT_TRUE(fails_with(entry.first, [&] { read(entry.second); }));
  const std::string whole = npy_file(npy_header("'<f4'", "(2,)"), "12345678");
  for (size_t size = 1; size < whole.size(); ++size) {
    EXPECT_TRUE(fails_with("cut off", [&] { read(whole.substr(0, size)); })) << size;
  }
}

std::string big_endian(uint32_t value) {
  return {static_cast<char>(value >> 24), static_cast<char>(value >> 16), static_cast<char>(value >> 8),
          static_cast<char>(value)};
}

std::string png_chunk(const std::string& kind, const std::string& data) {
  uint32_t crc = ~0U;
  for (const char byte : kind + data) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0xedb88320;
  }
  return big_endian(data.size()) + kind + data + big_endian(~crc);
}

// Two pixels in one row, uncompressed. stb_image_write has neither palettes nor 16 bits.
std::string png_file(char depth, char colour_type, const std::string& pixels, const std::string& chunks = "") {
  const std::string row = '\0' + pixels;
  uint32_t low = 1;
  uint32_t high = 0;
  for (const char byte : row) high += low += static_cast<unsigned char>(byte);
  const std::string stream = "\x78\1\1"s + static_cast<char>(row.size()) + '\0' + static_cast<char>(~row.size()) +
                             '\xff' + row + big_endian(high << 16 | low);
  return "\x89PNG\r\n\x1a\n" + png_chunk("IHDR", big_endian(2) + big_endian(1) + depth + colour_type + "\0\0\0"s) +
         chunks + png_chunk("IDAT", stream) + png_chunk("IEND", "");
}

void append_to(void* text, void* data, int size) {
  static_cast<std::string*>(text)->append(static_cast<char*>(data), size);
}

// Three by two blocks of 8x8 pixels, whose greys are 40 times 0, 1, 2 and then 3, 4, 5.
std::string blocks_file(bool jpeg) {
  std::vector<uint8_t> pixels;
  for (int y = 0; y < 16; ++y) {
    for (int x = 0; x < 24; ++x) pixels.push_back(40 * (y / 8 * 3 + x / 8));
  }
  std::string file;
  EXPECT_TRUE(jpeg ? stbi_write_jpg_to_func(append_to, &file, 24, 16, 1, pixels.data(), 100)
                   : stbi_write_bmp_to_func(append_to, &file, 24, 16, 1, pixels.data()));
  return file;
}

Ints blocks_in(const Picture& picture) {
  Ints blocks;
  for (int64_t y = 4; y < picture.height; y += 8) {
    for (int64_t x = 4; x < picture.width; x += 8) {
      blocks.push_back(std::lround(picture.samples[(y * picture.width + x) * picture.channels] / (40.0 * 257)));
    }
  }
  return blocks;
}

class Pictures : public ::testing::Test {
 protected:
  Picture read(const std::string& contents) const {
    EXPECT_TRUE(is_picture(contents));
    return read_picture(folder_.write("picture", contents));
  }
  test::TemporaryFolder folder_;
};

TEST_F(Pictures, EveryKindOfPngGivesItsColours) {
  const Samples grey{257, 514};
  const Samples colour{257, 514, 771, 1028, 1285, 1542};
  const std::string palette = png_chunk("PLTE", "\4\5\6\1\2\3");
  EXPECT_EQ(read(png_file(8, 0, "\1\2")).samples, grey);
  EXPECT_EQ(read(png_file(8, 4, "\1\xff\2\xff")).samples, grey);
  EXPECT_EQ(read(png_file(1, 0, "\x40")).samples, (Samples{0, 65535}));
  EXPECT_EQ(read(png_file(16, 0, "\1\2\3\4")).samples, (Samples{0x102, 0x304}));
  EXPECT_EQ(read(png_file(16, 2, "\1\1\2\2\3\3\4\4\5\5\6\6")).samples, colour);
  EXPECT_EQ(read(png_file(8, 2, "\1\2\3\4\5\6")).samples, colour);
  EXPECT_EQ(read(png_file(8, 6, "\1\2\3\xff\4\5\6\xff")).samples, colour);
  EXPECT_EQ(read(png_file(8, 3, "\1\0"s, palette)).samples, colour);
}

TEST_F(Pictures, HiddenPixelsAreWhiteAndFaintOnesFade) {
  const Samples one_hidden{257, 514, 771, 65535, 65535, 65535};
  EXPECT_EQ(read(png_file(8, 6, "\1\2\3\xff\4\5\6\0"s)).samples, one_hidden);
  EXPECT_EQ(read(png_file(8, 3, "\1\0"s, png_chunk("PLTE", "\4\5\6\1\2\3") + png_chunk("tRNS", "\0"s))).samples,
            one_hidden);
  EXPECT_EQ(read(png_file(8, 2, "\1\2\3\4\5\6", png_chunk("tRNS", "\0\4\0\5\0\6"s))).samples, one_hidden);
  EXPECT_EQ(read(png_file(16, 0, "\1\2\3\4", png_chunk("tRNS", "\3\4"))).samples, (Samples{0x102, 65535}));
  // A fifth of 0 or of 100, and four fifths of 255.
  EXPECT_EQ(read(png_file(8, 4, "\0\x33\x64\x33"s)).samples, (Samples{204 * 257, 224 * 257}));
  std::string bmp;
  EXPECT_TRUE(stbi_write_bmp_to_func(append_to, &bmp, 2, 1, 4, "\1\2\3\xff\4\5\6\0"));
  EXPECT_EQ(read(bmp).samples, one_hidden);
  bmp[30] = 0;  // Without masks, the fourth byte means nothing.
  EXPECT_EQ(read(bmp).samples, (Samples{257, 514, 771, 1028, 1285, 1542}));
}

TEST_F(Pictures, TransparencyIsReported) {
  EXPECT_TRUE(read(png_file(8, 4, "\1\x80\2\xff")).is_transparent);
  EXPECT_TRUE(
      read(png_file(8, 3, "\1\0"s, png_chunk("PLTE", "\4\5\6\1\2\3") + png_chunk("tRNS", "\x80"))).is_transparent);
  EXPECT_FALSE(read(png_file(8, 4, "\1\xff\2\xff")).is_transparent);
  EXPECT_FALSE(read(blocks_file(true)).is_transparent);
  EXPECT_FALSE(read(blocks_file(false)).is_transparent);
}

TEST_F(Pictures, AJpegIsTurnedUpright) {
  const std::vector<Ints> upright{{0, 1, 2, 3, 4, 5}, {2, 1, 0, 5, 4, 3}, {5, 4, 3, 2, 1, 0}, {3, 4, 5, 0, 1, 2},
                                  {0, 3, 1, 4, 2, 5}, {3, 0, 4, 1, 5, 2}, {5, 2, 4, 1, 3, 0}, {2, 5, 1, 4, 0, 3}};
  EXPECT_EQ(blocks_in(read(blocks_file(true))), upright[0]);
  EXPECT_EQ(blocks_in(read(blocks_file(false))), upright[0]);
  for (char orientation = 1; orientation <= 8; ++orientation) {
    for (const std::string& tiff : {"MM\0*\0\0\0\10\0\1\1\x12\0\3\0\0\0\1\0"s + orientation + "\0\0\0\0\0\0"s,
                                    "II*\0\10\0\0\0\1\0\x12\1\3\0\1\0\0\0"s + orientation + "\0\0\0\0\0\0\0"s}) {
      const Picture picture = read(blocks_file(true).insert(20, "\xff\xe1\0\x22"s + "Exif\0\0"s + tiff));
      EXPECT_EQ(picture.width, orientation < 5 ? 24 : 16);
      EXPECT_EQ(blocks_in(picture), upright[orientation - 1]);
    }
  }
}

TEST_F(Pictures, APngIsTurnedUpright) {
  const Picture picture =
      read(png_file(8, 0, "\1\2", png_chunk("eXIf", "MM\0*\0\0\0\10\0\1\1\x12\0\3\0\0\0\1\0\10\0\0\0\0\0\0"s)));
  EXPECT_EQ(picture.width, 1);
  EXPECT_EQ(picture.samples, (std::vector<uint16_t>{0x202, 0x101}));
}

TEST_F(Pictures, ACutOffFileIsAnError) {
  for (const std::string& file : {png_file(8, 2, "\1\2\3\4\5\6"), blocks_file(true), blocks_file(false)}) {
    for (size_t size = 18; size + 4 < file.size(); size += 7) {
      EXPECT_TRUE(fails_with("cut off", [&] { read(file.substr(0, size)); })) << size << " of " << file.size();
    }
  }
}

Picture picture_of(int64_t width, int64_t height, Samples pixels) {
  for (uint16_t& sample : pixels) sample *= 257;
  return {width, height, static_cast<int64_t>(pixels.size()) / (width * height), pixels};
}

Tensor fitted(const Picture& picture, const Ints& shape, Fit fit = Fit::kStretch) {
  return preprocess(picture, port_of(shape), {.deviation = {1}, .fit = fit});
}

TEST(Preprocess, TheLayoutFollowsTheShape) {
  const Picture picture = picture_of(2, 2, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12});
  const std::vector<double> planar{1, 4, 7, 10, 2, 5, 8, 11, 3, 6, 9, 12};
  const std::vector<double> packed{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  EXPECT_TRUE(near(fitted(picture, {kOpen, 3, kOpen, kOpen}), floats({1, 3, 2, 2}, planar)));
  EXPECT_TRUE(near(fitted(picture, {3, 2, 2}), floats({3, 2, 2}, planar)));
  EXPECT_TRUE(near(fitted(picture, {1, 2, 2, 3}), floats({1, 2, 2, 3}, packed)));
  EXPECT_TRUE(near(fitted(picture, {kOpen, kOpen, 3}), floats({2, 2, 3}, packed)));
  EXPECT_TRUE(near(fitted(picture, {2, 2, 1}), floats({2, 2, 1}, {1.815, 4.815, 7.815, 10.815})));
  EXPECT_TRUE(
      near(fitted(picture_of(2, 1, {7, 9}), {2, 3, 1, 2}), floats({2, 3, 1, 2}, {7, 9, 7, 9, 7, 9, 7, 9, 7, 9, 7, 9})));
  EXPECT_EQ(fitted(picture_of(2, 1, {7, 9}), {3, 8, kOpen}).shape(), (Ints{3, 8, 16}));
  EXPECT_EQ(fitted(picture_of(2, 1, {7, 9}), {3, kOpen, 8}).shape(), (Ints{3, 4, 8}));
  EXPECT_TRUE(fails_with("1 or 3 channels, not float32[1,1000]; use a .npy", [&] { fitted(picture, {1, 1000}); }));
  EXPECT_TRUE(fails_with("--input-shape", [&] { fitted(picture, {1, kOpen, 8, 8}); }));
  EXPECT_TRUE(fails_with("first or last", [&] { fitted(picture, {1, 3, 8, 3}); }));
  EXPECT_TRUE(fails_with("no room", [&] { fitted(picture, {3, 0, 8}); }));
}

TEST(Preprocess, ScalesInTheInputsChannelOrder) {
  const Picture picture = picture_of(2, 1, {0, 51, 255, 10, 20, 30});
  const Port port = port_of({3, 1, 2});
  const Preprocessing options{.mean = {30, 20, 10}, .deviation = {5, 1, 2}, .bgr = true};
  EXPECT_TRUE(near(preprocess(picture, port, {}), floats({3, 1, 2}, {0, 10 / 255., 0.2, 20 / 255., 1, 30 / 255.})));
  EXPECT_TRUE(near(preprocess(picture, port, options), floats({3, 1, 2}, {45, 0, 31, 0, -5, 0})));
  EXPECT_TRUE(near(preprocess(picture, port_of({3, 1, 2}, kUint8), options),
                   tensor_of(kUint8, {3, 1, 2}, {255, 30, 51, 20, 0, 10})));
  EXPECT_TRUE(fails_with("--mean has 2 values", [&] { preprocess(picture, port, {.mean = {1, 2}}); }));
  EXPECT_TRUE(fails_with("int32", [&] { preprocess(picture, port_of({3, 1, 2}, kInt32), {}); }));
}

TEST(Preprocess, Resizes) {
  EXPECT_TRUE(near(fitted(picture_of(2, 1, {0, 100}), {1, 1, 4}), floats({1, 1, 4}, {0, 25, 75, 100})));
  // Halving weighs four pixels 1:3:3:1, less those past the edge.
  const Picture stripe = picture_of(4, 1, {0, 70, 140, 0});
  EXPECT_TRUE(near(fitted(stripe, {1, 1, 2}), floats({1, 1, 2}, {50, 70})));
  const Picture wide = picture_of(4, 2, {1, 2, 3, 4, 5, 6, 7, 8});
  const Picture tall = picture_of(2, 4, {1, 2, 3, 4, 5, 6, 7, 8});
  EXPECT_TRUE(near(fitted(wide, {1, 2, 2}, Fit::kCrop), floats({1, 2, 2}, {2, 3, 6, 7})));
  EXPECT_TRUE(near(fitted(tall, {1, 2, 2}, Fit::kCrop), floats({1, 2, 2}, {3, 4, 5, 6})));
  EXPECT_TRUE(near(fitted(wide, {1, 4, 4}, Fit::kLetterbox),
                   floats({1, 4, 4}, {114, 114, 114, 114, 1, 2, 3, 4, 5, 6, 7, 8, 114, 114, 114, 114})));
  EXPECT_TRUE(near(fitted(tall, {1, 4, 4}, Fit::kLetterbox),
                   floats({1, 4, 4}, {114, 1, 2, 114, 114, 3, 4, 114, 114, 5, 6, 114, 114, 7, 8, 114})));
}

struct Made {
  test::Tensors tensors;
  std::vector<std::string> notes;
};

Made make_inputs(const std::vector<Port>& ports, const InputOptions& options) {
  Inputs inputs({.inputs = ports}, options);
  Made made{.notes = inputs.notes()};
  for (const auto& tensor : inputs.frame(0)) made.tensors.emplace_back(tensor->view());
  return made;
}

class MakeInputs : public ::testing::Test {
 protected:
  std::string save(const std::string& name, const Tensor& tensor) const {
    write_npy(folder_.path(name), tensor);
    return folder_.path(name);
  }
  Made convert(const Tensor& tensor, ElementType type) const {
    return make_inputs({port_of(tensor.shape(), type)}, {.files = {save("a.npy", tensor)}});
  }
  test::TemporaryFolder folder_;
};

TEST_F(MakeInputs, NamesAndPathsMayHoldAnything) {
  const std::string one = save("k=v, 1.npy", floats({1}, {1}));
  const std::string two = save("two.png", floats({1}, {2}));
  const std::vector<Port> ports{port_of({1}, kFloat32, "a"), port_of({1}, kFloat32, "a=b:0, c")};
  const Made inputs = make_inputs(ports, {.files = {"a=b:0, c=" + one, "a=" + two}});
  EXPECT_TRUE(near(inputs.tensors[0], floats({1}, {2})));
  EXPECT_TRUE(near(inputs.tensors[1], floats({1}, {1})));
  EXPECT_TRUE(near(make_inputs({ports[0]}, {.files = {one}}).tensors[0], floats({1}, {1})));
  EXPECT_TRUE(fails_with("no input named 'b'; its inputs are 'a', 'a=b:0, c'",
                         [&] { make_inputs(ports, {.files = {"b=" + two}}); }));
  EXPECT_TRUE(fails_with("NAME=", [&] { make_inputs(ports, {.files = {two}}); }));
  EXPECT_THROW(make_inputs(ports, {.files = {"a=" + one, "a=" + two}}), UsageError);
}

TEST_F(MakeInputs, ConvertsOnlyWhatIsSafe) {
  const Made narrowed = convert(tensor_of(kFloat64, {2}, {0.1, INFINITY}), kFloat32);
  EXPECT_TRUE(near(narrowed.tensors[0], floats({2}, {0.1, INFINITY})));
  EXPECT_EQ(narrowed.notes.size(), 1);
  EXPECT_TRUE(near(convert(test::ints({2}, {-128, 127}), kInt8).tensors[0], tensor_of(kInt8, {2}, {-128, 127})));
  EXPECT_TRUE(near(convert(tensor_of(kFloat16, {1}, {1.5}), kFloat32).tensors[0], floats({1}, {1.5})));
  EXPECT_TRUE(near(convert(floats({1}, {1.5}), kBfloat16).tensors[0], tensor_of(kBfloat16, {1}, {1.5})));
  EXPECT_TRUE(fails_with("1e+300 does not fit", [&] { convert(tensor_of(kFloat64, {1}, {1e300}), kFloat32); }));
  EXPECT_TRUE(fails_with("128 does not fit int8", [&] { convert(test::ints({1}, {128}), kInt8); }));
  EXPECT_TRUE(fails_with("-1 does not fit uint64", [&] { convert(test::ints({1}, {-1}), kUint64); }));
  EXPECT_TRUE(fails_with("18446744073709551615 does not", [&] { convert(tensor_of(kUint64, {1}, {1e30}), kInt64); }));
  EXPECT_TRUE(fails_with("holds int64, and the model takes float32", [&] { convert(test::ints({1}, {1}), kFloat32); }));
  EXPECT_TRUE(fails_with("holds float32, and the model takes int64", [&] { convert(floats({1}, {1}), kInt64); }));
  EXPECT_TRUE(fails_with("takes bool", [&] { convert(test::ints({1}, {1}), kBool); }));
}

TEST_F(MakeInputs, RandomValuesAreSeededAndInRange) {
  for (const ElementType type : {kFloat32, kFloat16, kBfloat16, kInt64, kBool}) {
    const std::vector<Port> ports{port_of({4096}, type, "a"), port_of({4096}, type, "b")};
    const Made inputs = make_inputs(ports, {});
    EXPECT_TRUE(near(inputs.tensors, make_inputs(ports, {}).tensors, 0));
    EXPECT_FALSE(near(inputs.tensors[0], inputs.tensors[1]));
    const std::vector<double> values = dfp::to_doubles(inputs.tensors[0].view());
    EXPECT_GE(*std::min_element(values.begin(), values.end()), 0);
    EXPECT_LT(*std::max_element(values.begin(), values.end()), dfp::is_float(type) ? 1 : 2);
    EXPECT_NEAR(std::accumulate(values.begin(), values.end(), 0.0) / 4096, 0.5, 0.05);
  }
}

TEST_F(MakeInputs, OpenDimensionsNeedASize) {
  const auto shape_for = [](const Port& port, const std::vector<std::string>& shapes) {
    InputOptions options;
    for (const std::string& shape : shapes) add_named_shape(options.shapes, shape);
    return make_inputs({port}, options).tensors[0].shape();
  };
  const Port open = port_of({kOpen, 3, kOpen});
  EXPECT_EQ(shape_for(port_of({kOpen, 3}), {}), (Ints{1, 3}));
  EXPECT_EQ(shape_for(open, {"x=2x3x5"}), (Ints{2, 3, 5}));
  EXPECT_EQ(shape_for(open, {"?,?,0"}), (Ints{1, 3, 0}));
  EXPECT_EQ(shape_for(Port{"x"}, {"x="}), Ints{});
  EXPECT_TRUE(fails_with("--input-shape", [&] { shape_for(open, {}); }));
  EXPECT_TRUE(fails_with("--input-shape", [&] { shape_for(Port{"x"}, {}); }));
  for (const char* wrong : {"1,4,5", "1,3", "1,3,5,7"}) {
    EXPECT_TRUE(fails_with("does not fit input 'x', which is float32[?,3,?]", [&] { shape_for(open, {wrong}); }));
  }
  EXPECT_THROW(shape_for(open, {"1,3,-5"}), UsageError);

  std::vector<Port> ports{port_of({kOpen, kOpen}, kInt64, "mask"), port_of({kOpen, kOpen}, kInt64, "ids")};
  for (Port& port : ports) port.shape = {{.name = "batch"}, {.name = "length"}};
  const std::string ids = "ids=" + save("ids.npy", test::random_tensor(kInt64, {2, 7}, 1));
  EXPECT_EQ(make_inputs(ports, {.files = {ids}}).tensors[0].shape(), (Ints{2, 7}));
  EXPECT_EQ(make_inputs(ports, {.shapes = {{"ids", {3, 4}}}}).tensors[0].shape(), (Ints{3, 4}));
  EXPECT_TRUE(
      fails_with("has shape [2,7]", [&] { make_inputs(ports, {.files = {ids}, .shapes = {{"ids", {2, 8}}}}); }));
  for (Port& port : ports) port.shape = {{.name = "?"}, {.name = "?"}};
  EXPECT_TRUE(fails_with("--input-shape", [&] { make_inputs(ports, {.files = {ids}}); }));
}

}  // namespace
}  // namespace mxflow::tools
