// Writing models as a DFP. The same models give the same bytes.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "dfp-format/graph/program.h"

namespace mxflow::dfp {

// Writes the file whole or not at all, and returns its size.
uint64_t write_file(const Program& program, const std::string& path);

// `sink` gets the bytes in order, a part at a time.
void write_to(const Program& program, const std::function<void(std::span<const std::byte>)>& sink);

std::vector<std::byte> write_bytes(const Program& program);
// `allocate` is called once, with the size.
void write_into(const Program& program, const std::function<std::span<std::byte>(size_t)>& allocate);

}  // namespace mxflow::dfp
