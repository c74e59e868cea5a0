// Running an `if` or a `loop`.
#pragma once

#include <array>
#include <vector>

#include "runtime/engine/block_runner.h"

namespace mxflow::runtime {

class ControlRunner {
 public:
  ControlRunner(Frame& frame, const Instruction& instruction);

  // Reads the operands from the frame. The results lie in this object's memory until its next run.
  std::span<const TensorView> run();

 private:
  // The rows that a loop has given for one stacked result.
  struct Stack {
    Tensor memory;
    dfp::Ints shape;  // With the number of rows in front.

    void push(const Tensor& row, int64_t iteration);
  };

  void run_if();
  void run_loop();
  template <class T>
  T read_operand(size_t index, std::string_view role) const;

  Frame& frame_;
  const Instruction& instruction_;
  std::vector<BlockRunner> blocks_;
  Views arguments_;
  Views results_;
  // A loop writes to these in turn, since each iteration reads the results of the one before.
  std::array<std::vector<Tensor>, 2> outputs_;
  std::vector<Stack> stacks_;
};

}  // namespace mxflow::runtime
