// ONNX's sequences, in terms of tensors.
#include "compiler/importer/sequence.h"

#include <algorithm>

#include "compiler/importer/operators/checks.h"
#include "compiler/ir/shape_arithmetic.h"

namespace mxflow::importer {
namespace {

using dfp::Ints;
using dfp::TensorType;
using ir::Builder;
using ir::kToTheEnd;
using ir::Value;

constexpr const char* kOutside = "the position is outside the sequence";

// A number holds wherever the tensor is taken out again, in whichever branch or iteration.
TensorType without_symbols(const TensorType& type) {
  TensorType plain{type.element, type.shape};
  if (plain.has_rank()) std::ranges::replace_if(*plain.shape, &dfp::Dim::is_symbol, dfp::Dim());
  return plain;
}

void require_element(const Value* tensor, ElementType element) {
  if (tensor->type().element != element) {
    invalid("a sequence of {} cannot hold {}", name_of(element), to_string(tensor->type()));
  }
}

// The layouts of one tensor of that shape.
Value* layout_of(Builder& builder, Value* shape) {
  Value* count = builder.reduce(dfp::ReduceFunction::kProduct, shape, {0}, true);
  Value* row = builder.concat({count, builder.shape(shape), shape, builder.ints(Ints(dfp::kMaxRank))});
  return builder.reshape(builder.slice(row, 0, 0, Sequence::kLayoutWidth), {1, -1});
}

Sequence::Packed pack_one(Builder& builder, Value* tensor) {
  return {builder.reshape(tensor, {-1}), layout_of(builder, builder.shape(tensor))};
}

Sequence::Packed concat(Builder& builder, llvm::ArrayRef<Sequence::Packed> parts) {
  ir::Values elements;
  ir::Values layouts;
  for (const Sequence::Packed& part : parts) {
    elements.push_back(part.elements);
    layouts.push_back(part.layouts);
  }
  return {builder.concat(elements), builder.concat(layouts)};
}

// The tensors [first, end). Both are lists of one.
Sequence::Packed slice(Builder& builder, const Sequence::Packed& packed, Value* first, Value* end) {
  Value* counts = builder.gather(packed.layouts, builder.index(0), 1);
  const auto offset = [&](Value* position) {
    return builder.reduce(dfp::ReduceFunction::kSum, builder.slice(counts, 0, builder.ints({0}), position), {0}, true);
  };
  Value* start = offset(first);
  return {builder.slice(packed.elements, 0, start, offset(end)), builder.slice(packed.layouts, 0, first, end)};
}

// The position from 0, as a list of one. It may equal the length `or_end`.
Value* checked_position(Builder& builder, const Sequence::Packed& packed, Value* position, bool or_end) {
  Value* length = builder.size(packed.layouts, 0);
  Value* zero = builder.index(0);
  position = builder.reshape(builder.cast(position, ElementType::kInt64), {1});
  position = builder.select(builder.less(position, zero), builder.plus(position, length), position);
  Value* fits = builder.binary(dfp::BinaryFunction::kAnd, builder.less_or_equal(zero, position),
                               or_end ? builder.less_or_equal(position, length) : builder.less(position, length));
  return provided(builder, position, fits, kOutside);
}

}  // namespace

std::optional<TensorType> join(const std::optional<TensorType>& a, const std::optional<TensorType>& b) {
  return a && b ? dfp::join(*a, *b) : a ? a : b;
}

Sequence::Ptr Sequence::empty(ElementType element) {
  auto sequence = std::make_shared<Sequence>();
  sequence->element_ = element;
  return sequence;
}

Sequence::Ptr Sequence::of(const Builder& builder, ElementType element, ir::Values tensors) {
  auto sequence = std::make_shared<Sequence>();
  sequence->home_ = &builder.region();
  sequence->element_ = element;
  for (const Value* tensor : tensors) {
    require_element(tensor, element);
    sequence->type_ = importer::join(sequence->type_, without_symbols(tensor->type()));
  }
  sequence->tensors_ = std::move(tensors);
  return sequence;
}

Sequence::Ptr Sequence::of(Packed packed, std::optional<TensorType> type) {
  auto sequence = std::make_shared<Sequence>();
  sequence->element_ = packed.elements->type().element;
  sequence->type_ = std::move(type);
  sequence->packed_ = packed;
  return sequence;
}

Sequence::Ptr Sequence::unstack(Builder& builder, Value* stack) {
  TensorType type = without_symbols(stack->type());
  if (type.has_rank()) type.shape->erase(type.shape->begin());
  Value* layouts = builder.expand(layout_of(builder, builder.shape(stack, 1)),
                                  builder.concat({builder.size(stack, 0), builder.ints({kLayoutWidth})}));
  auto sequence = std::make_shared<Sequence>(*of({builder.reshape(stack, {-1}), layouts}, type));
  sequence->stack_ = stack;
  return sequence;
}

Sequence::Packed Sequence::pack(Builder& builder) const {
  if (packed_) return appended_ ? concat(builder, {*packed_, *appended_}) : *packed_;
  if (tensors_.empty()) {
    Value* elements = builder.constant(Tensor(element_, Ints{0}));
    return {elements, builder.constant(Tensor(ElementType::kInt64, Ints{0, kLayoutWidth}))};
  }
  if (packed_list_) return *packed_list_;
  // Where the list was made, so that a loop that reads it does not pack it in every iteration.
  Builder home = builder.in(*home_);
  std::vector<Packed> parts;
  for (Value* tensor : tensors_) parts.push_back(pack_one(home, tensor));
  return *(packed_list_ = concat(home, parts));
}

Value* Sequence::length(Builder& builder) const {
  if (!packed_) return builder.index(std::ssize(tensors_));
  Value* count = builder.size(packed_->layouts, 0);
  return builder.reshape(appended_ ? builder.plus(count, builder.size(appended_->layouts, 0)) : count, {});
}

std::optional<size_t> Sequence::known_position(const Value* position, bool or_end) const {
  const std::array facts{&position->fact};
  dfp::Operands(facts).require_indices(0);
  dfp::Operands(facts).require_single(0, "the position");
  const std::optional<Ints> known = ir::known_numbers(*position);
  if (packed_ || !known) return std::nullopt;
  const int64_t length = std::ssize(tensors_);
  const int64_t index = known->front();
  if (index < -length || index > length - (or_end ? 0 : 1)) {
    invalid("position {} is outside a sequence of {} tensors", index, length);
  }
  return index < 0 ? index + length : index;
}

Value* Sequence::sizes_in(Builder& builder, Value* layout) const {
  if (!type_ || !type_->has_rank()) {
    return builder.slice(layout, 0, builder.ints({2}), builder.plus(builder.slice(layout, 0, 1, 2), builder.index(2)));
  }
  if (type_->is_static()) return builder.ints(type_->sizes());
  ir::Values sizes;
  for (int64_t axis = 0; axis < type_->rank(); ++axis) {
    const dfp::Dim size = type_->dim(axis);
    sizes.push_back(size.is_number() ? builder.ints({size.number()}) : builder.slice(layout, 0, 2 + axis, 3 + axis));
  }
  return builder.concat(sizes);
}

Value* Sequence::at(Builder& builder, Value* position) const {
  if (const std::optional<size_t> index = known_position(position, false)) return tensors_[*index];
  const Packed all = pack(builder);
  // An empty sequence fails in a way that `build_if` can see.
  if (!type_) position = provided(builder, builder.index(0), builder.scalar(ElementType::kBool, 0), kOutside);
  Value* first = checked_position(builder, all, position, false);
  Value* stack = stack_;
  if (stack == nullptr && type_ && type_->is_static() && type_->rank() < dfp::kMaxRank) {
    stack = builder.reshape_to(all.elements, {builder.size(all.layouts, 0), builder.ints(type_->sizes())});
  }
  if (stack != nullptr) return builder.gather(stack, builder.reshape(first, {}));
  const Packed one = slice(builder, all, first, builder.plus(first, builder.index(1)));
  return builder.reshape_to(one.elements, sizes_in(builder, builder.reshape(one.layouts, {kLayoutWidth})));
}

Value* Sequence::join_in_front(Builder& builder, bool new_axis) const {
  const Packed all = pack(builder);
  Value* length = builder.size(all.layouts, 0);
  Value* layout = builder.reduce(dfp::ReduceFunction::kMaximum, all.layouts, {0});
  Value* sizes = sizes_in(builder, layout);
  Value* differences = builder.minus(all.layouts, layout);
  Value* first = length;
  if (!new_axis) {
    Ints must_agree(kLayoutWidth, 1);
    must_agree[0] = must_agree[2] = 0;
    differences = builder.times(differences, builder.ints(must_agree));
    first = builder.reduce(dfp::ReduceFunction::kSum, builder.gather(all.layouts, builder.index(2), 1), {0}, true);
  }
  Value* zero = builder.index(0);
  // The checks guard a slice of all elements, since the passes may work a reshape's sizes out without them.
  Value* start = provided(builder, builder.ints({0}), builder.less(zero, length), "the sequence is empty");
  start = provided(builder, start, builder.equal(differences, zero), "the tensors of the sequence do not fit together");
  if (!new_axis) {
    start = provided(builder, start, builder.less(zero, builder.shape(sizes)), "scalars cannot be concatenated");
    sizes = builder.slice(sizes, 0, 1, kToTheEnd);
  }
  return builder.reshape_to(builder.slice(all.elements, 0, start, builder.ints({kToTheEnd})), {first, sizes});
}

Sequence::Ptr Sequence::insert(Builder& builder, Value* tensor, Value* position) const {
  require_element(tensor, element_);
  if (const std::optional<size_t> index = known_position(position, true); index && tensors_.size() < kLongestList) {
    ir::Values longer = tensors_;
    longer.insert(longer.begin() + *index, tensor);
    return of(builder, element_, std::move(longer));
  }
  const Packed all = pack(builder);
  Value* place = checked_position(builder, all, position, true);
  return of(concat(builder, {slice(builder, all, builder.ints({0}), place), pack_one(builder, tensor),
                             slice(builder, all, place, builder.ints({kToTheEnd}))}),
            importer::join(type_, without_symbols(tensor->type())));
}

Sequence::Ptr Sequence::append(Builder& builder, Value* tensor) const {
  if (!packed_) return insert(builder, tensor, length(builder));
  require_element(tensor, element_);
  const Packed one = pack_one(builder, tensor);
  return with_appended(*of(appended_ ? concat(builder, {*appended_, one}) : one, without_symbols(tensor->type())));
}

bool Sequence::shares_start(const Sequence& other) const {
  return packed_ && other.packed_ && packed_->elements == other.packed_->elements &&
         packed_->layouts == other.packed_->layouts;
}

Sequence::Ptr Sequence::appended(Builder& builder) const {
  return of(appended_ ? *appended_ : empty(element_)->pack(builder), type_);
}

Sequence::Ptr Sequence::with_appended(const Sequence& tail) const {
  auto sequence = std::make_shared<Sequence>(*of(*packed_, importer::join(type_, tail.type_)));
  sequence->appended_ = tail.packed_;
  return sequence;
}

Sequence::Ptr Sequence::erase(Builder& builder, Value* position) const {
  if (const std::optional<size_t> index = known_position(position, false)) {
    ir::Values shorter = tensors_;
    shorter.erase(shorter.begin() + *index);
    return of(builder, element_, std::move(shorter));
  }
  const Packed all = pack(builder);
  Value* place = checked_position(builder, all, position, false);
  Value* next = builder.plus(place, builder.index(1));
  return of(concat(builder, {slice(builder, all, builder.ints({0}), place),
                             slice(builder, all, next, builder.ints({kToTheEnd}))}),
            type_);
}

}  // namespace mxflow::importer
