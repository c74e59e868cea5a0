// One model of a DFP, with what is attached before and after it.
#pragma once

#include <array>
#include <atomic>

#include "bindings/memryx/attachment.h"
#include "bindings/memryx/wire.h"
#include "memx/accl/utils/featureMap.h"

namespace mxflow::memryx {

// Once it has begun, any threads may take frames through it: `shape_inputs`, `before`, the session, and `after`.
class Model {
 public:
  Model(Session session, int index, std::string file_stem, std::array<bool, 2> use_model_shape);

  void attach(const std::filesystem::path& path, End end, const std::vector<size_t>& most_sizes);
  MxModelInfo info() const { return describe(own_inputs_, own_outputs_); }
  MxModelInfo info(End end) const;

  // Throws if a port's size is open. Nothing can be attached afterwards.
  void begin();
  Session& session() { return session_; }
  const std::vector<Wire>& inputs() const { return inputs_; }
  const std::vector<Wire>& outputs() const { return outputs_; }

  // For the caller to fill in. They keep their memory.
  void shape_inputs(std::vector<Tensor>& tensors) const;
  // These two give the session's inputs for the caller's, and the caller's outputs for the session's.
  std::vector<Tensor> before(std::vector<Tensor> tensors);
  std::vector<Tensor> after(std::vector<Tensor> tensors);

 private:
  MxModelInfo describe(const std::vector<Wire>& inputs, const std::vector<Wire>& outputs) const;

  Session session_;
  int index_;
  std::string file_stem_;
  std::array<bool, 2> use_model_shape_;
  std::optional<Attachment> pre_;
  std::optional<Attachment> post_;
  std::vector<Wire> own_inputs_;
  std::vector<Wire> own_outputs_;
  std::vector<Wire> inputs_;  // As the caller sees them.
  std::vector<Wire> outputs_;
  std::atomic<bool> has_begun_ = false;
};

std::vector<Tensor> run_frame(Session& session, std::span<const Tensor> inputs);

}  // namespace mxflow::memryx
