// Mapping a program's models onto the accelerator's chips.
#pragma once

#include "dfp-format/graph/program.h"
#include "mxflow/compiler.h"

namespace mxflow::mapper {

// Throws for a number of chips or of bits that cannot be, and for automatic bits without samples.
void check_options(const CompileOptions& options);

struct Mapped {
  dfp::Mapping mapping;
  std::map<size_t, ChosenBitsReport> chosen_bits;  // By model.
};

// A model that cannot be mapped gets a host without a graph. The models share the chips, so if they do not fit together
// none is mapped. `samples_of` a model are asked for only if the bits are automatic, and must last through the call.
Mapped map_models(std::span<const ir::Graph> models, const CompileOptions& options,
                  const std::function<std::span<const Sample>(size_t)>& samples_of);

}  // namespace mxflow::mapper
