// A list of commands with all their addresses.
#include "runtime/devices/gpu/cuda/script.h"

#include <bit>
#include <climits>

namespace mxflow::runtime::cuda {
namespace {

size_t aligned(size_t offset, size_t alignment) { return (offset + alignment - 1) / alignment * alignment; }

void issue_transfer(const Script::Transfer& transfer, std::byte* pinned, CUstream_st* stream) {
  void* host = transfer.direct != nullptr ? transfer.direct : pinned + transfer.staged;
  if (transfer.is_upload) {
    check(driver().cuMemcpyHtoDAsync_v2(transfer.place.address, host, transfer.bytes, stream), "upload a tensor");
  } else {
    check(driver().cuMemcpyDtoHAsync_v2(host, transfer.place.address, transfer.bytes, stream), "download a tensor");
  }
}

// The driver takes no pitch of 2 GiB or more, and may refuse one that it has not chosen itself. Any other failure comes
// again with the first row.
void issue_copy(const Script::Copy& copy, CUstream_st* stream) {
  const Rows& rows = copy.rows;
  if (rows.count > 1 && std::max(rows.source_pitch, rows.target_pitch) < INT_MAX) {
    const RowsCopy all{{.device = copy.source.address, .pitch = rows.source_pitch},
                       {.device = copy.target.address, .pitch = rows.target_pitch},
                       rows.bytes,
                       rows.count};
    if (driver().cuMemcpy2DAsync_v2(&all, stream) == Status::kSuccess) return;
  }
  for (size_t row = 0; row < rows.count; ++row) {
    check(driver().cuMemcpyDtoDAsync_v2(copy.target.address + row * rows.target_pitch,
                                        copy.source.address + row * rows.source_pitch, rows.bytes, stream),
          "copy a tensor");
  }
}

void issue_kernel(const Script::Kernel& kernel, const std::string& parameters, CUstream_st* stream) {
  size_t bytes = kernel.bytes;
  std::array<void*, 5> extra{std::bit_cast<void*>(kParameterBuffer),
                             const_cast<char*>(parameters.data()) + kernel.first_byte,
                             std::bit_cast<void*>(kParameterBufferSize), &bytes, nullptr};
  check(driver().cuLaunchKernel(kernel.function, kernel.groups, 1, 1, kernel.group_items, 1, 1, 0, stream, nullptr,
                                extra.data()),
        "start a kernel");
}

}  // namespace

Pointer pointer_of(const gpu::Address& address) { return reinterpret_cast<Pointer>(address.buffer) + address.offset; }

// Each parameter lies at the next multiple of its own alignment.
void Script::add_kernel(CUfunc_st* function, const gpu::Task& task, std::span<const gpu::Argument> arguments) {
  const size_t first = aligned(parameters.size(), sizeof(Pointer));
  parameters.resize(first);
  for (const auto& [value, tensor] : arguments) {
    const Pointer pointer = pointer_of(tensor);
    if (value.empty()) parameters.resize(aligned(parameters.size(), sizeof pointer));
    const std::span<const std::byte> bytes = value.empty() ? std::as_bytes(std::span(&pointer, 1)) : value;
    parameters.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  commands.emplace_back(Kernel{function, static_cast<unsigned>(task.groups), static_cast<unsigned>(task.group_items),
                               first, parameters.size() - first});
}

void Script::add_call(const gpu::Task& task, std::span<const gpu::Argument> arguments) {
  Call call{task.routine};
  for (size_t index = 0; index < call.tensors.size(); ++index) {
    const size_t alignment = index == gpu::kWorkspace ? gpu::kWorkspaceAlignment : 1;
    call.tensors[index] = std::bit_cast<void*>(aligned(pointer_of(arguments[index].tensor), alignment));
  }
  commands.emplace_back(std::move(call));
}

void Script::clear() {
  commands.clear();
  parameters.clear();
}

void Script::issue(StreamHandles& handles, std::byte* pinned) const {
  for (const auto& command : commands) {
    if (const auto* kernel = std::get_if<Kernel>(&command)) {
      issue_kernel(*kernel, parameters, handles.stream);
    } else if (const auto* call = std::get_if<Call>(&command)) {
      static_cast<const LibraryCall&>(*call->routine).run(handles, call->tensors);
    } else if (const auto* copy = std::get_if<Copy>(&command)) {
      issue_copy(*copy, handles.stream);
    } else {
      issue_transfer(std::get<Transfer>(command), pinned, handles.stream);
    }
  }
}

}  // namespace mxflow::runtime::cuda
