// Holding the work of a thread to Limits.
#include "dfp-format/base/limits.h"

#include <algorithm>
#include <utility>

#include "dfp-format/platform/machine.h"

namespace mxflow::dfp {
namespace {

constexpr int64_t kLongestTimeoutMs = int64_t{1} << 50;
constexpr int64_t kOperationsBetweenChecks = 1 << 20;

thread_local LimitScope* innermost = nullptr;
thread_local int64_t operations_left = 0;
thread_local uint64_t charged_bytes = 0;

double mebibytes(uint64_t bytes) { return static_cast<double>(bytes) / (1 << 20); }

}  // namespace

void Budget::take(uint64_t bytes) {
  uint64_t used = used_;
  do {
    if (bytes > limit_ - used) refuse(bytes);
  } while (!used_.compare_exchange_weak(used, used + bytes));
}

void Budget::require_room_for(uint64_t bytes) const {
  if (bytes > limit_) refuse(bytes);
}

void Budget::refuse(uint64_t bytes) const {
  fail(ErrorKind::kResource,
       "out of memory: {:.1f} MiB more are needed, where {:.1f} are in use and the limit is {:.1f}", mebibytes(bytes),
       mebibytes(used_), mebibytes(limit_));
}

void Budget::release(Tensor& tensor) {
  Tensor::Free& free = tensor.data_.get_deleter();
  if (free.budget) std::exchange(free.budget, nullptr)->give_back(free.bytes);
}

Allowance Allowance::of(const Limits& limits) {
  if (limits.timeout_ms < 0) invalid("the timeout cannot be {} ms", limits.timeout_ms);
  return {std::make_shared<Budget>(limits.max_memory > 0 ? limits.max_memory : platform::available_memory()),
          std::min(limits.timeout_ms, kLongestTimeoutMs)};
}

LimitScope::LimitScope(const Allowance& allowance) : LimitScope(deadline()) {
  if (allowance.budget) budget_ = &allowance.budget;
  if (allowance.stop.stop_possible()) stop_ = &allowance.stop;
  if (allowance.timeout_ms > 0) deadline_ = {allowance.timeout_ms, coarse_time_ms() + allowance.timeout_ms};
}

LimitScope::LimitScope(Deadline deadline) : outer_(std::exchange(innermost, this)), deadline_(deadline) {
  if (outer_ == nullptr) return;
  budget_ = outer_->budget_;
  stop_ = outer_->stop_;
}

LimitScope::~LimitScope() { innermost = outer_; }

std::shared_ptr<Budget> LimitScope::budget() {
  return innermost != nullptr && innermost->budget_ != nullptr ? *innermost->budget_ : nullptr;
}

void LimitScope::require_room_for(uint64_t bytes) {
  if (innermost != nullptr && innermost->budget_ != nullptr) (*innermost->budget_)->require_room_for(bytes);
}

Deadline LimitScope::deadline() { return innermost != nullptr ? innermost->deadline_ : Deadline(); }

void LimitScope::check_time() {
  if (innermost != nullptr && innermost->stop_ != nullptr && innermost->stop_->stop_requested()) {
    fail(ErrorKind::kCancelled, "it was asked to stop");
  }
  const auto [timeout_ms, time_ms] = deadline();
  if (timeout_ms == 0 || coarse_time_ms() <= time_ms) return;
  fail(ErrorKind::kResource, "it takes longer than the timeout of {} ms", timeout_ms);
}

Charge::Charge(uint64_t bytes) : budget_(LimitScope::budget()), bytes_(bytes) {
  if (budget_) budget_->take(bytes);
  charged_bytes += bytes;
}

uint64_t Charge::total_of_thread() { return charged_bytes; }

void count_work(int64_t operations) {
  operations_left -= operations + 1;
  if (operations_left > 0) return;
  operations_left = kOperationsBetweenChecks;
  LimitScope::check_time();
}

int64_t coarse_time_ms() { return platform::coarse_time_ms(); }

}  // namespace mxflow::dfp
