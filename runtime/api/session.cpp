// Sessions.
#include "dfp-format/platform/machine.h"
#include "mxflow/runtime.h"
#include "runtime/api/device_table.h"
#include "runtime/api/session_parts.h"
#include "runtime/engine/plan/ports.h"
#include "runtime/engine/threads/forks.h"

namespace mxflow {
namespace {

// For threads and for streams. More is surely a slip, and would exhaust the system before it failed.
constexpr int kMostThreads = 1024;

std::shared_ptr<const runtime::Executable> share_or_prepare(const runtime::Contents& contents,
                                                            const runtime::Device& device, size_t model) {
  if (device.sharing_key().empty()) return device.prepare_stored(contents.program, model);
  const runtime::ForkBarrier barrier;
  const std::lock_guard lock(contents.mutex);
  std::weak_ptr<const runtime::Executable>& known = contents.executables[{model, device.sharing_key()}];
  std::shared_ptr<const runtime::Executable> executable = known.lock();
  if (!executable) known = executable = device.prepare_stored(contents.program, model);
  return executable;
}

}  // namespace

runtime::SessionParts::SessionParts(const Contents& contents, SessionOptions options)
    : threads(options.threads > 0 ? options.threads : platform::available_processors()), free_streams(options.streams) {
  options.threads = threads;
  const dfp::Allowance allowance = dfp::Allowance::of(options.limits);
  budget = allowance.budget;
  const dfp::Allowance untimed{allowance.budget};
  const dfp::LimitScope scope(untimed);
  const OpenDevice opened = open_device(contents, options);
  model = describe_ports(opened.device->choose(contents.program, options.model));
  device = opened.device->name();
  device_detail = opened.device->detail();
  device_note = opened.note;
  if (options.half && !device.starts_with("opencl") && !device.starts_with("cuda")) {
    add_note(fmt::format("half precision is for a GPU, and has no effect on {}", device));
  }
  if (options.tf32 && !device.starts_with("cuda")) {
    add_note(fmt::format("TF32 is for the cuda device, and has no effect on {}", device));
  }
  if (options.chips != 0 && !contents.vendor) {
    add_note("the number of chips is for a vendor's DFP, and this program has its own");
  }
  executable = share_or_prepare(contents, *opened.device, options.model);
  streams = executable->open_streams(options.streams, threads, allowance);
}

Session::Session(const Program& program, const SessionOptions& options) {
  const runtime::Contents& contents = runtime::Contents::of(program);
  contents.require_model(options.model);
  if (options.threads < 0 || options.threads > kMostThreads) {
    invalid("the number of threads must be from 0 to {}, not {}", kMostThreads, options.threads);
  }
  if (options.streams < 1 || options.streams > kMostThreads) {
    invalid("the number of streams must be from 1 to {}, not {}", kMostThreads, options.streams);
  }
  if (options.device_timeout_ms < 1) {
    invalid("the device's timeout must be 1 ms or more, not {}", options.device_timeout_ms);
  }
  if (options.chips < 0) invalid("the number of chips cannot be {}", options.chips);
  dfp::reporting_memory([&] { parts_ = std::make_unique<runtime::SessionParts>(contents, options); });
  seed(0);
}

Session::~Session() = default;
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;

const ModelInfo& Session::model() const& { return parts_->model; }
const std::string& Session::device() const { return parts_->device; }
const std::string& Session::device_detail() const { return parts_->device_detail; }
const std::string& Session::device_note() const { return parts_->device_note; }
int Session::threads() const { return parts_->threads; }
int Session::streams() const { return static_cast<int>(parts_->streams.size()); }

void Session::run(std::span<const TensorView> inputs, std::vector<Tensor>& outputs, const RunOptions& options) {
  dfp::reporting_memory([&] {
    const runtime::Turnstile::Turn turn(parts_->free_streams, options);
    parts_->streams[turn.place()]->run(inputs, outputs, options);
  });
}

void Session::seed(uint64_t seed) {
  constexpr uint64_t kFarApart = 0x9e3779b97f4a7c15;
  for (size_t index = 0; index < parts_->streams.size(); ++index)
    parts_->streams[index]->seed(seed + index * kFarApart);
}

Stream& Session::stream(int index) {
  if (index < 0 || index >= streams()) invalid("there is no stream {}: the session has {}", index, streams());
  return *parts_->streams[index];
}

}  // namespace mxflow
