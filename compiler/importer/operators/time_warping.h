// Dynamic time warping, which gives Whisper's words their times. It belongs to the signal family.
#pragma once

#include "compiler/importer/node_context.h"

namespace mxflow::importer {

void import_dynamic_time_warping(NodeContext& node);

}  // namespace mxflow::importer
