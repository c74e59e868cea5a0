// Reading a DFP. It is always verified: its checksum, its structure, and then each model's meaning.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "dfp-format/model.h"

namespace mxflow::dfp {

// Large constants stay in the file, which is kept open, and are verified when Value::load reads them.
std::vector<Model> read_file(const std::string& path);

std::vector<Model> read_bytes(std::vector<std::byte> bytes);

}  // namespace mxflow::dfp
