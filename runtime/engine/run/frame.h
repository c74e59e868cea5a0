// What all blocks of a model share while a stream runs a frame.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <vector>

#include "runtime/engine/plan/planner.h"
#include "runtime/engine/threads/interruption.h"
#include "runtime/engine/threads/thread_pool.h"

namespace mxflow::runtime {

// The rows that a loop has given for one stacked result.
struct Stack {
  Tensor memory;
  dfp::Ints shape;  // With the number of rows in front.
};

// The memory of the blocks that lie equally deep in branches and loops. Only one of them runs at a time.
struct Level {
  Tensor arena;
  // A loop writes to these in turn, since each iteration reads the results of the one before.
  std::array<std::vector<Tensor>, 2> outputs;
  std::vector<Stack> stacks;

  // It allocates nothing.
  void clear();
};

struct Frame {
  Frame(const Schedule& schedule, int threads);

  const Schedule& schedule;
  ThreadPool pool;
  std::unique_ptr<Queue> queue;  // Null without a coprocessor.
  std::function<void(const LayerRun&)> observer;
  Interruption interruption;
  uint64_t seed = 0;
  std::map<int, Level> levels;  // By depth, from 0 for the model's body.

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
