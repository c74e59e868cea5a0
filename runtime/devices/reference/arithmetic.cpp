// Conversion between the element types and the compute types.
#include "runtime/devices/reference/arithmetic.h"

#include <limits>

#include "dfp-format/base/limits.h"

namespace mxflow::runtime::reference {
namespace {

template <class Element, class Value>
void load_run(const void* tensor, int64_t first, int64_t count, Value* values, int64_t stride) {
  using Exact = std::conditional_t<std::is_integral_v<Element>, Element, double>;
  const auto* elements = static_cast<const Element*>(tensor);
  for (int64_t i = 0; i < count; ++i) {
    values[i] = dfp::convert_element<Value>(static_cast<Exact>(elements[first + i * stride]));
  }
}

template <class Element, class Value>
void store_run(void* tensor, int64_t first, int64_t count, const Value* values, int64_t stride) {
  dfp::count_work(count);
  auto* elements = static_cast<Element*>(tensor);
  for (int64_t i = 0; i < count; ++i) elements[first + i * stride] = dfp::convert_element<Element>(values[i]);
}

}  // namespace

template <class Value>
Access<Value>::Access(ElementType type) {
  dfp::visit_type(type, [this]<class Element>(std::type_identity<Element>) {
    load_ = load_run<Element, Value>;
    store_ = store_run<Element, Value>;
  });
}

template class Access<double>;
template class Access<int64_t>;
template class Access<uint64_t>;

double lowest_value(ElementType type) {
  return dfp::visit_type(type, []<class Element>(std::type_identity<Element>) {
    if constexpr (dfp::kIsHalf<Element>) {
      Element value(-std::numeric_limits<double>::infinity());
      --value.bits;
      return static_cast<double>(value);
    } else {
      return static_cast<double>(std::numeric_limits<Element>::lowest());
    }
  });
}

}  // namespace mxflow::runtime::reference
