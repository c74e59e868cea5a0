// Counts, failures on request, settings and breaches.
#include "tests/runtime/cuda/doubles/control.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>

#include "tests/runtime/cuda/doubles/driver/driver.h"
#include "tests/runtime/cuda/doubles/handles.h"

namespace cuda_double {
namespace {

struct Failure {
  int status;
  int successes;
};

struct Controls {
  std::mutex mutex;
  std::map<std::string, int64_t> counts;
  std::map<std::string, Failure> failures;
};

Controls& controls() {
  static auto* const controls = new Controls;
  return *controls;
}

std::string without_version(std::string_view name) {
  return std::string(name.ends_with("_v2") ? name.substr(0, name.size() - 3) : name);
}

std::atomic<bool> wrong_results = false;

}  // namespace

void breach(const std::string& call, const std::string& what) {
  std::fprintf(stderr, "CUDA double: %s: %s\n", call.c_str(), what.c_str());
  std::abort();
}

int enter(const char* call) {
  const std::string name = without_version(call);
  const std::lock_guard lock(controls().mutex);
  ++controls().counts[name];
  const auto found = controls().failures.find(name);
  if (found == controls().failures.end() || found->second.successes-- > 0) return 0;
  return controls().failures.extract(found).mapped().status;
}

void count(const char* name, int64_t amount) {
  const std::lock_guard lock(controls().mutex);
  controls().counts[name] += amount;
}

uintptr_t new_handle() {
  static std::atomic<uintptr_t> next = 0x7d00'0000'0000'0000;
  return next += 16;
}

int64_t setting(const std::string& name, int64_t otherwise) {
  const std::string variable = "CUDA_DOUBLE_" + name;
  const char* text = std::getenv(variable.c_str());
  if (text == nullptr || *text == 0) return otherwise;
  char* end = nullptr;
  const int64_t value = std::strtoll(text, &end, 10);
  if (*end != 0 || value < 0) breach(variable, "the value is not a whole number");
  return value;
}

int device_count() { return std::min<int>(setting("DEVICES", 1), 8); }
int driver_version() { return setting("DRIVER_VERSION", 13000); }
size_t memory_bytes() { return setting("MEMORY", int64_t{8} << 30); }
int compute_capability() { return setting("CAPABILITY", 80); }

bool refresh_wrong_results() { return wrong_results = setting("WRONG_RESULTS", 0) != 0; }

float result(float value) { return wrong_results.load(std::memory_order_relaxed) ? value * 1.5F + 1 : value; }

float round_to_tf32(float value) {
  if (!std::isfinite(value)) return value;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) & ~0x1fffU);
}

float widen_half(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int mantissa = bits & 1023;
  float magnitude = std::ldexp(static_cast<float>(exponent ? mantissa + 1024 : mantissa), std::max(exponent, 1) - 25);
  if (exponent == 31) magnitude = mantissa ? NAN : INFINITY;
  return bits & 0x8000 ? -magnitude : magnitude;
}

}  // namespace cuda_double

using namespace cuda_double;

int64_t cuda_double_count(const char* name) {
  const std::lock_guard lock(controls().mutex);
  return controls().counts[without_version(name)];
}

void cuda_double_fail(const char* call, int status) { cuda_double_fail_after(call, status, 0); }

void cuda_double_fail_after(const char* call, int status, int successes) {
  const std::lock_guard lock(controls().mutex);
  controls().failures[without_version(call)] = {status, successes};
}
