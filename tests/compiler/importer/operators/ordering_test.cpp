// The operators in compiler/importer/operators/ordering.cpp against values worked out from the specification.
#include "tests/compiler/importer/failing_run.h"
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

constexpr const char* kTies = "[2,3] 2 7 7 4 1 1";

TEST(ImportOrdering, TopK) {
  check({
      {6, "TopK", "k=2", {kTies}, {"[2,2] 7 7 4 1", "int64[2,2] 1 2 0 1"}},
      {10, "TopK", "axis=0", {kTies, "int64[1] 1"}, {"[1,3] 4 7 7", "int64[1,3] 1 0 0"}},
      {11, "TopK", "largest=0 sorted=0", {"int8[3] 3 -1 2", "int64[1] 2"}, {"int8[2] -1 2", "int64[2] 1 2"}},
      {11, "TopK", "", {"[3] 1 nan inf", "int64[1] 2"}, {"[2] nan inf", "int64[2] 1 2"}},
      {11, "TopK", "largest=0", {"[3] nan 1 inf", "int64[1] 2"}, {"[2] 1 inf", "int64[2] 1 2"}},
      {11, "TopK", "", {"int64[2] 9007199254740992 9007199254740993", "int64[1] 1"}, {"", "int64[1] 1"}},
      {24, "TopK", "", {kTies, "int64[1] 0"}, {"[2,0]", "int64[2,0]"}},
  });
  expect_failing_run({11, "TopK", "", {kTies, "int64[1] 4"}, {"y", "i"}}, "cannot pick 4 of the 3");
}

TEST(ImportOrdering, ArgMaxAndArgMin) {
  check({
      {6, "ArgMax", "", {kTies}, {"int64[1,3] 1 0 0"}},
      {11, "ArgMax", "axis=-1 keepdims=0", {kTies}, {"int64[2] 1 0"}},
      {12, "ArgMax", "axis=1 select_last_index=1", {kTies}, {"int64[2,1] 2 0"}},
      {13, "ArgMin", "axis=1 keepdims=0", {kTies}, {"int64[2] 0 1"}},
      {13, "ArgMin", "axis=-1 keepdims=0 select_last_index=1", {kTies}, {"int64[2] 0 2"}},
      {13, "ArgMin", "keepdims=0", {"int8[3] 0 -128 127"}, {"int64[] 1"}},
      {13, "ArgMax", "", {"[4] inf nan 1 nan"}, {"int64[1] 1"}},
      {13, "ArgMin", "", {"[4] -inf nan 1 nan"}, {"int64[1] 1"}},
      {13, "ArgMax", "axis=1", {"[0,2]"}, {"int64[0,1]"}},
  });
  expect_refusal({13, "ArgMax", "", {"[0,2]"}, {"y"}}, "cannot pick 1 of the 0");
}

TEST(ImportOrdering, Hardmax) {
  check({
      {13, "Hardmax", "", {kTies}, {"[2,3] 0 1 0 1 0 0"}},
      {13, "Hardmax", "axis=0", {kTies}, {"[2,3] 0 1 1 1 0 0"}},
      {11, "Hardmax", "axis=0", {kTies}, {"[2,3] 0 1 0 0 0 0"}},
      {6, "Hardmax", "", {"float16[1,2,2] 1 2 4 3"}, {"float16[1,2,2] 0 0 1 0"}},
      {13, "Hardmax", "", {"[2,0]"}, {"[2,0]"}},
  });
  expect_refusal({11, "Hardmax", "axis=2", {kTies}, {"y"}}, "out of range");
}

TEST(ImportOrdering, CumSumAndCumProd) {
  check({
      {11, "CumSum", "", {kTies, "int32[] 0"}, {"[2,3] 2 7 7 6 8 8"}},
      {14, "CumSum", "exclusive=1 reverse=1", {kTies, "int64[1] -1"}, {"[2,3] 14 7 0 2 1 0"}},
      {26, "CumProd", "exclusive=1", {"int32[3] 2 3 4", "int32[] 0"}, {"int32[3] 1 2 6"}},
  });
  expect_failing_run({14, "CumSum", "", {kTies, "int32[] 2"}, {"y"}}, "out of range");
}

TEST(ImportOrdering, Unique) {
  check({
      {11, "Unique", "", {kTies}, {"[4] 1 2 4 7", "int64[4] 4 0 3 1", "int64[6] 1 3 3 2 0 0", "int64[4] 2 1 1 2"}},
      {11, "Unique", "sorted=0", {kTies}, {"[4] 2 7 4 1", "", "int64[6] 0 1 1 2 3 3"}},
      {11, "Unique", "axis=-1", {kTies}, {"[2,2] 2 7 4 1", "", "", "int64[2] 1 2"}},
      {11, "Unique", "", {"[3] nan 1 nan"}, {"[2] 1 nan"}},
      {11, "Unique", "", {"int8[] 3"}, {"int8[1] 3"}},
      {11, "Unique", "", {"[2,0]"}, {"[0]", "int64[0]", "int64[0]", "int64[0]"}},
  });
}

}  // namespace
}  // namespace mxflow::test
