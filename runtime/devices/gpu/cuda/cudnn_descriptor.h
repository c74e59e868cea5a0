// cuDNN's descriptors, with typed attributes and shared ownership.
#pragma once

#include <memory>
#include <vector>

#include "runtime/devices/gpu/cuda/cudnn_api.h"

namespace mxflow::runtime::cuda {

// Copies name the same descriptor. It keeps alive those that it was made from, and must not outlive the API.
//
// One that cuDNN refuses to finalize tests false, as does every one that is made from it.
class CudnnDescriptor {
 public:
  CudnnDescriptor(const CudnnApi& api, CudnnKind kind);

  explicit operator bool() const { return !state_->is_refused; }
  void* address() const { return state_->address; }

  template <class Value>
  CudnnDescriptor& set(CudnnAttribute name, const Value& value) {
    return set(name, type_of(value), 1, static_cast<const void*>(&value));
  }
  template <class Value>
  CudnnDescriptor& set(CudnnAttribute name, const std::vector<Value>& values) {
    return set(name, type_of(Value{}), std::ssize(values), static_cast<const void*>(values.data()));
  }
  CudnnDescriptor& set(CudnnAttribute name, const CudnnDescriptor& part) { return set(name, std::vector{part}); }
  CudnnDescriptor& set(CudnnAttribute name, const std::vector<CudnnDescriptor>& parts);

  // Throws if cuDNN fails, but not if it refuses.
  CudnnDescriptor& finalize();

  // At most so many of the values.
  template <class Value>
  std::vector<Value> get(CudnnAttribute name, int64_t most) const {
    std::vector<Value> values(most);
    values.resize(get(name, type_of(Value{}), most, values.data()));
    return values;
  }
  // All of the descriptors, which are of that kind.
  std::vector<CudnnDescriptor> get_all(CudnnAttribute name, CudnnKind kind) const;
  CudnnDescriptor get_one(CudnnAttribute name, CudnnKind kind) const;

 private:
  struct State {
    explicit State(const CudnnApi& library) : api(library) {}
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State();

    const CudnnApi& api;
    void* address = nullptr;
    bool is_refused = false;
    std::vector<std::shared_ptr<const State>> sources;
  };

  static CudnnType type_of(cudnnContext*) { return CudnnType::kHandle; }
  static CudnnType type_of(CudnnElement) { return CudnnType::kElement; }
  static CudnnType type_of(bool) { return CudnnType::kBoolean; }
  static CudnnType type_of(int64_t) { return CudnnType::kInt64; }
  static CudnnType type_of(float) { return CudnnType::kFloat; }
  static CudnnType type_of(void*) { return CudnnType::kPointer; }
  static CudnnType type_of(CudnnConvolutionMode) { return CudnnType::kConvolutionMode; }
  static CudnnType type_of(CudnnHeuristicsMode) { return CudnnType::kHeuristicsMode; }
  static CudnnType type_of(CudnnNans) { return CudnnType::kNans; }
  static CudnnType type_of(CudnnNumerics) { return CudnnType::kNumerics; }
  static CudnnType type_of(CudnnPointwiseMode) { return CudnnType::kPointwiseMode; }
  static CudnnType type_of(CudnnBehavior) { return CudnnType::kBehavior; }

  CudnnDescriptor& set(CudnnAttribute name, CudnnType type, int64_t count, const void* values);
  int64_t get(CudnnAttribute name, CudnnType type, int64_t most, void* values) const;
  std::vector<CudnnDescriptor> get_some(CudnnAttribute name, CudnnKind kind, int64_t most) const;

  std::shared_ptr<State> state_;
};

}  // namespace mxflow::runtime::cuda
