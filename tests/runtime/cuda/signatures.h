// Comparing a function as mxflow declares it with NVIDIA's declaration.
#pragma once

#include <type_traits>

namespace mxflow::test {

// Whether the two are passed alike. Enumerations need the same size, and so do structures that are known here. Those
// that are not, such as what a handle points to, pass for any structure.
template <class Ours, class Theirs>
constexpr bool passes_as() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using A = std::remove_pointer_t<Ours>;
    using B = std::remove_pointer_t<Theirs>;
    return std::is_const_v<A> == std::is_const_v<B> && passes_as<std::remove_const_t<A>, std::remove_const_t<B>>();
  } else if constexpr ((std::is_enum_v<Ours> && std::is_enum_v<Theirs>) ||
                       (std::is_class_v<Ours> && std::is_class_v<Theirs>)) {
    if constexpr (requires { sizeof(Ours); }) return sizeof(Ours) == sizeof(Theirs);
    return true;
  } else {
    return std::is_same_v<Ours, Theirs>;
  }
}

template <class OurResult, class... Ours, class TheirResult, class... Theirs>
constexpr bool is_declared_alike(OurResult (* /*ours*/)(Ours...), TheirResult (* /*theirs*/)(Theirs...)) {
  if constexpr (sizeof...(Ours) == sizeof...(Theirs)) {
    return passes_as<OurResult, TheirResult>() && (passes_as<Ours, Theirs>() && ...);
  }
  return false;
}

template <class Ours, class Theirs>
constexpr bool is_same_number(Ours ours, Theirs theirs) {
  return static_cast<long long>(ours) == static_cast<long long>(theirs);
}

}  // namespace mxflow::test
