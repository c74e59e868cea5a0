// The live objects of one kind, by the handles that a double has given out for them.
#pragma once

#include <bit>
#include <map>
#include <memory>
#include <mutex>

#include "tests/runtime/cuda/doubles/device.h"

namespace cuda_double {

// Differs from every other handle of the process, and points to nothing.
uintptr_t new_handle();

template <typename Handle, typename Object>
class Handles {
 public:
  // The set is never destroyed, since a program may release its objects while it exits.
  static Handles& all() {
    static auto* const handles = new Handles;
    return *handles;
  }

  Handle add(std::shared_ptr<Object> object) {
    const auto handle = std::bit_cast<Handle>(new_handle());
    count(Object::kCount);
    const std::lock_guard lock(mutex_);
    objects_[handle] = std::move(object);
    return handle;
  }

  std::shared_ptr<Object> get(const char* call, Handle handle) {
    const std::lock_guard lock(mutex_);
    const auto found = objects_.find(handle);
    if (found == objects_.end()) breach(call, std::string("the handle is not that of a live ") + Object::kName);
    return found->second;
  }

  std::shared_ptr<Object> remove(const char* call, Handle handle) {
    auto object = get(call, handle);
    count(Object::kCount, -1);
    const std::lock_guard lock(mutex_);
    objects_.erase(handle);
    return object;
  }

 private:
  std::mutex mutex_;
  std::map<Handle, std::shared_ptr<Object>> objects_;
};

}  // namespace cuda_double
