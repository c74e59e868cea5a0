// The operators in compiler/importer/operators/einsum.cpp against values worked out from the specification.
#include "tests/compiler/importer/failing_run.h"
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

constexpr const char* kWide = "[2,3] 1 2 3 4 5 6";
constexpr const char* kSquare = "[2,2] 1 2 3 4";

Case einsum(const std::string& equation, Texts inputs, const std::string& output = "y") {
  return {12, "Einsum", "equation=" + equation, std::move(inputs), {output}};
}

TEST(ImportEinsum, OneOperand) {
  check({
      einsum("ij->ji", {kWide}, "[3,2] 1 4 2 5 3 6"),
      einsum("aB", {kWide}, "[3,2] 1 4 2 5 3 6"),
      einsum("ij->j", {kWide}, "[3] 5 7 9"),
      einsum("ii", {kSquare}, "[] 5"),
      einsum("iji->ji", {"[2,2,2] 1 2 3 4 5 6 7 8"}, "[2,2] 1 6 3 8"),
      einsum("iii->i", {"int32[2,2,2] 1 2 3 4 5 6 7 8"}, "int32[2] 1 8"),
  });
}

TEST(ImportEinsum, Products) {
  check({
      einsum("ij,jk", {kSquare, kWide}, "[2,3] 9 12 15 19 26 33"),
      einsum("ij,ij->", {kWide, kWide}, "[] 91"),
      einsum("ij,ij->i", {kWide, kWide}, "[2] 14 77"),
      einsum("i,j->ji", {"[2] 1 2", "[3] 1 10 100"}, "[3,2] 1 2 10 20 100 200"),
      einsum("ij,k->k", {kSquare, "[2] 1 2"}, "[2] 10 20"),
      einsum("abk,kcd->dabc", {"[1,2,2] 1 2 3 4", "[2,1,2] 1 0 1 1"}, "[2,1,2,1] 3 7 2 4"),
      einsum("i,j,ij", {"[2] 1 10", "[3] 1 0 -1", kWide}, "[] -22"),
      einsum("i,", {"int64[2] 3 4", "int64[] 2"}, "int64[2] 6 8"),
      einsum("ij,jk", {"[1,0]", "[0,2]"}, "[1,2] 0 0"),
      einsum("ij,j", {"[2,1] 1 2", "[3] 1 2 3"}, "[2] 6 12"),
      einsum("ij,j", {kWide, "[1] 2"}, "[2] 12 30"),
      einsum("i,i,i", {"float16[1] 1024", "float16[1] 1024", "float16[1] 0.03125"}, "float16[] 32768"),
  });
}

TEST(ImportEinsum, Ellipses) {
  check(
      {
          einsum("b...ii->b...i", {"[1,1,2,2] 1 2 3 4"}, "[1,1,2] 1 4"),
          einsum("i...,i...", {"[2,2,1] 1 3 2 4", "[2,2] 1 1 0 1"}, "[2,2] 1 3 3 7"),
          einsum("i...->i", {kWide}, "[2] 6 15"),
          einsum("i...", {kWide}, "[3,2] 1 4 2 5 3 6"),
          einsum("i...j->j...i", {kSquare}, "[2,2] 1 3 2 4"),
      },
      Rank::kNeeded);
}

TEST(ImportEinsum, IgnoresSpacesAndTakesEmptyTerms) {
  OnnxModel model(12);
  model.input("a", "[]").input("b", "[?,?]");
  model.node("y = Einsum(a, b)", "attribute { name: 'equation' type: STRING s: ' , ...i -> ' }").output("y");
  EXPECT_TRUE(near(model.run({"[] 2", kSquare}), tensors({"[] 20"}), 0));
}

TEST(ImportEinsum, RefusesWhatDoesNotFit) {
  expect_refusal(einsum("ij,jk", {kWide}), "2 terms for 1 inputs");
  expect_refusal(einsum("i", {kWide}), "the input for 'i' must have rank 1");
  expect_refusal(einsum("ij...k", {kWide}), "must have rank 3");
  expect_refusal(einsum("i..j", {kWide}), "must be letters");
  expect_refusal(einsum("ij->ii", {kWide}), "'i' is repeated");
  expect_refusal(einsum("ij->k", {kWide}), "'k' is in no input");
  expect_refusal(einsum("ii", {kWide}), "must have one size");
  expect_refusal(einsum("i,i", {"[1] 1", "float16[1] 1"}), "one element type");
  expect_failing_run(einsum("ii", {kWide}), "differ on batch axis 0");
  expect_failing_run(einsum("ij,ji", {kWide, kWide}), "do not broadcast");
}

}  // namespace
}  // namespace mxflow::test
