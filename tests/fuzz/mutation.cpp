// Changing numbers, the IR's text, and DFPs.
#include "tests/fuzz/mutation.h"

#include <array>
#include <cmath>

#include "dfp-format/accelerator/image.h"
#include "dfp-format/dfp/reader.h"
#include "dfp-format/dfp/writer.h"

namespace mxflow::fuzz {
namespace {

template <class List>
auto& any_of(List& list, Random& random) {
  return list[random() % list.size()];
}

void rebuild(ir::Node& node, const dfp::Op& op, const ir::Values& inputs) {
  ir::Node* other =
      node.parent()->insert(std::make_unique<ir::Node>(op, inputs, ir::Regions(), ir::types_of(node.outputs())), &node);
  for (size_t index = 0; index < node.output_count(); ++index)
    node.output(index)->replace_uses_with(other->output(index));
  node.parent()->erase(&node);
}

void change_node(ir::Node& node, const ir::Values& values, Random& random) {
  std::vector<dfp::Attribute> attributes = node.op().attributes();
  ir::Values inputs = node.inputs();
  if (attributes.empty() || random() % 3 == 0) {
    ir::Value* other = random() % 8 == 0 ? nullptr : any_of(values, random);
    if (!inputs.empty() && random() % 4 != 0) return node.set_input(random() % inputs.size(), other);
    inputs.push_back(other);
    if (node.regions().empty()) rebuild(node, node.op(), inputs);
    return;
  }
  dfp::AttributeValue& value = any_of(attributes, random).value;
  if (auto* number = std::get_if<int64_t>(&value)) *number = other_integer(*number, random);
  if (auto* number = std::get_if<float>(&value)) *number = dfp::convert_element<float>(other_float(*number, random));
  if (auto* list = std::get_if<dfp::Ints>(&value); list != nullptr && !list->empty()) {
    int64_t& number = any_of(*list, random);
    number = other_integer(number, random);
  }
  if (std::holds_alternative<std::string>(value)) attributes.erase(attributes.begin());
  rebuild(node, dfp::Op(node.op().name(), attributes), inputs);
}

void change_value(ir::Value& value, Random& random) {
  dfp::TensorType& type = value.fact.type;
  std::vector<double> elements = value.is_constant() ? dfp::to_doubles(value.load()->view()) : std::vector<double>();
  if (!elements.empty() && random() % 2 == 0) {
    double& element = any_of(elements, random);
    element = dfp::is_float(type.element)
                  ? other_float(element, random)
                  : static_cast<double>(other_integer(dfp::convert_element<int64_t>(element), random));
  } else if (random() % 8 == 0) {
    type.element = dfp::element_type_numbered(random() % 17).value_or(type.element);
  } else if (type.has_rank() && type.rank() > 0) {
    dfp::Dim& dim = any_of(*type.shape, random);
    dim = std::max<int64_t>(other_integer(dim.number(), random), 0);
  }
  if (!value.is_constant()) return;
  if (type.element_count() > 4096) invalid("too large");
  elements.resize(type.element_count(), 1);
  value.fact = dfp::Fact::of(dfp::share(dfp::tensor_from_doubles(type.element, type.sizes(), elements)));
}

// The stored shapes would catch most changes, so they are opened, or worked out again.
void change_model(ir::Graph& model, Random& random) {
  std::vector<ir::Node*> nodes;
  ir::Values values = model.constants();
  const auto add = [&](const ir::Values& more) { values.insert(values.end(), more.begin(), more.end()); };
  add(model.body().arguments());
  ir::walk(model.body(), [&](ir::Node& node) {
    nodes.push_back(&node);
    add(node.outputs());
    for (const auto& region : node.regions()) add(region->arguments());
  });
  if (nodes.empty() || values.empty()) return;
  random() % 2 == 0 ? change_node(*any_of(nodes, random), values, random)
                    : change_value(*any_of(values, random), random);
  ir::walk(model.body(), [](ir::Node& node) {
    for (const dfp::Fact* input : node.input_facts()) {
      if (input != nullptr) dfp::check_type(input->type);
    }
    const dfp::Types types = node.regions().empty() ? node.infer() : dfp::Types();
    for (size_t index = 0; index < node.output_count(); ++index) {
      dfp::TensorType& type = node.output(index)->fact.type;
      type = index < types.size() ? types[index] : dfp::TensorType{type.element};
    }
  });
}

void change_mapping(dfp::Mapping& mapping, Random& random) {
  dfp::Partition& partition = any_of(mapping.partitions, random);
  if (partition.placements.empty() || random() % 4 != 0) return change_model(partition.graph, random);
  dfp::Placement& place = any_of(partition.placements, random);
  std::array fields{&place.chip, &place.weight_bits, &place.mac_cores, &place.alu_cores, &mapping.chips};
  *any_of(fields, random) = static_cast<int>(random() % 20);
}

template <class Change>
bool rewrite(std::string& file, const Change& change) {
  try {
    const auto old = std::as_bytes(std::span(file));
    const std::vector<std::byte> bytes = change(std::vector(old.begin(), old.end()));
    file.assign(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

int64_t other_integer(int64_t old, Random& random) {
  constexpr std::array kPowers{4, 5, 6, 7, 8, 12, 15, 16, 20, 24, 30, 31, 32, 40, 44, 62, 63};
  const uint64_t nudge = random() % 3 - 1;
  switch (random() % 8) {
    case 0:
      return static_cast<int64_t>((uint64_t{1} << any_of(kPowers, random)) + nudge);
    case 1:
      return static_cast<int64_t>(random() % 4 == 0 ? nudge - (uint64_t{1} << any_of(kPowers, random))
                                                    : -(random() % 5));
    case 2:
    case 3:
      return static_cast<int64_t>(old + nudge);
    default:
      return static_cast<int64_t>(random() % (random() % 4 == 0 ? 40 : 5));
  }
}

double other_float(double old, Random& random) {
  const std::array<double, 12> values{0, 1, -1, 0.5, -old, 2 * old, 1e-40, 1e9, -3e38, 1e19, INFINITY, NAN};
  return any_of(values, random);
}

bool mutate_dfp(std::string& file, Random& random) {
  return rewrite(file, [&](std::vector<std::byte> bytes) {
    dfp::Program program = dfp::read_bytes(std::move(bytes));
    if (program.mapping && !program.mapping->partitions.empty() && random() % 2 == 0) {
      change_mapping(*program.mapping, random);
    } else if (!program.models.empty()) {
      change_model(any_of(program.models, random), random);
    }
    return dfp::write_bytes(program);
  });
}

bool mutate_image(std::string& file, Random& random) {
  return rewrite(file, [&](const std::vector<std::byte>& bytes) {
    dfp::Mapping mapping = mxa::read_image(bytes);
    if (!mapping.partitions.empty()) change_mapping(mapping, random);
    return mxa::write_image(mapping);
  });
}

// Replaces a number, or half of the time all that are spelt like it.
bool mutate_ir(std::string& file, Random& random) {
  constexpr std::string_view kDigits = "0123456789";
  std::vector<std::pair<size_t, std::string>> numbers;
  for (size_t start = file.find_first_of(kDigits, 1); start != std::string::npos;) {
    const size_t end = file.find_first_not_of(kDigits, start);
    if (std::string_view("[, -").find(file[start - 1]) != std::string_view::npos)
      numbers.emplace_back(start, file.substr(start, end - start));
    start = file.find_first_of(kDigits, end);
  }
  if (numbers.empty()) return false;
  const auto chosen = any_of(numbers, random);
  const std::string other = std::to_string(other_integer(std::strtoll(chosen.second.c_str(), nullptr, 10), random));
  const bool replaces_all = random() % 2 == 0;
  for (auto number = numbers.rbegin(); number != numbers.rend(); ++number) {
    if (replaces_all ? number->second == chosen.second : *number == chosen)
      file.replace(number->first, number->second.size(), other);
  }
  return true;
}

}  // namespace mxflow::fuzz
