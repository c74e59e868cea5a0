// The files in kernels/, which the build puts into the library.
#pragma once

#include <string_view>

namespace mxflow::runtime::gpu {

std::string_view kernel_source(std::string_view file);

}  // namespace mxflow::runtime::gpu
