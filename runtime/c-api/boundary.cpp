// What every function of the C interface does at the boundary.
#include "runtime/c-api/boundary.h"

#include <algorithm>
#include <array>

#include "mxflow/version.h"

namespace mxflow::c_api {
namespace {

// Any struct of options is far smaller, so more is a member that was never set.
constexpr size_t kLargestStruct = 4096;

thread_local std::string message;

mxflow_status keep(mxflow_status status, const char* text) noexcept {
  try {
    message = text;
  } catch (const std::bad_alloc&) {
    message = "out of memory";  // Short enough to need none.
  }
  return status;
}

}  // namespace

mxflow_status report_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    constexpr std::array kStatuses{MXFLOW_INVALID, MXFLOW_UNSUPPORTED, MXFLOW_RESOURCE,
                                   MXFLOW_DEVICE,  MXFLOW_INTERNAL,    MXFLOW_CANCELLED};
    return keep(kStatuses[static_cast<size_t>(error.kind())], error.what());
  } catch (const CallbackFailure& error) {
    return keep(MXFLOW_CALLBACK, error.what());
  } catch (const std::bad_alloc&) {
    return keep(MXFLOW_RESOURCE, "out of memory");
  } catch (const std::exception& error) {
    return keep(MXFLOW_INTERNAL, error.what());
  } catch (...) {
    return keep(MXFLOW_INTERNAL, "an exception of an unknown type");
  }
}

size_t known_size(size_t stated, size_t least, size_t own) {
  if (stated < least || stated > kLargestStruct || stated % sizeof(int32_t) != 0) {
    invalid("`struct_size` is {}; set it to the struct's sizeof", stated);
  }
  return std::min(stated, own);
}

void require_defaults(const void* options, size_t from, size_t stated) {
  const auto* bytes = static_cast<const unsigned char*>(options);
  if (from < stated && std::any_of(bytes + from, bytes + stated, [](unsigned char byte) { return byte != 0; })) {
    unsupported("an option is set that came after mxflow {}", version());
  }
}

}  // namespace mxflow::c_api

const char* mxflow_error_message() { return mxflow::c_api::message.c_str(); }

// The view is of a literal, and so ends in a null.
const char* mxflow_version() { return mxflow::version().data(); }  // NOLINT(bugprone-suspicious-stringview-data-usage)
