// What a state carries, and how it starts. A state and its copies share this.
#pragma once

#include "mxflow/state.h"
#include "runtime/engine/plan/lineage.h"
#include "runtime/engine/run/placed_tensor.h"

namespace mxflow::runtime {

// It outlives the schedule, whose weights it does not keep.
class StateLayout {
 public:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Link {
    size_t input = 0;
    Port input_port;
    std::optional<size_t> output;  // Absent for a held input.
    Port output_port;
    uint32_t twin = kNone;  // An earlier link of the same output.
    Lineage::Kind kind = Lineage::Kind::kContext;
    std::optional<int64_t> steps_axis;
    bool is_axis_assumed = false;
    std::optional<dfp::Ints> placeholder;
    Side side;  // Where its tensor stays.

    // Of a link that is appended to.
    int64_t axis() const { return steps_axis.value_or(0); }
  };

  // What a value is to the state.
  struct Role {
    enum class Kind : uint8_t { kNone, kHandedThrough, kAppended, kReader };
    Kind kind = Kind::kNone;
    uint32_t link = kNone;  // Of the first two.
  };

  struct Start {
    dfp::Ints shape;
    bool is_guessed = false;
  };

  StateLayout(const std::shared_ptr<const Schedule>& schedule, const std::vector<Carry>& carries);

  bool is_for(const Schedule& schedule) const { return schedule_.lock().get() == &schedule; }
  const std::vector<Link>& links() const { return links_; }
  const RemoteMemory* remote_memory() const { return remote_memory_.get(); }  // May be null.
  const Role& role_of(ValueId id) const { return roles_[id]; }
  // The first shape of a carried input, beside the inputs that have data.
  static Start start_of(const Link& link, const ModelInfo& model, std::span<const TensorView> inputs);

 private:
  void follow(uint32_t index, const LineageFinder& finder, bool has_twins);

  std::weak_ptr<const Schedule> schedule_;
  Side remote_memory_;
  std::vector<Link> links_;
  std::vector<Role> roles_;  // By value.
};

// Whether the input is left to the state.
inline bool is_left_out(const TensorView& input) { return input.data == nullptr && input.shape.empty(); }

[[noreturn]] void refuse_carry(const Port& output, const std::string& type, const Port& input);

}  // namespace mxflow::runtime
