// What the double of cuDNN knows of a descriptor, and the rules for its attributes.
#pragma once

#include <cudnn_graph.h>

#include <cstring>
#include <map>
#include <memory>
#include <vector>

namespace cudnn_double {

struct Descriptor;
using Part = std::shared_ptr<const Descriptor>;
using Sizes = std::vector<int64_t>;

struct Descriptor {
  bool has(cudnnBackendAttributeName_t name) const { return values.contains(name) || parts.contains(name); }

  template <class Value = int64_t>
  std::vector<Value> all(cudnnBackendAttributeName_t name) const {
    const std::vector<std::byte>& bytes = values.at(name);
    std::vector<Value> result(bytes.size() / sizeof(Value));
    std::memcpy(static_cast<void*>(result.data()), bytes.data(), bytes.size());
    return result;
  }

  template <class Value = int64_t>
  Value one(cudnnBackendAttributeName_t name) const {
    return all<Value>(name).front();
  }

  bool flag(cudnnBackendAttributeName_t name) const { return has(name) && one<uint8_t>(name) != 0; }
  const Descriptor& part(cudnnBackendAttributeName_t name) const { return *parts.at(name).front(); }

  cudnnBackendDescriptorType_t kind{};
  bool is_final = false;
  std::map<cudnnBackendAttributeName_t, std::vector<std::byte>> values;
  std::map<cudnnBackendAttributeName_t, std::vector<Part>> parts;  // Copies, as in cuDNN.

  // Of an engine, its configuration or its plan.
  const struct Engine* engine = nullptr;
  Part graph;
};

struct Attribute {
  cudnnBackendAttributeName_t name;
  cudnnBackendDescriptorType_t owner;
  cudnnBackendAttributeType_t type;
  enum Use : uint8_t { kRequired, kOptional, kReadOnly } use = kRequired;
  int64_t most = 1;
  std::vector<cudnnBackendDescriptorType_t> kinds = {};  // That its values may have, if they are descriptors.
};

// A breach unless descriptors of that kind have the attribute, with that type.
const Attribute& attribute(const char* call, cudnnBackendDescriptorType_t owner, cudnnBackendAttributeName_t name,
                           cudnnBackendAttributeType_t type);
size_t size_of(cudnnBackendAttributeType_t type);

// A breach if an attribute is missing, or they do not fit together.
void validate(const Descriptor& descriptor);

// A convolution's or its gradient's descriptors, named as for the former.
struct Convolution {
  explicit Convolution(const Descriptor& operation);

  bool is_gradient;
  const Descriptor &window, &x, &w, &y;
  float alpha, beta;
};

inline Sizes sizes_of(const Descriptor& tensor) { return tensor.all(CUDNN_ATTR_TENSOR_DIMENSIONS); }
inline int64_t id_of(const Descriptor& tensor) { return tensor.one(CUDNN_ATTR_TENSOR_UNIQUE_ID); }
inline bool is_half(const Descriptor& tensor) {
  return tensor.one<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE) == CUDNN_DATA_HALF;
}

const Descriptor& result_of(const Descriptor& operation);
// By their ids.
std::map<int64_t, Part> tensors_of(const Descriptor& graph);

}  // namespace cudnn_double
