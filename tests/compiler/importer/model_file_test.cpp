// Parsing without the large weights, against protobuf's own parsing.
#include "compiler/importer/model_file.h"

#include <gtest/gtest.h>
#include <onnx/onnx_pb.h>

#include <random>

namespace mxflow::importer {
namespace {

std::string delimited_field(int number, const std::string& contents) {
  std::string field(1, static_cast<char>(number << 3 | 2));
  size_t size = contents.size();
  for (; size > 127; size >>= 7) field += static_cast<char>(size | 128);
  return field + static_cast<char>(size) + contents;
}

// Returns how many weights were left out.
int compare_with_protobuf(const std::string& bytes) {
  ModelFile file(bytes.size(), [&](uint64_t offset, std::span<std::byte> part) {
    ASSERT_EQ(bytes.copy(reinterpret_cast<char*>(part.data()), part.size(), offset), part.size());
  });
  onnx::ModelProto expected;
  onnx::ModelProto model;
  const bool is_valid = expected.ParseFromString(bytes);
  EXPECT_EQ(file.parse(model), is_valid);
  if (!is_valid || !model.has_graph()) return 0;
  int left_out = 0;
  for (onnx::TensorProto& tensor : *model.mutable_graph()->mutable_initializer()) {
    if (const ModelFile::Extent* extent = file.raw_data_of(tensor)) {
      tensor.set_raw_data(bytes.substr(extent->offset, extent->size));
      ++left_out;
    }
  }
  EXPECT_TRUE(model.SerializeAsString() == expected.SerializeAsString());
  return left_out;
}

TEST(ModelFile, MeansWhatProtobufReads) {
  const auto raw = [](size_t size, char filler) { return delimited_field(9, std::string(size, filler)); };
  const auto initializer = [](const std::string& fields) { return delimited_field(5, fields); };
  const std::string name = delimited_field(8, "w");
  const std::string unknown_group = "\x7b\x08\x01\x7c";
  const std::string first = initializer(name + raw(40000, 'a') + "\x10\x01") + initializer(raw(10, 'b')) +
                            delimited_field(2, "graph") + initializer(raw(40000, 'c') + raw(10, 'd'));
  const std::string second =
      initializer(raw(10, 'e') + raw(40000, 'f') + raw(50000, 'g')) + unknown_group + initializer(raw(40000, 'h'));
  const std::string bytes =
      "\x08\x07" + delimited_field(7, first) + delimited_field(2, "maker") + delimited_field(7, second);
  EXPECT_EQ(compare_with_protobuf(bytes), 2);
  EXPECT_EQ(compare_with_protobuf(delimited_field(7, initializer(raw(4, 'a')) + initializer(raw(0, 'b')))), 1);

  std::mt19937 random(1);
  for (size_t offset = 0; offset < bytes.size() && !HasFailure(); ++offset) {
    // Within the weights, one byte is like another.
    if (offset > 1 && bytes[offset] == bytes[offset - 2]) continue;
    SCOPED_TRACE(offset);
    compare_with_protobuf(bytes.substr(0, offset));
    for (int trial = 0; trial < 4; ++trial) {
      std::string damaged = bytes;
      damaged[offset] = static_cast<char>(random());
      compare_with_protobuf(damaged);
    }
  }
}

}  // namespace
}  // namespace mxflow::importer
