// What a core operator is, and `Op`, which holds any one of them.
//
// An operator is a plain struct of attributes in dfp-format/core/ops/, with:
//   static constexpr Signature kSignature;
//   Types infer(const Operands&) const;                        its type and shape rule; throws for bad operands
//   void fields(Fields&);                                      if it has attributes
//   double flops(const Operands&, const Types& results) const; if it does arithmetic; all types are static
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "dfp-format/core/attributes.h"
#include "dfp-format/core/tensor_type.h"

namespace mxflow::dfp {

using Types = std::vector<TensorType>;

inline constexpr size_t kVariadic = static_cast<size_t>(-1);

struct Signature {
  std::string_view name;
  size_t required = 1;  // Operands that must be present. Later ones may be absent, unless the operator is variadic.
  size_t most = 1;
  // Bit i is set if the contents of operand i decide a shape. The planner knows them before it picks a kernel.
  uint32_t shape_operands = 0;
  bool is_view = false;    // The result is operand 0's bytes under another shape.
  bool is_random = false;  // Each run gives other results, so it is never computed ahead or merged with its like.
  size_t regions = 0;

  bool is_shape_operand(size_t index) const { return index < 32 && (shape_operands >> index & 1) != 0; }
};

struct RegionTypes {
  Types arguments;
  Types results;
};

// What a rule may know about a node's operands, of which absent ones are null, and about its regions.
class Operands {
 public:
  Operands(std::span<const Fact* const> facts, std::span<const RegionTypes> regions = {})
      : facts_(facts), regions_(regions) {}

  size_t size() const { return facts_.size(); }
  bool has(size_t index) const { return index < facts_.size() && facts_[index] != nullptr; }
  const Fact& fact(size_t index) const { return *facts_[index]; }
  const TensorType& type(size_t index) const { return facts_[index]->type; }
  std::span<const RegionTypes> regions() const { return regions_; }

  // These read an operand that is a list, of rank 0 or 1, and throw if it is not. `role` names it in messages.
  // The integers, if all are known.
  std::optional<Ints> ints(size_t index, std::string_view role) const;
  // The integers as far as they are known, if their count is.
  std::optional<Dims> dims(size_t index, std::string_view role) const;
  // The floating-point numbers, if they are known.
  std::optional<std::vector<double>> floats(size_t index, std::string_view role) const;

  // These throw unless the operands' element types are as named.
  void require_same_element(size_t a, size_t b) const;
  void require_float(size_t index) const;
  void require_number(size_t index) const;
  void require_element(size_t index, ElementType element, std::string_view role) const;
  void require_indices(size_t index) const;  // int32 or int64.
  // Throws if the operand surely has another number of elements than one.
  void require_single(size_t index, std::string_view role) const;

 private:
  std::span<const Fact* const> facts_;
  std::span<const RegionTypes> regions_;
};

struct Cost {
  double flops = 0;  // A multiply-add counts as two.
  double bytes = 0;  // Of the operands and results.
};

// One operator's functions, with its type erased.
struct OpInfo {
  const Signature* signature;
  std::shared_ptr<const void> (*make)(Fields&);
  void (*list)(const void*, Fields&);
  Types (*infer)(const void*, const Operands&);
  double (*flops)(const void*, const Operands&, const Types&);
};

template <class T>
concept Operator = requires { T::kSignature.name; };

// An operator with its attributes. It is immutable, and cheap to copy.
class Op {
 public:
  template <Operator T>
  Op(T op) : info_(&find(T::kSignature.name)), op_(std::make_shared<const T>(std::move(op))) {}

  // Attributes left out keep their defaults. Throws for an unknown operator or attribute.
  Op(std::string_view name, std::span<const Attribute> attributes);

  const Signature& signature() const { return *info_->signature; }
  std::string_view name() const { return signature().name; }

  // Null if this is another operator. It goes by name, as the compiler's library and the runtime's each have a table.
  template <Operator T>
  const T* as() const {
    return name() == T::kSignature.name ? static_cast<const T*>(op_.get()) : nullptr;
  }

  // The attributes that differ from their defaults.
  std::vector<Attribute> attributes() const;

  // The results' types, as exact as the operands allow. They are static when the operands' types are, and the shape
  // operands' values are known. Throws if the operands or attributes are wrong.
  Types infer(const Operands& operands) const;

  // Needs static types that `infer` accepted.
  Cost cost(const Operands& operands, const Types& results) const;

  bool operator==(const Op& other) const;

 private:
  static const OpInfo& find(std::string_view name);

  const OpInfo* info_;
  std::shared_ptr<const void> op_;
};

// Every core operator's signature.
std::vector<const Signature*> all_signatures();

}  // namespace mxflow::dfp
