// Where mxflow's own files are.
#pragma once

#include <filesystem>

namespace mxflow::dfp {

// The folder of the library or program that this code is part of. Empty if that is unknown.
std::filesystem::path own_folder();

// The path of a library that mxflow loads at run time, if it lies beside this code or in `lib` above. Otherwise the
// bare name, for the system to find. `stem` lacks the system's prefix and ending.
std::string companion_library(const char* stem);

}  // namespace mxflow::dfp
