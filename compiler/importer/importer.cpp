// Parsing an ONNX file, and checking that it is a whole model.
#include "compiler/importer/importer.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <onnx/onnx_pb.h>

#include <filesystem>
#include <limits>

#include "compiler/importer/census.h"
#include "compiler/importer/half_precision.h"
#include "compiler/importer/message_limits.h"
#include "compiler/importer/ports.h"
#include "dfp-format/base/file.h"
#include "dfp-format/base/file_kind.h"

namespace mxflow::importer {
namespace {

namespace io = google::protobuf::io;

constexpr uint64_t kLargestMessage = std::numeric_limits<int>::max();
// Small enough to stay in cache between the read and protobuf's copy.
constexpr int kReadBlock = 256 << 10;

// Feeds protobuf a block at a time, so that the file is never in memory beside its parsed form.
class FileBlocks : public io::CopyingInputStream {
 public:
  explicit FileBlocks(const dfp::InputFile& file) : file_(&file) {}

  int Read(void* buffer, int size) override {
    const size_t count = std::min<uint64_t>(size, file_->size() - offset_);
    file_->read(offset_, {static_cast<std::byte*>(buffer), count});
    offset_ += count;
    return static_cast<int>(count);
  }

  int Skip(int count) override {
    const auto skipped = static_cast<int>(std::min<uint64_t>(count, file_->size() - offset_));
    offset_ += skipped;
    return skipped;
  }

 private:
  const dfp::InputFile* file_;
  uint64_t offset_ = 0;
};

// Protobuf has neither a mark nor an end, so other files may parse by luck, and so may a model cut between fields.
// Each call of `open` gives a stream from the start.
onnx::ModelProto parse_model(const std::function<std::unique_ptr<io::ZeroCopyInputStream>()>& open,
                             std::string_view head, uint64_t size) {
  if (size <= kLargestMessage) check_message_limits(*open());
  onnx::ModelProto model;
  const bool parsed = size <= kLargestMessage && model.ParseFromZeroCopyStream(open().get());
  if (parsed && model.has_graph() && !model.opset_import().empty()) return model;

  if (!dfp::looks_like_onnx(head)) {
    const std::string kind = dfp::identify_file(head);
    if (!kind.empty()) invalid("not an ONNX model: the file is {}", kind);
    if (!parsed || !model.has_graph()) invalid("not an ONNX model: the file is of an unknown kind, or damaged");
  }
  if (size > kLargestMessage) invalid("the file is larger than the 2 GiB that an ONNX file can hold");
  if (!parsed) invalid("the model is cut off or damaged: its {} bytes are not valid ONNX", size);
  if (!model.has_graph()) invalid("there is no graph: the file is cut off, or is not an ONNX model");
  invalid("the model imports no opset: the file is cut off, or is from before ONNX had opsets");
}

Metadata metadata_of(const onnx::ModelProto& model) {
  Metadata metadata{model.producer_name(), model.domain(),       model.model_version(),
                    model.doc_string(),    model.graph().name(), model.graph().doc_string()};
  for (const auto& property : model.metadata_props()) metadata.properties[property.key()] = property.value();
  return metadata;
}

Imported import_model(onnx::ModelProto model, std::string name, const CompileOptions& options,
                      ExternalData external = {}) {
  ModelReader reader(model, std::move(external));
  auto graph = std::make_unique<ir::Graph>();
  graph->name = std::move(name);
  graph->metadata = metadata_of(model);
  graph->declared_outputs = read_between_ports(reader, options, *graph);
  widen_halves(*graph);
  return {std::move(graph), count_nodes(model.graph()), reader.external().files()};
}

}  // namespace

Imported import_file(const std::string& path, const CompileOptions& options) {
  const dfp::InputFile file(path);
  const std::string head = file.head(dfp::kFileHeadSize);
  std::optional<FileBlocks> blocks;
  const auto open = [&] { return std::make_unique<io::CopyingInputStreamAdaptor>(&blocks.emplace(file), kReadBlock); };
  return with_context([&] { return printable(path); },
                      [&] {
                        return import_model(parse_model(open, head, file.size()), std::filesystem::path(path).stem(),
                                            options, ExternalData(path));
                      });
}

Imported import_bytes(std::string_view bytes, std::string name, const CompileOptions& options) {
  const std::string_view head = bytes.substr(0, dfp::kFileHeadSize);
  const auto open = [&] {
    return std::make_unique<io::ArrayInputStream>(bytes.data(), static_cast<int>(bytes.size()));
  };
  return with_context([&] { return printable(name); },
                      [&] { return import_model(parse_model(open, head, bytes.size()), name, options); });
}

}  // namespace mxflow::importer
