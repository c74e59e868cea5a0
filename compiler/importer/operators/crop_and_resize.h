// TensorFlow's crop_and_resize. It belongs to the sampling family.
#pragma once

#include "compiler/importer/node_context.h"

namespace mxflow::importer {

void import_crop_and_resize(NodeContext& node);

}  // namespace mxflow::importer
