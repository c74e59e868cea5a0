// Refusing a model with too many parts.
#include "compiler/importer/message_limits.h"

#include <google/protobuf/io/coded_stream.h>
#include <onnx/onnx_pb.h>

#include "dfp-format/base/limits.h"

namespace mxflow::importer {
namespace {

namespace protobuf = google::protobuf;

// Messages and texts: enough for each node to have its names, a few attributes and a declared type.
constexpr int64_t kMostParts = 16 * dfp::kMaxNodes;
// What one takes once it is parsed, at about the most.
constexpr int64_t kPartBytes = 256;

class Scanner {
 public:
  explicit Scanner(protobuf::io::ZeroCopyInputStream& stream) : input_(&stream) {}

  // False where the bytes make no sense.
  bool scan(const protobuf::Descriptor& type) {
    if (&type == node_type_ && ++nodes_ > dfp::kMaxNodes)
      fail(ErrorKind::kResource, "the model has more than {} nodes", dfp::kMaxNodes);
    while (const uint32_t tag = input_.ReadTag()) {
      if (!scan_field(type, tag)) return false;
    }
    return true;
  }

 private:
  void count_part() {
    if (++parts_ > kMostParts) fail(ErrorKind::kResource, "the model has more than {} messages and texts", kMostParts);
    if (parts_ % 1024 == 0) dfp::LimitScope::require_room_for(parts_ * kPartBytes);
  }

  bool scan_field(const protobuf::Descriptor& type, uint32_t tag) {
    enum WireType { kVarint = 0, kEightBytes = 1, kDelimited = 2, kGroupStart = 3, kGroupEnd = 4, kFourBytes = 5 };
    const uint32_t wire_type = tag & 7;
    const protobuf::FieldDescriptor* field = type.FindFieldByNumber(static_cast<int>(tag >> 3));
    const bool is_number = wire_type == kVarint || wire_type == kEightBytes || wire_type == kFourBytes;
    if (!is_number || field == nullptr) count_part();
    uint64_t number = 0;
    if (wire_type == kVarint) return input_.ReadVarint64(&number);
    if (is_number) return input_.Skip(wire_type == kFourBytes ? 4 : 8);
    if (wire_type == kGroupStart || wire_type == kGroupEnd) return true;
    int size = 0;
    if (wire_type != kDelimited || !input_.ReadVarintSizeAsInt(&size)) return false;
    if (field == nullptr || field->message_type() == nullptr) return input_.Skip(size);
    const auto [limit, levels_left] = input_.IncrementRecursionDepthAndPushLimit(size);
    if (levels_left < 0) {
      unsupported("the model's subgraphs or types are nested too deep; the limit is {} subgraphs", kDeepest);
    }
    return scan(*field->message_type()) && input_.DecrementRecursionDepthAndPopLimit(limit);
  }

  protobuf::io::CodedInputStream input_;
  const protobuf::Descriptor* node_type_ = onnx::NodeProto::descriptor();
  int64_t nodes_ = 0;
  int64_t parts_ = 0;
};

}  // namespace

void check_message_limits(protobuf::io::ZeroCopyInputStream& model) {
  Scanner(model).scan(*onnx::ModelProto::descriptor());
}

}  // namespace mxflow::importer
