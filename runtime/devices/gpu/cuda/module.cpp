// Compiled kernels in a GPU's context.
#include "runtime/devices/gpu/cuda/module.h"

namespace mxflow::runtime::cuda {

LoadedModule::LoadedModule(CUctx_st* context, std::string binary) : context_(context), binary_(std::move(binary)) {
  const Current current(context_);
  CUmod_st* module = nullptr;
  check(driver().cuModuleLoadData(&module, binary_.c_str()), "load the kernels");
  module_ = {module, {context_}};
}

CUfunc_st* LoadedModule::function(std::string_view kernel) const {
  const Current current(context_);
  CUfunc_st* function = nullptr;
  check(driver().cuModuleGetFunction(&function, module_.get(), std::string(kernel).c_str()), "find a kernel");
  return function;
}

int64_t LoadedModule::most_group_items(std::string_view kernel) const {
  const Current current(context_);
  int threads = 0;
  check(driver().cuFuncGetAttribute(&threads, FunctionAttribute::kMostThreads, function(kernel)), "ask about a kernel");
  return threads;
}

}  // namespace mxflow::runtime::cuda
