// One OpenCL device in use.
#include "runtime/devices/gpu/opencl/context.h"

#include <algorithm>
#include <cstring>

#include "dfp-format/base/fail.h"
#include "runtime/devices/gpu/opencl/disk_cache.h"

namespace mxflow::runtime::opencl {
namespace {

constexpr size_t kLongestLog = 600;

double mebibytes(uint64_t bytes) { return static_cast<double>(bytes) / (1 << 20); }

// From its first error on.
std::string build_log(cl_program program, cl_device_id device) {
  size_t size = 0;
  api().clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
  std::string log(size, '\0');
  api().clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
  log.resize(std::strlen(log.c_str()));
  std::replace(log.begin(), log.end(), '\n', ' ');
  const size_t error = log.find("error");
  return printable(log.substr(error == std::string::npos ? 0 : error, kLongestLog));
}

// Empty if the driver gives none.
std::string binary_of(cl_program program) {
  size_t size = 0;
  if (api().clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr) != CL_SUCCESS) return {};
  std::string binary(size, '\0');
  char* bytes = binary.data();
  const cl_int status =
      api().clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, static_cast<void*>(&bytes), nullptr);
  return status == CL_SUCCESS ? binary : std::string();
}

}  // namespace

Context::Context(Hardware hardware) : hardware_(std::move(hardware)) {
  cl_int status = CL_SUCCESS;
  handle_.reset(api().clCreateContext(nullptr, 1, &hardware_.id, nullptr, nullptr, &status));
  check(status, "open " + quote(hardware_.name));
}

Owned<cl_program> Context::build(const std::string& source) const {
  const std::string options =
      std::string("-cl-std=CL1.2 -w") + (hardware_.can_divide_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
  const std::string key = hardware_.identity + options + source;
  if (const std::optional<std::string> binary = read_cache(key)) {
    if (Owned<cl_program> program = load(*binary, options)) return program;
  }
  Owned<cl_program> program = compile(source, options);
  if (const std::string binary = binary_of(program.get()); !binary.empty()) write_cache(key, binary);
  return program;
}

// Null if the driver rejects it.
Owned<cl_program> Context::load(const std::string& binary, const std::string& options) const {
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  Owned<cl_program> program(
      api().clCreateProgramWithBinary(handle(), 1, &hardware_.id, &size, &bytes, nullptr, nullptr));
  if (program && api().clBuildProgram(program.get(), 1, &hardware_.id, options.c_str(), nullptr, nullptr) != CL_SUCCESS)
    program.reset();
  return program;
}

Owned<cl_program> Context::compile(const std::string& source, const std::string& options) const {
  const char* text = source.c_str();
  cl_int status = CL_SUCCESS;
  Owned<cl_program> program(api().clCreateProgramWithSource(handle(), 1, &text, nullptr, &status));
  check(status, "create the kernels");
  status = api().clBuildProgram(program.get(), 1, &hardware_.id, options.c_str(), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE || status == CL_INVALID_BUILD_OPTIONS) {
    fail(ErrorKind::kDevice, "the OpenCL driver of {} cannot build the kernels: {}", quote(hardware_.name),
         build_log(program.get(), hardware_.id));
  }
  check(status, "build the kernels");
  return program;
}

// Drivers grant more than they have, and fail only in a later command, so the bytes are counted here.
Buffer::Buffer(const Context& context, size_t bytes, std::string_view purpose, const void* contents)
    : context_(context), bytes_(bytes) {
  const Hardware& hardware = context.hardware();
  const uint64_t used = context.used_bytes_;
  if (bytes > hardware.largest_buffer_bytes || used + bytes > hardware.memory_bytes) {
    fail(ErrorKind::kResource,
         "{} is out of memory: {} need {:.1f} MiB; it has {:.0f} MiB, of which mxflow holds {:.0f}, and allows {:.0f} "
         "in one buffer",
         quote(hardware.name), purpose, mebibytes(bytes), mebibytes(hardware.memory_bytes), mebibytes(used),
         mebibytes(hardware.largest_buffer_bytes));
  }
  cl_int status = CL_SUCCESS;
  const cl_mem_flags flags = contents != nullptr ? CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR : CL_MEM_READ_WRITE;
  handle_.reset(api().clCreateBuffer(context.handle(), flags, bytes, const_cast<void*>(contents), &status));
  if (status != CL_SUCCESS) check(status, fmt::format("get {:.1f} MiB for {}", mebibytes(bytes), purpose));
  context.used_bytes_ += bytes;
}

Buffer::~Buffer() { context_.used_bytes_ -= bytes_; }

}  // namespace mxflow::runtime::opencl
