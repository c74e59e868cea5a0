// The virtual driver's calls, and the order that they must come in. Its modules belong to the process that loads it.
#include <algorithm>
#include <array>
#include <cstring>

#include "dfp-format/accelerator/chip.h"
#include "dfp-format/accelerator/image.h"
#include "dfp-format/base/file.h"
#include "dfp-format/dfp/container.h"
#include "dfp-format/platform/machine.h"
#include "runtime/devices/mxa/driver_api.h"
#include "runtime/virtual-driver/pipeline.h"

namespace mxflow::virtual_driver {
namespace {

// A failure with a status of its own. All others have 1.
struct Refusal : std::runtime_error {
  Refusal(uint32_t status, const char* words) : std::runtime_error(words), status(status) {}

  uint32_t status;
};

struct Module {
  bool is_locked = false;
  int chips = 0;  // That are configured.
  Faults faults;
};

struct Context {
  const Module* module = nullptr;  // Null while it is closed.
  int threads = 0;
  Limits limits;
  uint64_t image = 0;  // Its checksum.
  std::shared_ptr<Pipeline> pipeline;
  bool is_at_rest = true;
};

struct Machine {
  std::mutex mutex;
  std::condition_variable unlocked;
  // One for each context, so that programs never wait for each other.
  std::array<Module, mxa::kMostContexts> modules;
  std::array<Context, mxa::kMostContexts> contexts;

  Module& module(uint8_t group) {
    if (group >= modules.size()) invalid("there is no module {}", group);
    return modules[group];
  }

  Module& locked_module(uint8_t group) {
    if (!module(group).is_locked) invalid("module {} is not locked", group);
    return module(group);
  }

  Context& context(uint8_t model) {
    if (model >= contexts.size() || contexts[model].module == nullptr) invalid("context {} is not open", model);
    return contexts[model];
  }

  void require_no_context(const Module& idle) const {
    if (std::any_of(contexts.begin(), contexts.end(), [&](const Context& open) { return open.module == &idle; })) {
      invalid("the module has an open context");
    }
  }

  void take(uint8_t group) {
    const Faults faults = Faults::from_environment();
    if (module(group).is_locked || faults.is_busy) throw Refusal(mxa::kModuleInUse, "another user has locked it");
    module(group) = {.is_locked = true, .faults = faults};
  }
};

// Never destroyed, as a static session may outlive it.
Machine& machine() {
  static Machine& one = *new Machine;
  return one;
}

thread_local std::array<char, 512> last_error;

template <class Body>
uint32_t guard(const Body& body) noexcept {
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    std::strncpy(last_error.data(), error.what(), last_error.size() - 1);
    const auto* refusal = dynamic_cast<const Refusal*>(&error);
    return refusal != nullptr ? refusal->status : 1;
  }
}

template <class Body>
uint32_t with_machine(const Body& body) noexcept {
  return guard([&] {
    const std::lock_guard lock(machine().mutex);
    body(machine());
  });
}

// It may wait, so it runs without the machine's mutex.
template <class Body>
uint32_t with_pipeline(uint8_t model, const Body& body) noexcept {
  return guard([&] {
    std::unique_lock lock(machine().mutex);
    const std::shared_ptr<Pipeline> pipeline = machine().context(model).pipeline;
    lock.unlock();
    if (!pipeline) invalid("context {} has no graph yet", model);
    body(*pipeline);
  });
}

uint32_t set_streams(uint8_t model, bool are_enabled, bool come_to_rest) {
  return with_pipeline(model, [&](Pipeline& pipeline) {
    pipeline.enable(are_enabled);
    const std::lock_guard lock(machine().mutex);
    machine().context(model).is_at_rest = come_to_rest;
  });
}

void download(uint8_t model, std::span<const std::byte> bytes, uint8_t index) {
  const dfp::Mapping image = mxa::read_image(bytes);
  const uint64_t checksum = dfp::checksum(bytes);
  std::unique_lock lock(machine().mutex);
  const Context opened = machine().context(model);
  const Module module = *opened.module;
  lock.unlock();
  auto pipeline = std::make_shared<Pipeline>(image, index, module.chips, opened.threads, opened.limits, module.faults);
  lock.lock();
  Context& context = machine().context(model);
  for (const Context& other : machine().contexts) {
    if (&other != &context && other.module == context.module && other.pipeline && other.image != checksum) {
      fail(ErrorKind::kResource, "the chips hold another image");
    }
  }
  context.image = checksum;
  context.pipeline = std::move(pipeline);
}

void report(const mxa::WirePort& port, const std::array<int32_t*, 5>& targets) {
  const std::array values{port.height, port.width, port.depth, port.channels, static_cast<int64_t>(port.format)};
  for (size_t index = 0; index < values.size(); ++index) *targets[index] = static_cast<int32_t>(values[index]);
}

}  // namespace
}  // namespace mxflow::virtual_driver

using namespace mxflow;
using namespace mxflow::virtual_driver;

uint32_t memx_operation_get_device_count(void* count) {
  return with_machine([&](Machine& all) {
    Faults::from_environment();  // So that a misspelt one is not taken for a busy module.
    *static_cast<int*>(count) = static_cast<int>(all.modules.size());
  });
}

uint32_t memx_lock(uint8_t group) {
  return guard([&] {
    std::unique_lock lock(machine().mutex);
    machine().unlocked.wait(lock, [&] { return !machine().module(group).is_locked; });
    machine().take(group);
  });
}

uint32_t memx_trylock(uint8_t group) {
  return with_machine([&](Machine& all) { all.take(group); });
}

uint32_t memx_unlock(uint8_t group) {
  return with_machine([&](Machine& all) {
    all.require_no_context(all.locked_module(group));
    all.module(group) = {};
    all.unlocked.notify_all();
  });
}

uint32_t memx_get_total_chip_count(uint8_t group, uint8_t* count) {
  return with_machine([&](Machine& all) { *count = all.locked_module(group).faults.chips; });
}

uint32_t memx_config_mpu_group(uint8_t group, uint8_t config) {
  return with_machine([&](Machine& all) {
    Module& module = all.locked_module(group);
    all.require_no_context(module);
    const auto* chain = std::find_if(mxa::kChains.begin(), mxa::kChains.end(),
                                     [&](const mxa::Chain& known) { return known.code == config; });
    if (chain == mxa::kChains.end() || chain->chips > module.faults.chips) {
      invalid("it has no configuration {}", config);
    }
    module.chips = chain->chips;
  });
}

uint32_t memx_open(uint8_t model, uint8_t group, float /*chip_generation*/) {
  return with_machine([&](Machine& all) {
    const Module& module = all.locked_module(group);
    if (module.chips == 0) invalid("module {} is not configured", group);
    if (model >= all.contexts.size() || all.contexts[model].module != nullptr) invalid("context {} is not free", model);
    all.contexts[model] = {&module, platform::available_processors()};
  });
}

uint32_t memx_download_model(uint8_t model, const char* path, uint8_t model_index, int32_t type) {
  return guard([&] {
    if ((type & ~mxa::kDownloadFromMemory) != (mxa::kDownloadWeights | mxa::kDownloadConfiguration)) {
      unsupported("an image's weights and configuration come together");
    }
    if ((type & mxa::kDownloadFromMemory) != 0) {
      const auto* image = reinterpret_cast<const std::byte*>(path);
      download(model, {image, mxa::image_size(image)}, model_index);
    } else {
      const std::string image = dfp::InputFile(path).read_all();
      download(model, std::as_bytes(std::span(image)), model_index);
    }
  });
}

uint32_t memx_get_ifmap_size(uint8_t model, uint8_t flow, int32_t* height, int32_t* width, int32_t* z,
                             int32_t* channels, int32_t* format) {
  return with_pipeline(model,
                       [&](Pipeline& pipeline) { report(pipeline.input(flow), {height, width, z, channels, format}); });
}

uint32_t memx_get_ofmap_size(uint8_t model, uint8_t flow, int32_t* height, int32_t* width, int32_t* z,
                             int32_t* channels, int32_t* format) {
  return with_pipeline(
      model, [&](Pipeline& pipeline) { report(pipeline.output(flow), {height, width, z, channels, format}); });
}

uint32_t memx_get_ofmap_hpoc(uint8_t model, uint8_t flow, int32_t* size, int32_t** indexes) {
  return with_pipeline(model, [&](Pipeline& pipeline) {
    *size = static_cast<int32_t>(pipeline.output(flow).dummy_channels.size());
    *indexes = nullptr;
  });
}

uint32_t memx_set_stream_enable(uint8_t model, int32_t /*wait*/) { return set_streams(model, true, false); }

uint32_t memx_set_stream_disable(uint8_t model, int32_t wait) { return set_streams(model, false, wait != 0); }

uint32_t memx_set_ifmap_queue_size(uint8_t model, int32_t size) {
  return with_pipeline(model, [&](Pipeline& pipeline) { pipeline.resize_queue(false, size); });
}

uint32_t memx_set_ofmap_queue_size(uint8_t model, int32_t size) {
  return with_pipeline(model, [&](Pipeline& pipeline) { pipeline.resize_queue(true, size); });
}

uint32_t memx_stream_ifmap(uint8_t model, uint8_t flow, void* data, int32_t timeout) {
  return with_pipeline(model, [&](Pipeline& pipeline) {
    if (!pipeline.send(flow, static_cast<std::byte*>(data), timeout)) throw Refusal(mxa::kInputTimeout, "timed out");
  });
}

uint32_t memx_stream_ofmap(uint8_t model, uint8_t flow, void* data, int32_t timeout) {
  return with_pipeline(model, [&](Pipeline& pipeline) {
    if (!pipeline.receive(flow, static_cast<std::byte*>(data), timeout))
      throw Refusal(mxa::kOutputTimeout, "timed out");
  });
}

uint32_t memx_close(uint8_t model) {
  return with_machine([&](Machine& all) {
    Context& context = all.context(model);
    if (!context.is_at_rest) invalid("the streams of context {} must first be disabled, with a wait", model);
    context = {};
  });
}

uint32_t mxflow_accepts_image(uint16_t major, uint16_t minor) {
  return major == dfp::kMajorVersion && minor <= dfp::kMinorVersion ? 0 : 1;
}

const char* mxflow_last_error() { return last_error.data(); }

uint32_t mxflow_set_resources(uint8_t model, int32_t threads, uint64_t max_memory, int64_t timeout_ms) {
  return with_machine([&](Machine& all) {
    if (threads < 1) invalid("it cannot compute on {} threads", threads);
    all.context(model).threads = threads;
    all.context(model).limits = {max_memory, timeout_ms};
  });
}
