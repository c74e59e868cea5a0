// The tensors of a state, and their way through a frame.
#pragma once

#include <atomic>

#include "runtime/engine/run/frame.h"
#include "runtime/engine/run/state_layout.h"
#include "runtime/engine/run/state_tensor.h"

namespace mxflow::runtime {

// A frame writes to second buffers, or behind the steps that count, and only `commit` makes that the state.
class StateStore {
 public:
  // Keeps everyone else out for as long as it lives.
  class Claim {
   public:
    explicit Claim(const StateStore& store);
    ~Claim() { is_busy_ = false; }
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;

   private:
    std::atomic<bool>& is_busy_;
  };

  StateStore(std::shared_ptr<const StateLayout> layout, std::shared_ptr<dfp::Budget> budget);
  static StateStore& of(State& state) { return *state.store_; }

  // These five are as in State, and take a claim.
  std::unique_ptr<StateStore> copy() const;
  void truncate(int64_t steps);
  void reset();
  int64_t length() const;
  void read(std::string_view input, Tensor& copy) const;

  // A frame holds a claim from here on. It fills in the inputs that are left out, and redirects the carried outputs.
  std::span<const TensorView> begin(const Schedule& schedule, std::span<const TensorView> inputs,
                                    std::span<Tensor*> outputs, RemotePorts& remote);
  // Whether `append` will give the value its memory.
  bool is_appended(ValueId id) const { return layout_->role_of(id).kind == StateLayout::Role::Kind::kAppended; }
  // Finds the addresses or handles and the rooms for a step, before those of its operands are read.
  void place(const Instruction& first, Frame& frame, Buffers& buffers);
  // True if the block's result is the state's tensor, which then needs no copy.
  bool hand_through(ValueId id, const Tensor* result);
  // It changes nothing if it throws.
  void commit();
  void abandon() noexcept;
  // For the error of a frame. Empty unless a first shape was guessed.
  std::string describe_guess() const;

 private:
  using Link = StateLayout::Link;
  enum class Outcome : uint8_t {
    kWritten,  // To `next`.
    kKept,
    kGrown,  // In its room.
    kMoved,  // To `spare_room`.
  };

  // All of its tensors but `start` are on its link's side.
  struct Slot {
    explicit Slot(const Side& side) : value{std::make_shared<PlacedTensor>(side)}, fed(side) {}

    StateTensor value;
    bool is_set = false;
    std::shared_ptr<PlacedTensor> next;  // The frame's output.
    PlacedTensor stand_in;  // It borrows what the output is to be, and trades places with `next` for the frame.
    Room spare_room;
    size_t growth = 0;  // In bytes, by the last frame, unless that was in a room.

    // These are of the frame at hand.
    Outcome outcome = Outcome::kWritten;
    bool is_own = false;      // The input is `value`.
    bool is_started = false;  // The input is `start`.
    bool is_guessed = false;
    bool is_uploaded = false;  // The input is `fed`.
    bool is_remote = false;    // The input is in the coprocessor's memory.
    Tensor start;
    PlacedTensor fed;

    PlacedTensor& second();  // `next`, which is made if there is none.
    void reserve() const;
    void lend(std::span<std::byte> memory, ElementType type, std::span<const int64_t> shape);
    void take_back() noexcept;
  };

  std::vector<Slot> fresh_slots() const;
  void place_inputs(const ModelInfo& model, RemotePorts& remote);
  static int64_t length_of(const Link& link, const Slot& slot);
  void supply(const Link& link, Slot& slot, const ModelInfo& model, std::span<const TensorView> inputs);
  static void append(const Instruction& instruction, Slot& slot, Frame& frame);
  static int64_t room_of_result(const Slot& slot);
  void complete(const Link& link, Slot& slot);
  static void adopt(const Link& link, Slot& slot) noexcept;

  std::shared_ptr<const StateLayout> layout_;
  dfp::Allowance allowance_;
  std::vector<Slot> slots_;  // By link.
  mutable std::atomic<bool> is_busy_ = false;
  std::vector<TensorView> inputs_;
  std::array<int64_t, 3> rooms_{};
};

}  // namespace mxflow::runtime
