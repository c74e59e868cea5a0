// What all blocks of a model share while a stream runs a frame.
#include "runtime/engine/run/frame.h"

namespace mxflow::runtime {

Frame::Frame(const Schedule& schedule, int threads, ThreadPool::Workers workers)
    : schedule(schedule),
      pool(threads, workers),
      queue(schedule.coprocessor() != nullptr ? schedule.coprocessor()->open_queue() : nullptr),
      values(schedule),
      addresses(schedule.value_count()),
      handles(queue ? schedule.value_count() : 0),
      draws(schedule.value_count()) {
  for (const Schedule::Constant& constant : schedule.constants()) addresses[constant.id] = constant.address;
}

std::optional<size_t> Frame::port_of(const Tensor& tensor) const {
  const size_t index =
      (reinterpret_cast<uintptr_t>(&tensor) - reinterpret_cast<uintptr_t>(outputs.data())) / sizeof tensor;
  return index < outputs.size() ? std::optional(index) : std::nullopt;
}

void resize_result(const Frame& frame, Tensor& result, ElementType type, std::span<const int64_t> shape) {
  const std::optional<size_t> port = frame.port_of(result);
  if (!port) return result.resize(type, shape);
  with_context([&] { return fmt::format("output {}", *port); }, [&] { result.resize(type, shape); });
}

void Level::clear() {
  const Tensor freed = std::move(arena);
  held.clear();
  for (std::vector<Tensor>& tensors : spares) tensors.clear();
}

void Views::add(const Frame& frame, ValueId id, bool is_remote) {
  if (shapes_.size() <= views_.size()) shapes_.resize(views_.size() + 1);
  dfp::Ints& shape = shapes_[views_.size()];
  const dfp::TensorType& type = frame.type_of(id);
  copy_sizes(type, shape);
  views_.push_back({type.element, shape, is_remote ? frame.handles[id] : frame.addresses[id]});
}

void copy_sizes(const dfp::TensorType& type, dfp::Ints& sizes) {
  sizes.clear();
  for (const dfp::Dim dim : *type.shape) sizes.push_back(dim.number());
}

}  // namespace mxflow::runtime
