// Moving floats into and out of tensors.
#include "bindings/memryx/wire.h"

#include <algorithm>

#include "dfp-format/core/elements.h"
#include "memx/accl/utils/featureMap.h"

namespace mxflow::memryx {
namespace {

template <class Body>
void with_elements(const Wire& wire, Tensor& tensor, const Body& body) {
  switch (tensor.type()) {
    case ElementType::kFloat32:
      return body(tensor.elements<float>());
    case ElementType::kFloat64:
      return body(tensor.elements<double>());
    case ElementType::kUint8:
      return body(tensor.elements<uint8_t>());
    case ElementType::kInt8:
      return body(tensor.elements<int8_t>());
    case ElementType::kInt32:
      return body(tensor.elements<int32_t>());
    case ElementType::kInt64:
      return body(tensor.elements<int64_t>());
    case ElementType::kBool:
      return body(tensor.elements<bool>());
    default:
      refuse("'", wire.name, "' is ", name_of(tensor.type()), ", which a FeatureMap does not carry");
  }
}

// Calls `move` with each element's place in the tensor, and in the caller's data.
template <class Move>
void for_each_place(const Wire& wire, bool channel_first, size_t count, const Move& move) {
  size_t rows = 1;
  if (wire.is_feature_map && channel_first != wire.has_channels_first) {
    rows = wire.has_channels_first ? wire.shape[1] : count / wire.shape.back();
  }
  const size_t columns = count / rows;
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column) move(row * columns + column, column * rows + row);
  }
}

}  // namespace

bool has_channels_first(const ModelInfo& model) {
  if (!model.spatial_axes.empty()) return std::ranges::count(model.spatial_axes, 1, &SpatialAxis::input_axis) == 0;
  const auto is_picture = [](const Port& port) { return port.shape && port.shape->size() > 3; };
  return (std::ranges::any_of(model.inputs, is_picture) || std::ranges::any_of(model.outputs, is_picture)) &&
         model.metadata.producer.find("tf2onnx") == std::string::npos;
}

bool gives_channels_first(const ModelInfo& model) {
  std::vector<SpatialAxis> axes = model.spatial_axes;
  std::erase_if(axes, [](const SpatialAxis& axis) { return !axis.field_of_view; });
  return axes.empty() ? has_channels_first(model) : std::ranges::count(axes, 1, &SpatialAxis::output_axis) == 0;
}

Wire::Wire(const Port& port, bool channels_first, bool use_model_shape, bool is_a_chips)
    : name(port.name),
      type(port.type),
      has_channels_first(channels_first),
      gives_channels_first(channels_first && use_model_shape) {
  const std::vector<Dimension> dimensions = port.shape.value_or(std::vector<Dimension>(1));
  for (const Dimension& dimension : dimensions) {
    shape.push_back(dimension.size.value_or(shape.empty() && dimensions.size() > 1 ? 1 : 0));
    size *= shape.back();
  }
  is_feature_map = is_a_chips && size > 0 && shape.size() >= 2 && shape.size() <= 5 && shape[0] == 1;
}

std::vector<int64_t> Wire::reported_shape() const {
  if (!is_feature_map) return shape;
  std::vector<int64_t> sizes(shape.begin() + (has_channels_first ? 2 : 1), shape.end() - (has_channels_first ? 0 : 1));
  if (sizes.size() == 1) sizes.insert(sizes.begin(), 1);
  sizes.resize(3, 1);
  sizes.push_back(has_channels_first ? shape[1] : shape.back());
  return sizes;
}

MX::Utils::MX_status FeatureMap::set_data(const float* data) const {
  return set_data(data, wire_->gives_channels_first);
}

MX::Utils::MX_status FeatureMap::set_data(const float* data, bool channel_first) const {
  if (data == nullptr) refuse("the data for '", wire_->name, "' is null");
  with_elements(*wire_, *tensor_, [&]<class Element>(std::span<Element> elements) {
    for_each_place(*wire_, channel_first, elements.size(), [&](size_t inner, size_t outer) {
      elements[inner] = dfp::convert_element<Element>(double{data[outer]});
    });
  });
  return MX::Utils::MX_STATUS_OK;
}

MX::Utils::MX_status FeatureMap::get_data(float* data) const { return get_data(data, wire_->gives_channels_first); }

MX::Utils::MX_status FeatureMap::get_data(float* data, bool channel_first) const {
  if (data == nullptr) refuse("the buffer for '", wire_->name, "' is null");
  const size_t count = tensor_->element_count();
  if (count > wire_->size || (wire_->is_feature_map && count != wire_->size)) {
    refuse("'", wire_->name, "' has ", std::to_string(count), " values, and its buffer is for ",
           std::to_string(wire_->size), "; give connect_post_model the most that each output can have");
  }
  with_elements(*wire_, *tensor_, [&](auto elements) {
    for_each_place(*wire_, channel_first, count,
                   [&](size_t inner, size_t outer) { data[outer] = static_cast<float>(elements[inner]); });
  });
  std::fill(data + count, data + wire_->size, 0.0F);
  return MX::Utils::MX_STATUS_OK;
}

std::vector<int64_t> FeatureMap::shape() const { return wire_->reported_shape(); }

}  // namespace mxflow::memryx
