// Loading modules, and launching their kernels.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <charconv>
#include <cmath>
#include <cstring>
#include <filesystem>

#include "tests/runtime/cuda/doubles/driver/driver.h"
#include "tests/runtime/cuda/doubles/handles.h"
#include "tests/runtime/cuda/doubles/image.h"
#include "tests/runtime/cuda/doubles/kernel.h"

namespace cuda_double {
namespace {

struct Module : Resource {
  static constexpr const char *kName = "module", *kCount = "modules";
  int device;
  void* library;
  std::map<std::string, CUfunction> functions;
};

struct Function {
  static constexpr const char *kName = "function", *kCount = "functions";
  std::string name;
  std::shared_ptr<Module> module;
  const Kernel* kernel;
};

using Modules = Handles<CUmodule, Module>;
using Functions = Handles<CUfunction, Function>;

std::string from_hexadecimal(std::string_view text) {
  std::string bytes(text.size() / 2, 0);
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::from_chars(&text[2 * i], &text[2 * i] + 2, reinterpret_cast<unsigned char&>(bytes[i]), 16);
  }
  return bytes;
}

CUresult check_target(const CubinHeader& header, bool is_ptx) {
  const int capability = compute_capability();
  if (is_ptx) {
    if (header.toolkit_version > driver_version()) return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    return header.architecture <= capability ? CUDA_SUCCESS : CUDA_ERROR_INVALID_PTX;
  }
  if (header.toolkit_version / 1000 > driver_version() / 1000) return CUDA_ERROR_INVALID_IMAGE;
  const bool fits = header.architecture / 10 == capability / 10 && header.architecture <= capability;
  return fits ? CUDA_SUCCESS : CUDA_ERROR_NO_BINARY_FOR_GPU;
}

void* open_library(const char* call, std::string_view object) {
  std::string path = std::filesystem::temp_directory_path() / "cuda-double-XXXXXX";
  const int file = mkstemp(path.data());
  if (file < 0 || write(file, object.data(), object.size()) != object.size()) breach(call, "cannot write " + path);
  close(file);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  unlink(path.c_str());
  if (!library) breach(call, dlerror());
  return library;
}

void check_extents(const Function& function, Extent grid, Extent block) {
  const uint64_t threads = uint64_t{block.x} * block.y * block.z;
  if (grid.x == 0 || grid.y == 0 || grid.z == 0 || threads == 0) breach(function.name, "the launch is empty");
  if (grid.x > INT32_MAX || grid.y > 65535 || grid.z > 65535) breach(function.name, "the grid is too large");
  if (threads > function.kernel->most_threads || block.z > 64) {
    breach(function.name, "a block of " + std::to_string(threads) + " threads is too large");
  }
}

std::string gather_parameters(const Function& function, void** separate, void** extra) {
  const Kernel& kernel = *function.kernel;
  const Parameter last = kernel.parameter_count ? kernel.parameters[kernel.parameter_count - 1] : Parameter{};
  std::string bytes(last.offset + last.bytes, 0);
  if (bytes.size() > 4096) breach(function.name, "the parameters take over 4 KiB");
  if (separate && extra) breach(function.name, "the parameters are given in both ways");
  if (separate) {
    for (unsigned i = 0; i < kernel.parameter_count; ++i) {
      std::memcpy(&bytes[kernel.parameters[i].offset], separate[i], kernel.parameters[i].bytes);
    }
    return bytes;
  }
  const char* buffer = nullptr;
  size_t size = 0;
  for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    const auto key = std::bit_cast<uintptr_t>(extra[0]);
    if (key == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) {
      buffer = static_cast<const char*>(extra[1]);
    } else if (key == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT) {
      size = *static_cast<const size_t*>(extra[1]);
    } else {
      breach(function.name, "`extra` has an unknown key");
    }
  }
  if (size != bytes.size() || (size > 0 && !buffer)) {
    breach(function.name, "the parameters take " + std::to_string(bytes.size()) + " bytes, but the buffer has " +
                              std::to_string(buffer ? size : 0));
  }
  return size > 0 ? std::string(buffer, size) : bytes;
}

// The offsets of the pointers that are not null, and their values.
std::map<unsigned, const void*> pointers_in(const Kernel& kernel, const std::string& parameters) {
  std::map<unsigned, const void*> pointers;
  for (unsigned i = 0; i < kernel.parameter_count; ++i) {
    const Parameter& parameter = kernel.parameters[i];
    const void* pointer = nullptr;
    if (parameter.is_pointer) std::memcpy(static_cast<void*>(&pointer), &parameters[parameter.offset], sizeof pointer);
    if (pointer) pointers[parameter.offset] = pointer;
  }
  return pointers;
}

// Spoils the words that have changed. Small integers are no normal floats, so indices stay as they are.
void spoil_results(const Allocation& allocation, const std::string& before) {
  for (size_t i = 0; i + sizeof(float) <= allocation.bytes; i += sizeof(float)) {
    auto& value = *reinterpret_cast<float*>(allocation.contents + i);
    if (std::memcmp(allocation.contents + i, &before[i], sizeof value) != 0 && std::isnormal(value)) {
      value = result(value);
    }
  }
}

void run_kernel(const Function& function, Extent grid, Extent block, const std::string& parameters) {
  static void* const stacks = mmap(nullptr, size_t{kMostThreads} * kStackBytes, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  alignas(256) char translated[4096];
  parameters.copy(translated, parameters.size());
  const bool spoil = refresh_wrong_results();
  std::map<std::shared_ptr<Allocation>, std::string> before;
  for (const auto& [offset, pointer] : pointers_in(*function.kernel, parameters)) {
    *reinterpret_cast<void**>(translated + offset) = contents(pointer);
    if (!spoil) continue;
    const auto allocation = find_allocation(pointer);
    before.try_emplace(allocation, allocation->contents, allocation->bytes);
  }
  if (const char* fault = function.kernel->run({grid, block, translated, static_cast<char*>(stacks)})) {
    breach(function.name, fault);
  }
  for (const auto& [allocation, bytes] : before) spoil_results(*allocation, bytes);
}

}  // namespace
}  // namespace cuda_double

using namespace cuda_double;

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  const Call call(__func__);
  if (call) return call.status;
  const int device = require_context(__func__);
  require_no_capture(__func__);
  const auto* cubin = static_cast<const char*>(image);
  const bool is_ptx = std::strncmp(cubin, kPtxStart.data(), kPtxStart.size()) == 0;
  const std::string decoded = is_ptx ? from_hexadecimal(cubin + kPtxStart.size()) : "";
  if (is_ptx) cubin = decoded.data();
  CubinHeader header;
  if (is_ptx ? decoded.size() < sizeof header : cubin[0] != '\x7f') return CUDA_ERROR_INVALID_IMAGE;
  std::memcpy(&header, cubin, sizeof header);
  if (header.magic != kCubinMagic) return CUDA_ERROR_INVALID_IMAGE;
  if (is_ptx && decoded.size() != sizeof header + header.bytes) return CUDA_ERROR_INVALID_PTX;
  const std::string_view object(cubin + sizeof header, header.bytes);
  if (std::hash<std::string_view>()(object) != header.hash) return CUDA_ERROR_INVALID_IMAGE;
  if (const CUresult status = check_target(header, is_ptx)) return status;
  *handle = Modules::all().add(std::make_shared<Module>(Module{{}, device, open_library(__func__, object)}));
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule handle) {
  const Call call(__func__);
  if (call) return call.status;
  require_no_capture(__func__);
  const auto module = Modules::all().remove(__func__, handle);
  if (module->device != require_context(__func__)) breach(__func__, "the module belongs to another context");
  if (module->queued_uses > 0) breach(__func__, "queued work still uses the module");
  for (const auto& [name, function] : module->functions) Functions::all().remove(__func__, function);
  module->alive = false;
  dlclose(module->library);
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
  const Call call(__func__);
  if (call) return call.status;
  const auto module = Modules::all().get(__func__, handle);
  if (module->device != require_context(__func__)) breach(__func__, "the module belongs to another context");
  const std::string symbol = std::string("cuda_double_kernel_") + name;
  const auto* kernel = static_cast<const Kernel*>(dlsym(module->library, symbol.c_str()));
  if (!kernel) return CUDA_ERROR_NOT_FOUND;
  CUfunction& known = module->functions[name];
  if (!known) known = Functions::all().add(std::make_shared<Function>(Function{name, module, kernel}));
  *function = known;
  return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction handle) {
  const Call call(__func__);
  if (call) return call.status;
  require_context(__func__);
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) {
    breach(__func__, "attribute " + std::to_string(attribute) + " is not modelled");
  }
  *value = Functions::all().get(__func__, handle)->kernel->most_threads;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** separate,
                        void** extra) {
  const Call call(__func__);
  if (call) return call.status;
  const auto function = Functions::all().get(__func__, handle);
  if (function->module->device != require_context(__func__)) breach(__func__, "the kernel belongs to another context");
  if (shared_bytes != 0) breach(__func__, "dynamic shared memory is not modelled");
  const Extent grid = {grid_x, grid_y, grid_z};
  const Extent block = {block_x, block_y, block_z};
  check_extents(*function, grid, block);
  const std::string parameters = gather_parameters(*function, separate, extra);
  Work work = {.name = function->name, .module = function->module};
  for (const auto& [offset, pointer] : pointers_in(*function->kernel, parameters)) {
    work.ranges.push_back({"a pointer parameter", pointer, 0});
  }
  work.run = [=] { run_kernel(*function, grid, block, parameters); };
  submit(__func__, stream, std::move(work));
  count("kernel_launches");
  return CUDA_SUCCESS;
}
