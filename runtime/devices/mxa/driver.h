// A driver library, loaded at run time.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/devices/mxa/driver_api.h"

namespace mxflow::runtime {

// Immutable. Its functions are those of driver_api.h.
class Driver {
 public:
  // Throws if the library cannot be loaded or lacks a call. It stays loaded until the process ends.
  static const Driver& load(const std::string& path);

  // MXFLOW_DRIVER, or else the vendor's library.
  static std::string system_path();
  // Whether MXFLOW_DRIVER is set, or the vendor's library is there.
  static bool is_expected();
  // The project's own driver, which lies beside the runtime's library, or in `../lib` from a program.
  static std::string virtual_path();

  const std::string& path() const { return path_; }
  bool accepts_images() const;
  // Their numbers. Throws if there is none.
  std::vector<int> list_modules() const;

  // Such as "memx_open failed with status 0x12000001", and then the driver's own words, or what that status means.
  std::string describe_failure(std::string_view call, uint32_t status) const;
  // Throws that, unless the status is 0.
  void check(std::string_view call, uint32_t status) const;

  decltype(&memx_operation_get_device_count) get_device_count = nullptr;
  decltype(&memx_trylock) trylock = nullptr;
  decltype(&memx_unlock) unlock = nullptr;
  decltype(&memx_get_total_chip_count) get_total_chip_count = nullptr;
  decltype(&memx_config_mpu_group) config_mpu_group = nullptr;
  decltype(&memx_open) open = nullptr;
  decltype(&memx_download_model) download_model = nullptr;
  decltype(&memx_get_ifmap_size) get_ifmap_size = nullptr;
  decltype(&memx_get_ofmap_size) get_ofmap_size = nullptr;
  decltype(&memx_set_stream_enable) set_stream_enable = nullptr;
  decltype(&memx_set_stream_disable) set_stream_disable = nullptr;
  decltype(&memx_stream_ifmap) stream_ifmap = nullptr;
  decltype(&memx_stream_ofmap) stream_ofmap = nullptr;
  decltype(&memx_close) close = nullptr;
  // These may be null.
  decltype(&memx_get_feature) get_feature = nullptr;
  decltype(&memx_set_feature) set_feature = nullptr;
  decltype(&memx_set_abort_read) set_abort_read = nullptr;
  decltype(&mxflow_set_resources) set_resources = nullptr;

 private:
  Driver(void* library, std::string path);

  std::string path_;
  decltype(&mxflow_accepts_image) accepts_image_ = nullptr;
  decltype(&mxflow_last_error) last_error_ = nullptr;
};

}  // namespace mxflow::runtime
