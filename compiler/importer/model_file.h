// Parsing an ONNX file, but for its large weights, which are read straight into their tensors when they are needed.
#pragma once

#include <functional>
#include <span>
#include <unordered_map>

#include "dfp-format/core/tensor_type.h"

namespace onnx {
class ModelProto;
class TensorProto;
}  // namespace onnx

namespace mxflow::importer {

// It may as well lie in memory.
class ModelFile {
 public:
  // Fills all of the bytes, or throws.
  using Read = std::function<void(uint64_t offset, std::span<std::byte>)>;

  ModelFile(uint64_t size, Read read) : size_(size), read_(std::move(read)) {}

  uint64_t size() const { return size_; }
  void read(uint64_t offset, std::span<std::byte> bytes) const { read_(offset, bytes); }

  // Into an empty model, from a file of less than 2 GiB. False if it is malformed. Throws if it has too many parts.
  bool parse(onnx::ModelProto& model);

  struct Extent {
    uint64_t offset;
    uint64_t size;
  };
  // Where the tensor's `raw_data` lies, if `parse` has left it out. Null otherwise.
  const Extent* raw_data_of(const onnx::TensorProto& tensor) const;

 private:
  uint64_t size_;
  Read read_;
  std::unordered_map<const onnx::TensorProto*, Extent> left_out_;
};

}  // namespace mxflow::importer
