// Each family of core operators lists its members, at the end of its own source file.
#pragma once

#include <vector>

#include <map>

#include "dfp-format/core/op.h"

namespace mxflow::dfp {

template <Operator T>
OpInfo describe() {
  static constexpr auto kVisit = []([[maybe_unused]] T& op, [[maybe_unused]] Fields& fields) {
    if constexpr (requires { op.fields(fields); }) op.fields(fields);
  };
  return {
      .signature = &T::kSignature,
      .make = [](Fields& fields) -> std::shared_ptr<const void> {
        auto op = std::make_shared<T>();
        kVisit(*op, fields);
        return op;
      },
      .list =
          [](const void* op, Fields& fields) {
            T copy = *static_cast<const T*>(op);
            kVisit(copy, fields);
          },
      .infer = [](const void* op, const Operands& operands) { return static_cast<const T*>(op)->infer(operands); },
      .flops =
          []([[maybe_unused]] const void* op, [[maybe_unused]] const Operands& operands,
             [[maybe_unused]] const Types& results) {
            if constexpr (requires { &T::flops; }) {
              return static_cast<const T*>(op)->flops(operands, results);
            } else {
              return 0.0;
            }
          },
  };
}

std::vector<OpInfo> accelerator_ops();
std::vector<OpInfo> attention_ops();
std::vector<OpInfo> control_ops();
std::vector<OpInfo> elementwise_ops();
std::vector<OpInfo> estimator_ops();
std::vector<OpInfo> generator_ops();
std::vector<OpInfo> indexing_ops();
std::vector<OpInfo> linear_ops();
std::vector<OpInfo> movement_ops();
std::vector<OpInfo> narrow_product_ops();
std::vector<OpInfo> normalization_ops();
std::vector<OpInfo> ordering_ops();
std::vector<OpInfo> packed_ops();
std::vector<OpInfo> picture_ops();
std::vector<OpInfo> pool_ops();
std::vector<OpInfo> quantization_ops();
std::vector<OpInfo> recurrent_ops();
std::vector<OpInfo> reduction_ops();
std::vector<OpInfo> resize_ops();
std::vector<OpInfo> sampling_ops();
std::vector<OpInfo> shape_ops();
std::vector<OpInfo> signal_ops();
std::vector<OpInfo> text_ops();

// Those of all families, by name.
const std::map<std::string_view, OpInfo>& registry();

}  // namespace mxflow::dfp
