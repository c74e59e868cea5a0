// What all graphs of one ONNX model share while they are converted: its tensors, its functions and its limits.
#pragma once

#include <llvm/ADT/DenseMap.h>

#include "compiler/importer/external_data.h"
#include "compiler/importer/functions.h"
#include "compiler/importer/item.h"
#include "compiler/importer/tensor_proto.h"

namespace mxflow::importer {

class ModelReader {
 public:
  // Tensors are freed from `model` as they are converted, so the weights are never in memory twice.
  ModelReader(onnx::ModelProto& model, ExternalData external);

  const onnx::ModelProto& model() const { return model_; }
  const Functions& functions() const { return functions_; }
  const ExternalData& external() const { return external_; }

  // The message must be a part of the model or of a function's defaults. It may be asked for again.
  dfp::TensorPtr tensor(const onnx::TensorProto& message);
  dfp::TensorPtr tensor(const onnx::SparseTensorProto& message);
  // The same for a tensor of any element type.
  Item constant(const onnx::TensorProto& message, ir::Graph& graph);
  // Lets go of the elements of a message that will not be asked for again.
  void forget(const onnx::TensorProto& message) { tensors_.erase(&message); }

  // Numbers the next node. Throws once loops have unfolded to too many.
  int64_t next_node();
  // Counts what reading a subgraph or a function costs besides its needed nodes against the same limit.
  void charge(int64_t nodes);

  // While it lives, a subgraph or a function is being read. Throws if they are nested too deep. A subgraph that a
  // function is given as an attribute lies as deep as where it is used.
  class Level {
   public:
    explicit Level(ModelReader& model);
    ~Level() { --model_.depth_; }
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;

   private:
    ModelReader& model_;
  };

 private:
  template <class Message>
  dfp::TensorPtr take(const Message& message, Tensor (*read)(const Message&, ExternalData&) = read_tensor);

  const onnx::ModelProto& model_;
  Functions functions_;
  ExternalData external_;
  llvm::DenseMap<const void*, dfp::TensorPtr> tensors_;
  int64_t nodes_read_ = 0;
  int64_t charged_ = 0;
  int64_t most_nodes_;
  int depth_ = 0;
};

}  // namespace mxflow::importer
