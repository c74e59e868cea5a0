// Holding the work of a thread to Limits.
#pragma once

#include <atomic>
#include <memory>
#include <new>

#include "dfp-format/fail.h"
#include "mxflow/limits.h"
#include "mxflow/tensor.h"

namespace mxflow::dfp {

// In a model, with those of its subgraphs, and after its functions are unfolded.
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
};

// While it lives, the thread's new tensors count against the budget and its time runs. What the allowance leaves out
// comes from the scope around this one.
class LimitScope {
 public:
  explicit LimitScope(const Allowance& allowance);
  ~LimitScope();
  LimitScope(const LimitScope&) = delete;
  LimitScope& operator=(const LimitScope&) = delete;

  // Null outside all scopes.
  static std::shared_ptr<Budget> budget();
  static void require_room_for(uint64_t bytes);
  // Throws if the thread's time is up.
  static void check_time();

 private:
  friend class Untimed;
  LimitScope* outer_;
  const std::shared_ptr<Budget>* budget_;
  int64_t timeout_ms_;
  int64_t deadline_ms_;
};

// For work that must not throw: while it lives, `check_time` does not.
class Untimed {
 public:
  Untimed() { scope_.timeout_ms_ = 0; }

 private:
  Allowance nothing_;
  LimitScope scope_{nothing_};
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
