// Reading the IR from text.
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "compiler/ir/scanner.h"
#include "compiler/ir/text.h"
#include "dfp-format/graph/verifier.h"

namespace mxflow::ir {
namespace {

// These keep a few characters of text from asking for gigabytes.
constexpr int64_t kMostSymbols = 1 << 20;
constexpr int64_t kMostGeneratedElements = 1 << 26;

template <class T>
T read_element(Scanner& in) {
  if constexpr (dfp::kIsHalf<T>) {
    return T(in.number<double>());
  } else if constexpr (std::is_floating_point_v<T>) {
    return in.number<T>();
  } else {
    const auto value = in.number<std::conditional_t<std::is_same_v<T, uint64_t>, uint64_t, int64_t>>();
    if (static_cast<T>(value) != value) invalid("{} is out of range", value);
    return static_cast<T>(value);
  }
}

Ints read_ints(Scanner& in) {
  Ints values;
  in.expect("[");
  in.list("]", [&] { values.push_back(in.number<int64_t>()); });
  return values;
}

std::vector<std::string> read_strings(Scanner& in) {
  std::vector<std::string> strings;
  in.expect("(");
  in.list(")", [&] { strings.push_back(in.string()); });
  return strings;
}

void check_generated_size(const TensorType& type) {
  if (type.element_count() > kMostGeneratedElements) {
    fail(ErrorKind::kResource, "a filled or random constant has at most {} elements", kMostGeneratedElements);
  }
}

Tensor read_tensor(Scanner& in, const TensorType& type) {
  if (!type.is_static()) invalid("a constant needs a static shape, not {}", to_string(type));
  if (in.accept("random")) {
    const auto seed = in.number<uint32_t>();
    check_generated_size(type);
    return random_tensor(type.element, type.sizes(), seed);
  }
  const size_t start = in.mark();
  in.expect("[");
  if (in.accept("...")) invalid("this constant was printed without its elements");
  std::string bytes;
  in.list("]", [&] {
    dfp::visit_type(type.element, [&]<class T>(std::type_identity<T>) {
      const T element = read_element<T>(in);
      bytes.append(reinterpret_cast<const char*>(&element), sizeof element);
    });
  });
  in.blame(start);
  const size_t count = bytes.size() / dfp::size_of(type.element);
  if (count == 1) {
    check_generated_size(type);
  } else if (count != type.element_count()) {
    invalid("{} has {} elements, not {}", to_string(type), type.element_count(), count);
  }
  Tensor tensor(type.element, type.sizes());
  for (size_t offset = 0; offset < tensor.bytes().size(); offset += bytes.size()) {
    bytes.copy(reinterpret_cast<char*>(&tensor.bytes()[offset]), bytes.size());
  }
  return tensor;
}

dfp::AttributeValue read_attribute_value(Scanner& in) {
  if (in.peek() == '[') return read_ints(in);
  if (in.peek() == '"') return in.string();
  const std::string_view word = in.word("an attribute's value");
  if (llvm::isAlpha(word[0]) && word != "inf" && word != "nan") return std::string(word);
  if (word.find_first_of(".eEn") != std::string_view::npos) return Scanner::to_number<float>(word);
  return Scanner::to_number<int64_t>(word);
}

std::vector<dfp::Attribute> read_attributes(Scanner& in) {
  // A region opens with a brace too, but never with "name =".
  Scanner ahead = in;
  if (!ahead.accept("{")) return {};
  if (!ahead.accept("}") && (ahead.peek_word().empty() || !ahead.accept(ahead.peek_word()) || !ahead.accept("="))) {
    return {};
  }
  std::vector<dfp::Attribute> attributes;
  in.expect("{");
  in.list("}", [&] {
    std::string name(in.word("an attribute's name"));
    in.expect("=");
    attributes.push_back({std::move(name), read_attribute_value(in)});
  });
  return attributes;
}

std::vector<dfp::Origin> read_origins(Scanner& in) {
  std::vector<dfp::Origin> origins;
  if (!in.accept("from")) return origins;
  do {
    dfp::Origin& origin = origins.emplace_back();
    origin.op_type = in.peek() == '"' ? in.string() : std::string(in.word("an ONNX operator"));
    if (in.peek() == '"') origin.name = in.string();
  } while (in.accept(","));
  return origins;
}

// Reads one graph.
class Parser {
 public:
  Parser(Scanner& in, Graph& graph) : in_(in), graph_(graph) {}

  void read_graph() {
    const size_t start = in_.mark();
    in_.expect("graph");
    if (in_.peek() == '"') graph_.name = in_.string();
    in_.expect("(");
    in_.list(")", [&] { read_input(); });
    const bool names_outputs = in_.accept("->");
    if (names_outputs) graph_.output_names = read_strings(in_);
    if (in_.accept("symbols")) graph_.symbols = read_strings(in_);
    read_region(graph_.body(), 0);

    graph_.symbols.resize(std::max(graph_.symbols.size(), symbol_count_));
    const size_t outputs = graph_.body().results().size();
    for (size_t index = 0; index < outputs && !names_outputs; ++index) {
      graph_.output_names.push_back(fmt::format("output{}", index));
    }
    in_.blame(start);
    verify(graph_);
  }

 private:
  struct Name {
    size_t mark;
    std::string_view text;
  };

  Name read_name() { return {in_.mark(), in_.tag('%', "a value")}; }

  void define(const Name& name, Value* value) {
    in_.blame(name.mark);
    if (!scope_.try_emplace(name.text, value).second) invalid("%{} is defined twice", name.text);
    defined_.push_back(name.text);
  }

  Value* read_use() {
    const Name name = read_name();
    Value* value = scope_.lookup(name.text);
    if (value == nullptr) invalid("%{} is not defined here", name.text);
    return value;
  }

  Dim read_dim() {
    if (!in_.has_tag('?')) return in_.accept("?") ? Dim() : Dim(in_.number<int64_t>());
    const auto id = Scanner::to_number<int64_t>(in_.tag('?', "a symbol"));
    if (id < 0 || id >= kMostSymbols) invalid("symbol {} is out of range", id);
    symbol_count_ = std::max<size_t>(symbol_count_, id + 1);
    return Dim::symbol(id);
  }

  TensorType read_type() {
    const size_t start = in_.mark();
    const std::string_view name = in_.word("a type");
    const std::optional<ElementType> element = dfp::element_type_named(name);
    if (!element) invalid("unknown element type {}", quote(name));
    TensorType type{*element};
    in_.expect("[");
    if (in_.accept("*")) {
      in_.expect("]");
    } else {
      type.shape.emplace();
      in_.list("]", [&] { type.shape->push_back(read_dim()); });
    }
    in_.blame(start);
    dfp::check_type(type);
    return type;
  }

  void read_input() {
    const Name name = read_name();
    graph_.input_names.push_back(in_.peek() == '"' ? in_.string() : std::string(name.text));
    read_argument(graph_.body(), name);
  }

  void read_argument(Region& region, const Name& name) {
    in_.expect(":");
    define(name, region.add_argument(read_type()));
  }

  void read_region(Region& region, int depth) {
    const size_t outer = defined_.size();
    if (depth > 0 && in_.accept("(")) in_.list(")", [&] { read_argument(region, read_name()); });
    in_.expect("{");
    if (depth > ir::kMaxNesting) unsupported("regions are nested more than {} deep", ir::kMaxNesting);
    while (!in_.accept("yield")) read_statement(region, depth);
    in_.list("}", [&] { region.add_result(read_use()); });
    for (; defined_.size() > outer; defined_.pop_back()) scope_.erase(defined_.back());
  }

  void read_statement(Region& region, int depth) {
    const size_t start = in_.mark();
    std::vector<Name> names;
    if (in_.peek() == '%') in_.list("=", [&] { names.push_back(read_name()); });
    const Values values = in_.accept("constant") ? Values{read_constant()} : read_node(region, depth)->outputs();
    in_.blame(start);
    if (names.size() != values.size()) invalid("{} names are given to {} results", names.size(), values.size());
    for (size_t index = 0; index < names.size(); ++index) define(names[index], values[index]);
  }

  Value* read_constant() {
    const TensorType type = read_type();
    Value* constant = graph_.add_constant(dfp::share(read_tensor(in_, type)));
    constant->fact.type = type;
    return constant;
  }

  Node* read_node(Region& region, int depth) {
    const size_t start = in_.mark();
    const std::string_view name = in_.word("an operator or 'yield'");
    Values inputs;
    if (in_.accept("(")) in_.list(")", [&] { inputs.push_back(in_.accept("_") ? nullptr : read_use()); });
    const std::vector<dfp::Attribute> attributes = read_attributes(in_);
    in_.blame(start);
    dfp::Op op(name, attributes);
    std::vector<std::unique_ptr<Region>> regions;
    while (regions.size() < op.signature().regions) {
      read_region(*regions.emplace_back(std::make_unique<Region>()), depth + 1);
    }
    in_.blame(start);
    Node* node = region.insert(std::make_unique<Node>(std::move(op), inputs, std::move(regions)));
    if (in_.accept(":")) read_result_types(*node);
    node->origins = read_origins(in_);
    return node;
  }

  // A written type may say more or less than the operator's rule does, and is kept as written.
  void read_result_types(Node& node) {
    for (size_t index = 0; index < node.output_count(); ++index) {
      if (index > 0) in_.expect(",");
      TensorType written = read_type();
      TensorType& type = node.output(index)->fact.type;
      if (!compatible(written, type)) invalid("the result is {}, not {}", to_string(type), to_string(written));
      type = std::move(written);
    }
  }

  Scanner& in_;
  Graph& graph_;
  llvm::StringMap<Value*> scope_;
  std::vector<std::string_view> defined_;  // The names in `scope_`, oldest first.
  size_t symbol_count_ = 0;
};

}  // namespace

Tensor random_tensor(ElementType type, const dfp::Ints& shape, uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<double> values(dfp::element_count(shape));
  for (double& value : values) {
    value = dfp::is_float(type) ? std::ldexp(random() >> 8, -23) - 1 : static_cast<double>(random() % 4);
  }
  return dfp::tensor_from_doubles(type, shape, values);
}

std::vector<std::unique_ptr<Graph>> parse(std::string_view text) {
  Scanner in(text);
  std::vector<std::unique_ptr<Graph>> graphs;
  int64_t symbols = 0;
  do {
    Graph& graph = *graphs.emplace_back(std::make_unique<Graph>());
    with_context([&] { return in.place(); }, [&] { Parser(in, graph).read_graph(); });
    symbols += std::ssize(graph.symbols);
    if (symbols > kMostSymbols) fail(ErrorKind::kResource, "the graphs have more than {} symbols", kMostSymbols);
  } while (!in.at_end());
  return graphs;
}

}  // namespace mxflow::ir
