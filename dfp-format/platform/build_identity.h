// What tells one build of mxflow from another of the same version: the linker's hash of a program or library.
#pragma once

#include <string>

namespace mxflow::platform {

// Of the one that this code runs in, whatever has become of its file. Empty if it was linked without --build-id.
std::string own_build_identity();

// The same, of one that is not loaded. Empty if it cannot be read.
std::string build_identity_of(const std::string& path);

}  // namespace mxflow::platform
