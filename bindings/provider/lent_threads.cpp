// Running frames on ONNX Runtime's threads. Its parallel loop is entered once for a frame, not once for each layer. No
// thread leaves its call before the end, so the calls that began by then are as many as the threads.
#include "bindings/provider/lent_threads.h"

#include <chrono>

#include "dfp-format/platform/machine.h"

namespace mxflow::provider {
namespace {

// A sleeping thread takes a hundredth of this to wake up.
constexpr std::chrono::milliseconds kRollCall{5};

}  // namespace

LentThreads::LentThreads(const Host& host, int threads)
    : host_(host), most_(threads > 0 ? threads : platform::available_processors()), count_(threads) {}

void LentThreads::note_count(int threads) {
  for (int known = count_; known < threads && !count_.compare_exchange_weak(known, threads);) {
  }
}

int LentThreads::count(const OrtKernelContext* context) {
  if (count_ > 0) return count_;
  std::mutex mutex;
  std::condition_variable changed;
  int present = 0;
  bool is_closed = false;
  host_.for_each(context, most_, [&](size_t /*index*/) {
    std::unique_lock lock(mutex);
    if (is_closed) return;
    if (++present < most_) changed.wait_for(lock, kRollCall, [&] { return is_closed; });
    is_closed = true;
    changed.notify_all();
  });
  note_count(present);
  return count_;
}

void LentThreads::run(const OrtKernelContext* context, runtime::ThreadPool& pool, llvm::function_ref<void()> frame) {
  std::atomic<int> arrivals = 0;
  std::atomic<bool> is_over = false;
  std::exception_ptr error;
  pool.admit();
  // The first to come leads. Were that kept for the caller, the others could take all calls and wait for ever.
  host_.for_each(context, most_, [&](size_t /*index*/) {
    if (is_over) return;
    const int seat = arrivals++;
    if (seat >= pool.threads()) return is_over.wait(false);
    if (seat > 0) return pool.serve(seat);
    try {
      frame();
    } catch (...) {
      error = std::current_exception();
    }
    is_over = true;
    is_over.notify_all();
    pool.dismiss();
  });
  note_count(arrivals);
  if (error) std::rethrow_exception(error);
}

}  // namespace mxflow::provider
