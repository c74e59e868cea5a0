// Importing the comparisons, and the operators on bools and bits.
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

TEST(ImportLogic, Comparisons) {
  const Texts inputs{"[4] 1 2 3 nan", "[] 2"};
  check({
      {11, "Equal", "", inputs, {"bool[4] 0 1 0 0"}},
      {7, "Less", "", inputs, {"bool[4] 1 0 0 0"}},
      {6, "Greater", "broadcast=1", inputs, {"bool[4] 0 0 1 0"}},
      {12, "LessOrEqual", "", inputs, {"bool[4] 1 1 0 0"}},
      {16, "GreaterOrEqual", "", inputs, {"bool[4] 0 1 1 0"}},
      {7, "Equal", "", {"bool[2] 0 1", "bool[] 0"}, {"bool[2] 1 0"}},
      {9, "Where", "", {"bool[2,1] 1 0", "int64[2] 1 2", "int64[] 9"}, {"int64[2,2] 1 2 9 9"}},
  });
  expect_refusal({13, "Less", "", {"bool[] 1", "bool[] 1"}, {"y"}}, "numeric");
}

TEST(ImportLogic, SpecialValues) {
  const Texts x{"float16[4] -inf 65504 inf nan"};
  check({
      {13, "IsNaN", "", x, {"bool[4] 0 0 0 1"}},
      {20, "IsInf", "", x, {"bool[4] 1 0 1 0"}},
      {20, "IsInf", "detect_negative=0", x, {"bool[4] 0 0 1 0"}},
      {20, "IsInf", "detect_positive=0", x, {"bool[4] 1 0 0 0"}},
      {20, "IsInf", "detect_negative=0 detect_positive=0", x, {"bool[4] 0 0 0 0"}},
  });
  expect_refusal({13, "IsNaN", "", {"int8[] 1"}, {"y"}}, "floating-point");
}

TEST(ImportLogic, BoolsAndBits) {
  const Texts bools{"bool[2,1] 0 1", "bool[2] 0 1"};
  const Texts bytes{"uint8[2] 12 255", "uint8[] 6"};
  check({
      {7, "And", "", bools, {"bool[2,2] 0 0 0 1"}},
      {7, "Or", "", bools, {"bool[2,2] 0 1 1 1"}},
      {7, "Xor", "", bools, {"bool[2,2] 0 1 1 0"}},
      {6, "Not", "", {"bool[2] 0 1"}, {"bool[2] 1 0"}},
      {18, "BitwiseAnd", "", bytes, {"uint8[2] 4 6"}},
      {18, "BitwiseOr", "", bytes, {"uint8[2] 14 255"}},
      {18, "BitwiseXor", "", bytes, {"uint8[2] 10 249"}},
      {18, "BitwiseNot", "", {"uint16[2] 0 1"}, {"uint16[2] 65535 65534"}},
      {18, "BitwiseNot", "", {"int64[2] 0 -6"}, {"int64[2] -1 5"}},
      {11, "BitShift", "direction=LEFT", bytes, {"uint8[2] 0 192"}},
      {11, "BitShift", "direction=RIGHT", bytes, {"uint8[2] 0 3"}},
  });
  expect_refusal({18, "And", "", bytes, {"y"}}, "needs a bool input");
  expect_refusal({18, "BitwiseAnd", "", bools, {"y"}}, "needs an integer input");
  expect_refusal({11, "BitShift", "", bytes, {"y"}}, "'direction' is missing");
  expect_refusal({11, "BitShift", "direction=UP", bytes, {"y"}}, "must be one of LEFT, RIGHT");
}

}  // namespace
}  // namespace mxflow::test
