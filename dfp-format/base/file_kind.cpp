// Telling what a file is from its first bytes.
#include "dfp-format/base/file_kind.h"

#include <algorithm>
#include <array>

namespace mxflow::dfp {
namespace {

using namespace std::string_view_literals;

struct Mark {
  size_t offset;
  std::string_view bytes;
  std::string_view kind;
};

constexpr std::string_view kLfsMark = "version https://git-lfs";

constexpr std::array kMarks{
    Mark{0, kLfsMark, "a Git LFS pointer in place of the real file; fetch that with 'git lfs pull'"},
    Mark{0, "\x89PNG", "a PNG picture"},
    Mark{0, "\xff\xd8\xff", "a JPEG picture"},
    Mark{0, "GIF8", "a GIF picture"},
    Mark{8, "WEBP", "a WebP picture"},
    Mark{4, "ftypavif", "an AVIF picture"},
    Mark{4, "ftypheic", "a HEIC picture"},
    Mark{0, "II*\0"sv, "a TIFF picture"},
    Mark{0, "MM\0*"sv, "a TIFF picture"},
    Mark{0, "II+\0"sv, "a TIFF picture"},
    Mark{0, "MM\0+"sv, "a TIFF picture"},
    Mark{8, "WAVE", "a WAV sound"},
    Mark{0, "\xff\xfe", "text in UTF-16; save it as UTF-8"},
    Mark{0, "\xfe\xff", "text in UTF-16; save it as UTF-8"},
    Mark{0, "\x93NUMPY", "a NumPy array"},
    Mark{0, "PK\x03\x04", "a ZIP archive, as PyTorch checkpoints, .keras and .npz files are"},
    Mark{0, "\x1f\x8b", "a gzip archive; unpack it first"},
    Mark{0, "\x89HDF", "an HDF5 file, as Keras .h5 models are"},
    Mark{4, "TFL3", "a TensorFlow Lite model"},
    Mark{4, "ORTM", "a model in ONNX Runtime's own .ort format"},
    Mark{0, "GGUF", "a GGUF model"},
    Mark{0, "\177ELF", "an executable"},
    Mark{7, "\0{\""sv, "a safetensors file, which holds weights but no graph"},
};

bool has_mark(std::string_view head, size_t offset, std::string_view bytes) {
  return head.size() >= offset && head.substr(offset).starts_with(bytes);
}

// An ONNX tensor opens with field 1 too, and goes on with numbers in fields 1 and 2, where a model has none.
bool looks_like_tensor(std::string_view head) {
  return head.size() >= 3 && head[0] == 0x08 && (head[2] == 0x08 || head[2] == 0x10);
}

}  // namespace

bool is_text(std::string_view head) {
  return std::all_of(head.begin(), head.end(),
                     [](unsigned char code) { return code >= 0x20 || code == '\n' || code == '\r' || code == '\t'; });
}

bool is_dfp(std::string_view head) { return has_mark(head, 8, "MXDF"); }

// It opens with its version, in 64 bits.
bool is_vendor_dfp(std::string_view head) {
  return head.starts_with("\x05\0\0\0\0\0\0\0"sv) || head.starts_with("\x06\0\0\0\0\0\0\0"sv);
}

bool is_lfs_pointer(std::string_view head) { return head.starts_with(kLfsMark); }

// An ONNX model opens with field 1, its IR version, which is a small number.
bool looks_like_onnx(std::string_view head) {
  return head.size() >= 2 && head[0] == 0x08 && head[1] > 0 && head[1] < 0x20 && !looks_like_tensor(head);
}

std::string identify_file(std::string_view head) {
  if (head.empty()) return "empty";
  if (is_dfp(head)) return "a compiled DFP, which mxrun runs";
  if (is_vendor_dfp(head)) return "a DFP from MemryX's own compiler";
  for (const Mark& mark : kMarks) {
    if (has_mark(head, mark.offset, mark.bytes)) return std::string(mark.kind);
  }
  if (looks_like_onnx(head)) return "an ONNX model, which mxcc compiles";
  if (looks_like_tensor(head)) return "an ONNX tensor; onnx.numpy_helper.to_array turns it into a NumPy array";
  if (!is_text(head)) return "";
  const size_t first = head.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  if (first != std::string_view::npos && head[first] == '<') return "a web page, which suggests a failed download";
  return std::string(kTextFile);
}

}  // namespace mxflow::dfp
