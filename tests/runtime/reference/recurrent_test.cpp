// The kernels in reference/recurrent.cpp. With the identity as activation, the results can be worked out exactly.
#include "tests/runtime/reference/kernel_check.h"
#include "tests/support/harness.h"

namespace mxflow::test {
namespace {

TEST(Reference, RecurrenceFollowsEachSequencesLength) {
  expect_results_for(
      Kind::kFloat,
      {
          {"recurrence candidate=relu", "T[3,2,1] T[1,1]{2}", "T[3,2,1]{1,2,5,8,15,22} T[2,1]{15,22}"},
          {"recurrence candidate=relu", "T[3,2,1] T[1,1]{2} int32[2]{2,0} T[2,1]{10,20}",
           "T[3,2,1]{21,0,45,0,0,0} T[2,1]{45,0}"},
          {"recurrence candidate=relu reverse=1", "T[3,2,1] T[1,1]{2} int32[2]{2,3} T[2,1]{10,20}",
           "T[3,2,1]{47,194,23,96,0,46} T[2,1]{47,194}"},
          {"recurrence candidate=relu", "T[1,1,2]{0,0} T[2,2] - T[1,2]{1,10}", "T[1,1,2]{31,42} T[1,2]{31,42}"},
          {"recurrence", "T[0,1,1] T[1,1] - T[1,1]", "T[0,1,1]{} T[1,1]{0}"},
      });
  expect_invalid("recurrence", "[2,1,1] [1,1] int32[1]{3}", "a sequence length of 3 is out of range for 2 steps");
  expect_invalid("recurrence", "[2,1,1] [1,1] int32[1]{-1}", "a sequence length of -1");
}

TEST(Reference, RecurrenceCells) {
  expect_results({
      // z = 3 and r = 6, so n is 3 + 6 * 2 * 3, or 3 + 6 * (2 * 3 + 1) with the bias.
      {"recurrence cell=gru gate=relu candidate=relu", "[1,1,3] [1,3] - [1,1]{2}", "[1,1,1]{-72} [1,1]{-72}"},
      {"recurrence cell=gru_reset_after gate=relu candidate=relu", "[1,1,3] [1,3] - [1,1]{2} - - [1]{1}",
       "[1,1,1]{-84} [1,1]{-84}"},
      // Before the peepholes, i = 2, o = 4, f = 6 and n = 8.
      {"recurrence cell=lstm gate=relu candidate=relu output=relu", "[1,1,4] [1,4] - [1,1]{1} [1,1]{10}",
       "[1,1,1]{304} [1,1]{304} [1,1]{76}"},
      {"recurrence cell=lstm gate=relu candidate=relu output=relu", "[1,1,4] [1,4] - [1,1]{1} [1,1]{1} [3]",
       "[1,1,1]{2310} [1,1]{2310} [1,1]{33}"},
      {"recurrence cell=lstm_coupled gate=relu candidate=relu output=relu", "[1,1,4] [1,4] - [1,1]{1} [1,1]{10}",
       "[1,1,1]{24} [1,1]{24} [1,1]{6}"},
      {"recurrence cell=lstm gate=relu candidate=relu output=relu clip=3.0", "[1,1,4] [1,4] - [1,1]{1} [1,1]{10}",
       "[1,1,1]{108} [1,1]{108} [1,1]{36}"},
  });
}

TEST(Reference, RecurrenceActivationsAtTheirEdges) {
  expect_results({
      {"recurrence candidate=thresholded_relu candidate_alpha=2.0", "[1,3,1] [1,1]", "[1,3,1]{0,2,3} [3,1]{0,2,3}"},
      {"recurrence candidate=softplus", "[1,2,1]{1000,-1000} [1,1]", "[1,2,1]{1000,0} [2,1]{1000,0}"},
      {"recurrence candidate=softsign", "[1,2,1]{-inf,nan} [1,1]", "[1,2,1]{-1,nan} [2,1]{-1,nan}"},
      {"recurrence candidate=scaled_tanh candidate_alpha=2.0 candidate_beta=0.5", "[1,1,1] [1,1]",
       "[1,1,1]{0.924234} [1,1]{0.924234}", 1e-6},
  });
}

TEST(Reference, LinearAttention) {
  expect_results_for(
      Kind::kFloat,
      {
          // The state is (1, 2) after one step, and (7, 10) after two.
          {"linear_attention", "T[1,2,1,1,2] T[1,2,1,2] T[1,2,1,1]", "T[1,2,1,1,1]{5,61} T[1,1,2,1]{7,10}"},
          {"linear_attention", "T[1,1,2,2,1] T[1,1,2,1] T[1,1,2,1]{3,4}", "T[1,1,2,2,1]{3,6,24,32} T[1,2,1,1]{3,8}"},
          {"linear_attention", "T[1,1,1,1,2] T[1,1,1,2] T[1,1,1,1] T[1,1,2,1]{4,8} T[1,1,1,2]{0.5,0.25}",
           "T[1,1,1,1,1]{11} T[1,1,2,1]{3,4}"},
          // The decayed state (2, 4) gives 10 for the key, so the value becomes 0.5 * (14 - 10).
          {"linear_attention", "T[1,1,1,1,2] T[1,1,1,2] T[1,1,1,1]{14} T[1,1,2,1]{4,8} T[1,1,1,1]{0.5} T[1,1,1]{0.5}",
           "T[1,1,1,1,1]{20} T[1,1,2,1]{4,8}"},
          {"linear_attention", "T[1,0,1,1,2] T[1,0,1,2] T[1,0,1,1] T[1,1,2,1]", "T[1,0,1,1,1]{} T[1,1,2,1]{1,2}"},
      });
}

}  // namespace
}  // namespace mxflow::test
