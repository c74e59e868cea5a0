// Parsing an ONNX file, but for its large weights. Protobuf would copy each into a string of its own.
#include "compiler/importer/model_file.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <onnx/onnx_pb.h>

#include "compiler/importer/message_limits.h"

namespace mxflow::importer {
namespace {

namespace io = google::protobuf::io;
using Extent = ModelFile::Extent;

// Small enough to stay in cache between the read and protobuf's copy.
constexpr uint64_t kParsedBlock = 256 << 10;
// For a reader that skips most.
constexpr uint64_t kScannedBlock = 4 << 10;

// It shrinks with the file, so that the small models of tests and fuzzers take the same way as large ones.
uint64_t least_left_out(const ModelFile& file) { return std::clamp<uint64_t>(file.size() / 64, 1, 32 << 10); }

// Feeds protobuf a block at a time, so that the file is never in memory beside its parsed form.
class FileBlocks : public io::CopyingInputStream {
 public:
  FileBlocks(const ModelFile& file, Extent part, uint64_t block)
      : file_(file), rest_(part), stream_(this, static_cast<int>(std::clamp<uint64_t>(part.size, 1, block))) {}

  io::ZeroCopyInputStream& stream() { return stream_; }

  int Read(void* buffer, int size) override {
    const uint64_t offset = rest_.offset;
    const int count = Skip(size);
    file_.read(offset, {static_cast<std::byte*>(buffer), static_cast<size_t>(count)});
    return count;
  }

  int Skip(int count) override {
    const uint64_t skipped = std::min<uint64_t>(count, rest_.size);
    rest_ = {rest_.offset + skipped, rest_.size - skipped};
    return static_cast<int>(skipped);
  }

 private:
  const ModelFile& file_;
  Extent rest_;
  io::CopyingInputStreamAdaptor stream_;
};

bool merge(const ModelFile& file, Extent part, google::protobuf::MessageLite& message) {
  FileBlocks blocks(file, part, kParsedBlock);
  io::CodedInputStream input(&blocks.stream());
  return message.MergeFromCodedStream(&input) && input.ConsumedEntireMessage();
}

// Parses `part` into the message, except that `take` gets the contents of each large field with that number. A message
// means the same as its pieces, merged in order.
bool merge_except(const ModelFile& file, Extent part, google::protobuf::MessageLite& message, uint32_t number,
                  const std::function<bool(Extent)>& take) {
  enum WireType { kVarint = 0, kDelimited = 2 };
  FileBlocks blocks(file, part, kScannedBlock);
  io::CodedInputStream input(&blocks.stream());
  uint64_t merged = 0;
  // ONNX's own fields have these two types. At anything else, protobuf gets the rest.
  while (true) {
    const uint64_t start = input.CurrentPosition();
    const uint32_t tag = input.ReadTag();
    uint64_t value = 0;
    if (tag == 0 || ((tag & 7) != kVarint && (tag & 7) != kDelimited) || !input.ReadVarint64(&value)) break;
    if ((tag & 7) == kVarint) continue;
    const uint64_t contents = input.CurrentPosition();
    if (value > part.size - contents || !input.Skip(static_cast<int>(value))) break;
    if (tag >> 3 != number || value < least_left_out(file)) continue;
    if (!merge(file, {part.offset + merged, start - merged}, message) || !take({part.offset + contents, value})) {
      return false;
    }
    merged = contents + value;
  }
  return merge(file, {part.offset + merged, part.size - merged}, message);
}

}  // namespace

bool ModelFile::parse(onnx::ModelProto& model) {
  const Extent whole{0, size_};
  check_message_limits(FileBlocks(*this, whole, kScannedBlock).stream());
  const auto take_initializer = [&](Extent initializer) {
    onnx::TensorProto& tensor = *model.mutable_graph()->add_initializer();
    return merge_except(*this, initializer, tensor, onnx::TensorProto::kRawDataFieldNumber, [&](Extent raw_data) {
      tensor.clear_raw_data();
      left_out_[&tensor] = raw_data;
      return true;
    });
  };
  return merge_except(*this, whole, model, onnx::ModelProto::kGraphFieldNumber, [&](Extent graph) {
    return merge_except(*this, graph, *model.mutable_graph(), onnx::GraphProto::kInitializerFieldNumber,
                        take_initializer);
  });
}

const Extent* ModelFile::raw_data_of(const onnx::TensorProto& tensor) const {
  const auto found = left_out_.find(&tensor);
  // Of a field that is repeated, the last counts.
  return found != left_out_.end() && !tensor.has_raw_data() ? &found->second : nullptr;
}

}  // namespace mxflow::importer
