// The release of the library in use.
#include "mxflow/version.h"

namespace mxflow {

std::string_view version() { return MXFLOW_VERSION; }

}  // namespace mxflow
