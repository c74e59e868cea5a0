// Finding, locking and sharing modules of chips.
#include "runtime/devices/mxa/lease.h"

#include <algorithm>
#include <array>

#include "dfp-format/accelerator/chip.h"
#include "dfp-format/base/fail.h"
#include "dfp-format/dfp/container.h"
#include "runtime/devices/mxa/chip_setup.h"
#include "runtime/devices/mxa/manager_lock.h"

namespace mxflow::runtime {
namespace {

// Held wherever a module or a context is found, made or let go, so that none is ever seen half closed.
std::mutex leasing;

}  // namespace

// A module that this process has locked, for the program with the checksum `identity`.
class Lease::Module {
 public:
  Module(const Driver& driver, uint8_t group, uint64_t identity)
      : driver_(driver), group_(group), identity_(identity) {}
  // If this fails, the next memx_trylock says so.
  ~Module() {
    if (is_locked_ && (driver_.accepts_images() || fork_depth_ == fork_depth())) driver_.unlock(group_);
  }
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  // The first of the groups that holds this program, or else the first that will do.
  static std::shared_ptr<Module> find(const Driver& driver, std::span<const int> groups, uint64_t identity, int chips,
                                      int timeout_ms) {
    auto& held = uses_of(driver).modules;
    for (const int group : groups) {
      std::shared_ptr<Module> module = held[group].lock();
      if (module && module->identity_ == identity) return module;
    }
    std::string obstacle;
    for (const int group : groups) {
      auto module = std::make_shared<Module>(driver, group, identity);
      obstacle = held[group].expired() ? module->lock(timeout_ms)
                                       : "the accelerator is busy with another program of this process";
      if (obstacle.empty()) obstacle = module->configure(chips);
      if (!obstacle.empty()) continue;
      held[group] = module;
      return module;
    }
    fail(ErrorKind::kDevice, "{}", obstacle);
  }

  // The numbers are taken from the top, as MemryX's runtime in the same process takes its own from 0.
  std::shared_ptr<Context> open(const Download& download, size_t graph, const SessionOptions& options) {
    if (graph > UINT8_MAX) invalid("a driver takes no graph beyond number {}", UINT8_MAX);
    std::shared_ptr<Context> context = contexts_[graph].lock();
    if (context && !context->has_failed()) return context;
    if (context) context->close();
    auto& numbers = uses_of(driver_).contexts;
    const auto free = std::find_if(numbers.rbegin(), numbers.rend(), [](const auto& weak) { return weak.expired(); });
    if (free == numbers.rend()) fail(ErrorKind::kDevice, "all {} of the driver's contexts are in use", numbers.size());
    context = std::make_shared<Context>(driver_, group_, numbers.rend() - free - 1, download, graph, options);
    contexts_[graph] = *free = context;
    return context;
  }

 private:
  struct Uses {
    std::map<int, std::weak_ptr<Module>> modules;  // By group.
    std::array<std::weak_ptr<Context>, mxa::kMostContexts> contexts;
  };

  static Uses& uses_of(const Driver& driver) {
    static std::map<const Driver*, Uses> all;
    return all[&driver];
  }

  // These two return why this module will not do, if it will not.
  std::string lock(int timeout_ms) {
    if (!driver_.accepts_images() && !manager_.try_lock(group_, timeout_ms)) {
      return "the accelerator is busy with a client of mxa_manager";
    }
    const uint32_t status = driver_.trylock(group_);
    is_locked_ = status == 0;
    if (is_locked_) return "";
    return fmt::format("the accelerator {} ({})", status == mxa::kModuleInUse ? "is busy" : "cannot be locked",
                       driver_.describe_failure("memx_trylock", status));
  }

  std::string configure(int chips) {
    uint8_t total = 0;
    driver_.check("memx_get_total_chip_count", driver_.get_total_chip_count(group_, &total));
    if (total < chips) {
      return fmt::format("the program needs {} chip{}, and the accelerator has {}", chips, chips > 1 ? "s" : "", total);
    }
    const std::optional<uint8_t> code = mxa::chain_code(chips);
    if (!code) return fmt::format("the driver cannot chain {} chips", chips);
    set_up_chips(driver_, group_, total, *code);
    return "";
  }

  const Driver& driver_;
  uint8_t group_;
  uint64_t identity_;
  ManagerLock manager_;
  bool is_locked_ = false;
  int fork_depth_ = fork_depth();
  std::map<size_t, std::weak_ptr<Context>> contexts_;  // By graph.
};

Lease::Lease(const Driver& driver, const Download& download, std::span<const int> groups,
             std::span<const size_t> graphs, const SessionOptions& options) {
  const uint64_t identity = dfp::checksum(download.bytes);
  const auto add_module = [&](std::span<const int> among) {
    modules_.push_back(Module::find(driver, among, identity, download.chips, options.device_timeout_ms));
  };
  const std::lock_guard lock(leasing);
  try {
    const std::vector<int> all = driver.list_modules();
    if (groups.empty()) add_module(all);
    for (const int& group : groups) {
      if (group >= std::ssize(all)) {
        fail(ErrorKind::kDevice, "there is no module {}: the driver has {}, numbered from 0", group, all.size());
      }
      with_context([&] { return fmt::format("module {}", group); }, [&] { add_module({&group, 1}); });
    }
    SessionOptions share = options;
    share.threads = std::max<int>(1, options.threads / std::ssize(modules_));
    const bool are_lanes = !download.models.empty();
    for (const size_t graph : graphs) {
      Route& route = routes_[graph];
      route.lane = are_lanes ? graph : 0;
      for (const auto& module : modules_)
        route.contexts.push_back(module->open(download, are_lanes ? 0 : graph, share));
    }
  } catch (...) {
    release();
    throw;
  }
}

Lease::~Lease() {
  const std::lock_guard lock(leasing);
  release();
}

void Lease::release() {
  routes_.clear();
  modules_.clear();
}

const Flows& Lease::flows(size_t graph) const {
  const auto found = routes_.find(graph);
  if (found == routes_.end()) invalid("partition {} is not this model's", graph);
  return found->second.contexts[0]->flows(found->second.lane);
}

// A module that has failed gets the frame, so that the session's frames all fail, as with one module.
void Lease::exchange(size_t graph, std::byte* frame, int timeout_ms) const {
  const Route& route = routes_.at(graph);
  const size_t first = route.turn++;
  const auto load = [](const Context* context) { return context->has_failed() ? -1 : context->frames_in_flight(); };
  Context* best = route.contexts[first % route.contexts.size()].get();
  for (size_t step = 1; step < route.contexts.size(); ++step) {
    Context* other = route.contexts[(first + step) % route.contexts.size()].get();
    if (load(other) < load(best)) best = other;
  }
  best->exchange(route.lane, frame, timeout_ms);
}

}  // namespace mxflow::runtime
