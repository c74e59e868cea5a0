// Calling the ONNX Runtime that has loaded this library, and answering it. A process may hold several.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <onnxruntime_c_api.h>

#include <array>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace mxflow::provider {

// No function that is newer is called, whatever the headers declare.
inline constexpr uint32_t kApiVersion = 23;
inline constexpr const char* kProviderName = "MxflowExecutionProvider";

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// The major, minor and patch numbers.
using Release = std::array<int, 3>;

// The indices of a node's inputs or outputs, by their names.
using Places = std::unordered_map<std::string, size_t>;
// Throws if there is none.
size_t place_of(const Places& places, const std::string& name);

class Host {
 public:
  Host(const OrtApi& api, Release release) : api_(&api), release_(release) {}

  const OrtApi* operator->() const { return api_; }
  Release release() const { return release_; }

  // Throws an Error for a status, which it frees.
  void check(OrtStatus* status) const;

  // What a function gives through its last parameter.
  template <class T, class Function, class... Arguments>
  T get(Function function, Arguments... arguments) const {
    T result{};
    check((api_->*function)(arguments..., &result));
    return result;
  }

  // For the pairs of functions that count something and list it.
  template <class T, class Count, class List, class Owner>
  std::vector<const T*> list(Count count, List fill, const Owner* owner) const {
    std::vector<const T*> items(get<size_t>(count, owner));
    if (!items.empty()) check((api_->*fill)(owner, items.data(), items.size()));
    return items;
  }

  // Negative sizes are open.
  void read_sizes(const OrtTensorTypeAndShapeInfo* info, std::vector<int64_t>& sizes) const;
  // Of a tensor. Returns ONNX's number for its element type.
  int32_t describe(const OrtValue* tensor, std::vector<int64_t>& sizes) const;

  // Calls `task` for each index below `count`, on the caller's thread and the session's pool. It must not throw.
  void for_each(const OrtKernelContext* context, size_t count, llvm::function_ref<void(size_t)> task) const;

  void log(const OrtLogger* logger, OrtLoggingLevel level, const std::string& message) const;

  // Runs `body`, and makes a status of whatever it throws.
  template <class Body>
  OrtStatus* guard(const Body& body) const noexcept {
    try {
      body();
      return nullptr;
    } catch (...) {
      return status_of_exception();
    }
  }

 private:
  OrtStatus* status_of_exception() const noexcept;

  const OrtApi* api_;
  Release release_;
};

}  // namespace mxflow::provider
