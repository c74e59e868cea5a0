// Writing the IR as text.
#include <fmt/format.h>
#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>

#include <algorithm>

#include "compiler/ir/text.h"

namespace mxflow::ir {
namespace {

std::string in_quotes(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter;
  }
  return '"' + printable(escaped) + '"';
}

// Whether the parser reads `text`, without quotes, as a name and not as a number.
bool is_plain(std::string_view text) {
  const auto is_letter = [](char letter) { return llvm::isAlnum(letter) || letter == '_'; };
  return !text.empty() && llvm::isAlpha(text[0]) && std::all_of(text.begin(), text.end(), is_letter) && text != "inf" &&
         text != "nan";
}

std::string word(std::string_view text) { return is_plain(text) ? std::string(text) : in_quotes(text); }

// The fewest digits that read back as the same number.
template <class T>
std::string number(T value) {
  if constexpr (dfp::kIsHalf<T>) {
    return number(static_cast<float>(static_cast<double>(value)));
  } else if constexpr (std::is_floating_point_v<T>) {
    const std::string text = fmt::to_string(value);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  } else {
    return std::to_string(value);
  }
}

template <class Items, class Spell>
std::string join(const Items& items, const Spell& spell) {
  std::string text;
  for (const auto& item : items) {
    if (!text.empty()) text += ", ";
    text += spell(item);
  }
  return text;
}

std::string spell_attribute(const dfp::Attribute& attribute) {
  struct Spell {
    std::string operator()(int64_t value) const { return number(value); }
    std::string operator()(float value) const { return number(value); }
    std::string operator()(const Ints& values) const { return dfp::to_string(values); }
    std::string operator()(const std::string& text) const { return word(text); }
  };
  return attribute.name + " = " + std::visit(Spell{}, attribute.value);
}

std::string spell_origin(const dfp::Origin& origin) {
  return origin.name.empty() ? word(origin.op_type) : word(origin.op_type) + ' ' + in_quotes(origin.name);
}

std::string spell_elements(const Tensor& tensor) {
  return dfp::visit_type(tensor.type(),
                         [&]<class T>(std::type_identity<T>) { return join(tensor.elements<T>(), number<T>); });
}

class Printer {
 public:
  explicit Printer(const PrintOptions& options) : options_(options) {}

  std::string print(const Graph& graph) {
    text_ = graph.name.empty() ? "graph " : "graph " + in_quotes(graph.name) + ' ';
    text_ += '(' + inputs(graph) + ") -> (" + join(graph.output_names, in_quotes) + ')';
    if (!graph.symbols.empty()) text_ += " symbols (" + join(graph.symbols, in_quotes) + ')';
    print_region(graph.body(), 0);
    return std::move(text_) + '\n';
  }

 private:
  // An input goes by its port's name if it can. Every other value is numbered.
  std::string inputs(const Graph& graph) {
    llvm::StringSet<> taken;
    size_t index = 0;
    return join(graph.body().arguments(), [&](const Value* input) {
      const std::string port = index < graph.input_names.size() ? graph.input_names[index++] : "";
      const bool plain = is_plain(port) && taken.insert(port).second;
      if (plain) names_[input] = '%' + port;
      return name(input) + (plain ? "" : ' ' + in_quotes(port)) + ": " + to_string(input->type());
    });
  }

  std::string name(const Value* value) {
    if (value == nullptr) return "_";
    std::string& name = names_[value];
    if (name.empty()) name = '%' + std::to_string(numbered_++);
    return name;
  }

  std::string names(const Values& values) {
    return join(values, [&](const Value* value) { return name(value); });
  }

  void print_constants(const Values& values) {
    for (const Value* value : values) {
      if (value == nullptr || !value->is_constant() || names_.count(value) != 0) continue;
      const bool is_long = value->type().element_count() > options_.most_elements;
      text_ += fmt::format("  {} = constant {} [{}]\n", name(value), to_string(value->type()),
                           is_long ? "..." : spell_elements(*value->load()));
    }
  }

  void print_constants(const Node& node) {
    print_constants(node.inputs());
    for (const auto& region : node.regions()) {
      for (const Node& inner : region->nodes()) print_constants(inner);
      print_constants(region->results());
    }
  }

  void print_region(const Region& region, size_t depth) {
    const std::string indent(2 * depth, ' ');
    if (depth > 0 && !region.arguments().empty()) {
      const auto spell = [&](const Value* argument) { return name(argument) + ": " + to_string(argument->type()); };
      text_ += " (" + join(region.arguments(), spell) + ')';
    }
    text_ += " {\n";
    for (const Node& node : region.nodes()) {
      if (depth == 0) print_constants(node);
      text_ += indent + "  ";
      print_node(node, depth + 1);
    }
    const Values results = region.results();
    print_constants(results);
    text_ += fmt::format("{0}  yield{1}{2}\n{0}}}", indent, results.empty() ? "" : " ", names(results));
  }

  void print_node(const Node& node, size_t depth) {
    const Values outputs = node.outputs();
    if (!outputs.empty()) text_ += names(outputs) + " = ";
    text_ += node.op().name();
    if (node.input_count() > 0) text_ += '(' + names(node.inputs()) + ')';
    const std::vector<dfp::Attribute> attributes = node.op().attributes();
    if (!attributes.empty()) text_ += " {" + join(attributes, spell_attribute) + '}';
    for (const auto& region : node.regions()) print_region(*region, depth);
    if (!outputs.empty()) text_ += " : " + join(outputs, [](const Value* value) { return to_string(value->type()); });
    if (!node.origins.empty()) text_ += " from " + join(node.origins, spell_origin);
    text_ += '\n';
  }

  PrintOptions options_;
  std::string text_;
  llvm::DenseMap<const Value*, std::string> names_;
  size_t numbered_ = 0;
};

}  // namespace

std::string print(const Graph& graph, const PrintOptions& options) { return Printer(options).print(graph); }

}  // namespace mxflow::ir
