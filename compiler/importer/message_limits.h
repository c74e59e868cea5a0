// Refusing a model with too many parts before protobuf spends time and memory on them.
#pragma once

#include <google/protobuf/io/zero_copy_stream.h>

#include "dfp-format/graph/verifier.h"

namespace mxflow::importer {

// Of subgraphs and functions. Some operators add a region or two of their own.
inline constexpr int kDeepest = ir::kMaxNesting / 2;

// Two bytes of a file can become a message of hundreds. This reads no tensor's elements, and leaves a damaged file to
// the parser.
void check_message_limits(google::protobuf::io::ZeroCopyInputStream& model);

}  // namespace mxflow::importer
