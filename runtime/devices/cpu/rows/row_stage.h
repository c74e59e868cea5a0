// A stage seen row by row. A row is what one index of axis 1 selects in one item of the batch, which is axis 0.
#pragma once

#include <deque>
#include <optional>

#include "dfp-format/core/ops/window.h"
#include "runtime/devices/cpu/platform/tasks.h"
#include "runtime/engine/plan/kernel_library.h"

namespace mxflow::runtime::cpu {

// A stage's calls for some of its rows, with the operators and types that those point to.
struct Slab {
  std::vector<Call> calls;
  std::deque<dfp::Fact> facts;
  std::optional<dfp::Op> head;
};

class RowStage {
 public:
  // Nothing unless every run of the results' rows follows from one run of each operand's.
  static std::optional<RowStage> of(const Stage& stage);

  // One for each input of each call.
  struct Operand {
    const dfp::Fact* fact = nullptr;
    bool has_rows = false;  // Otherwise it is read whole, or is absent, or is made within the stage.
  };

  const std::vector<Call>& calls() const { return *calls_; }
  const std::vector<Operand>& operands() const { return operands_; }
  const std::vector<const dfp::Fact*>& results() const { return calls_->back().outputs; }

  // The rows of an operand that those of the results need.
  Range rows_read(size_t operand, Range rows) const;
  // Equal for two runs of rows if their slabs are.
  std::array<int64_t, 3> slab_key(Range rows) const;
  void cut(Range rows, Slab& slab) const;

 private:
  // The inputs that a window reaches for those rows, padding included.
  Range reach(Range rows) const;
  dfp::Op cut_window(Range rows) const;

  const std::vector<Call>* calls_ = nullptr;
  std::vector<Operand> operands_;
  std::vector<dfp::WindowAxis> axes_;  // If the first call slides a window over its first operand.
  bool is_transposed_ = false;
};

int64_t row_floats(const dfp::TensorType& type);

}  // namespace mxflow::runtime::cpu
