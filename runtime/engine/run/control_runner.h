// Running an `if` or a `loop`.
#pragma once

#include <vector>

#include "runtime/engine/run/block_runner.h"

namespace mxflow::runtime {

class ControlRunner {
 public:
  ControlRunner(Frame& frame, const Instruction& instruction, int depth);

  // Reads the operands from the frame. The results lie in the memory of its blocks' level, until another block runs
  // there.
  std::span<const TensorView> run();

 private:
  void run_if();
  void run_loop();
  template <class T>
  T read_operand(size_t index, std::string_view role) const;

  Frame& frame_;
  const Instruction& instruction_;
  Level& level_;
  std::vector<BlockRunner> blocks_;
  Views arguments_;
  Views results_;
};

}  // namespace mxflow::runtime
