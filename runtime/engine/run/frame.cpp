// What all blocks of a model share while a stream runs a frame.
#include "runtime/engine/run/frame.h"

namespace mxflow::runtime {

Frame::Frame(const Schedule& schedule, int threads)
    : schedule(schedule),
      pool(threads),
      queue(schedule.coprocessor() != nullptr ? schedule.coprocessor()->open_queue() : nullptr),
      table(schedule.model().values.size()),
      addresses(table.size()),
      draws(table.size()) {
  for (const Slot& constant : schedule.constants()) {
    table[constant.id] = &constant;
    addresses[constant.id] = constant.place.address;
  }
}

void Level::clear() {
  const Tensor freed = std::move(arena);
  for (std::vector<Tensor>& tensors : outputs) tensors.clear();
  stacks.clear();
}

void Views::add(const Frame& frame, dfp::ValueId id) {
  if (shapes_.size() <= views_.size()) shapes_.resize(views_.size() + 1);
  dfp::Ints& shape = shapes_[views_.size()];
  const dfp::TensorType& type = frame.table[id]->fact.type;
  copy_sizes(type, shape);
  views_.push_back({type.element, shape, frame.addresses[id]});
}

void copy_sizes(const dfp::TensorType& type, dfp::Ints& sizes) {
  sizes.clear();
  for (const dfp::Dim dim : *type.shape) sizes.push_back(dim.number());
}

}  // namespace mxflow::runtime
