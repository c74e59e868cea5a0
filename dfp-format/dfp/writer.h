// Writing models as a DFP. The same models give the same bytes.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "dfp-format/graph/program.h"

namespace mxflow::dfp {

// Writes the file whole or not at all, and returns its size. `is_scratch` is as for OutputFile::commit.
uint64_t write_file(const Program& program, const std::string& path, bool is_scratch = false);

std::vector<std::byte> write_bytes(const Program& program);

}  // namespace mxflow::dfp
