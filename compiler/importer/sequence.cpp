// ONNX's sequences, in terms of tensors.
#include "compiler/importer/sequence.h"

#include "compiler/importer/operators/checks.h"
#include "compiler/ir/shape_arithmetic.h"

namespace mxflow::importer {
namespace {

using dfp::Ints;
using dfp::TensorType;
using ir::Builder;
using ir::kToTheEnd;
using ir::Value;

TensorType without_sizes(const TensorType& type) {
  return {type.element, type.has_rank() ? std::optional(dfp::Dims(type.rank())) : std::nullopt};
}

void require_element(const Value* tensor, ElementType element) {
  if (tensor->type().element != element) {
    invalid("a sequence of {} cannot hold {}", name_of(element), to_string(tensor->type()));
  }
}

Sequence::Packed pack_one(Builder& builder, Value* tensor) {
  Value* shape = builder.shape(tensor);
  Value* count = builder.reduce(dfp::ReduceFunction::kProduct, shape, {0}, true);
  Value* row = builder.concat({count, builder.shape(shape), shape, builder.ints(Ints(dfp::kMaxRank))});
  return {builder.reshape(tensor, {-1}), builder.reshape(builder.slice(row, 0, 0, Sequence::kLayoutWidth), {1, -1})};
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
  return provided(builder, position, fits, "the position is outside the sequence");
}

}  // namespace

std::optional<TensorType> join(const std::optional<TensorType>& a, const std::optional<TensorType>& b) {
  return a && b ? dfp::join(*a, *b) : a ? a : b;
}

Sequence::Ptr Sequence::of(ElementType element, ir::Values tensors) {
  auto sequence = std::make_shared<Sequence>();
  sequence->element_ = element;
  for (const Value* tensor : tensors) {
    require_element(tensor, element);
    sequence->type_ = importer::join(sequence->type_, without_sizes(tensor->type()));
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

Sequence::Packed Sequence::pack(Builder& builder) const {
  if (packed_) return *packed_;
  if (tensors_.empty()) {
    Value* elements = builder.constant(Tensor(element_, Ints{0}));
    return {elements, builder.constant(Tensor(ElementType::kInt64, Ints{0, kLayoutWidth}))};
  }
  std::vector<Packed> parts;
  for (Value* tensor : tensors_) parts.push_back(pack_one(builder, tensor));
  return concat(builder, parts);
}

Value* Sequence::length(Builder& builder) const {
  return packed_ ? builder.reshape(builder.size(packed_->layouts, 0), {}) : builder.index(std::ssize(tensors_));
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

Value* Sequence::at(Builder& builder, Value* position) const {
  if (const std::optional<size_t> index = known_position(position, false)) return tensors_[*index];
  const Packed all = pack(builder);
  Value* first = checked_position(builder, all, position, false);
  const Packed one = slice(builder, all, first, builder.plus(first, builder.index(1)));
  Value* layout = builder.reshape(one.layouts, {kLayoutWidth});
  Value* end = type_ && type_->has_rank() ? builder.ints({2 + type_->rank()})
                                          : builder.plus(builder.slice(layout, 0, 1, 2), builder.index(2));
  return builder.reshape_to(one.elements, builder.slice(layout, 0, builder.ints({2}), end));
}

Sequence::Ptr Sequence::insert(Builder& builder, Value* tensor, Value* position) const {
  require_element(tensor, element_);
  if (const std::optional<size_t> index = known_position(position, true)) {
    ir::Values longer = tensors_;
    longer.insert(longer.begin() + *index, tensor);
    return of(element_, std::move(longer));
  }
  const Packed all = pack(builder);
  Value* place = checked_position(builder, all, position, true);
  return of(concat(builder, {slice(builder, all, builder.ints({0}), place), pack_one(builder, tensor),
                             slice(builder, all, place, builder.ints({kToTheEnd}))}),
            importer::join(type_, without_sizes(tensor->type())));
}

Sequence::Ptr Sequence::append(Builder& builder, Value* tensor) const {
  if (!packed_) return insert(builder, tensor, length(builder));
  require_element(tensor, element_);
  return of(concat(builder, {*packed_, pack_one(builder, tensor)}),
            importer::join(type_, without_sizes(tensor->type())));
}

Sequence::Ptr Sequence::erase(Builder& builder, Value* position) const {
  if (const std::optional<size_t> index = known_position(position, false)) {
    ir::Values shorter = tensors_;
    shorter.erase(shorter.begin() + *index);
    return of(element_, std::move(shorter));
  }
  const Packed all = pack(builder);
  Value* place = checked_position(builder, all, position, false);
  Value* next = builder.plus(place, builder.index(1));
  return of(concat(builder, {slice(builder, all, builder.ints({0}), place),
                             slice(builder, all, next, builder.ints({kToTheEnd}))}),
            type_);
}

}  // namespace mxflow::importer
