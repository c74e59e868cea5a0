// One download that is open on the accelerator.
#include "runtime/devices/mxa/context.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <memory>
#include <utility>

#include "dfp-format/accelerator/chip.h"
#include "dfp-format/base/fail.h"

namespace mxflow::runtime {
namespace {

// The driver ignores it.
constexpr float kChipGeneration = 3.1F;

// MemryX's driver counts sleeps, so its milliseconds last several of ours. It is asked for few at a time.
constexpr int kLongestWaitMs = 10;
constexpr int kStretch = 8;

}  // namespace

Context::Context(const Driver& driver, uint8_t group, uint8_t number, const Download& download, uint8_t index,
                 const SessionOptions& options)
    : driver_(driver), number_(number) {
  driver.check("memx_open", driver.open(number, group, kChipGeneration));
  try {
    if (driver.set_resources != nullptr) {
      const auto& [max_memory, timeout_ms] = options.limits;
      driver.check("mxflow_set_resources", driver.set_resources(number, options.threads, max_memory, timeout_ms));
    }
    const char* bytes = reinterpret_cast<const char*>(download.bytes.data());
    const int32_t type = mxa::kDownloadWeights | mxa::kDownloadConfiguration | mxa::kDownloadFromMemory;
    driver.check("memx_download_model", driver.download_model(number, bytes, index, type));
    for (const Flows& model : download.models) lanes_.emplace_back().flows = model;
    if (lanes_.empty()) lanes_.emplace_back().flows = {read_flows(false), read_flows(true)};
    driver.check("memx_set_stream_enable", driver.set_stream_enable(number, 0));
  } catch (...) {
    driver.close(number);
    throw;
  }
}

// Frames that were never received, or streams that still run, would hang the next download. Whatever these calls
// return, the module must still be unlocked.
void Context::close() {
  if (is_parents_ || std::exchange(is_closed_, true)) return;
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return frames_in_flight_ == 0; });
  if (failure_ && driver_.set_abort_read != nullptr) driver_.set_abort_read(number_);
  driver_.set_stream_disable(number_, 1);
  driver_.close(number_);
}

// No call counts an image's ports: they end at the first that fails.
std::vector<Flow> Context::read_flows(bool are_outputs) const {
  std::vector<Flow> flows;
  for (uint8_t flow = 0; flow < static_cast<uint8_t>(mxa::kChip.ports); ++flow) {
    std::array<int32_t, 4> sizes{};
    int32_t format = 0;
    const uint32_t status = (are_outputs ? driver_.get_ofmap_size : driver_.get_ifmap_size)(
        number_, flow, &sizes[0], &sizes[1], &sizes[2], &sizes[3], &format);
    if (flow > 0 && status != 0) break;
    driver_.check(are_outputs ? "memx_get_ofmap_size" : "memx_get_ifmap_size", status);
    flows.push_back({flow, {sizes[0], sizes[1], sizes[2], sizes[3], static_cast<mxa::WireFormat>(format)}});
    flows.back().check();
  }
  return flows;
}

bool Context::has_failed() const {
  const std::lock_guard lock(mutex_);
  return is_parents_ || failure_.has_value();
}

void Context::forget_parent() {
  for (Lane& lane : lanes_) std::construct_at(&lane.sending);
  std::construct_at(&mutex_);
  std::construct_at(&changed_);
  is_parents_ |= frames_in_flight_ > 0 || !driver_.accepts_images();
}

void Context::require_working() const {
  if (is_parents_) {
    fail(ErrorKind::kDevice, "the process forked while the accelerator {}; open the session after the fork",
         driver_.accepts_images() ? "had a frame" : "was open");
  }
  const std::lock_guard lock(mutex_);
  if (failure_) fail(ErrorKind::kDevice, "{}; open a new session to go on", *failure_);
}

void Context::stream(bool is_output, uint8_t flow, std::byte* bytes, int timeout_ms) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(timeout_ms);
  const int wait_ms = std::clamp(timeout_ms / kStretch, 1, kLongestWaitMs);
  const uint32_t late = is_output ? mxa::kOutputTimeout : mxa::kInputTimeout;
  uint32_t status = 0;
  do {
    require_working();
    status = (is_output ? driver_.stream_ofmap : driver_.stream_ifmap)(number_, flow, bytes, wait_ms);
  } while (status == late && Clock::now() < deadline);
  if (status == 0) return;

  const std::string what = status == late ? fmt::format("the accelerator did not answer within {} ms", timeout_ms)
                                          : "the accelerator failed, and may be lost";
  const std::string call = driver_.describe_failure(is_output ? "memx_stream_ofmap" : "memx_stream_ifmap", status);
  {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = fmt::format("{} ({})", what, call);
  }
  changed_.notify_all();
  require_working();
}

// Returns the end of the bytes that it streamed.
std::byte* Context::stream(bool are_outputs, const std::vector<Flow>& flows, std::byte* frame, int timeout_ms) {
  for (const Flow& flow : flows) {
    stream(are_outputs, flow.number, frame, timeout_ms);
    frame += flow.port.bytes();
  }
  return frame;
}

void Context::exchange(size_t lane_index, std::byte* frame, int timeout_ms) {
  Lane& lane = lanes_[lane_index];
  ++frames_in_flight_;
  const auto land = [](Context* context) {
    const std::lock_guard lock(context->mutex_);
    --context->frames_in_flight_;
    context->changed_.notify_all();
  };
  const std::unique_ptr<Context, decltype(land)> in_flight(this);
  std::unique_lock sending(lane.sending);
  std::byte* outputs = stream(false, lane.flows.inputs, frame, timeout_ms);
  const uint64_t ticket = lane.sent++;
  sending.unlock();

  // Each frame before this one is received, or fails, within its own timeouts.
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return lane.received == ticket || failure_; });
  lock.unlock();
  stream(true, lane.flows.outputs, outputs, timeout_ms);
  lock.lock();
  ++lane.received;
}

}  // namespace mxflow::runtime
