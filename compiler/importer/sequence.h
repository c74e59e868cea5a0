// ONNX's sequences, in terms of tensors.
#pragma once

#include "compiler/importer/item.h"

namespace mxflow::importer {

// A sequence whose length the importer knows is only a list of values, and costs nothing at run time. Any other is
// packed into two tensors. What is appended to those is kept apart from them for as long as it can be, so that a loop's
// body ends in one `concat` of its argument and the new part, which the runtime does in place. Any other change copies
// all elements.
//
// A position is one int32 or int64. A negative one counts from the end, and one out of range is an error.
class Sequence {
 public:
  using Ptr = std::shared_ptr<const Sequence>;

  struct Packed {
    ir::Value* elements;  // Of all tensors, in one list.
    ir::Value* layouts;   // int64 [length, kLayoutWidth]: each tensor's element count, rank and sizes.
  };
  static constexpr int64_t kLayoutWidth = 2 + dfp::kMaxRank;
  // A sequence that grows longer is packed, since a list costs a node or more for each of its tensors.
  static constexpr int64_t kLongestList = 1024;

  static Ptr empty(ElementType element);
  static Ptr of(const ir::Builder& builder, ElementType element, ir::Values tensors);
  // The tensors along the first axis of `stack`.
  static Ptr unstack(ir::Builder& builder, ir::Value* stack);
  // `type` is as `tensor_type` gives it.
  static Ptr of(Packed packed, std::optional<dfp::TensorType> type);

  ElementType element() const { return element_; }
  // The element type and perhaps the rank and the numeric sizes that all its tensors have. Nothing if it surely has
  // none.
  const std::optional<dfp::TensorType>& tensor_type() const { return type_; }
  // Null if it is packed.
  const ir::Values* tensors() const { return packed_ ? nullptr : &tensors_; }

  Packed pack(ir::Builder& builder) const;
  // An int64 scalar.
  ir::Value* length(ir::Builder& builder) const;
  ir::Value* at(ir::Builder& builder, ir::Value* position) const;
  // All tensors as one, along a new first axis or along their own. It takes linear time, and needs a packed sequence.
  ir::Value* join_in_front(ir::Builder& builder, bool new_axis) const;
  Ptr insert(ir::Builder& builder, ir::Value* tensor, ir::Value* position) const;
  Ptr append(ir::Builder& builder, ir::Value* tensor) const;
  // Whether both are the same packed sequence, perhaps with tensors appended.
  bool shares_start(const Sequence& other) const;
  // These two need a packed sequence: the tensors that were appended, and the sequence with others in their place.
  Ptr appended(ir::Builder& builder) const;
  Ptr with_appended(const Sequence& tail) const;
  Ptr erase(ir::Builder& builder, ir::Value* position) const;

 private:
  // The position from 0, if the sequence is a list and the position is known. It may equal the length `or_end`.
  std::optional<size_t> known_position(const ir::Value* position, bool or_end) const;
  // The sizes in a row of the layouts, as a list whose numbers show where the type has them.
  ir::Value* sizes_in(ir::Builder& builder, ir::Value* layout) const;

  ElementType element_ = ElementType::kFloat32;
  std::optional<dfp::TensorType> type_;
  ir::Values tensors_;
  ir::Region* home_ = nullptr;  // Where the list was made.
  std::optional<Packed> packed_;
  std::optional<Packed> appended_;             // What follows `packed_`.
  mutable std::optional<Packed> packed_list_;  // What `pack` made of the list.
  ir::Value* stack_ = nullptr;                 // Of a packed sequence that was made from one.
};

// What holds for the tensors of two sequences together.
std::optional<dfp::TensorType> join(const std::optional<dfp::TensorType>& a, const std::optional<dfp::TensorType>& b);

}  // namespace mxflow::importer
