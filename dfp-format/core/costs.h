// What a model's nodes and weights cost.
#pragma once

#include "dfp-format/core/model.h"

namespace mxflow::dfp {

// Of one run. Absent where a shape is open, or there is a branch or a loop.
std::optional<double> flops_of(const Model& model, const Node& node);
std::optional<double> flops_of(const Model& model, const Region& region);

uint64_t weight_bytes_of(const Model& model);

}  // namespace mxflow::dfp
