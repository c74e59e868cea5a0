// A progress bar on standard error.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace mxflow::tools {

// One line of fewer than `columns` characters, such as "running [====      ] 40%  400/1000  98.5 FPS  0:06 left".
std::string progress_line(std::string_view label, int64_t done, int64_t total, double seconds, int columns);

// Appears only on a terminal and after half a second, and is erased with the object. A thread of its own draws it ten
// times a second, so a frame pays only for a count.
class ProgressBar {
 public:
  ProgressBar(std::string label, int64_t total);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  // Any thread may call it.
  void advance() { done_.fetch_add(1, std::memory_order_relaxed); }

 private:
  void draw_until_finished();

  std::string label_;
  int64_t total_;
  std::atomic<int64_t> done_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool finished_ = false;
  std::thread painter_;
};

}  // namespace mxflow::tools
