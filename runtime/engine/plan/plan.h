// A frame's plan for given input shapes: every value's shape and place, and a kernel for every node.
//
// A plan is a chain of segments. A segment ends where a shape depends on a value that only running can tell, or at an
// `if` or a `loop`; the next one is planned for that value, or for the shapes of that node's results. Most models have
// one segment.
#pragma once

#include <deque>
#include <optional>
#include <variant>
#include <vector>

#include "dfp-format/base/limits.h"
#include "mxflow/runtime.h"
#include "runtime/engine/plan/arena_layout.h"
#include "runtime/engine/plan/schedule.h"

namespace mxflow::runtime {

// A call of a kernel on the host.
struct HostWork {
  Kernel kernel;
  size_t scratch_offset = 0;
};

struct RemoteWork {
  RemoteKernel kernel;
  std::vector<RemotePlace> inputs;
  std::vector<RemotePlace> outputs;
};

// Copies a value between its two places.
struct Transfer {
  dfp::ValueId value = dfp::kNoValue;
  RemotePlace remote;
  bool is_upload = false;
};

struct Step {
  std::variant<HostWork, RemoteWork, Transfer> work;
  size_t id = 0;                              // As LayerRun::id.
  std::span<const Instruction> instructions;  // A transfer has none.
  std::vector<dfp::ValueId> inputs;           // Of them all.
  std::optional<Layer> layer;                 // Filled in when first observed.

  const std::vector<dfp::ValueId>& outputs() const { return instructions.back().node->outputs; }
};

struct Segment {
  std::deque<Slot> slots;  // The values that it defines. A later slot of a value replaces an earlier one.
  std::vector<Step> steps;
  // As the segment leaves them.
  ArenaLayout arena;
  ArenaLayout remote_arena;
  size_t end = 0;  // The first instruction that it does not cover.
  // The next segment depends on the contents of these values, or else on the results of this `if` or `loop`. All that
  // those need is then on the host, as are the block's results after the last segment.
  std::vector<dfp::ValueId> awaited;
  const Instruction* control = nullptr;
  dfp::Charge layouts_charge;  // Each of many segments may have a copy of many blocks.

  bool is_last() const { return awaited.empty() && control == nullptr; }
};

// The slot of each value in the frame at hand, by id. Planning reads earlier segments' entries, and writes its own.
using SlotTable = std::vector<const Slot*>;

struct PlanContext {
  const Schedule& schedule;
  const Block& block;
  int threads;
  SlotTable& table;
};

}  // namespace mxflow::runtime
