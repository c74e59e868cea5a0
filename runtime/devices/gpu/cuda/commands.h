// One stream's CUDA commands. They are gathered until the host waits for them, and then go to the GPU together.
#pragma once

#include "runtime/devices/gpu/cuda/graph_cache.h"

namespace mxflow::runtime::cuda {

class Commands final : public gpu::Commands {
 public:
  explicit Commands(CUctx_st* context);
  ~Commands() override;

  void upload(const void* source, gpu::Address target, size_t bytes) override;
  void download(gpu::Address source, void* target, size_t bytes) override;
  void copy(gpu::Address source, gpu::Address target, const Rows& rows) override;
  void run(const gpu::Task& task, std::span<const gpu::Argument> arguments) override;
  void follow_default_stream() override { follows_default_stream_ = true; }
  void forget_buffers() override { graphs_.clear(); }
  int64_t replays() const override { return replays_; }
  void wait() override { flush(false); }
  void drain() noexcept override;
  std::chrono::nanoseconds time(const std::function<void()>& enqueue) override;

 private:
  // The host's side of a transfer that goes through the pinned memory.
  struct Staged {
    bool is_upload;
    void* host;
    size_t offset;
    size_t bytes;
  };

  Script::Place place_of(gpu::Address address) const;
  void add_transfer(bool is_upload, void* host, gpu::Address address, size_t bytes);
  void enlarge_pinned();
  void flush(bool is_timed);
  void forget();

  CUctx_st* context_;
  Owned<CUstream_st> stream_;
  StreamHandles handles_;
  Owned<CUevent_st> default_stream_mark_;
  Owned<CUevent_st> start_;
  Owned<CUevent_st> end_;
  Owned<PinnedBytes> pinned_;
  size_t pinned_bytes_ = 0;
  GraphCache graphs_;
  int64_t replays_ = 0;
  std::map<std::pair<const gpu::Module*, std::string_view>, CUfunc_st*> functions_;

  // What has been gathered.
  Script script_;
  std::vector<Staged> staged_;
  size_t staged_bytes_ = 0;
  bool has_direct_transfer_ = false;
  bool follows_default_stream_ = false;
};

}  // namespace mxflow::runtime::cuda
