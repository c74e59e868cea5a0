// Programs, and the sessions that run them.
#include "dfp-format/reader.h"
#include "mxflow/runtime.h"
#include "runtime/devices/device.h"
#include "runtime/engine/processors.h"
#include "runtime/ports.h"

namespace mxflow {
namespace {

// For threads and for streams. More is surely a slip, and would exhaust the system before it failed.
constexpr int kMostThreads = 1024;

}  // namespace

struct Program::State {
  explicit State(std::vector<dfp::Model> all) : models(std::move(all)) {
    for (const dfp::Model& model : models) infos.push_back(runtime::describe_ports(model));
  }

  std::vector<dfp::Model> models;
  std::vector<ModelInfo> infos;
};

Program::Program(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Program Program::load(const std::string& path) { return Program(std::make_shared<const State>(dfp::read_file(path))); }

Program Program::from_bytes(std::vector<std::byte> bytes) {
  return Program(std::make_shared<const State>(dfp::read_bytes(std::move(bytes))));
}

const std::vector<ModelInfo>& Program::models() const { return state_->infos; }

struct Session::State {
  ModelInfo model;
  std::string device;
  std::string device_detail;
  int threads = 0;
  std::vector<std::unique_ptr<Stream>> streams;
};

Session::Session(const Program& program, const SessionOptions& options) {
  if (options.model >= program.models().size()) {
    invalid("there is no model {}: the program holds {}, numbered from 0", options.model, program.models().size());
  }
  if (options.threads < 0 || options.threads > kMostThreads) {
    invalid("the number of threads must be from 0 to {}, not {}", kMostThreads, options.threads);
  }
  if (options.streams < 1 || options.streams > kMostThreads) {
    invalid("the number of streams must be from 1 to {}, not {}", kMostThreads, options.streams);
  }
  const int threads = options.threads > 0 ? options.threads : runtime::available_processors();
  const std::unique_ptr<runtime::Device> device = runtime::open_device(options);
  state_ = std::make_unique<State>(
      State{program.models()[options.model], device->name(), device->detail(), threads,
            device->prepare(program.state_->models[options.model])->open_streams(options.streams, threads)});
}

Session::~Session() = default;
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;

const ModelInfo& Session::model() const { return state_->model; }
const std::string& Session::device() const { return state_->device; }
const std::string& Session::device_detail() const { return state_->device_detail; }
int Session::threads() const { return state_->threads; }
int Session::streams() const { return static_cast<int>(state_->streams.size()); }

Stream& Session::stream(int index) {
  if (index < 0 || index >= streams()) invalid("there is no stream {}: the session has {}", index, streams());
  return *state_->streams[index];
}

}  // namespace mxflow
