// Running an `if` or a `loop`.
#pragma once

#include <deque>
#include <vector>

#include "runtime/engine/run/block_runner.h"

namespace mxflow::runtime {

class ControlRunner {
 public:
  ControlRunner(Frame& frame, const Instruction& instruction, int depth);

  // Reads the operands from the frame. Its blocks' kernels write into the results, in which no operand may lie.
  // Only an `if` has remote operands or results. `remote` comes with the results, and gets the branch's arguments.
  void run(std::span<Tensor* const> results, const IndexSet& remote_operands, RemotePorts& remote);

 private:
  void run_if(std::span<Tensor* const> results, const IndexSet& remote_operands, RemotePorts& remote);
  void run_loop(std::span<Tensor* const> results);
  bool run_iteration(int64_t iteration, int64_t limit, std::span<Tensor* const> results);
  void push(Tensor& stack, const Tensor& row, int64_t iteration, int64_t limit);
  void append(size_t carried, const Tensor& rows, Tensor& result);
  void extend(Tensor& result, size_t used, const Tensor& rows, size_t room);
  void hand_over(size_t carried, Tensor* latest, Tensor& result);
  template <class T>
  T read_operand(size_t index, std::string_view role) const;

  Frame& frame_;
  const Instruction& instruction_;
  Level& level_;
  std::deque<BlockRunner> blocks_;
  size_t carried_ = 0;  // Of a loop.
  Views arguments_;
  std::vector<Tensor*> targets_;  // Of the latest iteration.
  dfp::Ints shape_;               // Kept only for its capacity.
};

}  // namespace mxflow::runtime
