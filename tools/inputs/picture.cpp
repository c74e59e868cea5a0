// Decoding PNG, JPEG and BMP files, with stb_image.
#include "tools/inputs/picture.h"

#include <stb_image.h>

#include <algorithm>
#include <climits>
#include <memory>

#include "dfp-format/base/fail.h"
#include "dfp-format/base/file.h"

namespace mxflow::tools {
namespace {

using namespace std::string_view_literals;

// stb_image counts bytes in an int, and a pixel takes up to eight.
constexpr int64_t kMostPixels = int64_t{1} << 27;

bool is_jpeg(std::string_view head) { return head.starts_with("\xff\xd8\xff"); }
bool is_bmp(std::string_view head) { return head.starts_with("BM") && head.size() >= 18 && head[17] == '\0'; }

// Reads the unsigned numbers in a file's headers. One that lies past the end reads as 0.
struct Fields {
  std::string_view bytes;
  bool big_endian;

  size_t at(size_t offset, size_t size) const {
    if (offset + size > bytes.size()) return 0;
    size_t value = 0;
    for (size_t i = 0; i < size; ++i) {
      value = value << 8 | static_cast<unsigned char>(bytes[offset + (big_endian ? i : size - 1 - i)]);
    }
    return value;
  }
};

// The TIFF structure in a JPEG's EXIF segment, or nothing.
std::string_view exif_of_jpeg(std::string_view jpeg) {
  constexpr size_t kFill = 0xff;
  constexpr size_t kApplication1 = 0xe1;
  constexpr size_t kStartOfScan = 0xda;
  constexpr std::string_view kMark = "Exif\0\0"sv;
  const Fields fields{jpeg, true};
  for (size_t offset = 2; offset + 4 <= jpeg.size() && fields.at(offset, 1) == kFill;) {
    const size_t marker = fields.at(offset + 1, 1);
    if (marker == kStartOfScan) break;
    const size_t length = std::max<size_t>(fields.at(offset + 2, 2), 2);
    const std::string_view body = jpeg.substr(offset + 4, length - 2);
    if (marker == kApplication1 && body.starts_with(kMark)) return body.substr(kMark.size());
    offset += marker == kFill ? 1 : 2 + length;
  }
  return {};
}

// A chunk is its length, its type, its contents and a checksum.
std::string_view exif_of_png(std::string_view png) {
  const Fields fields{png, true};
  for (size_t offset = 8; offset + 8 <= png.size(); offset += 12 + fields.at(offset, 4)) {
    if (png.substr(offset + 4, 4) == "eXIf") return png.substr(offset + 8, fields.at(offset, 4));
  }
  return {};
}

// From 1 to 8, where 1 is upright.
size_t orientation_of(std::string_view file) {
  constexpr size_t kOrientationTag = 0x0112;
  constexpr size_t kEntrySize = 12;
  const std::string_view exif = is_jpeg(file) ? exif_of_jpeg(file) : is_bmp(file) ? "" : exif_of_png(file);
  const Fields fields{exif, exif.starts_with("MM")};
  const size_t directory = fields.at(4, 4);
  for (size_t index = 0; index < fields.at(directory, 2); ++index) {
    const size_t entry = directory + 2 + index * kEntrySize;
    if (fields.at(entry, 2) != kOrientationTag) continue;
    const size_t value = fields.at(entry + 8, 2);
    return value >= 1 && value <= 8 ? value : 1;
  }
  return 1;
}

// Only a BMP with masks has an alpha. In others, a pixel's fourth byte is unused, and screenshots leave anything there.
bool can_have_alpha(std::string_view file) {
  constexpr size_t kBitFields = 3;
  return !is_bmp(file) || Fields{file, false}.at(30, 4) == kBitFields;
}

uint16_t over_white(uint32_t sample, uint32_t alpha) {
  return (sample * alpha + UINT16_MAX / 2) / UINT16_MAX + (UINT16_MAX - alpha);
}

// Each pixel of `samples`, which were decoded from `file`, has an alpha after its channels.
Picture as_shown(const uint16_t* samples, int64_t width, int64_t height, int64_t channels, std::string_view file) {
  const size_t orientation = orientation_of(file);
  const bool has_alpha = can_have_alpha(file);
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Picture picture{transposed ? height : width, transposed ? width : height, channels};
  picture.samples.resize(width * height * channels);
  uint16_t* next = picture.samples.data();
  for (int64_t y = 0; y < picture.height; ++y) {
    for (int64_t x = 0; x < picture.width; ++x) {
      int64_t column = transposed ? y : x;
      int64_t row = transposed ? x : y;
      if (from_right) column = width - 1 - column;
      if (from_bottom) row = height - 1 - row;
      const uint16_t* pixel = samples + (row * width + column) * (channels + 1);
      const uint16_t alpha = has_alpha ? pixel[channels] : UINT16_MAX;
      next = std::transform(pixel, pixel + channels, next, [&](uint16_t sample) { return over_white(sample, alpha); });
      picture.is_transparent |= alpha != UINT16_MAX;
    }
  }
  return picture;
}

[[noreturn]] void undecodable(const std::string& path) {
  const char* reason = stbi_failure_reason();
  invalid("the picture {} is damaged or cut off, or of a variant that cannot be decoded ({})", quote(path),
          printable(reason != nullptr && *reason != '\0' ? reason : "unexpected end"));
}

}  // namespace

bool is_picture(std::string_view head) { return head.starts_with("\x89PNG") || is_jpeg(head) || is_bmp(head); }

Picture read_picture(const std::string& path) {
  const dfp::InputFile file(path);
  if (file.size() > INT_MAX) unsupported("the picture {} is larger than 2 GiB", quote(path));
  const std::string contents = file.read_all();
  // stb_image would fill the missing rows of a BMP with black.
  if (is_bmp(contents) && Fields{contents, false}.at(2, 4) > contents.size()) {
    invalid("the picture {} is cut off", quote(path));
  }
  const auto* bytes = reinterpret_cast<const stbi_uc*>(contents.data());
  const auto size = static_cast<int>(contents.size());
  int width = 0;
  int height = 0;
  int stored_channels = 0;
  if (stbi_info_from_memory(bytes, size, &width, &height, &stored_channels) == 0) undecodable(path);
  // A BMP that is stored from the top row down has a negative height here.
  if (std::abs(int64_t{width} * height) > kMostPixels) {
    unsupported("the picture {} has {}x{} pixels, and the limit is {} in all", quote(path), width, height, kMostPixels);
  }
  const int channels = stored_channels <= 2 ? 1 : 3;
  const std::unique_ptr<stbi_us, void (*)(void*)> samples(
      stbi_load_16_from_memory(bytes, size, &width, &height, &stored_channels, channels + 1), stbi_image_free);
  if (!samples) undecodable(path);
  if (width <= 0 || height <= 0) invalid("the picture {} has no pixels", quote(path));
  return as_shown(samples.get(), width, height, channels, contents);
}

}  // namespace mxflow::tools
