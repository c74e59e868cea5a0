// What every function of the C interface does at the boundary: statuses, null pointers, and structs that grow.
#pragma once

#include <cstring>
#include <memory>

#include "dfp-format/base/fail.h"
#include "mxflow/mxflow.h"

namespace mxflow::c_api {

struct CallbackFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// For the exception that is being handled. It keeps the message.
mxflow_status report_exception() noexcept;

template <class Body>
mxflow_status guard(const Body& body) noexcept {
  try {
    body();
    return MXFLOW_OK;
  } catch (...) {
    return report_exception();
  }
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) invalid("`{}` is NULL", name);
  return *pointer;
}

// `make` gives a unique_ptr.
template <class Handle, class Make>
mxflow_status create(Handle** result, const char* name, const Make& make) noexcept {
  return guard([&] {
    required(result, name) = nullptr;
    *result = make().release();
  });
}

// A struct's size in the first release that had it. One that grows needs a specialisation.
template <class Struct>
inline constexpr size_t kFirstSize = sizeof(Struct);
template <>
inline constexpr size_t kFirstSize<mxflow_session_options> = offsetof(mxflow_session_options, tf32);
template <>
inline constexpr size_t kFirstSize<mxflow_run_options> = offsetof(mxflow_run_options, state);

// The bytes of a caller's struct that this release knows.
size_t known_size(size_t stated, size_t least, size_t own);
// Throws if the caller has set a member from a later release.
void require_defaults(const void* options, size_t from, size_t stated);

// Members that the caller's release lacked are zeros.
template <class Options>
Options read_options(const Options* given) {
  Options options{};
  if (given == nullptr) return options;
  std::memcpy(&options, given, known_size(given->struct_size, kFirstSize<Options>, sizeof options));
  require_defaults(given, sizeof options, given->struct_size);
  return options;
}

}  // namespace mxflow::c_api
