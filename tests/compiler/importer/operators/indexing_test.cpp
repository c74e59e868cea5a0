// The operators in compiler/importer/operators/indexing.cpp against values worked out from the specification.
#include "tests/compiler/importer/failing_run.h"
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

constexpr const char* kMatrix = "[2,3] 1 2 3 4 5 6";

TEST(ImportIndexing, Gathers) {
  check({
      {11, "GatherElements", "", {kMatrix, "int32[1,3] 1 0 -1"}, {"[1,3] 4 2 6"}},
      {13, "GatherElements", "axis=-1", {kMatrix, "int64[2,1] 2 0"}, {"[2,1] 3 4"}},
      {11, "GatherND", "", {kMatrix, "int64[2,2] 1 0 0 -1"}, {"[2] 4 3"}},
      {12, "GatherND", "batch_dims=1", {kMatrix, "int64[2,1] 1 2"}, {"[2] 2 6"}},
      {13, "GatherND", "", {kMatrix, "int64[0,1]"}, {"[0,3]"}},
  });
  expect_refusal({11, "GatherND", "batch_dims=1", {kMatrix, "int64[2,1] 1 2"}, {"y"}}, "no attribute 'batch_dims'");
  expect_failing_run({13, "GatherElements", "", {kMatrix, "int64[1,1] 2"}, {"y"}}, "index 2 is out of range");
}

TEST(ImportIndexing, Scatters) {
  const Texts twice{"[2] 3 4", "int64[2] 1 1", "[2] 2 5"};
  check({
      {9, "Scatter", "axis=1", {kMatrix, "int64[2,1] 0 2", "[2,1] 8 9"}, {"[2,3] 8 2 3 4 5 9"}},
      {11, "ScatterElements", "", twice, {"[2] 3 5"}},
      {16, "ScatterElements", "reduction=add", twice, {"[2] 3 11"}},
      {16, "ScatterElements", "reduction=mul", twice, {"[2] 3 40"}},
      {18, "ScatterElements", "reduction=max", twice, {"[2] 3 5"}},
      {18, "ScatterElements", "reduction=min", twice, {"[2] 3 2"}},
      {11, "ScatterND", "", {kMatrix, "int64[1,1] 1", "[1,3] 7 8 9"}, {"[2,3] 1 2 3 7 8 9"}},
      {18, "ScatterND", "reduction=max", {kMatrix, "int64[2,2] 0 0 1 1", "[2] 3 3"}, {"[2,3] 3 2 3 4 5 6"}},
  });
  expect_refusal({16, "ScatterElements", "reduction=mean", twice, {"y"}}, "must be one of none, add, mul, max, min");
  expect_failing_run({13, "ScatterND", "", {kMatrix, "int64[1,1] 1", "[1,1] 7"}, {"y"}}, "the updates must be");
}

TEST(ImportIndexing, TensorScatter) {
  const std::string update = "[2,2] 10 20 30 40";
  check(
      {
          {24, "TensorScatter", "axis=1", {kMatrix, update}, {"[2,3] 10 20 3 30 40 6"}},
          {24, "TensorScatter", "axis=-1", {kMatrix, update, "int64[2] 1 0"}, {"[2,3] 1 10 20 30 40 6"}},
          {24, "TensorScatter", "axis=1 mode=circular", {kMatrix, update, "int64[2] 2 4"}, {"[2,3] 20 2 10 4 30 40"}},
          {24, "TensorScatter", "", {"[1,2,2,1] 1 2 3 4", "[1,2,1,1] 8 9", "int64[1] 1"}, {"[1,2,2,1] 1 8 3 9"}},
      },
      Rank::kNeeded);
  expect_refusal({24, "TensorScatter", "", {kMatrix, update}, {"y"}}, "must not be the batch's");
  expect_failing_run({24, "TensorScatter", "axis=1", {kMatrix, update, "int64[2] 2 0"}, {"y"}}, "index 3 is out of");
  expect_failing_run({24, "TensorScatter", "axis=1", {kMatrix, update, "int64[2] -1 0"}, {"y"}}, "index is negative");
  expect_failing_run({24, "TensorScatter", "axis=1", {kMatrix, update, "int64[1] 0"}, {"y"}}, "one for each");
}

TEST(ImportIndexing, NonZeroAndCompress) {
  check({
      {9, "NonZero", "", {"[2,2] 0 nan -0.0 0.5"}, {"int64[2,2] 0 1 1 1"}},
      {13, "NonZero", "", {"bool[3] 0 0 0"}, {"int64[1,0]"}},
      {13, "NonZero", "", {"int8[2,0]"}, {"int64[2,0]"}},
      {13, "NonZero", "", {"[] 3"}, {"int64[0,1]"}},
      {13, "NonZero", "", {"[] 0"}, {"int64[0,0]"}},
      {9, "Compress", "", {kMatrix, "bool[5] 0 1 0 0 1"}, {"[2] 2 5"}},
      {11, "Compress", "axis=-1", {kMatrix, "bool[3] 1 0 1"}, {"[2,2] 1 3 4 6"}},
      {11, "Compress", "axis=0", {kMatrix, "bool[3] 0 0 0"}, {"[0,3]"}},
  });
  expect_refusal({11, "Compress", "", {kMatrix, "bool[] 1"}, {"y"}}, "the condition must have rank 1");
  expect_failing_run({11, "Compress", "axis=0", {kMatrix, "bool[3] 0 0 1"}, {"y"}}, "index 2 is out of range");
}

TEST(ImportIndexing, OneHot) {
  check({
      {11, "OneHot", "", {"int64[4] 1 -2 2 -3", "int64[] 2", "[2] 5 7"}, {"[4,2] 5 7 7 5 5 5 5 5"}},
      {9, "OneHot", "", {"int64[2] 1 -1", "int64[] 2", "bool[2] 0 1"}, {"bool[2,2] 0 1 0 0"}},
      {11, "OneHot", "axis=0", {"[2] 2.9 0", "[1] 3.5", "int8[2] 0 1"}, {"int8[3,2] 0 1 0 0 1 0"}},
      {11, "OneHot", "axis=-2", {"uint8[1,2] 1 0", "int32[] 2", "[2] 0 1"}, {"[1,2,2] 0 1 1 0"}},
      {11, "OneHot", "axis=0", {"int32[] 1", "int32[] 2", "[2] 0 1"}, {"[2] 0 1"}},
  });
  expect_refusal({11, "OneHot", "", {"int64[1] 0", "int64[2] 2 2", "[2] 0 1"}, {"y"}}, "the depth must be one element");
  expect_failing_run({11, "OneHot", "", {"int64[1] 0", "int64[] -1", "[2] 0 1"}, {"y"}}, "the depth is negative");
  expect_failing_run({11, "OneHot", "", {"int64[1] 0", "int64[] 2", "[3] 0 1 2"}, {"y"}}, "cannot reshape");
}

TEST(ImportIndexing, Diagonals) {
  check({
      {14, "Trilu", "", {"[2,2] 1 2 nan 4"}, {"[2,2] 1 2 0 4"}},
      {14, "Trilu", "upper=0", {kMatrix, "int64[] 1"}, {"[2,3] 1 2 0 4 5 6"}},
      {14, "Trilu", "", {"bool[2,1,2] 1 1 1 0", "int64[1] 1"}, {"bool[2,1,2] 0 1 0 0"}},
      {14, "Trilu", "", {kMatrix, "int64[] -9223372036854775807"}, {kMatrix}},
      {14, "Trilu", "", {"[0,2]"}, {"[0,2]"}},
      {9, "EyeLike", "k=1", {kMatrix}, {"[2,3] 0 1 0 0 0 1"}},
      {22, "EyeLike", "k=-1 dtype=9", {kMatrix}, {"bool[2,3] 0 0 0 1 0 0"}},
  });
  expect_refusal({14, "Trilu", "", {"[2] 1 2"}, {"y"}}, "needs a rank of 2 or more");
  expect_refusal({9, "EyeLike", "", {"[1,1,1] 1"}, {"y"}}, "must have rank 2");
}

TEST(ImportIndexing, ReverseSequence) {
  const std::string by_batch = "batch_axis=0 time_axis=1";
  check({
      {10, "ReverseSequence", "", {kMatrix, "int64[3] 2 1 0"}, {"[2,3] 4 2 3 1 5 6"}},
      {10, "ReverseSequence", by_batch, {kMatrix, "int64[2] 2 3"}, {"[2,3] 2 1 3 6 5 4"}},
      {10, "ReverseSequence", by_batch, {"int8[1,2,2] 1 2 3 4", "int64[1] 2"}, {"int8[1,2,2] 3 4 1 2"}},
  });
  expect_refusal({10, "ReverseSequence", "batch_axis=0", {kMatrix, "int64[2] 1 1"}, {"y"}}, "are both 0");
  expect_failing_run({10, "ReverseSequence", by_batch, {kMatrix, "int64[2] 1 4"}, {"y"}}, "beyond the time axis");
  expect_failing_run({10, "ReverseSequence", by_batch, {kMatrix, "int64[2] -1 1"}, {"y"}}, "a length is negative");
  expect_failing_run({10, "ReverseSequence", by_batch, {kMatrix, "int64[1] 1"}, {"y"}}, "one for each");
}

TEST(ImportIndexing, BitCast) {
  check({{26, "BitCast", "to=1", {"int32[2] 1065353216 0"}, {"[2] 1 0"}}});
  expect_refusal({26, "BitCast", "to=7", {"[1] 1"}, {"y"}}, "differ in width");
}

}  // namespace
}  // namespace mxflow::test
