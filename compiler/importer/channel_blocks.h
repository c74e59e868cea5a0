// Undoing what is particular to one CPU in a model that ONNX Runtime saved with com.microsoft.nchwc nodes.
//
// Between those nodes, a tensor [batch, channels, rows, columns] really lies as [batch, channels / block, rows,
// columns, block], with its channels padded to whole blocks. The importer keeps such tensors plain, and only pads them.
// The weights are stored in blocks too, whose size is 16 if the CPU had AVX-512 or was an ARM, and otherwise 8. No file
// says which.
#pragma once

#include "compiler/importer/model_reader.h"

namespace mxflow::importer {

// Gives each Conv and ReorderInput of that domain the attribute `block_size`, if the model shows it, and turns the
// reshapes that only expose the blocks into identities. Throws if any other node could see the blocks.
void resolve_channel_blocks(onnx::ModelProto& model, ModelReader& reader);

}  // namespace mxflow::importer
