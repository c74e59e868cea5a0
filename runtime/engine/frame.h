// What all blocks of a model share while a stream runs a frame.
#pragma once

#include <functional>
#include <vector>

#include "runtime/engine/planner.h"
#include "runtime/engine/thread_pool.h"

namespace mxflow::runtime {

struct Frame {
  Frame(const Schedule& schedule, int threads);

  const Schedule& schedule;
  ThreadPool pool;
  std::function<void(const LayerRun&)> observer;
  uint64_t seed = 0;

  // These three are by value id.
  SlotTable table;
  std::vector<const void*> addresses;
  std::vector<uint64_t> draws;  // How often a random value has been made.
};

// Views of some of a frame's values. It keeps its memory from one use to the next.
class Views {
 public:
  void clear() { views_.clear(); }
  void add(const TensorView& view) { views_.push_back(view); }
  void add(const Frame& frame, dfp::ValueId id);

  std::span<TensorView> all() { return views_; }

 private:
  std::vector<TensorView> views_;
  std::vector<dfp::Ints> shapes_;
};

// The sizes of a static type, without an allocation if `sizes` has room.
void copy_sizes(const dfp::TensorType& type, dfp::Ints& sizes);

}  // namespace mxflow::runtime
