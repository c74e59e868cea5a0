// Operator attributes by name. An operator lists its own once, in `fields`; that serves the DFP, the IR's text and
// comparison.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "dfp-format/core/elements.h"

namespace mxflow::dfp {

// A bool is stored as 0 or 1, and an enumerator as its name.
using AttributeValue = std::variant<int64_t, float, Ints, std::string>;

struct Attribute {
  std::string name;
  AttributeValue value;
};

// Compares floats by their bits.
bool identical(const AttributeValue& a, const AttributeValue& b);

// For an enum that has a `names_of`, as below.
template <class Enum>
const char* enumerator_name(Enum value) {
  return names_of(value)[static_cast<size_t>(value)];
}

// Visits an operator's fields, to list them or to set them. An enum `E` needs a function `names_of(E)` that gives its
// enumerators' names in order.
class Fields {
 public:
  // Sets the fields that `given` names. Throws if a value is of the wrong kind.
  explicit Fields(std::span<const Attribute> given = {}) : given_(given) {}

  void operator()(std::string_view name, int64_t& field);
  void operator()(std::string_view name, bool& field);
  void operator()(std::string_view name, float& field);
  void operator()(std::string_view name, Ints& field);
  void operator()(std::string_view name, std::string& field);
  void operator()(std::string_view name, ElementType& field);

  template <class Enum>
    requires std::is_enum_v<Enum>
  void operator()(std::string_view name, Enum& field) {
    field = static_cast<Enum>(choice(name, names_of(field), static_cast<size_t>(field)));
  }

  // Every field visited, with its value afterwards.
  std::vector<Attribute>& visited() { return visited_; }

 private:
  template <class T>
  void visit(std::string_view name, T& field);
  size_t choice(std::string_view name, std::span<const char* const> names, size_t current);

  std::span<const Attribute> given_;
  std::vector<Attribute> visited_;
};

}  // namespace mxflow::dfp
