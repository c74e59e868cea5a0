// Calling the ONNX Runtime that has loaded this library, and answering it.
#include "bindings/provider/host.h"

#include "dfp-format/base/fail.h"

namespace mxflow::provider {
namespace {

OrtErrorCode code_of(ErrorKind kind) {
  if (kind == ErrorKind::kInvalid) return ORT_INVALID_ARGUMENT;
  return kind == ErrorKind::kUnsupported ? ORT_NOT_IMPLEMENTED : ORT_FAIL;
}

}  // namespace

size_t place_of(const Places& places, const std::string& name) {
  const auto found = places.find(name);
  if (found == places.end()) fail(ErrorKind::kInternal, "the fused node lacks {}", quote(name));
  return found->second;
}

void Host::check(OrtStatus* status) const {
  if (status == nullptr) return;
  const Owned<OrtStatus> owned(status, api_->ReleaseStatus);
  invalid("ONNX Runtime says: {}", api_->GetErrorMessage(status));
}

void Host::read_sizes(const OrtTensorTypeAndShapeInfo* info, std::vector<int64_t>& sizes) const {
  sizes.resize(get<size_t>(&OrtApi::GetDimensionsCount, info));
  check(api_->GetDimensions(info, sizes.data(), sizes.size()));
}

int32_t Host::describe(const OrtValue* tensor, std::vector<int64_t>& sizes) const {
  const Owned<OrtTensorTypeAndShapeInfo> info(get<OrtTensorTypeAndShapeInfo*>(&OrtApi::GetTensorTypeAndShape, tensor),
                                              api_->ReleaseTensorTypeAndShapeInfo);
  read_sizes(info.get(), sizes);
  return get<ONNXTensorElementDataType>(&OrtApi::GetTensorElementType, info.get());
}

void Host::for_each(const OrtKernelContext* context, size_t count, llvm::function_ref<void(size_t)> task) const {
  const auto call = [](void* erased, size_t index) { (*static_cast<decltype(task)*>(erased))(index); };
  check(api_->KernelContext_ParallelFor(context, call, count, 0, &task));
}

void Host::log(const OrtLogger* logger, OrtLoggingLevel level, const std::string& message) const {
  check(api_->Logger_LogMessage(logger, level, message.c_str(), "mxflow", 0, kProviderName));
}

OrtStatus* Host::status_of_exception() const noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return api_->CreateStatus(code_of(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return api_->CreateStatus(ORT_FAIL, "out of memory");
  } catch (const std::exception& error) {
    return api_->CreateStatus(ORT_FAIL, error.what());
  } catch (...) {
    return api_->CreateStatus(ORT_FAIL, "an unknown exception");
  }
}

}  // namespace mxflow::provider
