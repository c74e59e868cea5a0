// Converting ONNX's tensor messages.
#include "compiler/importer/tensor_proto.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <bit>

#include "compiler/importer/data_type.h"
#include "compiler/importer/narrow_types.h"
#include "dfp-format/core/tensor_type.h"

namespace mxflow::importer {
namespace {

using dfp::Ints;
using dfp::TensorType;

static_assert(std::endian::native == std::endian::little, "ONNX stores elements little-endian");

// A few bytes of sparse tensor can ask for any amount of memory. This is the most that a dense one could hold.
constexpr size_t kLargestSparseBytes = size_t{2} << 30;

TensorType checked_type(ElementType element, const google::protobuf::RepeatedField<int64_t>& dims) {
  TensorType type = TensorType::of(element, Ints(dims.begin(), dims.end()));
  dfp::check_type(type);
  return type;
}

Tensor from_raw_data(const TensorType& type, uint64_t size, const std::function<void(std::span<std::byte>)>& read) {
  if (size != type.byte_size()) invalid("{} takes {} bytes, but there are {}", to_string(type), type.byte_size(), size);
  Tensor tensor(type.element, type.sizes());
  read(tensor.bytes());
  dfp::normalize_bools(tensor);
  return tensor;
}

// An element that is narrower than its field's entries, be it an integer or a 16-bit float, is their low bytes.
template <class Entry>
Tensor from_field(const TensorType& type, const google::protobuf::RepeatedField<Entry>& field) {
  if (field.size() != type.element_count()) {
    invalid("{} takes {} elements, but there are {}", to_string(type), type.element_count(), field.size());
  }
  const size_t width = dfp::size_of(type.element);
  if (width == sizeof(Entry)) return Tensor(TensorView{type.element, type.sizes(), field.data()});
  Tensor tensor(type.element, type.sizes());
  std::byte* target = tensor.bytes().data();
  for (const Entry entry : field) {
    const Entry element = type.element == ElementType::kBool ? Entry(entry != 0) : entry;
    target = std::copy_n(reinterpret_cast<const std::byte*>(&element), width, target);
  }
  return tensor;
}

// Where each of `count` values goes in a dense tensor. ONNX gives either these positions or their coordinates.
Ints sparse_positions(const Tensor& indices, int64_t count, const Ints& shape) {
  const bool flat = indices.shape() == Ints{count};
  if (indices.type() != ElementType::kInt64 || (!flat && indices.shape() != Ints{count, std::ssize(shape)})) {
    invalid("sparse indices {} do not fit {} values in a shape of {}", to_string(TensorType::of(indices)), count,
            dfp::to_string(shape));
  }
  const Ints sizes = flat ? Ints{dfp::element_count(shape)} : shape;
  const int64_t* index = indices.elements<int64_t>().data();
  Ints positions(count, 0);
  for (int64_t& position : positions) {
    for (const int64_t size : sizes) {
      if (*index < 0 || *index >= size) invalid("sparse index {} is out of range for a size of {}", *index, size);
      position = position * size + *index++;
    }
  }
  if (std::adjacent_find(positions.begin(), positions.end(), std::greater_equal()) != positions.end()) {
    invalid("sparse indices must rise, without repeats");
  }
  return positions;
}

Tensor read_elements(const onnx::TensorProto& proto, const TensorType& type, ExternalData& external) {
  if (proto.has_segment()) unsupported("a tensor stored in segments is not supported");
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    std::map<std::string, std::string> entries;
    for (const auto& entry : proto.external_data()) entries[entry.key()] = entry.value();
    return external.read(type, entries);
  }
  if (const ModelFile::Extent* extent = external.model_file ? external.model_file->raw_data_of(proto) : nullptr) {
    return from_raw_data(type, extent->size, [&](auto bytes) { external.model_file->read(extent->offset, bytes); });
  }
  if (const std::span raw = std::as_bytes(std::span(proto.raw_data())); !raw.empty()) {
    return from_raw_data(type, raw.size(), [&](auto bytes) { std::ranges::copy(raw, bytes.begin()); });
  }
  switch (type.element) {
    case ElementType::kFloat32:
      return from_field(type, proto.float_data());
    case ElementType::kFloat64:
      return from_field(type, proto.double_data());
    case ElementType::kInt64:
      return from_field(type, proto.int64_data());
    case ElementType::kUint32:
    case ElementType::kUint64:
      return from_field(type, proto.uint64_data());
    default:
      return from_field(type, proto.int32_data());
  }
}

}  // namespace

Tensor read_tensor(const onnx::TensorProto& proto, ExternalData& external) {
  return read_elements(proto, checked_type(element_type(proto.data_type()), proto.dims()), external);
}

Tensor read_narrow_tensor(const onnx::TensorProto& proto, ExternalData& external) {
  const NarrowType narrow = *narrow_type(proto.data_type());
  const TensorType type = checked_type(narrow.holder, proto.dims());
  const int64_t bytes = narrow.stored_bytes(type.element_count());
  return narrow.decode(read_elements(proto, TensorType::of(ElementType::kUint8, Ints{bytes}), external), type.sizes());
}

Tensor read_tensor(const onnx::SparseTensorProto& proto, ExternalData& external) {
  const Tensor values = read_tensor(proto.values(), external);
  const TensorType type = checked_type(values.type(), proto.dims());
  if (type.byte_size() > kLargestSparseBytes) {
    unsupported("sparse tensors are made dense, and {} would take over 2 GiB", to_string(type));
  }
  const int64_t count = values.element_count();
  const Ints positions =
      count > 0 ? sparse_positions(read_tensor(proto.indices(), external), count, type.sizes()) : Ints();

  Tensor dense(type.element, type.sizes());
  std::fill(dense.bytes().begin(), dense.bytes().end(), std::byte{0});
  const size_t width = dfp::size_of(type.element);
  for (int64_t index = 0; index < count; ++index) {
    std::copy_n(&values.bytes()[index * width], width, &dense.bytes()[positions[index] * width]);
  }
  return dense;
}

}  // namespace mxflow::importer
