// Compiled kernels in a GPU's context.
#pragma once

#include "runtime/devices/gpu/backend.h"
#include "runtime/devices/gpu/cuda/driver.h"

namespace mxflow::runtime::cuda {

class LoadedModule final : public gpu::Module {
 public:
  // Throws if the driver rejects the binary.
  LoadedModule(CUctx_st* context, std::string binary);

  std::string binary() const override { return binary_; }
  int64_t most_group_items(std::string_view kernel) const override;
  CUfunc_st* function(std::string_view kernel) const;

 private:
  CUctx_st* context_;
  std::string binary_;
  Owned<CUmod_st> module_;
};

}  // namespace mxflow::runtime::cuda
