// An ONNXIFI graph.
#include "bindings/onnxifi/graph.h"

#include <algorithm>

#include "dfp-format/core/tensor_type.h"

namespace mxflow::onnxifi {
namespace {

std::vector<Location> in_order(const std::vector<Port>& ports, const Locations& locations) {
  for (const auto& given : locations) {
    require(std::any_of(ports.begin(), ports.end(), [&](const Port& port) { return port.name == given.first; }),
            ONNXIFI_STATUS_INVALID_NAME, fmt::format("the graph has no such port as {}", quote(given.first)));
  }
  std::vector<Location> ordered;
  for (const Port& port : ports) {
    require(locations.contains(port.name), ONNXIFI_STATUS_UNIDENTIFIED_NAME, quote(port.name) + " has no descriptor");
    require_fit(port, ordered.emplace_back(locations.at(port.name)));
  }
  return ordered;
}

std::vector<TensorView> views_of(const std::vector<Location>& locations) {
  std::vector<TensorView> views;
  views.reserve(locations.size());
  for (const Location& location : locations) views.push_back(location.view());
  return views;
}

bool overlap(const Location& a, const Location& b) {
  const std::less<> is_before;
  return is_before(a.data, b.data + byte_size(b.type, b.shape)) &&
         is_before(b.data, a.data + byte_size(a.type, a.shape));
}

std::string describe_mismatch(const Port& port, const std::vector<int64_t>& shape, const Location& location) {
  return fmt::format("output {} has the shape {}, but its descriptor has {}", quote(port.name), dfp::to_string(shape),
                     dfp::to_string(location.shape));
}

}  // namespace

Graph::Graph(const Program& program, const SessionOptions& options) : session_(program, options) {}

Graph::~Graph() {
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Graph::forget_locations() {
  const std::lock_guard lock(mutex_);
  binding_ = nullptr;
}

void Graph::set_locations(const Locations& inputs, const Locations& outputs) {
  auto binding = std::make_shared<const Binding>(
      Binding{in_order(session_.model().inputs, inputs), in_order(session_.model().outputs, outputs)});
  check_shapes(*binding);
  const std::lock_guard lock(mutex_);
  binding_ = std::move(binding);
}

void Graph::check_shapes(const Binding& binding) {
  const std::lock_guard lock(session_mutex_);
  OutputShapes shapes;
  try {
    shapes = session_.stream(0).prepare(views_of(binding.inputs));
  } catch (const Error& error) {
    require(error.kind() != ErrorKind::kInvalid, ONNXIFI_STATUS_MISMATCHING_SHAPE, error.what());
    require(error.kind() != ErrorKind::kUnsupported, ONNXIFI_STATUS_UNSUPPORTED_SHAPE, error.what());
    throw;
  }
  for (size_t port = 0; port < shapes.size(); ++port) {
    if (shapes[port] && *shapes[port] != binding.outputs[port].shape) {
      throw Refusal{ONNXIFI_STATUS_MISMATCHING_SHAPE,
                    describe_mismatch(session_.model().outputs[port], *shapes[port], binding.outputs[port])};
    }
  }
}

void Graph::start(std::shared_ptr<Event> input_fence, std::shared_ptr<Event> output_fence) {
  const std::lock_guard lock(mutex_);
  require(binding_ != nullptr, ONNXIFI_STATUS_UNIDENTIFIED_NAME);
  runs_.push_back({binding_, std::move(input_fence), std::move(output_fence)});
  changed_.notify_all();
}

// Frameworks run some operators in place. An output that shares memory is computed apart, and then copied.
void Graph::compute(const Binding& binding) {
  std::vector<Tensor> outputs;
  for (const Location& output : binding.outputs) {
    const auto is_shared = [&](const Location& other) { return &other != &output && overlap(other, output); };
    const bool is_apart =
        std::ranges::none_of(binding.inputs, is_shared) && std::ranges::none_of(binding.outputs, is_shared);
    outputs.push_back(is_apart ? Tensor::borrow({output.data, byte_size(output.type, output.shape)}) : Tensor());
  }
  const std::lock_guard lock(session_mutex_);
  session_.run(views_of(binding.inputs), outputs);
  for (size_t port = 0; port < outputs.size(); ++port) {
    const Location& location = binding.outputs[port];
    if (outputs[port].shape() != location.shape) {
      invalid("{}", describe_mismatch(session_.model().outputs[port], outputs[port].shape(), location));
    }
    if (!outputs[port].is_borrowed()) std::ranges::copy(outputs[port].bytes(), location.data);
  }
}

void Graph::serve() {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_closing_ || !runs_.empty(); });
    if (runs_.empty()) return;
    const Run run = std::move(runs_.front());
    runs_.pop_front();
    lock.unlock();
    const onnxStatus status = guard([&] {
      require(run.input_fence->wait() == ONNXIFI_STATUS_SUCCESS, ONNXIFI_STATUS_INTERNAL_ERROR,
              "a run's input fence was released unsignalled, or belongs to a run that failed");
      compute(*run.binding);
      return ONNXIFI_STATUS_SUCCESS;
    });
    // It is the only failure that onnxWaitEvent may report.
    run.output_fence->signal(status == ONNXIFI_STATUS_SUCCESS ? status : ONNXIFI_STATUS_INTERNAL_ERROR);
  }
}

}  // namespace mxflow::onnxifi
