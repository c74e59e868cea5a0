// Reading ONNXIFI's tensor descriptors.
#include "bindings/onnxifi/descriptor.h"

#include "dfp-format/core/tensor_type.h"
#include "runtime/engine/plan/ports.h"

namespace mxflow::onnxifi {
namespace {

ElementType type_of(onnxEnum number) {
  require(number != ONNXIFI_DATATYPE_COMPLEX64 && number != ONNXIFI_DATATYPE_COMPLEX128,
          ONNXIFI_STATUS_UNSUPPORTED_DATATYPE);
  const std::optional<ElementType> type = dfp::element_type_numbered(static_cast<int64_t>(number));
  require(type.has_value(), ONNXIFI_STATUS_INVALID_DATATYPE);
  return *type;
}

void require_cpu_memory(onnxEnum type) {
  for (const onnxEnum other : {ONNXIFI_MEMORY_TYPE_CUDA_BUFFER, ONNXIFI_MEMORY_TYPE_OPENCL_BUFFER,
                               ONNXIFI_MEMORY_TYPE_OPENGLES_TEXTURE_2D, ONNXIFI_MEMORY_TYPE_D3D_RESOURCE}) {
    require(type != other, ONNXIFI_STATUS_UNSUPPORTED_MEMORY_TYPE);
  }
  require(type == ONNXIFI_MEMORY_TYPE_CPU, ONNXIFI_STATUS_INVALID_MEMORY_TYPE);
}

Location locate(const onnxTensorDescriptorV1& descriptor) {
  Location location{type_of(descriptor.dataType)};
  require_cpu_memory(descriptor.memoryType);
  require(descriptor.dimensions <= dfp::kMaxRank, ONNXIFI_STATUS_UNSUPPORTED_SHAPE);
  require(descriptor.dimensions == 0 || descriptor.shape != nullptr, ONNXIFI_STATUS_INVALID_POINTER);
  uint64_t room = dfp::kMaxElements;
  for (const uint64_t size : std::span(descriptor.shape, descriptor.dimensions)) {
    require(size > 0, ONNXIFI_STATUS_INVALID_SHAPE);
    require(size <= room, ONNXIFI_STATUS_UNSUPPORTED_SHAPE);
    room /= size;
    location.shape.push_back(static_cast<int64_t>(size));
  }
  require(descriptor.buffer != 0 && descriptor.buffer % dfp::size_of(location.type) == 0,
          ONNXIFI_STATUS_INVALID_MEMORY_LOCATION);
  location.data = reinterpret_cast<std::byte*>(descriptor.buffer);  // NOLINT(performance-no-int-to-ptr)
  return location;
}

}  // namespace

Locations read_descriptors(const onnxTensorDescriptorV1* descriptors, uint32_t count) {
  require(count == 0 || descriptors != nullptr, ONNXIFI_STATUS_INVALID_POINTER);
  Locations locations;
  for (const onnxTensorDescriptorV1& descriptor : std::span(descriptors, count)) {
    require(descriptor.tag == ONNXIFI_TAG_TENSOR_DESCRIPTOR_V1, ONNXIFI_STATUS_UNSUPPORTED_TAG);
    require(descriptor.name != nullptr, ONNXIFI_STATUS_INVALID_NAME);
    require(locations.emplace(descriptor.name, locate(descriptor)).second, ONNXIFI_STATUS_INVALID_NAME,
            "two descriptors are named " + quote(descriptor.name));
  }
  return locations;
}

void require_fit(const Port& port, const Location& location) {
  const std::string cause = fmt::format("{} is {}, but its descriptor has {}", quote(port.name), describe_type(port),
                                        to_string(dfp::TensorType::of(location.type, location.shape)));
  require(port.type == location.type, ONNXIFI_STATUS_MISMATCHING_DATATYPE, cause);
  require(runtime::fits(port, location.shape), ONNXIFI_STATUS_MISMATCHING_SHAPE, cause);
}

}  // namespace mxflow::onnxifi
