// One stream's CUDA commands.
#include "runtime/devices/gpu/cuda/commands.h"

#include <bit>
#include <cstring>

#include "runtime/devices/gpu/cuda/module.h"

namespace mxflow::runtime::cuda {
namespace {

// Pinned memory cannot be swapped out. The driver stages larger transfers itself, piece by piece.
constexpr size_t kMostPinnedBytes = size_t{256} << 20;
constexpr size_t kLeastPinnedBytes = size_t{64} << 10;
constexpr size_t kStagingAlignment = 256;

}  // namespace

Commands::Commands(CUctx_st* context) : context_(context), graphs_(context) {
  const Current current(context_);
  stream_ = make_stream(context_);
  handles_.stream = stream_.get();
  default_stream_mark_ = make_event(context_, kEventWithoutTiming);
  start_ = make_event(context_, 0);
  end_ = make_event(context_, 0);
}

// Without the driver, the libraries must not be called either.
Commands::~Commands() {
  if (!Release{context_}.enter()) {
    std::construct_at(&handles_);
    return;
  }
  graphs_.clear();
  handles_.by_library.clear();
  Release::leave();
}

Script::Place Commands::place_of(gpu::Address address) const {
  const Current current(context_);
  Script::Place place{pointer_of(address)};
  check(driver().cuPointerGetAttribute(&place.allocation, PointerAttribute::kBufferId, place.address),
        "find a tensor on the GPU");
  return place;
}

void Commands::add_transfer(bool is_upload, void* host, gpu::Address address, size_t bytes) {
  Script::Transfer transfer{is_upload, place_of(address), bytes, staged_bytes_};
  if (bytes > kMostPinnedBytes - staged_bytes_) {
    transfer.direct = host;
    has_direct_transfer_ = true;
  } else {
    staged_.push_back({is_upload, host, staged_bytes_, bytes});
    staged_bytes_ += (bytes + kStagingAlignment - 1) / kStagingAlignment * kStagingAlignment;
  }
  script_.commands.emplace_back(transfer);
}

void Commands::upload(const void* source, gpu::Address target, size_t bytes) {
  add_transfer(true, const_cast<void*>(source), target, bytes);
}

void Commands::download(gpu::Address source, void* target, size_t bytes) { add_transfer(false, target, source, bytes); }

void Commands::copy(gpu::Address source, gpu::Address target, const Rows& rows) {
  script_.commands.emplace_back(Script::Copy{place_of(source), place_of(target), rows});
}

void Commands::run(const gpu::Task& task, std::span<const gpu::Argument> arguments) {
  if (task.routine) return script_.add_call(task, arguments);
  CUfunc_st*& function = functions_[{task.module, task.kernel}];
  if (function == nullptr) function = static_cast<const LoadedModule*>(task.module)->function(task.kernel);
  script_.add_kernel(function, task, arguments);
}

void Commands::enlarge_pinned() {
  graphs_.clear();
  pinned_.reset();
  pinned_bytes_ = 0;
  const size_t bytes = std::bit_ceil(std::max(staged_bytes_, kLeastPinnedBytes));
  void* memory = nullptr;
  check(driver().cuMemHostAlloc(&memory, bytes, 0), "pin memory for the transfers");
  pinned_ = {static_cast<PinnedBytes*>(memory), {context_}};
  pinned_bytes_ = bytes;
}

void Commands::flush(bool is_timed) {
  if (script_.commands.empty() && !is_timed) return;
  try {
    const Current current(context_);
    if (staged_bytes_ > pinned_bytes_) enlarge_pinned();
    auto* pinned = reinterpret_cast<std::byte*>(pinned_.get());
    for (const Staged& one : staged_) {
      if (one.is_upload) std::memcpy(pinned + one.offset, one.host, one.bytes);
    }
    if (follows_default_stream_) {
      constexpr std::string_view kAction = "wait for the default stream";
      check(driver().cuEventRecord(default_stream_mark_.get(), std::bit_cast<CUstream_st*>(kLegacyStream)), kAction);
      check(driver().cuStreamWaitEvent(stream_.get(), default_stream_mark_.get(), 0), kAction);
    }
    if (is_timed) check(driver().cuEventRecord(start_.get(), stream_.get()), "time a command");
    if (is_timed || has_direct_transfer_) {
      script_.issue(handles_, pinned);
    } else if (graphs_.run(script_, handles_, pinned)) {
      ++replays_;
    }
    if (is_timed) check(driver().cuEventRecord(end_.get(), stream_.get()), "time a command");
    check(driver().cuStreamSynchronize(stream_.get()), "finish the frame");
    for (const Staged& one : staged_) {
      if (!one.is_upload) std::memcpy(one.host, pinned + one.offset, one.bytes);
    }
  } catch (...) {
    drain();
    throw;
  }
  forget();
}

void Commands::forget() {
  script_.clear();
  staged_.clear();
  staged_bytes_ = 0;
  has_direct_transfer_ = follows_default_stream_ = false;
}

void Commands::drain() noexcept {
  if (Release{context_}.enter()) {
    driver().cuStreamSynchronize(stream_.get());
    Release::leave();
  }
  forget();
}

std::chrono::nanoseconds Commands::time(const std::function<void()>& enqueue) {
  flush(false);
  enqueue();
  flush(true);
  const Current current(context_);
  float milliseconds = 0;
  check(driver().cuEventElapsedTime(&milliseconds, start_.get(), end_.get()), "time a command");
  return std::chrono::duration_cast<std::chrono::nanoseconds>(std::chrono::duration<double, std::milli>(milliseconds));
}

}  // namespace mxflow::runtime::cuda
