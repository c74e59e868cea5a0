// Holding the work of a thread to Limits.
#pragma once

#include <atomic>
#include <memory>
#include <new>
#include <stop_token>

#include "dfp-format/base/fail.h"
#include "mxflow/limits.h"
#include "mxflow/tensor.h"

namespace mxflow::dfp {

// In an ONNX model, with those of its subgraphs, and after its functions are unfolded.
inline constexpr int64_t kMaxNodes = 1 << 20;

// The memory that the tensors of one session or compilation share. Any thread may use it.
class Budget {
 public:
  explicit Budget(uint64_t bytes) : limit_(bytes) {}

  // Throws if there is no room.
  void take(uint64_t bytes);
  void give_back(uint64_t bytes) { used_ -= bytes; }
  // Throws if one tensor of that size can never fit.
  void require_room_for(uint64_t bytes) const;
  // Whether half of it would still be free after that many more bytes.
  bool is_far_from_full(uint64_t bytes) const { return used_ + bytes <= limit_ / 2; }

  // The tensor no longer counts, since it now belongs to the caller.
  static void release(Tensor& tensor);

 private:
  [[noreturn]] void refuse(uint64_t bytes) const;

  uint64_t limit_;
  std::atomic<uint64_t> used_ = 0;
};

// What Limits come to.
struct Allowance {
  // Throws for a negative time.
  static Allowance of(const Limits& limits);

  std::shared_ptr<Budget> budget;
  int64_t timeout_ms = 0;
  std::stop_token stop;  // A request ends the work as the timeout does.
};

// When some work must be done.
struct Deadline {
  int64_t timeout_ms = 0;  // 0 is never.
  int64_t time_ms = 0;     // By `coarse_time_ms`.
};

// While it lives, the thread's new tensors count against the budget and its time runs. What the allowance leaves out
// comes from the scope around this one.
class LimitScope {
 public:
  explicit LimitScope(const Allowance& allowance);
  // For a thread that helps another, and makes no tensors.
  explicit LimitScope(Deadline deadline);
  ~LimitScope();
  LimitScope(const LimitScope&) = delete;
  LimitScope& operator=(const LimitScope&) = delete;

  // Null outside all scopes.
  static std::shared_ptr<Budget> budget();
  static void require_room_for(uint64_t bytes);
  static Deadline deadline();
  // Throws if the thread's time is up, or it has been asked to stop.
  static void check_time();

 private:
  LimitScope* outer_;
  const std::shared_ptr<Budget>* budget_ = nullptr;
  const std::stop_token* stop_ = nullptr;
  Deadline deadline_;
};

// While it lives, that many bytes of something other than a tensor count against the thread's budget.
class Charge {
 public:
  Charge() = default;
  // Throws if there is no room.
  explicit Charge(uint64_t bytes);
  ~Charge() {
    if (budget_) budget_->give_back(bytes_);
  }
  Charge(Charge&&) noexcept = default;
  Charge& operator=(Charge&& other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }

  // The bytes of all that this thread has ever made.
  static uint64_t total_of_thread();

 private:
  std::shared_ptr<Budget> budget_;
  uint64_t bytes_ = 0;
};

// For inner loops whose length the size of their tensors does not bound. It checks the time about every millisecond.
void count_work(int64_t operations);

// Of a clock that takes a few nanoseconds to read, and is right within a few milliseconds.
int64_t coarse_time_ms();

// Runs `body`, and makes an Error of a failed allocation.
template <class Body>
decltype(auto) reporting_memory(const Body& body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    fail(ErrorKind::kResource, "out of memory");
  }
}

template <class Body>
decltype(auto) within(const Allowance& allowance, const Body& body) {
  const LimitScope scope(allowance);
  return reporting_memory(body);
}

}  // namespace mxflow::dfp
