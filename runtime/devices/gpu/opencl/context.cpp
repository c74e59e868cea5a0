// One OpenCL device in use.
#include "runtime/devices/gpu/opencl/context.h"

#include <algorithm>
#include <cstring>

#include "dfp-format/base/fail.h"
#include "runtime/devices/gpu/opencl/commands.h"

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

// Commands that use it need not have ended.
class CountedBuffer final : public RemoteBuffer {
 public:
  CountedBuffer(Owned<cl_mem> memory, size_t bytes, std::atomic<uint64_t>& used)
      : RemoteBuffer(memory.get(), bytes), memory_(std::move(memory)), used_(used) {
    used_ += bytes;
  }
  ~CountedBuffer() override { used_ -= bytes; }

 private:
  Owned<cl_mem> memory_;
  std::atomic<uint64_t>& used_;
};

}  // namespace

Context::Context(Hardware hardware)
    : hardware_(std::move(hardware)),
      options_(std::string("-cl-std=CL1.2 -w") +
               (hardware_.can_divide_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "")),
      traits_{.device = "opencl",
              .name = hardware_.name,
              .detail = hardware_.detail(),
              .identity = hardware_.identity + options_} {
  cl_int status = CL_SUCCESS;
  handle_.reset(api().clCreateContext(nullptr, 1, &hardware_.id, nullptr, nullptr, &status));
  check(status, "open " + quote(hardware_.name));
}

std::unique_ptr<gpu::Module> Context::load(const std::string& binary) const {
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  Owned<cl_program> program(
      api().clCreateProgramWithBinary(handle(), 1, &hardware_.id, &size, &bytes, nullptr, nullptr));
  if (!program ||
      api().clBuildProgram(program.get(), 1, &hardware_.id, options_.c_str(), nullptr, nullptr) != CL_SUCCESS)
    return nullptr;
  return std::make_unique<BuiltProgram>(std::move(program), hardware_.id);
}

std::unique_ptr<gpu::Module> Context::compile(const std::string& source) const {
  const char* text = source.c_str();
  cl_int status = CL_SUCCESS;
  Owned<cl_program> program(api().clCreateProgramWithSource(handle(), 1, &text, nullptr, &status));
  check(status, "create the kernels");
  status = api().clBuildProgram(program.get(), 1, &hardware_.id, options_.c_str(), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE || status == CL_INVALID_BUILD_OPTIONS) {
    fail(ErrorKind::kDevice, "the OpenCL driver of {} cannot build the kernels: {}", quote(hardware_.name),
         build_log(program.get(), hardware_.id));
  }
  check(status, "build the kernels");
  return std::make_unique<BuiltProgram>(std::move(program), hardware_.id);
}

// Drivers grant more than they have, and fail only in a later command, so the bytes are counted here.
std::unique_ptr<RemoteBuffer> Context::allocate(size_t bytes, std::string_view purpose, const void* contents) const {
  const uint64_t used = used_bytes_;
  if (bytes > hardware_.largest_buffer_bytes || used + bytes > hardware_.memory_bytes) {
    fail(ErrorKind::kResource,
         "{} is out of memory: {} need {:.1f} MiB; it has {:.0f} MiB, of which mxflow holds {:.0f}, and allows {:.0f} "
         "in one buffer",
         quote(hardware_.name), purpose, mebibytes(bytes), mebibytes(hardware_.memory_bytes), mebibytes(used),
         mebibytes(hardware_.largest_buffer_bytes));
  }
  cl_int status = CL_SUCCESS;
  const cl_mem_flags flags = contents != nullptr ? CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR : CL_MEM_READ_WRITE;
  Owned<cl_mem> memory(api().clCreateBuffer(handle(), flags, bytes, const_cast<void*>(contents), &status));
  if (status != CL_SUCCESS) check(status, fmt::format("get {:.1f} MiB for {}", mebibytes(bytes), purpose));
  return std::make_unique<CountedBuffer>(std::move(memory), bytes, used_bytes_);
}

std::unique_ptr<gpu::Commands> Context::open_commands() const { return std::make_unique<Commands>(*this); }

std::string BuiltProgram::binary() const {
  size_t size = 0;
  if (api().clGetProgramInfo(program_.get(), CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr) != CL_SUCCESS) {
    return {};
  }
  std::string binary(size, '\0');
  char* bytes = binary.data();
  const cl_int status =
      api().clGetProgramInfo(program_.get(), CL_PROGRAM_BINARIES, sizeof bytes, static_cast<void*>(&bytes), nullptr);
  return status == CL_SUCCESS ? binary : std::string();
}

Owned<cl_kernel> BuiltProgram::create_kernel(std::string_view name) const {
  cl_int status = CL_SUCCESS;
  Owned<cl_kernel> kernel(api().clCreateKernel(program_.get(), std::string(name).c_str(), &status));
  check(status, "create a kernel");
  return kernel;
}

int64_t BuiltProgram::most_group_items(std::string_view kernel) const {
  size_t items = 0;
  check(api().clGetKernelWorkGroupInfo(create_kernel(kernel).get(), device_, CL_KERNEL_WORK_GROUP_SIZE, sizeof items,
                                       &items, nullptr),
        "ask about a kernel");
  return static_cast<int64_t>(items);
}

}  // namespace mxflow::runtime::opencl
