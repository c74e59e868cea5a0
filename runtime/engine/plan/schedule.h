// What the engine knows of a model before it sees any shape: its nodes in order, and how long their values live.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "mxflow/runtime.h"
#include "runtime/engine/plan/coprocessor.h"
#include "runtime/engine/plan/known.h"

namespace mxflow::runtime {

// Numbers the values of all of a schedule's blocks.
using ValueId = uint32_t;
// An optional operand that is absent.
inline constexpr ValueId kNoValue = UINT32_MAX;

struct Block;

// One node. A fused node is replaced by those of its region.
struct Instruction {
  enum class Kind : uint8_t {
    kNode,
    kView,
    kControl,  // An `if` or a `loop`.
    kAwait,    // Its outputs are its inputs with their contents known, which the next node needs for its shapes.
  };

  dfp::Op op;
  Kind kind = Kind::kNode;
  Affinity affinity = Affinity::kHost;
  bool feeds_coprocessor = false;   // Whether a result goes on to a node that belongs there, without passing the host.
  uint32_t group_size = 0;          // On the first node of a group that one kernel may run: the number of its nodes.
  uint32_t form = 0;                // Equal for instructions that come to the same for operands that are alike.
  std::span<const ValueId> inputs;  // Those of the next instruction follow them in memory.
  std::span<const ValueId> outputs;
  std::span<const ValueId> dying;  // Values that nothing reads after this instruction.
  const Packed* packed = nullptr;
  size_t id = 0;  // As LayerRun::id. Those just below are for its operands' transfers.
  std::vector<dfp::Origin> origins;
  std::vector<Block> blocks;  // Of an `if` or a `loop`.

  // Whether it is an `if`, whose operands are the condition and then each branch's captures.
  bool is_branching() const { return op.signature().regions == 2; }
  std::string describe() const { return dfp::describe_node(op, origins); }
};

// The inputs of instructions that follow each other.
inline std::span<const ValueId> inputs_of(std::span<const Instruction> run) {
  return {run.front().inputs.data(), run.back().inputs.data() + run.back().inputs.size()};
}

// A region that is planned and run as a whole: the model's body, a branch, or a loop's body. Apart from constants, it
// shares no value with another block.
struct Block {
  std::vector<ValueId> arguments;
  std::vector<ValueId> captures;  // The outer values that it takes as its last arguments.
  std::vector<Instruction> instructions;
  std::vector<ValueId> results;
  // By result of a loop's body: whether it is only the rows to add to a carried value, which then grows in place.
  std::vector<bool> appends;
  std::vector<ValueId> lists;  // What the instructions' lists of values point into.
  size_t first_result_id = 0;  // As LayerRun::id, for the transfers of its results.
};

// A value's life in its block.
struct Life {
  static constexpr uint32_t kNone = UINT32_MAX;

  uint32_t producer = kNone;  // An index of an instruction, unless it is an argument or a constant.
  uint32_t last_use = kNone;  // Likewise, unless it is a result or a constant.
  uint32_t port = kNone;      // The result of its block whose buffer it may be computed straight into.
};

// Immutable, and shared by all streams. It needs neither the graph nor its file.
class Schedule {
 public:
  struct Constant {
    ValueId id;
    KnownPtr known;       // A packed operand has no contents...
    const void* address;  // ...but its packed bytes, if they are on the host.
  };

  // Has the kernels created, and reads each constant from the file, one at a time.
  Schedule(const ir::Graph& graph, std::unique_ptr<KernelLibrary> library,
           std::unique_ptr<Coprocessor> coprocessor = {});
  Schedule(const Schedule&) = delete;
  Schedule& operator=(const Schedule&) = delete;

  const ModelInfo& ports() const { return ports_; }
  size_t symbol_count() const { return symbol_count_; }
  const KernelLibrary& library() const { return *library_; }
  const Coprocessor* coprocessor() const { return coprocessor_.get(); }  // May be null.
  const Block& body() const { return body_; }
  const std::vector<Constant>& constants() const { return constants_; }

  size_t value_count() const { return types_.size(); }
  // As the program states it.
  const dfp::TensorType& type_of(ValueId id) const { return types_[id]; }
  const Life& life_of(ValueId id) const { return lives_[id]; }
  bool is_constant(ValueId id) const { return is_constant_[id]; }
  // Ports and passes rely on the stored types, which may say more than the verifier could confirm.
  void check_type(ValueId id, const dfp::TensorType& type) const;

 private:
  friend class Scheduler;

  ModelInfo ports_;
  size_t symbol_count_;
  std::unique_ptr<KernelLibrary> library_;
  std::unique_ptr<Coprocessor> coprocessor_;
  Block body_;
  std::vector<Constant> constants_;
  // These three are by value.
  std::vector<dfp::TensorType> types_;
  std::vector<Life> lives_;
  std::vector<bool> is_constant_;
};

}  // namespace mxflow::runtime
