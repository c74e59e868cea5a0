// A driver library, loaded at run time.
#include "runtime/devices/mxa/driver.h"

#include <filesystem>
#include <map>
#include <mutex>

#include "dfp-format/base/fail.h"
#include "dfp-format/base/installation.h"
#include "dfp-format/dfp/container.h"
#include "dfp-format/platform/libraries.h"
#include "dfp-format/platform/process.h"

namespace mxflow::runtime {
namespace {

std::string vendor_driver() { return platform::library_file("memx"); }

}  // namespace

const Driver& Driver::load(const std::string& path) {
  static std::mutex mutex;
  // By handle, as two paths may lead to one library. Never destroyed, as a static session may outlive it.
  static auto& drivers = *new std::map<void*, Driver>;
  const std::lock_guard lock(mutex);
  void* library = platform::load_library(path);
  if (library == nullptr) {
    fail(ErrorKind::kDevice, "cannot load the accelerator's driver: {}", printable(platform::library_error()));
  }
  const auto found = drivers.find(library);
  return found != drivers.end() ? found->second : drivers.emplace(library, Driver(library, path)).first->second;
}

Driver::Driver(void* library, std::string path) : path_(std::move(path)) {
  const auto find = [&]<class Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(platform::find_symbol(library, name));
  };
  const auto require = [&](auto& function, const char* name) {
    find(function, name);
    if (function == nullptr) fail(ErrorKind::kDevice, "{} is no accelerator's driver: it lacks {}", quote(path_), name);
  };
  require(get_device_count, "memx_operation_get_device_count");
  require(trylock, "memx_trylock");
  require(unlock, "memx_unlock");
  require(get_total_chip_count, "memx_get_total_chip_count");
  require(config_mpu_group, "memx_config_mpu_group");
  require(open, "memx_open");
  require(download_model, "memx_download_model");
  require(get_ifmap_size, "memx_get_ifmap_size");
  require(get_ofmap_size, "memx_get_ofmap_size");
  require(get_ofmap_hpoc, "memx_get_ofmap_hpoc");
  require(set_stream_enable, "memx_set_stream_enable");
  require(set_stream_disable, "memx_set_stream_disable");
  require(stream_ifmap, "memx_stream_ifmap");
  require(stream_ofmap, "memx_stream_ofmap");
  require(close, "memx_close");
  find(accepts_image_, "mxflow_accepts_image");
  find(last_error_, "mxflow_last_error");
  find(set_resources, "mxflow_set_resources");
}

std::string Driver::system_path() {
  const std::string named = platform::variable("MXFLOW_DRIVER");
  return named.empty() ? vendor_driver() : named;
}

bool Driver::is_expected() {
  return system_path() != vendor_driver() || platform::load_library(vendor_driver()) != nullptr;
}

std::string Driver::virtual_path() { return dfp::companion_library("mxflow_virtual_driver"); }

bool Driver::accepts_images() const {
  return accepts_image_ != nullptr && accepts_image_(dfp::kMajorVersion, dfp::kMinorVersion) == 0;
}

int Driver::count_modules() const {
  int count = 0;
  check("memx_operation_get_device_count", get_device_count(&count));
  if (count < 1) fail(ErrorKind::kDevice, "the driver {} finds no accelerator", quote(path_));
  return count;
}

std::string Driver::describe_failure(std::string_view call, uint32_t status) const {
  const char* words = last_error_ != nullptr ? last_error_() : nullptr;
  return fmt::format("{} failed with status {}{}", call, status,
                     words != nullptr && *words != '\0' ? ": " + printable(words) : "");
}

void Driver::check(std::string_view call, uint32_t status) const {
  if (status != 0) fail(ErrorKind::kDevice, "{}", describe_failure(call, status));
}

}  // namespace mxflow::runtime
