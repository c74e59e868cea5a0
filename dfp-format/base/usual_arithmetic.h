// Results that are kept must not depend on how their maker's caller rounds, or whether that flushes subnormals to zero.
#pragma once

#include <cfenv>

namespace mxflow::dfp {

class UsualArithmetic {
 public:
  UsualArithmetic() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~UsualArithmetic() { std::fesetenv(&callers_); }
  UsualArithmetic(const UsualArithmetic&) = delete;
  UsualArithmetic& operator=(const UsualArithmetic&) = delete;

 private:
  std::fenv_t callers_{};
};

}  // namespace mxflow::dfp
