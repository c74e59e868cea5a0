// Sessions.
#include "mxflow/runtime.h"
#include "runtime/devices/device.h"
#include "runtime/engine/processors.h"
#include "runtime/engine/turnstile.h"
#include "runtime/ports.h"

namespace mxflow {
namespace {

// For threads and for streams. More is surely a slip, and would exhaust the system before it failed.
constexpr int kMostThreads = 1024;

std::shared_ptr<const runtime::Executable> share_or_prepare(const runtime::Contents& contents,
                                                            const runtime::Device& device, size_t model) {
  const dfp::Model& graph = device.choose(contents.program, model);
  if (device.sharing_key().empty()) return device.prepare(graph);
  const std::lock_guard lock(contents.mutex);
  std::weak_ptr<const runtime::Executable>& known = contents.executables[{model, device.sharing_key()}];
  std::shared_ptr<const runtime::Executable> executable = known.lock();
  if (!executable) known = executable = device.prepare(graph);
  return executable;
}

}  // namespace

struct Session::State {
  ModelInfo model;
  std::string device;
  std::string device_detail;
  std::string device_note;
  int threads = 0;
  std::shared_ptr<const runtime::Executable> executable;
  std::vector<std::unique_ptr<Stream>> streams;
  std::unique_ptr<runtime::Turnstile> free_streams;
};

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
  SessionOptions settled = options;
  if (settled.threads == 0) settled.threads = runtime::available_processors();
  auto [device, note] = runtime::open_device(contents, settled);
  if (options.half && !device->name().starts_with("opencl")) {
    note += fmt::format("{}half precision is for the opencl device, and has no effect on {}", note.empty() ? "" : "; ",
                        device->name());
  }
  const dfp::Model& model = device->choose(contents.program, options.model);
  const auto executable = share_or_prepare(contents, *device, options.model);
  state_ = std::make_unique<State>(State{runtime::describe_ports(model), device->name(), device->detail(), note,
                                         settled.threads, executable,
                                         executable->open_streams(options.streams, settled.threads),
                                         std::make_unique<runtime::Turnstile>(options.streams)});
  seed(0);
}

Session::~Session() = default;
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;

const ModelInfo& Session::model() const { return state_->model; }
const std::string& Session::device() const { return state_->device; }
const std::string& Session::device_detail() const { return state_->device_detail; }
const std::string& Session::device_note() const { return state_->device_note; }
int Session::threads() const { return state_->threads; }
int Session::streams() const { return static_cast<int>(state_->streams.size()); }

void Session::run(std::span<const TensorView> inputs, std::vector<Tensor>& outputs, const RunOptions& options) {
  const runtime::Turnstile::Turn turn(*state_->free_streams, options);
  state_->streams[turn.place()]->run(inputs, outputs, options);
}

void Session::seed(uint64_t seed) {
  constexpr uint64_t kFarApart = 0x9e3779b97f4a7c15;
  for (size_t index = 0; index < state_->streams.size(); ++index)
    state_->streams[index]->seed(seed + index * kFarApart);
}

Stream& Session::stream(int index) {
  if (index < 0 || index >= streams()) invalid("there is no stream {}: the session has {}", index, streams());
  return *state_->streams[index];
}

}  // namespace mxflow
