// The release of the library in use.
#pragma once

#include <string_view>

#include "mxflow/export.h"

namespace mxflow {

// Such as "0.1.0".
MXFLOW_API std::string_view version();

}  // namespace mxflow
