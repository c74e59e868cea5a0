// A stand-in for MemryX's driver, after the source of its version 2.12. It shares no code with mxflow.
//
// It has two PCIe modules of four chips. A model sends back on its Nth output the bytes that came to its Nth input.
// Where the driver takes a wrong call and the hardware would then hang, the mock stops answering.
//
// It appends each call to the file that MOCK_DRIVER_LOG names. The call that MOCK_DRIVER_FAILS names fails, another
// process holds the module that MOCK_DRIVER_HELD names, and no frame moves while MOCK_DRIVER_STALLS is set.
#include <algorithm>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <deque>
#include <fstream>
#include <iterator>
#include <mutex>
#include <thread>
#include <utility>

#include "program.h"

namespace {

enum Status : uint32_t {
  kOk = 0,
  kInvalidParameter = 0x02,
  kFileNotFound = 0x0B,
  kInvalidContext = 0x11000000,
  kNotOpen = 0x11000001,
  kContextInUse = 0x11000003,
  kInvalidModule = 0x12000000,
  kModuleInUse = 0x12000002,
  kNoSuchInput = 0x13000006,
  kNoSuchOutput = 0x13000007,
  kNoSize = 0x1300000C,
  kDownloadFailed = 0x1300000F,
  kOutputTimeout = 0x1300001D,
  kInputTimeout = 0x13000022,
  kInvalidIndex = 0x13020002,
  kUnknownVersion = 0x13020003,
  kTooFewChips = 0x14000003,
  kIoctlFailed = 0x15000002,
};

constexpr int kChips = 4;
constexpr size_t kQueued = 3;  // A ring of four frames keeps one place free.

using Frame = std::vector<char>;

struct Module {
  bool is_locked = false;
  int chips_in_group = 2;  // As another user left it.
  bool hangs = false;      // Streams were left running, or frames unread.
};

struct Context {
  int module = 0;
  int users = 0;
  mock::Program program;
  bool is_streaming = false;
  bool workers_run = false;  // Until someone waits for them to stop.
  bool is_aborted = false;
  std::map<int, std::deque<Frame>> sent;
  std::map<int, std::deque<Frame>> ready;
};

struct State {
  std::array<Module, 2> modules;
  std::map<int, Context> contexts;
  int last_download = -1;
};

std::mutex mutex;
State state;

bool names(const char* variable, const std::string& value) {
  const char* set = std::getenv(variable);
  return set != nullptr && value == set;
}

template <class Body>
uint32_t call(const std::string& name, std::initializer_list<int> arguments, Body body) {
  const std::lock_guard lock(mutex);
  if (const char* path = std::getenv("MOCK_DRIVER_LOG")) {
    std::ofstream log(path, std::ios::app);
    log << name;
    for (const int argument : arguments) log << ' ' << argument;
    log << '\n';
  }
  return names("MOCK_DRIVER_FAILS", name) ? kIoctlFailed : body();
}

// For these two, the first argument is the module or the context.
template <class Body>
uint32_t on_module(const std::string& name, std::initializer_list<int> arguments, Body body) {
  const size_t number = *arguments.begin();
  return call(name, arguments,
              [&] { return number < state.modules.size() ? body(state.modules[number]) : kInvalidModule; });
}

template <class Body>
uint32_t on_context(const std::string& name, std::initializer_list<int> arguments, Body body) {
  const int number = *arguments.begin();
  return call(name, arguments, [&] {
    if (number >= 32) return kInvalidContext;
    return state.contexts.contains(number) ? body(state.contexts[number]) : kNotOpen;
  });
}

size_t frame_bytes(const mock::Port& port, int channels) {
  const size_t pixels = static_cast<size_t>(port.shape[1]) * port.shape[2];
  const size_t groups = pixels * ((channels + 7) / 8) * 10;
  switch (port.format) {
    case 0:
      return port.shape[0] * groups;
    case 6:
      return port.shape[0] * ((groups + 3) & ~size_t{3});
    case 4:
      return port.shape[0] * pixels * channels * 2;
    case 5:
      return port.shape[0] * pixels * channels * 4;
    default:
      return port.shape[0] * pixels * channels * (port.converts_range ? 4 : 1);
  }
}

// The driver drops the dummy channels of float32, and leaves those of GBF80 to its caller.
Frame as_delivered(const mock::Port& port, Frame frame) {
  const int channels = port.shape[3] + static_cast<int>(port.dummies.size());
  frame.resize(frame_bytes(port, channels));
  if (port.format == 5) {
    size_t kept = 0;
    for (size_t index = 0; index < frame.size(); ++index) {
      if (std::ranges::count(port.dummies, index / 4 % channels) == 0) frame[kept++] = frame[index];
    }
    frame.resize(kept);
  }
  if (port.format == 4 || !port.dummies.empty()) frame.resize((frame.size() + 3) & ~size_t{3});
  return frame;
}

std::vector<int> ports_of(const std::map<int, mock::Port>& ports, int model) {
  std::vector<int> numbers;
  for (const auto& [number, port] : ports) {
    if (port.model == model) numbers.push_back(number);
  }
  return numbers;
}

// Runs a frame of the model, if all its inputs are there and its outputs have room.
void advance(Context& context, int model) {
  const Module& module = state.modules[context.module];
  if (!context.is_streaming || module.chips_in_group != context.program.chips) return;
  if (std::getenv("MOCK_DRIVER_STALLS") != nullptr) return;
  const std::vector<int> inputs = ports_of(context.program.inputs, model);
  const std::vector<int> outputs = ports_of(context.program.outputs, model);
  if (std::ranges::any_of(inputs, [&](int port) { return context.sent[port].empty(); })) return;
  if (std::ranges::any_of(outputs, [&](int port) { return context.ready[port].size() == kQueued; })) return;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Frame& frame = context.sent[inputs[index % inputs.size()]].front();
    context.ready[outputs[index]].push_back(as_delivered(context.program.outputs[outputs[index]], frame));
  }
  for (const int port : inputs) context.sent[port].pop_front();
}

// The driver counts a millisecond as 100 sleeps of 10 microseconds, each of which lasts several times that.
template <class Attempt>
uint32_t stream(const char* name, int number, int flow, int32_t timeout, Status late, Attempt attempt) {
  const uint32_t status = on_context(name, {number, flow, timeout}, [&](Context& context) {
    if (late == kInputTimeout && !context.program.inputs.contains(flow)) return kNoSuchInput;
    if (late == kOutputTimeout && !context.program.outputs.contains(flow)) return kNoSuchOutput;
    return timeout < 0 || timeout >= INT_MAX / 100 ? kInvalidParameter : kOk;
  });
  if (status != kOk) return status;
  for (int sleeps = 0; timeout == 0 || sleeps <= timeout * 100; ++sleeps) {
    if (const std::lock_guard lock(mutex); attempt(state.contexts.at(number))) return kOk;
    std::this_thread::sleep_for(std::chrono::microseconds(10));
  }
  return late;
}

Status describe(const std::map<int, mock::Port>& ports, int flow, const std::array<int32_t*, 5>& targets) {
  const mock::Port port = ports.contains(flow) ? ports.at(flow) : mock::Port();
  for (int axis = 0; axis < 4; ++axis) *targets[axis] = port.shape[axis];
  *targets[4] = port.format;
  return ports.contains(flow) ? kOk : kNoSize;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// As a new process would find things.
void mock_driver_reset() {
  const std::lock_guard lock(mutex);
  state = {};
}

uint32_t memx_operation_get_device_count(void* count) {
  *static_cast<uint32_t*>(count) = state.modules.size();
  return call("operation_get_device_count", {}, [] { return kOk; });
}

// The lock is a mutex and then a file. When the file is refused, the driver keeps the mutex.
uint32_t memx_trylock(uint8_t group) {
  return on_module("trylock", {group}, [&](Module& module) {
    if (std::exchange(module.is_locked, true)) return kModuleInUse;
    return names("MOCK_DRIVER_HELD", std::to_string(group)) ? kModuleInUse : kOk;
  });
}

uint32_t memx_unlock(uint8_t group) {
  return on_module("unlock", {group}, [](Module& module) {
    module.is_locked = false;
    return kOk;
  });
}

uint32_t memx_get_total_chip_count(uint8_t group, uint8_t* count) {
  *count = kChips;
  return on_module("get_total_chip_count", {group}, [](Module& /*module*/) { return kOk; });
}

uint32_t memx_get_feature(uint8_t group, uint8_t chip, int opcode, void* buffer) {
  return on_module("get_feature", {group, chip, opcode}, [&](Module& /*module*/) {
    if (chip >= kChips || opcode != 16) return kInvalidParameter;
    *static_cast<uint64_t*>(buffer) = 0x0203'0203'0000'0002;  // The link's speeds and widths, and then PCIe.
    return kOk;
  });
}

uint32_t memx_set_feature(uint8_t group, uint8_t chip, int opcode, uint16_t parameter) {
  return on_module("set_feature", {group, chip, opcode, parameter},
                   [&](Module& /*module*/) { return chip < kChips && opcode <= 8 ? kOk : kInvalidParameter; });
}

uint32_t memx_config_mpu_group(uint8_t group, uint8_t config) {
  return on_module("config_mpu_group", {group, config}, [&](Module& module) {
    constexpr std::array kGroupSizes{4, 2, 1, 3, 2, 8, 12, 16};
    state.last_download = -1;
    if (config >= kGroupSizes.size()) return kInvalidParameter;
    if (kGroupSizes[config] > kChips) return kTooFewChips;
    module.chips_in_group = kGroupSizes[config];
    return kOk;
  });
}

// A number that is open on the same module is shared, and not refused.
uint32_t memx_open(uint8_t model, uint8_t group, float /*chip_generation*/) {
  return call("open", {model, group}, [&] {
    if (model >= 32) return kInvalidContext;
    if (group >= state.modules.size()) return kInvalidModule;
    Context& context = state.contexts[model];
    if (context.users > 0 && context.module != group) return kContextInUse;
    context.module = group;
    ++context.users;
    return kOk;
  });
}

uint32_t memx_download_model(uint8_t model, const char* source, uint8_t index, int32_t type) {
  return on_context("download_model", {model, index, type}, [&](Context& context) {
    if (std::exchange(state.last_download, model) == model) return kOk;  // Whatever the file.
    std::string contents;
    if ((type & 0x80) == 0) {
      std::ifstream file(source, std::ios::binary);
      if (!file) return kFileNotFound;
      contents.assign(std::istreambuf_iterator<char>(file), {});
      source = contents.c_str();
    }
    if (index != 0) return kInvalidIndex;
    if (!mock::Parser(source).read(context.program)) return kUnknownVersion;
    return state.modules[context.module].hangs ? kDownloadFailed : kOk;
  });
}

uint32_t memx_get_ifmap_size(uint8_t model, uint8_t flow, int32_t* height, int32_t* width, int32_t* z,
                             int32_t* channels, int32_t* format) {
  return on_context("get_ifmap_size", {model, flow}, [&](Context& context) {
    return describe(context.program.inputs, flow, {height, width, z, channels, format});
  });
}

uint32_t memx_get_ofmap_size(uint8_t model, uint8_t flow, int32_t* height, int32_t* width, int32_t* z,
                             int32_t* channels, int32_t* format) {
  return on_context("get_ofmap_size", {model, flow}, [&](Context& context) {
    return describe(context.program.outputs, flow, {height, width, z, channels, format});
  });
}

// For a port that it lacks, the driver answers with its last one.
uint32_t memx_get_ofmap_hpoc(uint8_t model, uint8_t flow, int32_t* size, int32_t** indexes) {
  return on_context("get_ofmap_hpoc", {model, flow}, [&](Context& context) {
    auto& outputs = context.program.outputs;
    mock::Port& port = outputs.contains(flow) ? outputs[flow] : outputs.rbegin()->second;
    *size = port.dummies.size();
    *indexes = port.dummies.data();
    return kOk;
  });
}

uint32_t memx_set_stream_enable(uint8_t model, int32_t wait) {
  return on_context("set_stream_enable", {model, wait}, [](Context& context) {
    context.is_streaming = context.workers_run = true;
    return kOk;
  });
}

uint32_t memx_set_stream_disable(uint8_t model, int32_t wait) {
  return on_context("set_stream_disable", {model, wait}, [&](Context& context) {
    context.is_streaming = false;
    context.workers_run &= wait == 0;
    return kOk;
  });
}

uint32_t memx_stream_ifmap(uint8_t model, uint8_t flow, void* data, int32_t timeout) {
  return stream("stream_ifmap", model, flow, timeout, kInputTimeout, [&](Context& context) {
    const mock::Port& port = context.program.inputs[flow];
    advance(context, port.model);
    if (context.sent[flow].size() == kQueued) return false;
    const char* bytes = static_cast<const char*>(data);
    context.sent[flow].emplace_back(bytes, bytes + frame_bytes(port, port.shape[3]));
    return true;
  });
}

uint32_t memx_stream_ofmap(uint8_t model, uint8_t flow, void* data, int32_t timeout) {
  return stream("stream_ofmap", model, flow, timeout, kOutputTimeout, [&](Context& context) {
    advance(context, context.program.outputs[flow].model);
    if (context.ready[flow].empty()) return false;
    std::ranges::copy(context.ready[flow].front(), static_cast<char*>(data));
    context.ready[flow].pop_front();
    return true;
  });
}

uint32_t memx_set_abort_read(uint8_t model) {
  return on_context("set_abort_read", {model}, [](Context& context) {
    context.is_aborted = true;
    return kOk;
  });
}

uint32_t memx_close(uint8_t model) {
  return on_context("close", {model}, [&](Context& context) {
    state.last_download = -1;
    if (--context.users > 0) return kOk;
    const bool has_frames = std::ranges::any_of(context.sent, [](const auto& port) { return !port.second.empty(); });
    state.modules[context.module].hangs |= context.workers_run || (has_frames && !context.is_aborted);
    state.contexts.erase(model);
    return kOk;
  });
}

}  // extern "C"
#pragma GCC visibility pop
