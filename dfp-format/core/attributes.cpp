// Operator attributes by name.
#include "dfp-format/core/attributes.h"

#include <bit>

namespace mxflow::dfp {

bool identical(const AttributeValue& a, const AttributeValue& b) {
  const float* x = std::get_if<float>(&a);
  const float* y = std::get_if<float>(&b);
  return x != nullptr && y != nullptr ? std::bit_cast<uint32_t>(*x) == std::bit_cast<uint32_t>(*y) : a == b;
}

template <class T>
void Fields::visit(std::string_view name, T& field) {
  static constexpr std::array kKinds{"an integer", "a float, such as 1.0", "a list of integers", "a name"};
  for (const Attribute& attribute : given_) {
    if (attribute.name != name) continue;
    const T* value = std::get_if<T>(&attribute.value);
    if (value == nullptr) {
      invalid("attribute {} has the wrong kind of value: it takes {}", quote(name),
              kKinds[AttributeValue(field).index()]);
    }
    field = *value;
  }
  visited_.push_back({std::string(name), field});
}

void Fields::operator()(std::string_view name, int64_t& field) { visit(name, field); }
void Fields::operator()(std::string_view name, float& field) { visit(name, field); }
void Fields::operator()(std::string_view name, Ints& field) { visit(name, field); }
void Fields::operator()(std::string_view name, std::string& field) { visit(name, field); }

void Fields::operator()(std::string_view name, bool& field) {
  int64_t number = field ? 1 : 0;
  visit(name, number);
  if (number != 0 && number != 1) invalid("attribute {} must be 0 or 1, not {}", quote(name), number);
  field = number == 1;
}

void Fields::operator()(std::string_view name, ElementType& field) {
  std::string text(name_of(field));
  visit(name, text);
  const std::optional<ElementType> type = element_type_named(text);
  if (!type) unsupported("attribute {} names the unknown type {}", quote(name), quote(text));
  field = *type;
}

size_t Fields::choice(std::string_view name, std::span<const char* const> names, size_t current) {
  std::string text = names[current];
  visit(name, text);
  for (size_t index = 0; index < names.size(); ++index) {
    if (text == names[index]) return index;
  }
  unsupported("attribute {} has the unknown value {}", quote(name), quote(text));
}

}  // namespace mxflow::dfp
