// Running a program on ONNX Runtime's tensors.
#include "bindings/provider/runner.h"

#include <algorithm>

#include "dfp-format/base/fail.h"
#include "runtime/api/session_parts.h"
#include "runtime/engine/run/executor.h"

namespace mxflow::provider {

// All that one run needs for itself.
class Runner::Lane {
 public:
  Lane(const Runner& runner, int threads)
      : runner_(runner),
        host_(runner.host_),
        executor_(runner.schedule_, threads, runtime::ThreadPool::Workers::kGuests),
        input_shapes_(runner.input_places_.size()),
        inputs_(runner.input_places_.size()),
        outputs_(runner.output_places_.size()) {}

  int threads() { return executor_.pool().threads(); }

  void run(OrtKernelContext* context) {
    read_inputs(context);
    if (!output_shapes_) {
      output_shapes_ = dfp::within(runner_.allowance_, [&] { return executor_.prepare(inputs_); });
      wants_guests_ = true;
    }
    lend_outputs(context);
    run_frame(context);
    copy_outputs(context);
  }

 private:
  void read_inputs(const OrtKernelContext* context) {
    extents_.clear();
    for (size_t port = 0; port < inputs_.size(); ++port) {
      const auto* value =
          host_.get<const OrtValue*>(&OrtApi::KernelContext_GetInput, context, runner_.input_places_[port]);
      if (value == nullptr) invalid("input {} has no value", quote(runner_.ports_.inputs[port].name));
      const auto type = static_cast<ElementType>(host_.describe(value, sizes_));
      if (sizes_ != input_shapes_[port]) {
        output_shapes_.reset();
        input_shapes_[port] = sizes_;
      }
      inputs_[port] = {type, input_shapes_[port], host_.get<const void*>(&OrtApi::GetTensorData, value)};
      const auto begin = reinterpret_cast<uintptr_t>(inputs_[port].data);
      if (const size_t size = byte_size(type, sizes_); size > 0) extents_.emplace_back(begin, begin + size);
    }
    // Inputs may overlap each other, so each end becomes the furthest so far.
    std::ranges::sort(extents_);
    for (size_t index = 1; index < extents_.size(); ++index) {
      extents_[index].second = std::max(extents_[index].second, extents_[index - 1].second);
    }
  }

  bool overlaps_input(std::span<const std::byte> memory) const {
    const auto begin = reinterpret_cast<uintptr_t>(memory.data());
    const auto first = std::ranges::upper_bound(extents_, begin, {}, &Extent::second);
    return first != extents_.end() && first->first < begin + memory.size();
  }

  std::span<std::byte> output_memory(OrtKernelContext* context, size_t port, const std::vector<int64_t>& shape) const {
    auto* value = host_.get<OrtValue*>(&OrtApi::KernelContext_GetOutput, context, runner_.output_places_[port],
                                       shape.data(), shape.size());
    const size_t size = byte_size(runner_.ports_.outputs[port].type, shape);
    if (value == nullptr || size == 0) return {};
    return {static_cast<std::byte*>(host_.get<void*>(&OrtApi::GetTensorMutableData, value)), size};
  }

  // The others are computed apart: those whose shape only running tells, and those that are bound to an input's memory.
  void lend_outputs(OrtKernelContext* context) {
    for (size_t port = 0; port < outputs_.size(); ++port) {
      const std::optional<std::vector<int64_t>>& shape = (*output_shapes_)[port];
      const std::span<std::byte> memory = shape ? output_memory(context, port, *shape) : std::span<std::byte>();
      if (!memory.empty() && !overlaps_input(memory)) {
        outputs_[port] = Tensor::borrow(memory);
      } else if (outputs_[port].is_borrowed()) {
        outputs_[port] = Tensor();
      }
    }
  }

  // ONNX Runtime's threads spin for long after they are woken, so frames with no work for them leave them asleep.
  void run_frame(const OrtKernelContext* context) {
    runtime::ThreadPool& pool = executor_.pool();
    const auto frame = [&] {
      const uint64_t before = pool.announcements();
      dfp::within(runner_.allowance_, [&] { executor_.run(inputs_, outputs_); });
      wants_guests_ = pool.announcements() != before;
    };
    if (pool.threads() > 1 ? wants_guests_ : runner_.threads_.may_grow()) {
      runner_.threads_.run(context, pool, frame);
    } else {
      frame();
    }
  }

  void copy_outputs(OrtKernelContext* context) {
    for (size_t port = 0; port < outputs_.size(); ++port) {
      const Tensor& output = outputs_[port];
      if (output.is_borrowed()) continue;
      const std::span<std::byte> memory = output_memory(context, port, output.shape());
      std::copy_n(output.bytes().begin(), memory.size(), memory.begin());
    }
  }

  using Extent = std::pair<uintptr_t, uintptr_t>;

  const Runner& runner_;
  const Host& host_;
  runtime::Executor executor_;
  std::vector<std::vector<int64_t>> input_shapes_;
  std::optional<OutputShapes> output_shapes_;  // For those.
  std::vector<TensorView> inputs_;
  std::vector<Tensor> outputs_;
  std::vector<Extent> extents_;  // Of the inputs.
  std::vector<int64_t> sizes_;
  bool wants_guests_ = true;
};

Runner::Runner(const Host& host, LentThreads& threads, const Program& program, SessionOptions options)
    : host_(host), threads_(threads), allowance_(dfp::Allowance::of(options.limits)) {
  // Its own stream never runs.
  options.threads = 1;
  const Session session(program, options);
  ports_ = session.model();
  device_note_ = session.device_note();
  schedule_ = runtime::SessionParts::of(session).executable->schedule();
}

Runner::~Runner() = default;

void Runner::connect(const Places& inputs, const Places& outputs) {
  if (outputs.size() != ports_.outputs.size()) {
    fail(ErrorKind::kInternal, "the fused node has {} outputs, not {}", outputs.size(), ports_.outputs.size());
  }
  for (const Port& port : ports_.inputs) input_places_.push_back(place_of(inputs, port.name));
  for (const Port& port : ports_.outputs) output_places_.push_back(place_of(outputs, port.name));
}

// A lone caller always gets the same one, whose caches are warm.
std::unique_ptr<Runner::Lane> Runner::take_lane(int threads) {
  std::unique_ptr<Lane> lane;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    lane = std::move(idle_.back());
    idle_.pop_back();
  }
  return lane && lane->threads() == threads ? std::move(lane) : std::make_unique<Lane>(*this, threads);
}

// A lane that fails is dropped, and with it whatever memory the frame had taken.
void Runner::run(OrtKernelContext* context) {
  std::unique_ptr<Lane> lane = take_lane(threads_.count(context));
  lane->run(context);
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(lane));
}

}  // namespace mxflow::provider
