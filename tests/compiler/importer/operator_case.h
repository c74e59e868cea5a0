// Checking an ONNX operator on a model of one node.
#pragma once

#include "tests/support/onnx/onnx_model.h"

namespace mxflow::test {

// An empty text is an input or output that is left out.
struct Case {
  int64_t opset;
  std::string op;
  std::string attributes;
  Texts inputs;
  Texts outputs;
  double tolerance = 1e-5;  // As for `near`.
};

// How a model declares its node's inputs.
enum class Form { kFixed, kConstant, kOpenSizes, kFirstOfOpenRank };

OnnxModel build(const Case& test, Form form);

// Expects each case's outputs in every form: unoptimised on the reference device, and optimised on the cpu device.
// An operator that needs its first input's rank must refuse the form that lacks it.
enum class Rank { kOptional, kNeeded };
void check(const std::vector<Case>& cases, Rank rank = Rank::kOptional);

// Expects the import to fail with `message`. The outputs' texts only count them.
void expect_refusal(const Case& test, const std::string& message, ErrorKind kind = ErrorKind::kInvalid);

}  // namespace mxflow::test
