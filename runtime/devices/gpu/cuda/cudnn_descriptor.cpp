// cuDNN's descriptors, with typed attributes and shared ownership.
#include "runtime/devices/gpu/cuda/cudnn_descriptor.h"

#include <algorithm>

#include "dfp-format/base/fail.h"

namespace mxflow::runtime::cuda {

CudnnDescriptor::State::~State() {
  if (address != nullptr) api.destroy(address);
}

CudnnDescriptor::CudnnDescriptor(const CudnnApi& api, CudnnKind kind) : state_(std::make_shared<State>(api)) {
  api.check(api.create(kind, &state_->address), "make a descriptor");
}

CudnnDescriptor& CudnnDescriptor::set(CudnnAttribute name, CudnnType type, int64_t count, const void* values) {
  state_->api.check(state_->api.set(address(), name, type, count, values), "set an attribute");
  return *this;
}

CudnnDescriptor& CudnnDescriptor::set(CudnnAttribute name, const std::vector<CudnnDescriptor>& parts) {
  std::vector<void*> addresses;
  for (const CudnnDescriptor& part : parts) {
    if (!part) state_->is_refused = true;
    state_->sources.push_back(part.state_);
    addresses.push_back(part.address());
  }
  if (state_->is_refused) return *this;
  return set(name, CudnnType::kDescriptor, std::ssize(addresses), static_cast<const void*>(addresses.data()));
}

CudnnDescriptor& CudnnDescriptor::finalize() {
  if (state_->is_refused) return *this;
  const CudnnStatus status = state_->api.finalize(address());
  // It refuses in many words: sizes beyond its limits are bad parameters, and a kernel may fail to compile or to load.
  state_->is_refused = status >= CudnnStatus::kBadParameter && !lacks_memory(status);
  if (!state_->is_refused) state_->api.check(status, "finalize a descriptor");
  return *this;
}

int64_t CudnnDescriptor::get(CudnnAttribute name, CudnnType type, int64_t most, void* values) const {
  int64_t count = 0;
  state_->api.check(state_->api.get(address(), name, type, most, &count, values), "read an attribute");
  return values == nullptr ? count : std::min(count, most);
}

std::vector<CudnnDescriptor> CudnnDescriptor::get_some(CudnnAttribute name, CudnnKind kind, int64_t most) const {
  std::vector<CudnnDescriptor> parts;
  std::vector<void*> addresses;
  for (int64_t i = 0; i < most; ++i) {
    const CudnnDescriptor& part = parts.emplace_back(state_->api, kind);
    part.state_->sources.push_back(state_);
    addresses.push_back(part.address());
  }
  if (most == 0) return parts;
  const int64_t count = get(name, CudnnType::kDescriptor, most, static_cast<void*>(addresses.data()));
  parts.erase(parts.begin() + count, parts.end());
  return parts;
}

std::vector<CudnnDescriptor> CudnnDescriptor::get_all(CudnnAttribute name, CudnnKind kind) const {
  return get_some(name, kind, get(name, CudnnType::kDescriptor, 0, nullptr));
}

CudnnDescriptor CudnnDescriptor::get_one(CudnnAttribute name, CudnnKind kind) const {
  const std::vector<CudnnDescriptor> parts = get_some(name, kind, 1);
  if (parts.empty()) fail(ErrorKind::kDevice, "cuDNN has no value for its attribute {}", static_cast<int>(name));
  return parts.front();
}

}  // namespace mxflow::runtime::cuda
