// Reading and writing NumPy's .npy files: a mark, a version, a Python dictionary as text, then the elements.
#include "tools/inputs/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "dfp-format/base/file_kind.h"
#include "dfp-format/core/tensor_type.h"
#include "tools/cli/words.h"

namespace mxflow::tools {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMark = "\x93NUMPY";
constexpr size_t kLargestHeader = size_t{1} << 20;

struct Header {
  std::optional<ElementType> type;
  bool big_endian = false;
  std::optional<bool> fortran_order;
  std::optional<dfp::Ints> shape;
};

// Parses such as "{'descr': '<f4', 'fortran_order': False, 'shape': (1, 3), }".
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    expect("{");
    while (!accept("}")) {
      parse_entry();
      if (accept(",")) continue;
      expect("}");
      break;
    }
    if (!header_.type || !header_.fortran_order || !header_.shape) damaged("'descr', 'fortran_order' and 'shape'");
    return header_;
  }

 private:
  [[noreturn]] static void damaged(std::string_view wanted) { invalid("the header is damaged: expected {}", wanted); }

  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool accept(std::string_view token) {
    take(rest_.find_first_not_of(" \t\r\n"));
    if (!rest_.starts_with(token)) return false;
    take(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) damaged(quote(token));
  }

  std::string_view parse_string() {
    const std::string_view mark = accept("\"") ? "\"" : "'";
    if (mark == "'") expect(mark);
    const std::string_view text = take(rest_.find(mark));
    expect(mark);
    return text;
  }

  void parse_entry() {
    const std::string_view key = parse_string();
    expect(":");
    if (key == "descr") {
      parse_type();
    } else if (key == "fortran_order") {
      header_.fortran_order = accept("True");
      if (!*header_.fortran_order) expect("False");
    } else if (key == "shape") {
      parse_shape();
    } else {
      damaged("'descr', 'fortran_order' or 'shape'");
    }
  }

  void parse_type() {
    if (accept("[")) unsupported("it holds a structured array, not plain numbers");
    const std::string_view descriptor = parse_string();
    header_.big_endian = descriptor.starts_with('>');
    const std::string_view code = descriptor.substr(descriptor.find_first_of("<>|=") == 0 ? 1 : 0);
    if (code.starts_with('O')) unsupported("it holds Python objects, not plain numbers");
    header_.type = dfp::element_type_coded(code);
    if (!header_.type) {
      unsupported("its element type {} is not bool, an integer or a float of up to 64 bits", quote(descriptor));
    }
  }

  void parse_shape() {
    expect("(");
    dfp::Ints& shape = header_.shape.emplace();
    while (!accept(")")) {
      const std::optional<int64_t> size = parse_integer(take(rest_.find_first_not_of("0123456789")));
      if (!size) damaged("a size");
      shape.push_back(*size);
      accept("L");  // Python 2 marked long integers.
      accept(",");
    }
  }

  std::string_view rest_;
  Header header_;
};

// A file's contents, with as much of InputFile's interface as reading needs.
struct FileInMemory {
  std::string_view bytes;

  uint64_t size() const { return bytes.size(); }
  std::string head(size_t count) const { return std::string(bytes.substr(0, count)); }
  void read(uint64_t offset, std::span<std::byte> target) const {
    std::ranges::copy(std::as_bytes(std::span(bytes)).subspan(offset, target.size()), target.begin());
  }
};

// Returns the dictionary's text, and sets `end` to where the elements start.
template <class File>
std::string read_header(const File& file, uint64_t& end) {
  const std::string head = file.head(dfp::kFileHeadSize);
  if (!is_npy(head)) {
    const std::string kind = dfp::identify_file(head);
    invalid("it is not a .npy file{}{}", kind.empty() ? "" : ": it is ", kind);
  }
  if (head.size() < 12) invalid("it is cut off inside its header");
  const int major = static_cast<unsigned char>(head[kMark.size()]);
  if (major < 1 || major > 3) unsupported("it is in .npy format {}, and only 1 to 3 are known", major);
  const size_t length_size = major == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, &head[kMark.size() + 2], length_size);
  const size_t start = kMark.size() + 2 + length_size;
  end = start + length;
  if (end > file.size()) invalid("it is cut off inside its header");
  if (length > kLargestHeader) invalid("the header is damaged: it claims {} bytes", length);
  return file.head(end).substr(start);
}

void swap_bytes(Tensor& tensor) {
  const size_t size = dfp::size_of(tensor.type());
  const std::span<std::byte> bytes = tensor.bytes();
  for (auto element = bytes.begin(); element != bytes.end(); element += size) std::reverse(element, element + size);
}

// In `source`, the first index moves fastest.
Tensor from_fortran_order(const Tensor& source) {
  const dfp::Ints& shape = source.shape();
  const auto size = static_cast<int64_t>(dfp::size_of(source.type()));
  Tensor result(source.type(), shape);
  const int64_t count = source.element_count();
  for (int64_t from = 0; from < count; ++from) {
    int64_t to = 0;
    int64_t rest = from;
    for (const int64_t extent : shape) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(&result.bytes()[to * size], &source.bytes()[from * size], size);
  }
  return result;
}

template <class File>
Tensor read_array(const File& file) {
  uint64_t start = 0;
  const std::string text = read_header(file, start);
  const Header header = HeaderParser(text).parse();
  const uint64_t needed = byte_size(*header.type, *header.shape);
  if (const uint64_t present = file.size() - start; present != needed) {
    invalid("it is {}: {}{} takes {} bytes, and it has {}", present < needed ? "cut off" : "too long",
            name_of(*header.type), dfp::to_string(*header.shape), needed, present);
  }
  Tensor tensor(*header.type, *header.shape);
  file.read(start, tensor.bytes());
  if (header.big_endian) swap_bytes(tensor);
  dfp::normalize_bools(tensor);
  if (*header.fortran_order) return from_fortran_order(tensor);
  return tensor;
}

}  // namespace

bool is_npy(std::string_view head) { return !head.empty() && kMark.starts_with(head.substr(0, kMark.size())); }

Tensor read_npy(const std::string& path) {
  const dfp::InputFile file(path);
  return with_context([&] { return quote(path); }, [&] { return read_array(file); });
}

Tensor parse_npy(std::string_view bytes) { return read_array(FileInMemory{bytes}); }

void write_npy(const std::string& path, const Tensor& tensor) {
  dfp::OutputFile file(path);
  write_npy(file, tensor);
  file.commit();
}

void write_npy(dfp::OutputFile& file, const Tensor& tensor) {
  const std::string_view code = dfp::numpy_code_of(tensor.type());
  if (code.empty()) unsupported(".npy cannot hold {}", name_of(tensor.type()));
  std::string shape;
  for (const int64_t size : tensor.shape()) shape += fmt::format("{}, ", size);
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                   dfp::size_of(tensor.type()) == 1 ? '|' : '<', code, shape);
  // The elements start at a multiple of 64 bytes.
  header.append(63 - (kMark.size() + 4 + header.size()) % 64, ' ').push_back('\n');
  const std::array<uint8_t, 4> version_and_length{1, 0, static_cast<uint8_t>(header.size()),
                                                  static_cast<uint8_t>(header.size() >> 8)};
  file.write(kMark);
  file.write(std::as_bytes(std::span(version_and_length)));
  file.write(header);
  file.write(tensor.bytes());
}

}  // namespace mxflow::tools
