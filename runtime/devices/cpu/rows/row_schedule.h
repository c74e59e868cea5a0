// The order in which a pipeline's stages make their rows, and where those lie.
#pragma once

#include "runtime/devices/cpu/rows/row_stage.h"

namespace mxflow::runtime::cpu {

// Stages, and the values that pass between them.
struct RowGraph {
  struct Node {
    RowStage stage;
    int64_t granule;          // It works best on multiples of this many rows.
    std::vector<int> inputs;  // For each operand: the value, or -1 if no stage makes it.
    int first_output;         // Its results are the values from this one on.

    int64_t rows() const { return stage.results()[0]->type.dim(1).number(); }
    int64_t batch() const { return stage.results()[0]->type.dim(0).number(); }
  };

  struct Value {
    const dfp::Fact* fact;
    size_t maker;
  };

  // Returns false, with nothing added, if the stage needs the whole of a value that an earlier one makes.
  bool add(RowStage stage, int64_t granule);
  // The rows that each of the first `count` stages must make, for the last of them to make these.
  std::vector<Range> rows_needed(size_t count, Range rows) const;

  std::vector<Node> nodes;
  std::vector<Value> values;
};

// What one thread does for a run of the last stage's rows. Each value has a buffer that holds a few rows from `base`
// on.
struct RowSchedule {
  // Slides the rows that are still needed to the front of a value's buffer.
  struct Slide {
    int value;
    int64_t from;
    int64_t count;
  };

  struct Action {
    size_t stage;
    Range rows;
    std::vector<Slide> slides;   // Come first.
    std::vector<int64_t> bases;  // For each operand and then each result. 0 for a tensor outside the pipeline.
  };

  // The last stage makes `step` rows at a time. It raises each value's entry in `capacities` to the rows that it holds.
  RowSchedule(const RowGraph& graph, size_t count, Range rows, int64_t step, std::vector<int64_t>& capacities);

  std::vector<Action> actions;
};

}  // namespace mxflow::runtime::cpu
