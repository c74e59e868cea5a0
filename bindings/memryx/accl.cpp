// MxAccl: a Connection for each stream.
#include "bindings/memryx/model.h"
#include "memx/accl/MxAccl.h"
#include "mxflow/connection.h"

namespace mxflow::memryx {
namespace {

thread_local bool is_in_callback = false;

bool call_back(const Callback& callback, int stream_id, const std::vector<Wire>& wires, std::vector<Tensor>& tensors) {
  std::vector<FeatureMap> maps;
  std::vector<const FeatureMap*> pointers;
  maps.reserve(wires.size());
  pointers.reserve(wires.size());
  for (size_t port = 0; port < wires.size(); ++port) pointers.push_back(&maps.emplace_back(wires[port], tensors[port]));
  is_in_callback = true;
  return callback(std::move(pointers), stream_id);
}

}  // namespace

class MxAccl::Streams {
 public:
  Streams() = default;
  // The callbacks use the rest of this, so they end first.
  ~Streams() {
    const Connections all = running(-1);
    for (const auto& connection : all) connection->cancel();
    end(all);
  }
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;

  void add(Model& model, int model_id, int stream_id, Callback on_input, Callback on_output) {
    if (!on_input || !on_output) refuse("a stream needs both of its callbacks");
    const std::lock_guard lock(mutex_);
    if (!streams_.try_emplace({model_id, stream_id}, Entry{&model, std::move(on_input), std::move(on_output)}).second) {
      refuse("model ", std::to_string(model_id), " has a stream ", std::to_string(stream_id), " already");
    }
  }

  int count(int model_id) {
    const std::lock_guard lock(mutex_);
    return static_cast<int>(std::ranges::count_if(streams_, [&](const auto& each) { return chooses(model_id, each); }));
  }

  void start(int model_id) {
    if (const Connections ending = running(model_id, true); !ending.empty()) {
      if (is_in_callback) refuse("a callback cannot start streams that are still stopping");
      if (const std::exception_ptr error = end(ending)) std::rethrow_exception(error);
    }
    const std::lock_guard lock(mutex_);
    for (auto& each : streams_) {
      if (chooses(model_id, each)) each.second.model->begin();
    }
    for (auto& each : streams_) {
      if (chooses(model_id, each) && !each.second.connection) connect(each.first.second, each.second);
    }
  }

  void stop(int model_id) {
    {
      const std::lock_guard lock(mutex_);
      for (auto& each : streams_) each.second.is_stopped |= chooses(model_id, each);
    }
    for (const auto& connection : running(model_id, true)) connection->stop();
  }

  void wait(int model_id) {
    if (is_in_callback) refuse("a callback cannot wait for the streams");
    if (const std::exception_ptr error = end(running(model_id))) std::rethrow_exception(error);
  }

 private:
  using Connections = std::vector<std::shared_ptr<Connection>>;

  struct Entry {
    Model* model;
    Callback on_input;
    Callback on_output;
    std::shared_ptr<Connection> connection;  // From its start until it has been waited for.
    bool is_stopped = false;
  };
  using Entries = std::map<std::pair<int, int>, Entry>;  // By model and stream.

  static bool chooses(int model_id, const Entries::value_type& each) {
    return model_id == -1 || model_id == each.first.first;
  }

  Connections running(int model_id, bool only_stopped = false) {
    const std::lock_guard lock(mutex_);
    Connections all;
    for (const auto& each : streams_) {
      if (only_stopped && !each.second.is_stopped) continue;
      if (chooses(model_id, each) && each.second.connection) all.push_back(each.second.connection);
    }
    return all;
  }

  // Returns the first error. All are waited for at once, as a camera's stream never ends and must not hide that.
  std::exception_ptr end(const Connections& connections) {
    std::exception_ptr first;
    const auto await = [&](const std::shared_ptr<Connection>& connection) {
      try {
        connection->wait();
      } catch (...) {
        stop(-1);
        const std::lock_guard lock(mutex_);
        if (!first) first = std::current_exception();
      }
    };
    std::vector<std::jthread> waiters;
    waiters.reserve(connections.size());
    for (const auto& connection : connections) waiters.emplace_back(await, connection);
    waiters.clear();
    const std::lock_guard lock(mutex_);
    for (auto& [key, entry] : streams_) {
      if (std::ranges::count(connections, entry.connection) > 0) entry.connection.reset();
    }
    return first;
  }

  void connect(int stream_id, Entry& entry) {
    Model& model = *entry.model;
    const auto on_input = [&model, &entry, stream_id](std::vector<Tensor>& inputs) {
      model.shape_inputs(inputs);
      if (!call_back(entry.on_input, stream_id, model.inputs(), inputs)) return false;
      inputs = model.before(std::move(inputs));
      return true;
    };
    const auto on_output = [&model, &entry, stream_id](std::vector<Tensor>& outputs) {
      outputs = model.after(std::move(outputs));
      call_back(entry.on_output, stream_id, model.outputs(), outputs);
    };
    entry.is_stopped = false;
    entry.connection = std::make_shared<Connection>(model.session(), on_input, on_output);
  }

  std::mutex mutex_;
  Entries streams_;
};

std::shared_ptr<MxAccl::Streams> MxAccl::make_streams() { return std::make_shared<Streams>(); }

void MxAccl::connect_stream(Callback on_input, Callback on_output, int stream_id, int model_id) {
  streams_->add(model(model_id), model_id, stream_id, std::move(on_input), std::move(on_output));
}

int MxAccl::get_num_streams(int model_id) const { return streams_->count(model_id); }

void MxAccl::start(int model_id) {
  if (streams_->count(model_id) == 0) refuse("there is no stream to start; call connect_stream first");
  streams_->start(model_id);
}

void MxAccl::wait(int model_id) { streams_->wait(model_id); }

void MxAccl::stop(int model_id) {
  streams_->stop(model_id);
  if (!is_in_callback) wait(model_id);
}

}  // namespace mxflow::memryx
