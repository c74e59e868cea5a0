// The device image.
#include "dfp-format/accelerator/image.h"

#include <cstring>

#include "dfp-format/dfp/reader.h"
#include "dfp-format/dfp/writer.h"

namespace mxflow::mxa {
namespace {

constexpr std::string_view kMark = "MXFLOWIM";

}  // namespace

std::vector<std::byte> write_image(const dfp::Mapping& mapping) {
  std::vector<std::byte> image = dfp::write_bytes({.mapping = dfp::Mapping{mapping.chips, mapping.partitions}});
  image.insert(image.begin(), kImageHeaderBytes, std::byte{});
  const uint64_t size = image.size();
  std::memcpy(image.data(), kMark.data(), kMark.size());
  std::memcpy(&image[kMark.size()], &size, sizeof size);
  return image;
}

size_t image_size(const std::byte* image) {
  if (std::memcmp(image, kMark.data(), kMark.size()) != 0) invalid("it is not an mxflow device image");
  uint64_t size = 0;
  std::memcpy(&size, image + kMark.size(), sizeof size);
  return size;
}

dfp::Mapping read_image(std::span<const std::byte> image) {
  if (image.size() < kImageHeaderBytes || image_size(image.data()) != image.size()) invalid("the image is cut off");
  return dfp::read_partitions({image.begin() + kImageHeaderBytes, image.end()});
}

}  // namespace mxflow::mxa
