// A driver library, loaded at run time.
#include "runtime/devices/mxa/driver.h"

#include <filesystem>
#include <map>
#include <mutex>
#include <numeric>

#include "dfp-format/base/fail.h"
#include "dfp-format/base/installation.h"
#include "dfp-format/dfp/container.h"
#include "dfp-format/platform/libraries.h"
#include "dfp-format/platform/process.h"

namespace mxflow::runtime {
namespace {

std::string vendor_driver() { return platform::library_file("memx"); }

// Those of MemryX's statuses that a correct caller can meet.
const char* meaning_of(uint32_t status) {
  switch (status) {
    case 0x00000002:
      return "it does not take a value that it was given";
    case 0x00000005:
      return "the firmware did not answer";
    case 0x00000008:
      return "it is out of memory";
    case 0x11000003:
      return "other code in this process uses the context";
    case 0x12000000:
      return "there is no such module";
    case 0x12000001:
      return "it cannot open the module, whose firmware may be too old";
    case mxa::kModuleInUse:
      return "another user has the module";
    case 0x12000003:
      return "it cannot open the module, or its lock in /var/lock";
    case 0x1300000F:
      return "the module did not take the program";
    case mxa::kOutputTimeout:
      return "no output came";
    case mxa::kInputTimeout:
      return "its queue of inputs stayed full";
    case 0x13020000:
    case 0x13020001:
      return "it cannot read the DFP";
    case 0x13020003:
      return "it does not know the DFP's version";
    case 0x14000003:
      return "the module has too few chips";
    case 0x15000000:
    case 0x15000001:
    case 0x15000002:
      return "the kernel's driver refused";
    default:
      return nullptr;
  }
}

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
  require(set_stream_enable, "memx_set_stream_enable");
  require(set_stream_disable, "memx_set_stream_disable");
  require(stream_ifmap, "memx_stream_ifmap");
  require(stream_ofmap, "memx_stream_ofmap");
  require(close, "memx_close");
  find(get_feature, "memx_get_feature");
  find(set_feature, "memx_set_feature");
  find(set_abort_read, "memx_set_abort_read");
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

std::vector<int> Driver::list_modules() const {
  int count = 0;
  check("memx_operation_get_device_count", get_device_count(&count));
  if (count < 1) fail(ErrorKind::kDevice, "the driver {} finds no accelerator", quote(path_));
  std::vector<int> numbers(std::min(count, UINT8_MAX + 1));
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

std::string Driver::describe_failure(std::string_view call, uint32_t status) const {
  const char* words = last_error_ != nullptr ? last_error_() : meaning_of(status);
  return fmt::format("{} failed with status {:#x}{}", call, status,
                     words != nullptr && *words != '\0' ? ": " + printable(words) : "");
}

void Driver::check(std::string_view call, uint32_t status) const {
  if (status != 0) fail(ErrorKind::kDevice, "{}", describe_failure(call, status));
}

}  // namespace mxflow::runtime
