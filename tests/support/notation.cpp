// Reading the tests' notation for operators and operands.
#include "tests/support/notation.h"

#include <cctype>
#include <sstream>
#include <stdexcept>

namespace mxflow::test {
namespace {

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

// The items of "[a,b]" or "{a,b}".
std::vector<std::string> items(const std::string& list) { return split(list.substr(1, list.size() - 2), ','); }

dfp::Dims parse_dims(const std::string& list) {
  dfp::Dims dims;
  for (const std::string& item : items(list)) {
    if (item.starts_with('?')) {
      dims.push_back(item == "?" ? dfp::Dim() : dfp::Dim::symbol(std::stoll(item.substr(1))));
    } else {
      dims.emplace_back(item.starts_with('-') ? std::stoll(item) : static_cast<int64_t>(std::stoull(item)));
    }
  }
  return dims;
}

dfp::AttributeValue parse_attribute_value(const std::string& text) {
  if (text.starts_with('[')) return dfp::numbers_in(parse_dims(text)).value();
  if (text.find('.') != std::string::npos || text.ends_with("inf") || text == "nan") return std::stof(text);
  if (std::isalpha(text[0]) != 0) return text;
  return static_cast<int64_t>(std::stoll(text));
}

}  // namespace

dfp::Op parse_op(const std::string& text) {
  const std::vector<std::string> words = split(text, ' ');
  std::vector<dfp::Attribute> attributes;
  for (size_t index = 1; index < words.size(); ++index) {
    const std::vector<std::string> sides = split(words[index], '=');
    attributes.push_back({sides.at(0), parse_attribute_value(sides.at(1))});
  }
  return {words.at(0), attributes};
}

dfp::TensorType parse_type(const std::string& text) {
  const size_t bracket = text.find('[');
  dfp::TensorType type;
  if (bracket > 0) type.element = dfp::element_type_named(text.substr(0, bracket)).value();
  if (text.substr(bracket) != "[*]") type.shape = parse_dims(text.substr(bracket));
  return type;
}

dfp::Fact parse_fact(const std::string& text) {
  const size_t brace = text.find('{');
  if (brace == std::string::npos) return {parse_type(text)};
  const std::string list = text.substr(brace);
  const dfp::TensorType type = brace > 0 ? parse_type(text.substr(0, brace))
                                         : dfp::TensorType{ElementType::kInt64, dfp::Dims{std::ssize(items(list))}};
  // Not an Error, which a test that expects one would accept.
  if (type.element_count() != items(list).size()) throw std::invalid_argument("wrong number of elements in " + text);
  if (dfp::is_float(type.element)) {
    std::vector<double> values;
    for (const std::string& item : items(list)) values.push_back(std::stod(item));
    return dfp::Fact::of(dfp::share(dfp::tensor_from_doubles(type.element, type.sizes(), values)));
  }
  const dfp::Dims elements = parse_dims(list);
  const std::optional<dfp::Ints> numbers = dfp::numbers_in(elements);
  if (!numbers) return {type, nullptr, elements};
  return dfp::Fact::of(dfp::share(dfp::tensor_from_ints(type.element, type.sizes(), *numbers)));
}

Facts parse_facts(const std::string& text) {
  Facts facts;
  for (const std::string& word : split(text, ' ')) {
    facts.push_back(word == "-" ? std::nullopt : std::optional(parse_fact(word)));
  }
  return facts;
}

std::vector<const dfp::Fact*> pointers(const Facts& facts) {
  std::vector<const dfp::Fact*> result;
  for (const std::optional<dfp::Fact>& fact : facts) result.push_back(fact ? &*fact : nullptr);
  return result;
}

}  // namespace mxflow::test
