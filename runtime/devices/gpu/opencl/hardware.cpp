// The OpenCL devices that the system has.
#include "runtime/devices/gpu/opencl/hardware.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "dfp-format/base/fail.h"

namespace mxflow::runtime::opencl {
namespace {

constexpr std::array<std::string_view, 4> kKinds{"GPU", "integrated GPU", "accelerator", "CPU"};
// What OpenCL 1.2 promises, and what the kernels are written for.
constexpr uint64_t kLeastLocalBytes = 32 << 10;

template <class Get, class Object>
std::string text_of(Get get, Object object, cl_uint property) {
  size_t size = 0;
  check(get(object, property, 0, nullptr, &size), "ask about an OpenCL device");
  std::string text(size, '\0');
  check(get(object, property, size, text.data(), nullptr), "ask about an OpenCL device");
  text.resize(std::strlen(text.c_str()));
  text.erase(text.find_last_not_of(' ') + 1);
  return text;
}

template <class T>
T number_of(cl_device_id device, cl_device_info property) {
  T number{};
  check(api().clGetDeviceInfo(device, property, sizeof number, &number, nullptr), "ask about an OpenCL device");
  return number;
}

std::string_view kind_of(cl_device_id id) {
  const auto type = number_of<cl_device_type>(id, CL_DEVICE_TYPE);
  if ((type & CL_DEVICE_TYPE_CPU) != 0) return "CPU";
  if ((type & CL_DEVICE_TYPE_GPU) == 0) return "accelerator";
  return number_of<cl_bool>(id, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0 ? "integrated GPU" : "GPU";
}

int64_t most_items_along_first_axis(cl_device_id id) {
  std::vector<size_t> sizes(number_of<cl_uint>(id, CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS));
  check(api().clGetDeviceInfo(id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizes.size() * sizeof(size_t), sizes.data(), nullptr),
        "ask about an OpenCL device");
  return static_cast<int64_t>(std::min(sizes.at(0), number_of<size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE)));
}

Hardware describe(cl_platform_id platform, cl_device_id id) {
  const auto text = [&](cl_device_info property) { return text_of(api().clGetDeviceInfo, id, property); };
  const auto has = [extensions = ' ' + text(CL_DEVICE_EXTENSIONS) + ' '](const std::string& name) {
    return extensions.find(' ' + name + ' ') != std::string::npos;
  };
  const std::string version = text(CL_DEVICE_VERSION);
  Hardware hardware{
      .id = id,
      .name = printable(text(CL_DEVICE_NAME)),
      .kind = std::string(kind_of(id)),
      .driver = printable(text(CL_DRIVER_VERSION)),
      .identity = fmt::format("{}\n{}\n{}\n{}\n{}", text(CL_DEVICE_VENDOR), text(CL_DEVICE_NAME), version,
                              text(CL_DRIVER_VERSION), text_of(api().clGetPlatformInfo, platform, CL_PLATFORM_VERSION)),
      .memory_bytes = number_of<cl_ulong>(id, CL_DEVICE_GLOBAL_MEM_SIZE),
      .largest_buffer_bytes = number_of<cl_ulong>(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
      .local_bytes = number_of<cl_ulong>(id, CL_DEVICE_LOCAL_MEM_SIZE),
      .most_group_items = most_items_along_first_axis(id),
      .compute_units = number_of<cl_uint>(id, CL_DEVICE_MAX_COMPUTE_UNITS),
      .float_lanes = number_of<cl_uint>(id, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT),
      .has_local_memory = number_of<cl_device_local_mem_type>(id, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL,
      .has_half = has("cl_khr_fp16"),
      .can_divide_exactly =
          (number_of<cl_device_fp_config>(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0};
  if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1")) {
    hardware.problem = fmt::format("it has {}, and mxflow needs 1.2", printable(version));
  } else if (number_of<cl_bool>(id, CL_DEVICE_AVAILABLE) == 0 ||
             number_of<cl_bool>(id, CL_DEVICE_COMPILER_AVAILABLE) == 0) {
    hardware.problem = "it, or its compiler, is not available";
  } else if (text(CL_DEVICE_PROFILE) != "FULL_PROFILE" && !has("cles_khr_int64")) {
    hardware.problem = "it has no 64-bit integers";
  } else if (hardware.local_bytes < kLeastLocalBytes) {
    hardware.problem = "it has less than 32 KiB of local memory";
  }
  return hardware;
}

// A driver that has nothing to offer says so by an error.
template <class Object, class List>
std::vector<Object> list_of(const List& list) {
  cl_uint count = 0;
  if (list(0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<Object> objects(count);
  if (count > 0) check(list(count, objects.data(), nullptr), "list the OpenCL devices");
  return objects;
}

std::vector<Hardware> find_hardware() {
  const std::vector<cl_platform_id> platforms = list_of<cl_platform_id>(api().clGetPlatformIDs);
  std::vector<Hardware> all;
  for (cl_platform_id platform : platforms) {
    const auto list = [&](cl_uint count, cl_device_id* ids, cl_uint* found) {
      return api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, ids, found);
    };
    for (cl_device_id id : list_of<cl_device_id>(list)) {
      try {
        all.push_back(describe(platform, id));
      } catch (const Error& error) {
        all.push_back({.name = "unknown", .kind = "device", .problem = error.what()});
      }
    }
  }
  if (all.empty()) {
    fail(ErrorKind::kDevice, "there is no OpenCL device: {}",
         platforms.empty() ? "no driver is installed; install your GPU's, or PoCL to use the CPU"
                           : "the drivers find none; is the GPU's kernel module loaded, and may this user open it?");
  }
  std::vector<Hardware> sorted;
  for (const std::string_view kind : kKinds) {
    std::copy_if(all.begin(), all.end(), std::back_inserter(sorted),
                 [&](const Hardware& one) { return one.kind == kind && one.problem.empty(); });
  }
  std::copy_if(all.begin(), all.end(), std::back_inserter(sorted),
               [](const Hardware& one) { return !one.problem.empty(); });
  return sorted;
}

}  // namespace

const std::vector<Hardware>& all_hardware() {
  // Never destroyed, as a static session may outlive it.
  static const auto& all = *new std::vector<Hardware>(find_hardware());
  return all;
}

}  // namespace mxflow::runtime::opencl
