// The kernels in runtime/devices/reference/ordering.cpp against values worked out from their specifications.
#include <gtest/gtest.h>

#include "tests/runtime/reference/kernel_check.h"

namespace mxflow::test {
namespace {

TEST(Reference, TopIndices) {
  expect_results_for(Kind::kNumber, {
                                        {"top_indices", "T[5]{2,7,1,7,3} {3}", "{1,3,4}"},
                                        {"top_indices least=1", "T[5]{2,7,1,7,2} {5}", "{2,0,4,1,3}"},
                                        {"top_indices", "T[2,3]{1,5,5,4,4,0} {1}", "int64[2,1]{1,0}"},
                                        {"top_indices least=1", "T[2,3]{5,1,1,4,4,9} {1}", "int64[2,1]{1,0}"},
                                        {"top_indices axis=1", "T[2,3,2]{1,6,3,5,2,4,9,0,8,1,7,2} {2}",
                                         "int64[2,2,2]{1,0,2,1,0,2,1,1}"},
                                    });
  expect_results({
      {"top_indices", "[8]{-0.0,nan,-inf,0,inf,-1,-nan,-2} {8}", "{1,6,4,0,3,5,7,2}"},
      {"top_indices least=1", "[3]{nan,inf,1} {1}", "{2}"},
      {"top_indices", "int8[3]{-128,127,-1} {3}", "{1,2,0}"},
      {"top_indices axis=0", "[600,2] {2}", "int64[2,2]{599,599,598,598}"},
  });
}

TEST(Reference, Unique) {
  expect_results_for(Kind::kAny, {
                                     {"unique", "T[3]{1,0,1}", "{0,1,0} {0,1,0} {2,1,0} {2}"},
                                     {"unique sorted=1", "T[3]{1,0,1}", "{1,0,0} {1,0,1} {1,2,0} {2}"},
                                 });
  expect_results({
      {"unique sorted=1", "[6]{nan,0,-3,-0.0,nan,inf}", "{2,1,5,0,0,0} {3,1,0,1,3,2} {1,2,1,2,0,0} {4}"},
      {"unique axis=1 sorted=1", "[2,4]{1,1,0,1,5,4,9,5}", "{2,1,0,0} {2,1,0,2} {1,1,2,0} {3}"},
      {"unique", "[2,0]", "{0,0} {0,0} {2,0} {1}"},
      {"unique", "[0,2]", "int64[0]{} int64[0]{} int64[0]{} {0}"},
  });
}

TEST(Reference, Search) {
  expect_results({{"search", "{7,-3,0,8,-9} {-3,2,7}", "{2,0,-1,-1,-1}"}, {"search", "{7} int64[0]{}", "{-1}"}});
}

TEST(Reference, Cumulate) {
  expect_results_for(Kind::kNumber, {
                                        {"cumulate", "T[2,3] {-1}", "T[2,3]{1,3,6,4,9,15}"},
                                        {"cumulate exclusive=1", "T[3,2] {0}", "T[3,2]{0,0,1,2,4,6}"},
                                        {"cumulate reverse=1", "T[2,2,2] {1}", "T[2,2,2]{4,6,3,4,12,14,7,8}"},
                                        {"cumulate product=1", "T[4] {0}", "T[4]{1,2,6,24}"},
                                        {"cumulate product=1 exclusive=1 reverse=1", "T[4] {0}", "T[4]{24,12,4,1}"},
                                    });
  expect_results({
      {"cumulate", "int8[2]{127,1} {0}", "int8[2]{127,-128}"},
      {"cumulate", "float16[3]{2048,1,1} {0}", "float16[3]{2048,2048,2050}"},
      {"cumulate exclusive=1", "[3]{1,inf,1} {0}", "[3]{0,1,inf}"},
  });
}

TEST(Reference, CumulateCarriesAcrossRuns) {
  constexpr int kSize = 600;
  std::string sums = "int32[600]{";
  for (int first = 1; first <= kSize; ++first) {
    sums += std::to_string((first + kSize) * (kSize - first + 1) / 2) + (first < kSize ? "," : "}");
  }
  expect_results({{"cumulate reverse=1", "int32[600] {0}", sums.c_str()}});
}

}  // namespace
}  // namespace mxflow::test
