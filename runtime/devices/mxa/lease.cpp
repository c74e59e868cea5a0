// Finding, locking and sharing modules of chips.
#include "runtime/devices/mxa/lease.h"

#include <algorithm>
#include <array>

#include "dfp-format/accelerator/chip.h"

namespace mxflow::runtime {
namespace {

// Held wherever a module or a context is found, made or let go, so that none is ever seen half closed.
std::mutex leasing;

}  // namespace

// A module that this process has locked.
class Lease::Module {
 public:
  Module(const Driver& driver, uint8_t group, std::string identity)
      : driver_(driver), group_(group), identity_(std::move(identity)) {}
  // If this fails, the next memx_trylock says so.
  ~Module() { driver_.unlock(group_); }
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  static std::shared_ptr<Module> find(const Driver& driver, const Download& download) {
    const int count = driver.count_modules();
    auto& held = uses_of(driver).modules;
    for (const auto& [group, weak] : held) {
      std::shared_ptr<Module> module = weak.lock();
      if (module && module->identity_ == download.identity && download.chips == module->wanted_chips_) return module;
    }
    std::string obstacle;
    for (int group = 0; group < std::min(count, UINT8_MAX + 1); ++group) {
      if (!held[group].expired()) {
        obstacle = "the accelerator is busy with another program of this process";
      } else if (const uint32_t status = driver.trylock(group); status != 0) {
        obstacle = fmt::format("the accelerator is busy ({})", driver.describe_failure("memx_trylock", status));
      } else {
        auto module = std::make_shared<Module>(driver, group, download.identity);
        obstacle = module->configure(download.chips);
        if (!obstacle.empty()) continue;
        held[group] = module;
        return module;
      }
    }
    fail(ErrorKind::kDevice, "{}", obstacle);
  }

  std::shared_ptr<Context> open(const Download& download, size_t graph, const SessionOptions& options) {
    if (graph > UINT8_MAX) invalid("a driver takes no graph beyond number {}", UINT8_MAX);
    std::shared_ptr<Context> context = contexts_[graph].lock();
    if (context && !context->has_failed()) return context;
    auto& numbers = uses_of(driver_).contexts;
    const auto free = std::find_if(numbers.begin(), numbers.end(), [](const auto& weak) { return weak.expired(); });
    if (free == numbers.end()) fail(ErrorKind::kDevice, "all {} of the driver's contexts are in use", numbers.size());
    context = std::make_shared<Context>(driver_, group_, free - numbers.begin(), download, graph, options);
    contexts_[graph] = *free = context;
    return context;
  }

  int chips() const { return chips_; }

 private:
  struct Uses {
    std::map<int, std::weak_ptr<Module>> modules;  // By group.
    std::array<std::weak_ptr<Context>, mxa::kMostContexts> contexts;
  };

  static Uses& uses_of(const Driver& driver) {
    static std::map<const Driver*, Uses> all;
    return all[&driver];
  }

  // Returns why this module will not do, if it will not.
  std::string configure(int wanted) {
    uint8_t total = 0;
    driver_.check("memx_get_total_chip_count", driver_.get_total_chip_count(group_, &total));
    wanted_chips_ = wanted;
    chips_ = wanted > 0 ? wanted : total;
    if (total < chips_) {
      return fmt::format("the program needs {} chip{}, and the accelerator has {}", chips_, chips_ > 1 ? "s" : "",
                         total);
    }
    const std::optional<uint8_t> code = mxa::chain_code(chips_);
    if (!code) return fmt::format("the driver cannot chain {} chips", chips_);
    driver_.check("memx_config_mpu_group", driver_.config_mpu_group(group_, *code));
    return "";
  }

  const Driver& driver_;
  uint8_t group_;
  std::string identity_;
  int wanted_chips_ = 0;
  int chips_ = 0;
  std::map<size_t, std::weak_ptr<Context>> contexts_;  // By graph.
};

Lease::Lease(const Driver& driver, const Download& download, std::span<const size_t> graphs,
             const SessionOptions& options) {
  const std::lock_guard lock(leasing);
  try {
    module_ = Module::find(driver, download);
    for (const size_t graph : graphs) contexts_.emplace(graph, module_->open(download, graph, options));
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
  contexts_.clear();
  module_.reset();
}

int Lease::chips() const { return module_->chips(); }

Context& Lease::context(size_t graph) const {
  const auto found = contexts_.find(graph);
  if (found == contexts_.end()) invalid("partition {} is not this model's", graph);
  return *found->second;
}

}  // namespace mxflow::runtime
