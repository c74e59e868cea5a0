// Connections: a ring of frames, which one thread fills, some run, and one empties.
#include "mxflow/connection.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "dfp-format/base/fail.h"

namespace mxflow {
namespace {

constexpr int kMostFrames = 4096;

thread_local const void* own_connection = nullptr;

Tensor tensor_for(const Port& port) {
  std::vector<int64_t> shape;
  for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>(1))) {
    shape.push_back(dimension.size.value_or(0));
  }
  return {port.type, shape};
}

// Runs `body` without the lock, and returns what it threw.
template <class Body>
std::exception_ptr unlocked(std::unique_lock<std::mutex>& lock, const Body& body) {
  std::exception_ptr error;
  lock.unlock();
  try {
    body();
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  return error;
}

}  // namespace

class Connection::State {
 public:
  State(Session& session, OnInput on_input, OnOutput on_output, int depth)
      : session_(session), on_input_(std::move(on_input)), on_output_(std::move(on_output)), ring_(depth) {
    for (Frame& frame : ring_) {
      for (const Port& port : session.model().inputs) frame.inputs.push_back(tensor_for(port));
    }
  }

  ~State() {
    cancel();
    for (std::thread& thread : threads_) thread.join();
  }

  State(const State&) = delete;
  State& operator=(const State&) = delete;

  void start() {
    const std::lock_guard lock(mutex_);
    const auto add = [&](void (State::*job)(Lock&)) {
      threads_.emplace_back([this, job] {
        own_connection = this;
        Lock own(mutex_);
        (this->*job)(own);
        ++ended_threads_;
        changed_.notify_all();
      });
    };
    try {
      for (int count = std::min<int>(session_.streams(), ring_.size()); count > 0; --count) add(&State::compute);
      add(&State::deliver);
      add(&State::feed);
    } catch (const std::system_error& error) {
      fail(ErrorKind::kResource, "cannot start a thread: {}", error.what());
    }
  }

  void stop() {
    const std::lock_guard lock(mutex_);
    is_stopped_ = true;
    changed_.notify_all();
  }

  void cancel() {
    const std::lock_guard lock(mutex_);
    cancellation_.request_stop();
    changed_.notify_all();
  }

  void wait() {
    if (own_connection == this) invalid("a connection's callback cannot wait for it");
    Lock lock(mutex_);
    changed_.wait(lock, [&] { return ended_threads_ == threads_.size(); });
    if (error_) std::rethrow_exception(error_);
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Frame {
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
    bool is_computed = false;
    std::exception_ptr error;
  };

  Frame& frame(size_t number) { return ring_[number % ring_.size()]; }

  // Returns false if it was cancelled first.
  template <class Ready>
  bool await(Lock& lock, const Ready& ready) {
    changed_.notify_all();
    changed_.wait(lock, [&] { return cancellation_.stop_requested() || ready(); });
    return !cancellation_.stop_requested();
  }

  void feed(Lock& lock) {
    bool goes_on = true;
    while (goes_on && await(lock, [&] { return is_stopped_ || filled_ < delivered_ + ring_.size(); }) && !is_stopped_) {
      std::vector<Tensor>& inputs = frame(filled_).inputs;
      goes_on = false;
      const std::exception_ptr error = unlocked(lock, [&] { goes_on = on_input_(inputs); });
      if (!error_) error_ = error;
      if (goes_on) ++filled_;
    }
    has_all_ = true;
  }

  void compute(Lock& lock) {
    const RunOptions options{.stop = cancellation_.get_token()};
    std::vector<TensorView> views;
    while (await(lock, [&] { return has_all_ || started_ < filled_; }) && started_ < filled_) {
      Frame& next = frame(started_++);
      next.error = unlocked(lock, [&] {
        views.clear();
        for (const Tensor& input : next.inputs) views.push_back(input.view());
        session_.run(views, next.outputs, options);
      });
      next.is_computed = true;
    }
  }

  // An error here is an earlier frame's than one of `feed`, and so replaces it.
  void deliver(Lock& lock) {
    const auto is_done = [&] { return has_all_ && delivered_ == filled_; };
    while (await(lock, [&] { return is_done() || frame(delivered_).is_computed; }) && !is_done()) {
      Frame& next = frame(delivered_);
      if (!next.error) next.error = unlocked(lock, [&] { on_output_(next.outputs); });
      if (next.error) {
        error_ = next.error;
        cancellation_.request_stop();
      }
      next.is_computed = false;
      ++delivered_;
    }
  }

  Session& session_;
  OnInput on_input_;
  OnOutput on_output_;
  std::vector<Frame> ring_;

  std::mutex mutex_;
  std::condition_variable changed_;
  size_t filled_ = 0;
  size_t started_ = 0;
  size_t delivered_ = 0;
  bool is_stopped_ = false;
  bool has_all_ = false;
  std::stop_source cancellation_;
  std::exception_ptr error_;
  size_t ended_threads_ = 0;
  std::vector<std::thread> threads_;
};

Connection::Connection(Session& session, OnInput on_input, OnOutput on_output, int depth) {
  if (!on_input || !on_output) invalid("a connection needs both of its callbacks");
  if (depth < 0 || depth > kMostFrames) {
    invalid("a connection's depth must be from 0 to {}, not {}", kMostFrames, depth);
  }
  state_ = std::make_unique<State>(session, std::move(on_input), std::move(on_output),
                                   depth > 0 ? depth : session.streams() + 2);
  state_->start();
}

Connection::~Connection() = default;

void Connection::stop() { state_->stop(); }
void Connection::cancel() { state_->cancel(); }
void Connection::wait() { state_->wait(); }

}  // namespace mxflow
