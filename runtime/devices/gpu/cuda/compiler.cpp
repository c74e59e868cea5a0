// Compiling kernels with NVRTC.
#include "runtime/devices/gpu/cuda/compiler.h"

#include <algorithm>
#include <array>
#include <memory>

#include "dfp-format/base/fail.h"

namespace mxflow::runtime::cuda {

Nvrtc::Nvrtc(const std::vector<std::string>& files) {
  const Library library("NVRTC", files, kInstallAdvice);
#define MXFLOW_FIND(result, name, ...) library.find(name, #name);
  MXFLOW_NVRTC_FUNCTIONS(MXFLOW_FIND)
#undef MXFLOW_FIND
  int major = 0;
  int minor = 0;
  check(nvrtcVersion(&major, &minor));
  version_ = fmt::format("{}.{}", major, minor);
  library.load_beside("libnvrtc-builtins.so." + version_);
  int count = 0;
  check(nvrtcGetNumSupportedArchs(&count));
  architectures_.resize(count);
  check(nvrtcGetSupportedArchs(architectures_.data()));
}

void Nvrtc::check(NvrtcStatus status) const {
  if (status != NvrtcStatus::kSuccess) fail(ErrorKind::kDevice, "NVRTC failed: {}", nvrtcGetErrorString(status));
}

int Nvrtc::target_for(int architecture) const {
  int target = 0;
  for (const int known : architectures_) target = known <= architecture ? std::max(target, known) : target;
  return target;
}

std::string Nvrtc::compile(const std::string& source, int architecture) const {
  _nvrtcProgram* program = nullptr;
  check(nvrtcCreateProgram(&program, source.c_str(), "kernels.cu", 0, nullptr, nullptr));
  const auto destroy = [this](_nvrtcProgram* made) { nvrtcDestroyProgram(&made); };
  const std::unique_ptr<_nvrtcProgram, decltype(destroy)> owner(program, destroy);
  const auto fetch = [&](auto get_size, auto get) {
    size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get(program, bytes.data()));
    return bytes;
  };
  const int target = target_for(architecture);
  const bool is_native = target == architecture;
  const std::string choice = fmt::format("--gpu-architecture={}_{}", is_native ? "sm" : "compute", target);
  const std::array options{choice.c_str(), "--std=c++17", "--disable-warnings"};
  if (const NvrtcStatus status = nvrtcCompileProgram(program, options.size(), options.data());
      status != NvrtcStatus::kSuccess) {
    constexpr size_t kLongestLog = 600;
    std::string log = fetch(nvrtcGetProgramLogSize, nvrtcGetProgramLog);
    log.resize(std::min(log.find('\0'), kLongestLog));
    std::ranges::replace(log, '\n', ' ');
    fail(ErrorKind::kDevice, "NVRTC {} cannot build the kernels ({}): {}", version_, nvrtcGetErrorString(status),
         printable(log));
  }
  return is_native ? fetch(nvrtcGetCUBINSize, nvrtcGetCUBIN) : fetch(nvrtcGetPTXSize, nvrtcGetPTX);
}

}  // namespace mxflow::runtime::cuda
