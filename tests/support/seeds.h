// Keeping the files that the tests make, for the fuzzers to start from.
#pragma once

#include <span>
#include <string_view>

namespace mxflow::test {

// Writes it into the folder `target` of MXFLOW_SEED_DIR, if that is set and the file is small.
void keep_seed(std::string_view target, std::string_view contents);
void keep_seed(std::string_view target, std::span<const std::byte> contents);
bool keeps_seeds();

}  // namespace mxflow::test
