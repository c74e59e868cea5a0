// Running frames on the threads of ONNX Runtime's own pool, so that no second pool spins beside it.
#pragma once

#include <atomic>

#include "bindings/provider/host.h"
#include "runtime/engine/threads/thread_pool.h"

namespace mxflow::provider {

// One for a session. Any threads may use it at once.
class LentThreads {
 public:
  // With 0, it takes as many as the pool has and the process may use.
  LentThreads(const Host& host, int threads);

  // How many to plan for. ONNX Runtime does not tell, so the first call counts them. It grows if more come later.
  int count(const OrtKernelContext* context);
  // Whether more might come.
  bool may_grow() const { return count_ < most_; }

  // One thread calls `frame`, and those others that are free serve `pool` as guests until it ends. Throws what it does.
  void run(const OrtKernelContext* context, runtime::ThreadPool& pool, llvm::function_ref<void()> frame);

 private:
  void note_count(int threads);

  Host host_;
  int most_;
  std::atomic<int> count_;
};

}  // namespace mxflow::provider
