// Reference kernels of the operators on a picture's file. Leptonica decodes it, and is loaded when it is first needed.

#include "dfp-format/base/limits.h"
#include "dfp-format/platform/libraries.h"
#include "runtime/devices/reference/families.h"

namespace mxflow::runtime::reference {
namespace {

struct Pix;

struct Leptonica {
  int (*read_header)(const uint8_t* file, size_t size, int* format, int* width, int* height, int* bits, int* samples,
                     int* has_palette);
  Pix* (*read)(const uint8_t* file, size_t size);
  Pix* (*to_words)(Pix*);  // One for each pixel, with red in its highest byte.
  int (*measure)(const Pix*, int* width, int* height, int* depth);
  uint32_t* (*words)(Pix*);
  void (*destroy)(Pix**);
};

Leptonica load_leptonica() {
  // It was renamed in its version 1.83.
  void* library = platform::load_library(platform::library_file("leptonica", 6));
  if (library == nullptr) library = platform::load_library(platform::library_file("lept", 5));
  if (library == nullptr) {
    unsupported("decoding a picture needs the Leptonica library; install liblept5, libleptonica6 or leptonica");
  }
  const auto find = [&]<class Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(platform::find_symbol(library, name));
    if (function == nullptr) unsupported("the Leptonica library lacks {}", name);
  };
  Leptonica all{};
  find(all.read_header, "pixReadHeaderMem");
  find(all.read, "pixReadMem");
  find(all.to_words, "pixConvertTo32");
  find(all.measure, "pixGetDimensions");
  find(all.words, "pixGetData");
  find(all.destroy, "pixDestroy");
  int (*set_severity)(int) = nullptr;
  find(set_severity, "setMsgSeverity");
  constexpr int kPrintsNothing = 6;
  set_severity(kPrintsNothing);
  return all;
}

const Leptonica& leptonica() {
  static const Leptonica loaded = load_leptonica();
  return loaded;
}

struct DestroyPix {
  void operator()(Pix* pix) const { leptonica().destroy(&pix); }
};

[[noreturn]] void refuse_picture() {
  invalid("the bytes are not a whole JPEG, PNG, BMP, TIFF, WebP, JPEG 2000 or PNM file of a kind that Leptonica reads");
}

// The height and the width.
std::array<int64_t, 2> sizes_in_header(const uint8_t* file, size_t size) {
  constexpr size_t kShortestFile = 12;  // Leptonica reads so many to tell the format.
  int width = 0;
  int height = 0;
  int format = 0;
  int samples = 0;
  if (size < kShortestFile ||
      leptonica().read_header(file, size, &format, &width, &height, nullptr, &samples, nullptr) != 0 || width <= 0 ||
      height <= 0) {
    refuse_picture();
  }
  // Leptonica gets their colours wrong.
  constexpr int kBmp = 1;
  constexpr int kJpeg2000 = 14;
  constexpr size_t kBitsInBmp = 28;
  if ((format == kBmp && size > kBitsInBmp && file[kBitsInBmp] == 32) || (format == kJpeg2000 && samples == 4)) {
    unsupported("a BMP or JPEG 2000 picture with four channels is not supported");
  }
  return {height, width};
}

Kernel measure_picture(const Call& call) {
  return {[size = call.input(0).byte_size()](const Buffers& buffers) {
    std::ranges::copy(sizes_in_header(buffers.input<uint8_t>(0), size), buffers.output<int64_t>());
  }};
}

Kernel decode_picture(const Call& call) {
  const std::array sizes{call.output().dim(0).number(), call.output().dim(1).number()};
  return {[sizes, size = call.input(0).byte_size()](const Buffers& buffers) {
    const auto* file = buffers.input<uint8_t>(0);
    if (sizes_in_header(file, size) != sizes) invalid("the picture does not have the sizes that were given");
    const int64_t pixels = sizes[0] * sizes[1];
    const dfp::Charge copies(2 * pixels * sizeof(uint32_t));
    const std::unique_ptr<Pix, DestroyPix> stored(leptonica().read(file, size));
    const std::unique_ptr<Pix, DestroyPix> wide(stored ? leptonica().to_words(stored.get()) : nullptr);
    int width = 0;
    int height = 0;
    if (wide) leptonica().measure(wide.get(), &width, &height, nullptr);
    if (height != sizes[0] || width != sizes[1]) refuse_picture();
    auto* bytes = buffers.output<uint8_t>();
    for (const uint32_t word : std::span(leptonica().words(wide.get()), pixels)) {
      for (const int shift : {24, 16, 8}) *bytes++ = word >> shift;
    }
  }};
}

}  // namespace

std::vector<KernelEntry> picture_kernels() {
  return {{"measure_picture", measure_picture}, {"decode_picture", decode_picture}};
}

}  // namespace mxflow::runtime::reference
