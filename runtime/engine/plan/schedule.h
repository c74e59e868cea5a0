// What the engine knows of a model before it sees any shape: the order of its nodes, and how long values live.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "dfp-format/core/model.h"
#include "runtime/engine/plan/coprocessor.h"

namespace mxflow::runtime {

// Where a value's bytes lie during a frame.
struct Place {
  enum class Kind { kFixed, kInput, kOutput, kArena };
  Kind kind = Kind::kFixed;
  size_t index = 0;               // The port's index, or the offset in the arena.
  const void* address = nullptr;  // Of a fixed place. Null for a value that has no bytes on the host.

  bool is_nowhere() const { return kind == Kind::kFixed && address == nullptr; }
};

// A value with its static type, and its places on the host and in the coprocessor's arena.
struct Slot {
  dfp::ValueId id = dfp::kNoValue;
  dfp::Fact fact;
  Place place;
  RemotePlace remote;
};

struct Block;

// One node. A fused node is replaced by those of its region. Unless the last of those gives its results, it follows
// them to pass the results on.
struct Instruction {
  const dfp::Node* node = nullptr;
  std::span<const dfp::ValueId> inputs;
  bool forwards = false;            // Output i is input i, perhaps under another shape, and nothing runs.
  size_t group_size = 0;            // On the first node of a region that one kernel may run: the number of its nodes.
  std::vector<dfp::ValueId> dying;  // Values that nothing reads after this instruction.
  size_t id = 0;                    // As LayerRun::id. Those just below are for its operands' transfers.
  std::vector<Block> blocks;        // Of an `if` or a `loop`.
  Affinity affinity = Affinity::kHost;
  bool feeds_coprocessor = false;  // Whether a result goes on to a node that belongs there, without passing the host.
};

// A region that is planned and run as a whole: the model's body, a branch, or a loop's body. Apart from constants, it
// shares no value with another block.
struct Block {
  const dfp::Region* region = nullptr;
  std::vector<dfp::ValueId> captures;  // The outer values that it takes as its last arguments.
  std::vector<Instruction> instructions;
  size_t first_result_id = 0;  // As LayerRun::id, for the transfers of its results.
};

// Immutable, and shared by all streams.
class Schedule {
 public:
  // Reads each constant from the file, one at a time, and keeps it unless it is absorbed.
  Schedule(dfp::Model model, std::unique_ptr<KernelLibrary> library, std::unique_ptr<Coprocessor> coprocessor = {});
  Schedule(const Schedule&) = delete;
  Schedule& operator=(const Schedule&) = delete;

  const dfp::Model& model() const { return model_; }
  const KernelLibrary& library() const { return *library_; }
  const Coprocessor* coprocessor() const { return coprocessor_.get(); }  // May be null.
  const Block& body() const { return body_; }
  const std::vector<Slot>& constants() const { return constants_; }
  bool is_constant(dfp::ValueId id) const { return is_constant_[id]; }
  // The output of its block whose buffer this value may be computed straight into.
  std::optional<size_t> output_for(dfp::ValueId id) const { return output_for_[id]; }

 private:
  void build(Block& block, dfp::Region& region);
  void flatten(dfp::Region& region, std::vector<Instruction>& instructions);
  size_t take_id(size_t operands);
  void bind_outputs(const Block& block);
  void find_affinities(Block& block) const;
  void find_wanted(const Block& block, std::vector<bool>& wanted);
  void load_constants();

  dfp::Model model_;
  std::unique_ptr<KernelLibrary> library_;
  std::unique_ptr<Coprocessor> coprocessor_;
  Block body_;
  size_t next_id_ = 0;
  std::vector<Slot> constants_;
  std::vector<bool> is_constant_;
  std::vector<std::optional<size_t>> output_for_;
};

}  // namespace mxflow::runtime
