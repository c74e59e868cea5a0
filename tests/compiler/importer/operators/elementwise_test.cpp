// Importing element-wise arithmetic and conversion.
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

TEST(ImportElementwise, Functions) {
  check({
      {6, "Log", "", {"[2] 1.5 4"}, {"[2] 0.4054651 1.386294"}},
      {7, "Sin", "", {"[2] -0.75 0.5"}, {"[2] -0.6816388 0.4794255"}},
      {7, "Cos", "", {"[2] -0.75 0.5"}, {"[2] 0.7316889 0.8775826"}},
      {7, "Tan", "", {"[2] -0.75 0.5"}, {"[2] -0.9315965 0.5463025"}},
      {7, "Asin", "", {"[2] -0.75 0.5"}, {"[2] -0.8480621 0.5235988"}},
      {7, "Acos", "", {"[2] -0.75 0.5"}, {"[2] 2.418858 1.047198"}},
      {7, "Atan", "", {"[2] -0.75 0.5"}, {"[2] -0.6435011 0.4636476"}},
      {9, "Sinh", "", {"[2] -0.75 0.5"}, {"[2] -0.8223167 0.5210953"}},
      {9, "Cosh", "", {"[2] -0.75 0.5"}, {"[2] 1.294683 1.127626"}},
      {6, "Tanh", "", {"[2] -0.75 0.5"}, {"[2] -0.635149 0.4621172"}},
      {9, "Asinh", "", {"[2] -0.75 0.5"}, {"[2] -0.6931472 0.4812118"}},
      {9, "Acosh", "", {"[2] 1.5 4"}, {"[2] 0.9624237 2.063437"}},
      {9, "Atanh", "", {"[2] -0.75 0.5"}, {"[2] -0.9729551 0.5493061"}},
      {9, "Erf", "", {"[2] -0.75 0.5"}, {"[2] -0.7111556 0.5204999"}},
      {6, "Sqrt", "", {"[2] 9 .25"}, {"[2] 3 .5"}},
      {6, "Floor", "", {"[2] -1.5 1.5"}, {"[2] -2 1"}},
      {6, "Ceil", "", {"[2] -1.5 1.5"}, {"[2] -1 2"}},
      {11, "Round", "", {"[2] 1.5 2.5"}, {"[2] 2 2"}},
      {6, "Reciprocal", "", {"float16[2] -4 0"}, {"float16[2] -.25 inf"}},
      {6, "Abs", "", {"[2] -2 3"}, {"[2] 2 3"}},
      {6, "Neg", "", {"[2] -2 3"}, {"[2] 2 -3"}},
      {9, "Sign", "", {"[3] -.5 0 3"}, {"[3] -1 0 1"}},
      {15, "CastLike", "", {"[2] 1.5 -2", "int8[0]"}, {"int8[2] 1 -2"}},
  });
}

TEST(ImportElementwise, FunctionsOfIntegers) {
  check({
      {13, "Abs", "", {"int8[3] -2 3 -128"}, {"int8[3] 2 3 -128"}},
      {13, "Abs", "", {"uint8[2] 1 200"}, {"uint8[2] 1 200"}},
      {13, "Neg", "", {"int64[2] -2 3"}, {"int64[2] 2 -3"}},
      {13, "Sign", "", {"int16[3] -7 0 7"}, {"int16[3] -1 0 1"}},
      {13, "Sign", "", {"uint32[2] 0 7"}, {"uint32[2] 0 1"}},
      {9, "Erf", "", {"int32[3] -9 1 9"}, {"int32[3] -1 0 1"}},
  });
  expect_refusal({13, "Erf", "", {"int32[1] 1"}, {"y"}}, "floating-point");
  expect_refusal({13, "Reciprocal", "", {"int32[1] 1"}, {"y"}}, "floating-point");
  expect_refusal({13, "Abs", "", {"bool[1] 1"}, {"y"}}, "numeric");
}

TEST(ImportElementwise, PowAndMod) {
  check({
      {7, "Pow", "", {"[2] 4 9", "[] .5"}, {"[2] 2 3"}},
      {12, "Pow", "", {"int32[2] 4 10", "[] .5"}, {"int32[2] 2 3"}},
      // The exponents do not fit the bases' types.
      {15, "Pow", "", {"float16[] -1", "int32[2] 2049 2050"}, {"float16[2] -1 1"}},
      {15, "Pow", "", {"int32[2] 0 -1", "int64[] 4294967296"}, {"int32[2] 0 1"}},
      {15, "Pow", "", {"int64[2] -2 3", "uint8[] 3"}, {"int64[2] -8 27"}},
      {10, "Mod", "", {"int32[2] -7 7", "int32[2] 3 -3"}, {"int32[2] 2 -2"}},
      {13, "Mod", "fmod=1", {"int32[2] -7 7", "int32[2] 3 -3"}, {"int32[2] -1 1"}},
      {13, "Mod", "fmod=1", {"[2] -5.5 5.5", "[] 2"}, {"[2] -1.5 1.5"}},
  });
  expect_refusal({13, "Mod", "", {"[1] 1", "[1] 1"}, {"y"}}, "need fmod=1");
}

TEST(ImportElementwise, ManyInputs) {
  const std::string large = "float16[] 60000";
  check({
      {6, "Sum", "", {"[2] 1 2"}, {"[2] 1 2"}},
      {6, "Sum", "", {"[2] 1 2", "[2] 3 4", "[2] 5 6"}, {"[2] 9 12"}},
      {8, "Mean", "", {"[2,1] 0 3", "[2] 3 6", "[] 0"}, {"[2,2] 1 2 2 3"}},
      {12, "Min", "", {"int8[2] 1 5", "int8[] 3", "int8[2] 2 4"}, {"int8[2] 1 3"}},
      {13, "Max", "", {"[3] 1 5 nan", "[] 3"}, {"[3] 3 5 nan"}},
      {13, "Mean", "", {large, large}, {large}},
      {13, "Sum", "", {large, large, "float16[] -60000"}, {large}},
  });
  expect_refusal({7, "Sum", "", {"[2] 1 2", "[1] 1"}, {"y"}}, "an input that may not broadcast");
  expect_refusal({13, "Mean", "", {"[1] 1", large}, {"y"}}, "one element type");
}

TEST(ImportElementwise, BroadcastingInOpset6) {
  const std::string x = "[2,2] 1 2 3 4";
  check({
      {6, "Sub", "", {x, "[2,2] 1 1 2 2"}, {"[2,2] 0 1 1 2"}},
      {6, "Add", "broadcast=1", {x, "[2] 10 20"}, {"[2,2] 11 22 13 24"}},
      {6, "Pow", "broadcast=1", {x, "[] 2"}, {"[2,2] 1 4 9 16"}},
  });
  check(
      {
          {6, "Mul", "broadcast=1 axis=0", {x, "[2] 10 20"}, {"[2,2] 10 20 60 80"}},
          {6, "Div", "broadcast=1 axis=1", {x, "[2] 1 2"}, {"[2,2] 1 1 3 2"}},
      },
      Rank::kNeeded);
  expect_refusal({6, "Add", "", {x, "[2] 1 2"}, {"y"}}, "an input that may not broadcast");
  expect_refusal({6, "Add", "broadcast=1", {"[2] 1 2", x}, {"y"}}, "does not broadcast to");
  expect_refusal({6, "Add", "broadcast=1 axis=1", {x, x}, {"y"}}, "does not fit into");
  expect_refusal({7, "Add", "broadcast=1", {x, x}, {"y"}}, "no attribute 'broadcast'");
}

TEST(ImportElementwise, ForbiddenBroadcastingFailsAtRunTime) {
  const auto fails = [](const Case& test, Form form, const std::string& message) {
    return fails_as(ErrorKind::kInvalid, message, [&] { build(test, form).run_optimised(test.inputs); });
  };
  const Texts widening{"[1] 1", "[2] 1 2"};
  for (const Form form : {Form::kOpenSizes, Form::kFirstOfOpenRank}) {
    EXPECT_TRUE(fails({6, "Add", "", {"[2] 1 2", "[1] 1"}, {"y"}}, form, "Add node"));
    EXPECT_TRUE(fails({6, "Add", "", {"[1] 1", "[0]"}, {"y"}}, form, "Add node"));
    EXPECT_TRUE(fails({6, "Add", "broadcast=1", widening, {"y"}}, form, "does not broadcast to"));
  }
  EXPECT_TRUE(
      fails({6, "Add", "broadcast=1", {"[1] 1", "[1,1] 1"}, {"y"}}, Form::kFirstOfOpenRank, "does not broadcast to"));
}

}  // namespace
}  // namespace mxflow::test
