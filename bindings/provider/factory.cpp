// The library's two entry points, and the factory that they make and free.
#include <llvm/ADT/StringRef.h>

#include "bindings/provider/provider.h"
#include "mxflow/version.h"

namespace mxflow::provider {
namespace {

class Factory : public OrtEpFactory {
 public:
  explicit Factory(const Host& host) : OrtEpFactory{}, host_(host), version_(version()) {
    ort_version_supported = kApiVersion;
    GetName = [](const OrtEpFactory* /*self*/) noexcept { return kProviderName; };
    GetVendor = [](const OrtEpFactory* /*self*/) noexcept { return "mxflow"; };
    GetVendorId = [](const OrtEpFactory* /*self*/) noexcept { return uint32_t{0}; };
    GetVersion = [](const OrtEpFactory* self) noexcept { return static_cast<const Factory*>(self)->version_.c_str(); };
    GetSupportedDevices = list_devices;
    CreateEp = create_provider;
    ReleaseEp = [](OrtEpFactory* /*self*/, OrtEp* provider) noexcept { delete static_cast<Provider*>(provider); };

    // Tensors lie in ONNX Runtime's own memory, so it needs none of these.
    CreateAllocator = [](OrtEpFactory* /*self*/, const OrtMemoryInfo* /*memory*/, const OrtKeyValuePairs* /*options*/,
                         OrtAllocator** allocator) noexcept { return give_none(allocator); };
    ReleaseAllocator = [](OrtEpFactory* /*self*/, OrtAllocator* /*allocator*/) noexcept {};
    CreateDataTransfer = [](OrtEpFactory* /*self*/, OrtDataTransferImpl** transfer) noexcept {
      return give_none(transfer);
    };
    IsStreamAware = [](const OrtEpFactory* /*self*/) noexcept { return false; };
  }

 private:
  template <class T>
  static OrtStatus* give_none(T** result) {
    *result = nullptr;
    return nullptr;
  }

  // One, the CPU, since a partition's ports lie in its memory whichever device computes.
  static OrtStatus* list_devices(OrtEpFactory* self, const OrtHardwareDevice* const* devices, size_t count,
                                 OrtEpDevice** offered, size_t room, size_t* offered_count) noexcept {
    const Host& host = static_cast<Factory*>(self)->host_;
    *offered_count = 0;
    return host.guard([&] {
      for (size_t index = 0; index < count && room > 0 && *offered_count == 0; ++index) {
        if (host->HardwareDevice_Type(devices[index]) != OrtHardwareDeviceType_CPU) continue;
        host.check(host->GetEpApi()->CreateEpDevice(self, devices[index], nullptr, nullptr, offered));
        *offered_count = 1;
      }
    });
  }

  static OrtStatus* create_provider(OrtEpFactory* self, const OrtHardwareDevice* const* /*devices*/,
                                    const OrtKeyValuePairs* const* /*metadata*/, size_t /*count*/,
                                    const OrtSessionOptions* session, const OrtLogger* logger,
                                    OrtEp** provider) noexcept {
    const Host& host = static_cast<Factory*>(self)->host_;
    return host.guard(
        [&] { *provider = std::make_unique<Provider>(host, logger, read_options(host, session)).release(); });
  }

  Host host_;
  std::string version_;
};

Release release_of(llvm::StringRef version) {
  Release release{};
  for (int& number : release) {
    if (version.consumeInteger(10, number) || !version.consume_front(".")) break;
  }
  return release;
}

}  // namespace
}  // namespace mxflow::provider

extern "C" {

MXFLOW_API OrtStatus* CreateEpFactories(const char* /*name*/, const OrtApiBase* base, const OrtLogger* /*logger*/,
                                        OrtEpFactory** factories, size_t room, size_t* count) {
  using namespace mxflow::provider;
  const OrtApi* api = base->GetApi(kApiVersion);
  if (api == nullptr) return base->GetApi(1)->CreateStatus(ORT_FAIL, "mxflow needs ONNX Runtime 1.23 or later");
  if (room == 0) return api->CreateStatus(ORT_INVALID_ARGUMENT, "there is no room for mxflow's factory");
  const Host host(*api, release_of(base->GetVersionString()));
  return host.guard([&] {
    factories[0] = new Factory(host);
    *count = 1;
  });
}

MXFLOW_API OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete static_cast<mxflow::provider::Factory*>(factory);
  return nullptr;
}
}
