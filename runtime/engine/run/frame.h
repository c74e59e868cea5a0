// What all blocks of a model share while a stream runs a frame.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <vector>

#include "runtime/engine/plan/plan.h"
#include "runtime/engine/threads/interruption.h"
#include "runtime/engine/threads/thread_pool.h"

namespace mxflow::runtime {

class StateStore;

// The memory of the blocks that lie equally deep in branches and loops. Only one of them runs at a time.
struct Level {
  Tensor arena;
  std::vector<Tensor> held;  // The results of the block's own branches and loops.
  // A loop's body writes to these in turn, since each iteration reads the results of the one before.
  std::array<std::vector<Tensor>, 2> spares;

  // It allocates nothing.
  void clear();
};

struct Frame {
  Frame(const Schedule& schedule, int threads, ThreadPool::Workers workers);

  const dfp::TensorType& type_of(ValueId id) const { return values.known[id]->fact.type; }
  // The index of the model's output that this tensor is, if it is one of the caller's.
  std::optional<size_t> port_of(const Tensor& tensor) const;

  const Schedule& schedule;
  ThreadPool pool;
  std::unique_ptr<Queue> queue;  // Null without a coprocessor.
  std::function<void(const LayerRun&)> observer;
  Interruption interruption;
  uint64_t seed = 0;
  std::map<int, Level> levels;  // By depth, from 0 for the model's body.
  std::span<const Tensor> outputs;
  StateStore* state = nullptr;

  // These four are by value id.
  ValueTables values;
  std::vector<const void*> addresses;
  std::vector<const void*> handles;  // Of the buffers of remote ports. Empty without a coprocessor.
  std::vector<uint64_t> draws;       // How often a random value has been made.
};

// An error names the model's output, if it is one.
void resize_result(const Frame& frame, Tensor& result, ElementType type, std::span<const int64_t> shape);

// Views of some of a frame's values. It keeps its memory from one use to the next.
class Views {
 public:
  void clear() { views_.clear(); }
  void add(const TensorView& view) { views_.push_back(view); }
  void add(const Frame& frame, ValueId id, bool is_remote = false);

  std::span<TensorView> all() { return views_; }

 private:
  std::vector<TensorView> views_;
  std::vector<dfp::Ints> shapes_;
};

// The sizes of a static type, without an allocation if `sizes` has room.
void copy_sizes(const dfp::TensorType& type, dfp::Ints& sizes);

}  // namespace mxflow::runtime
