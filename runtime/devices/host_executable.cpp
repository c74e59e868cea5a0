// The streams that run a model's graph on the host.
#include "runtime/devices/host_executable.h"

#include <atomic>
#include <system_error>
#include <utility>

#include "runtime/engine/executor.h"
#include "runtime/engine/forks.h"
#include "runtime/engine/turnstile.h"

namespace mxflow::runtime {
namespace {

// `run` computes on the caller's thread. `submit` hands the frame to a thread of the stream's own.
class HostStream final : public Stream {
 public:
  HostStream(std::shared_ptr<const Schedule> schedule, int threads, std::shared_ptr<Turnstile> gate,
             dfp::Allowance allowance)
      : executor_(std::move(schedule), threads), gate_(std::move(gate)), allowance_(std::move(allowance)) {}

  ~HostStream() override {
    forget_parent();
    if (!thread_.joinable()) return;
    {
      const std::lock_guard lock(mutex_);
      closing_ = true;
    }
    changed_.notify_all();
    thread_.join();
  }

  OutputShapes prepare(std::span<const TensorView> inputs) override {
    const Claim claim = take();
    return dfp::within(allowance_, [&] { return executor_.prepare(inputs); });
  }

  void run(std::span<const TensorView> inputs, std::vector<Tensor>& outputs, const RunOptions& options) override {
    const Claim claim = take();
    compute(inputs, outputs, options);
  }

  void submit(std::span<const TensorView> inputs, std::vector<Tensor>& outputs, const RunOptions& options) override {
    forget_parent();
    dfp::reporting_memory([&] { hand_over(take(), inputs, outputs, options); });
  }

  void wait() override {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return outputs_ == nullptr; });
    submitted_.reset();
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

  void seed(uint64_t seed) override {
    const Claim claim = take();
    executor_.seed(seed);
  }

  void observe(std::function<void(const LayerRun&)> observer) override {
    const Claim claim = take();
    executor_.observe(std::move(observer));
  }

 private:
  struct Release {
    void operator()(std::atomic<bool>* is_busy) const { *is_busy = false; }
  };
  // Keeps everyone else out of the executor for as long as it lives.
  using Claim = std::unique_ptr<std::atomic<bool>, Release>;

  // In a forked child, joining the parent's thread, or using what it waits on, would hang.
  void forget_parent() {
    if (fork_depth_ == fork_depth()) return;
    fork_depth_ = fork_depth();
    std::construct_at(&thread_);
    std::construct_at(&mutex_);
    std::construct_at(&changed_);
  }

  Claim take() {
    if (is_busy_.exchange(true)) invalid("the stream has a frame in flight; wait for it first");
    return Claim(&is_busy_);
  }

  void hand_over(Claim claim, std::span<const TensorView> inputs, std::vector<Tensor>& outputs,
                 const RunOptions& options) {
    try {
      if (!thread_.joinable()) thread_ = std::thread([this] { serve(); });
    } catch (const std::system_error& error) {
      fail(ErrorKind::kResource, "cannot start a thread: {}", error.what());
    }
    const std::lock_guard lock(mutex_);
    inputs_.assign(inputs.begin(), inputs.end());
    shapes_.resize(inputs.size());
    for (size_t port = 0; port < inputs.size(); ++port) {
      shapes_[port].assign(inputs[port].shape.begin(), inputs[port].shape.end());
      inputs_[port].shape = shapes_[port];
    }
    options_ = options;
    outputs_ = &outputs;
    submitted_ = std::move(claim);
    changed_.notify_all();
  }

  void compute(std::span<const TensorView> inputs, std::vector<Tensor>& outputs, const RunOptions& options) {
    dfp::reporting_memory([&] {
      const Turnstile::Turn turn(*gate_, options);
      const dfp::LimitScope scope(allowance_);
      executor_.run(inputs, outputs, options);
    });
  }

  void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return outputs_ != nullptr || closing_; });
      if (outputs_ == nullptr) return;
      lock.unlock();
      std::exception_ptr error;
      try {
        compute(inputs_, *outputs_, options_);
      } catch (...) {
        error = std::current_exception();
      }
      lock.lock();
      error_ = std::move(error);
      outputs_ = nullptr;
      changed_.notify_all();
    }
  }

  Executor executor_;
  std::shared_ptr<Turnstile> gate_;
  dfp::Allowance allowance_;
  std::atomic<bool> is_busy_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  Claim submitted_;  // From `submit` to `wait`.
  std::vector<TensorView> inputs_;
  std::vector<dfp::Ints> shapes_;
  RunOptions options_;
  std::vector<Tensor>* outputs_ = nullptr;  // Not null while a submitted frame is unfinished.
  std::exception_ptr error_;
  bool closing_ = false;
  std::thread thread_;
  std::atomic<int> fork_depth_ = fork_depth();
};

class HostExecutable final : public Executable {
 public:
  HostExecutable(std::shared_ptr<const Schedule> schedule, Turns turns)
      : schedule_(std::move(schedule)), turns_(turns) {}

  std::vector<std::unique_ptr<Stream>> open_streams(int streams, int threads,
                                                    const dfp::Allowance& allowance) const override {
    const auto gate = std::make_shared<Turnstile>(turns_ == Turns::kAllAtOnce ? streams : threads);
    std::vector<std::unique_ptr<Stream>> opened;
    for (int index = 0; index < streams; ++index) {
      const int share = threads / streams + (index < threads % streams ? 1 : 0);
      opened.push_back(std::make_unique<HostStream>(schedule_, std::max(share, 1), gate, allowance));
    }
    return opened;
  }

 private:
  std::shared_ptr<const Schedule> schedule_;
  Turns turns_;
};

}  // namespace

std::unique_ptr<Executable> make_host_executable(const dfp::Model& model, std::unique_ptr<KernelLibrary> library,
                                                 Turns turns, std::unique_ptr<Coprocessor> coprocessor) {
  return std::make_unique<HostExecutable>(
      std::make_shared<const Schedule>(model, std::move(library), std::move(coprocessor)), turns);
}

}  // namespace mxflow::runtime
