// A list of commands with all their addresses. Two that are equal do the same, so one CUDA graph serves both.
#pragma once

#include <variant>

#include "runtime/devices/gpu/backend.h"
#include "runtime/devices/gpu/cuda/driver.h"
#include "runtime/devices/gpu/cuda/library_call.h"

namespace mxflow::runtime::cuda {

struct Script {
  // A graph's copy is tied to the allocation, and a later one may get the same address.
  struct Place {
    Pointer address = 0;
    unsigned long long allocation = 0;

    bool operator==(const Place&) const = default;
  };

  struct Transfer {
    bool is_upload = false;
    Place place;
    size_t bytes = 0;
    size_t staged = 0;       // Where it lies in the pinned memory...
    void* direct = nullptr;  // ...unless it is copied straight from or to here.

    bool operator==(const Transfer&) const = default;
  };

  struct Copy {
    Place source;
    Place target;
    Rows rows;

    bool operator==(const Copy&) const = default;
  };

  struct Kernel {
    CUfunc_st* function = nullptr;
    unsigned groups = 0;
    unsigned group_items = 0;
    size_t first_byte = 0;  // Among the parameters.
    size_t bytes = 0;

    bool operator==(const Kernel&) const = default;
  };

  struct Call {
    std::shared_ptr<const gpu::Routine> routine;
    Tensors tensors{};

    bool operator==(const Call&) const = default;
  };

  void add_kernel(CUfunc_st* function, const gpu::Task& task, std::span<const gpu::Argument> arguments);
  void add_call(const gpu::Task& task, std::span<const gpu::Argument> arguments);
  // It keeps its memory.
  void clear();

  // Puts the commands on the stream, whose context must be current.
  void issue(StreamHandles& handles, std::byte* pinned) const;

  bool operator==(const Script&) const = default;

  std::vector<std::variant<Transfer, Copy, Kernel, Call>> commands;
  std::string parameters;
};

Pointer pointer_of(const gpu::Address& address);

}  // namespace mxflow::runtime::cuda
