// Writing models as a DFP. The same models give the same bytes.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "dfp-format/model.h"

namespace mxflow::dfp {

// Writes the file whole or not at all, and returns its size.
uint64_t write_file(std::span<const Model> models, const std::string& path);

std::vector<std::byte> write_bytes(std::span<const Model> models);

}  // namespace mxflow::dfp
