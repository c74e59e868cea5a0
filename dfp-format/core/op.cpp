// The table of core operators, and the checks that all of them share.
#include "dfp-format/core/op.h"

#include <algorithm>
#include <map>

#include "dfp-format/core/ops/families.h"

namespace mxflow::dfp {
namespace {

// Longer lists are no shapes, and not worth tracking element by element.
constexpr int64_t kLongestOpenList = 4 * kMaxRank;

void require_list(const TensorType& type, std::string_view role, bool floating) {
  if (floating ? !is_float(type.element) : !is_integer(type.element)) {
    invalid("{} must be {}, not {}", role, floating ? "floating-point" : "integers", name_of(type.element));
  }
  if (type.has_rank() && type.rank() > 1) invalid("{} must be a list, not {}", role, to_string(type));
}

void check_operands(const Signature& signature, const Operands& operands) {
  if (operands.size() > signature.most) {
    invalid("{} takes at most {} operands, not {}", signature.name, signature.most, operands.size());
  }
  const size_t required = std::max(signature.required, signature.most == kVariadic ? operands.size() : 0);
  for (size_t index = 0; index < required; ++index) {
    if (!operands.has(index)) invalid("{} lacks its operand {}", signature.name, index);
  }
  if (operands.regions().size() != signature.regions) {
    invalid("{} takes {} regions, not {}", signature.name, signature.regions, operands.regions().size());
  }
}

}  // namespace

const std::map<std::string_view, OpInfo>& registry() {
  static const auto table = [] {
    std::map<std::string_view, OpInfo> all;
    for (const auto& family :
         {accelerator_ops(), attention_ops(), control_ops(),  elementwise_ops(),    generator_ops(),
          indexing_ops(),    linear_ops(),    movement_ops(), narrow_product_ops(), normalization_ops(),
          ordering_ops(),    packed_ops(),    pool_ops(),     quantization_ops(),   recurrent_ops(),
          reduction_ops(),   resize_ops(),    sampling_ops(), shape_ops(),          signal_ops(),
          estimator_ops(),   picture_ops(),   text_ops()}) {
      for (const OpInfo& info : family) all.emplace(info.signature->name, info);
    }
    return all;
  }();
  return table;
}

std::optional<Ints> Operands::ints(size_t index, std::string_view role) const {
  require_list(type(index), role, false);
  if (fact(index).value) return to_ints(fact(index).value->view());
  const std::optional<Dims> list = dims(index, role);
  return list ? numbers_in(*list) : std::nullopt;
}

std::optional<Dims> Operands::dims(size_t index, std::string_view role) const {
  const Fact& list = fact(index);
  require_list(list.type, role, false);
  if (list.value) {
    const Ints numbers = to_ints(list.value->view());
    return Dims(numbers.begin(), numbers.end());
  }
  if (list.elements) return list.elements;
  if (list.type.is_static() && list.type.element_count() <= kLongestOpenList) return Dims(list.type.element_count());
  return std::nullopt;
}

std::optional<std::vector<double>> Operands::floats(size_t index, std::string_view role) const {
  require_list(type(index), role, true);
  if (!fact(index).value) return std::nullopt;
  return to_doubles(fact(index).value->view());
}

void Operands::require_same_element(size_t a, size_t b) const {
  if (type(a).element != type(b).element) {
    invalid("operands must have one element type, not {} and {}", name_of(type(a).element), name_of(type(b).element));
  }
}

void Operands::require_float(size_t index) const {
  if (!is_float(type(index).element)) invalid("needs a floating-point operand, not {}", to_string(type(index)));
}

void Operands::require_number(size_t index) const {
  if (type(index).element == ElementType::kBool) invalid("needs a numeric operand, not {}", to_string(type(index)));
}

void Operands::require_element(size_t index, ElementType element, std::string_view role) const {
  if (type(index).element != element) {
    invalid("{} must be {}, not {}", role, name_of(element), name_of(type(index).element));
  }
}

void Operands::require_indices(size_t index) const {
  const ElementType element = type(index).element;
  if (element != ElementType::kInt32 && element != ElementType::kInt64) {
    invalid("indices must be int32 or int64, not {}", name_of(element));
  }
}

void Operands::require_single(size_t index, std::string_view role) const {
  for (const Dim dim : type(index).shape.value_or(Dims())) {
    if (conflict(dim, 1)) invalid("{} must be one element, not {}", role, to_string(type(index)));
  }
}

const OpInfo& Op::find(std::string_view name) {
  const auto found = registry().find(name);
  if (found == registry().end()) unsupported("unknown operator {}", quote(name));
  return found->second;
}

Op::Op(std::string_view name, std::span<const Attribute> attributes) : info_(&find(name)) {
  Fields fields(attributes);
  op_ = info_->make(fields);
  for (auto attribute = attributes.begin(); attribute != attributes.end(); ++attribute) {
    const auto named = [&](const Attribute& other) { return other.name == attribute->name; };
    if (std::none_of(fields.visited().begin(), fields.visited().end(), named)) {
      unsupported("{} has no attribute {}", name, quote(attribute->name));
    }
    if (std::any_of(attributes.begin(), attribute, named)) {
      invalid("attribute {} is given twice", quote(attribute->name));
    }
  }
}

std::vector<Attribute> Op::attributes() const {
  Fields defaults;
  info_->make(defaults);
  Fields actual;
  info_->list(op_.get(), actual);
  std::vector<Attribute> changed;
  for (size_t index = 0; index < actual.visited().size(); ++index) {
    Attribute& attribute = actual.visited()[index];
    if (!identical(attribute.value, defaults.visited()[index].value)) changed.push_back(std::move(attribute));
  }
  return changed;
}

Types Op::infer(const Operands& operands) const {
  check_operands(signature(), operands);
  Types results = info_->infer(op_.get(), operands);
  for (const TensorType& result : results) check_type(result);
  return results;
}

Cost Op::cost(const Operands& operands, const Types& results) const {
  Cost cost{info_->flops(op_.get(), operands, results), 0};
  if (signature().is_view) return cost;
  for (size_t index = 0; index < operands.size(); ++index) {
    if (operands.has(index)) cost.bytes += static_cast<double>(operands.type(index).byte_size());
  }
  for (const TensorType& result : results) cost.bytes += static_cast<double>(result.byte_size());
  return cost;
}

bool Op::operator==(const Op& other) const {
  if (name() != other.name()) return false;
  Fields mine;
  Fields theirs;
  info_->list(op_.get(), mine);
  info_->list(other.op_.get(), theirs);
  return std::equal(mine.visited().begin(), mine.visited().end(), theirs.visited().begin(),
                    [](const Attribute& a, const Attribute& b) { return identical(a.value, b.value); });
}

std::vector<const Signature*> all_signatures() {
  std::vector<const Signature*> signatures;
  for (const auto& [name, info] : registry()) signatures.push_back(info.signature);
  return signatures;
}

}  // namespace mxflow::dfp
