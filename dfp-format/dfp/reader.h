// Reading a DFP. It is always verified: its checksum, its structure, and then each model's meaning.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "dfp-format/graph/program.h"

namespace mxflow::dfp {

// Large constants stay in the file, which is kept open, and are verified when Value::load reads them.
Program read_file(const std::string& path);

Program read_bytes(std::vector<std::byte> bytes);
// The bytes must outlive the program and its copies.
Program read_borrowed(std::span<const std::byte> bytes);

// The same for a program that has partitions and no models.
Mapping read_partitions(std::vector<std::byte> bytes);

}  // namespace mxflow::dfp
