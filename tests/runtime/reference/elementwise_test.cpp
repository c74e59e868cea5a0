// The element-wise reference kernels against values from their definitions.
#include <gtest/gtest.h>

#include "tests/runtime/reference/kernel_check.h"

namespace mxflow::test {
namespace {

TEST(ReferenceElementwise, SmoothFunctions) {
  expect_results_for(
      Kind::kFloat,
      {
          {"unary function=log", "T[2]{1.5,4}", "T[2]{0.4054651081082,1.38629436112}", 1e-12},
          {"unary function=sin", "T[2]{-0.75,0.5}", "T[2]{-0.6816387600233,0.4794255386042}", 1e-12},
          {"unary function=cos", "T[2]{-0.75,0.5}", "T[2]{0.7316888688738,0.8775825618904}", 1e-12},
          {"unary function=tan", "T[2]{-0.75,0.5}", "T[2]{-0.9315964599441,0.5463024898438}", 1e-12},
          {"unary function=asin", "T[2]{-0.75,0.5}", "T[2]{-0.8480620789815,0.5235987755983}", 1e-12},
          {"unary function=acos", "T[2]{-0.75,0.5}", "T[2]{2.418858405776,1.047197551197}", 1e-12},
          {"unary function=atan", "T[2]{-0.75,0.5}", "T[2]{-0.6435011087933,0.4636476090008}", 1e-12},
          {"unary function=sinh", "T[2]{-0.75,0.5}", "T[2]{-0.8223167319358,0.5210953054937}", 1e-12},
          {"unary function=cosh", "T[2]{-0.75,0.5}", "T[2]{1.294683284677,1.127625965206}", 1e-12},
          {"unary function=tanh", "T[2]{-0.75,0.5}", "T[2]{-0.6351489523873,0.46211715726}", 1e-12},
          {"unary function=asinh", "T[2]{-0.75,0.5}", "T[2]{-0.6931471805599,0.4812118250596}", 1e-12},
          {"unary function=acosh", "T[2]{1.5,4}", "T[2]{0.9624236501192,2.063437068896}", 1e-12},
          {"unary function=atanh", "T[2]{-0.75,0.5}", "T[2]{-0.9729550745277,0.5493061443341}", 1e-12},
          {"unary function=erf", "T[2]{-0.75,0.5}", "T[2]{-0.7111556336535,0.520499877813}", 1e-12},
          {"unary function=gelu", "T[2]{-0.75,0.5}", "T[2]{-0.1699705142827,0.345731230637}", 1e-12},
          {"unary function=gelu_tanh", "T[2]{-0.75,0.5}", "T[2]{-0.1700394448344,0.3457140098251}", 1e-12},
          {"unary function=softplus", "T[2]{-0.75,0.5}", "T[2]{0.3868710061149,0.9740769841801}", 1e-12},

          {"unary function=elu alpha=2.0", "T[3]{-1,3,-inf}", "T[3]{-1.264241117657,3,-2}", 1e-12},
      });
}

TEST(ReferenceElementwise, PiecewiseFunctions) {
  expect_results_for(Kind::kFloat,
                     {
                         {"unary function=abs", "T[4]{-2,3,-inf,nan}", "T[4]{2,3,inf,nan}"},
                         {"unary function=negate", "T[3]{-2,3,inf}", "T[3]{2,-3,-inf}"},
                         {"unary function=sign", "T[5]{-0.25,0,3,inf,nan}", "T[5]{-1,0,1,1,nan}"},
                         {"unary function=floor", "T[3]{-1.5,1.5,inf}", "T[3]{-2,1,inf}"},
                         {"unary function=ceil", "T[3]{-1.5,1.5,nan}", "T[3]{-1,2,nan}"},
                         {"unary function=round", "T[5]{0.5,1.5,2.5,-2.5,2.75}", "T[5]{0,2,2,-2,3}"},
                         {"unary function=leaky_relu alpha=2.0", "T[3]{-3,3,nan}", "T[3]{-6,3,nan}"},
                         {"unary function=hard_sigmoid alpha=0.25 beta=0.5", "T[4]{-3,1,3,nan}", "T[4]{0,0.75,1,nan}"},
                         {"unary function=hard_swish", "T[4]{-4,1.5,4,nan}", "T[4]{0,1.125,4,nan}"},
                     });
}

TEST(ReferenceElementwise, FunctionsAtTheEndsOfTheirDomains) {
  expect_results_for(Kind::kFloat, {
                                       {"unary function=log", "T[3]{0,-1,inf}", "T[3]{-inf,nan,inf}"},
                                       {"unary function=atanh", "T[3]{1,-1,2}", "T[3]{inf,-inf,nan}"},
                                       {"unary function=tanh", "T[2]{1000,-inf}", "T[2]{1,-1}"},
                                       {"unary function=softplus", "T[4]{1000,-1000,inf,nan}", "T[4]{1000,0,inf,nan}"},
                                       {"unary function=gelu", "T[3]{1000,-1000,nan}", "T[3]{1000,0,nan}"},
                                       {"unary function=gelu_tanh", "T[3]{1000,-1000,nan}", "T[3]{1000,0,nan}"},
                                   });
}

TEST(ReferenceElementwise, PowersAndRemainders) {
  expect_results_for(Kind::kNumber, {
                                        {"binary function=power", "T[2,1]{0,3} T[3]{0,1,4}", "T[2,3]{1,0,0,1,3,81}"},
                                        {"binary function=remainder", "T[3]{7,6,2} T[]{3}", "T[3]{1,0,2}"},
                                        {"binary function=modulo", "T[3]{7,6,2} T[]{3}", "T[3]{1,0,2}"},
                                    });
  expect_results({
      {"binary function=power", "[4]{4,-2,-2,0} [4]{-0.5,3,0.5,-1}", "[4]{0.5,-8,nan,inf}"},
      {"binary function=power", "int8[5]{2,-1,-1,-2,3} int8[5]{-1,-3,-2,3,5}", "int8[5]{0,-1,1,-8,-13}"},
      {"binary function=power", "{3} {39}", "{4052555153018976267}"},
      {"binary function=remainder", "{7,-7,7,-7} {3,3,-3,-3}", "{1,-1,1,-1}"},
      {"binary function=modulo", "{7,-7,7,-7,6} {3,3,-3,-3,-3}", "{1,2,-2,-1,0}"},
      {"binary function=modulo", "{-9223372036854775808} {-1}", "{0}"},
      {"binary function=remainder", "[3]{-5.5,1,1} [3]{2,0,inf}", "[3]{-1.5,nan,1}"},
      {"binary function=modulo", "[3]{-5.5,5.5,1} [3]{2,-2,0}", "[3]{0.5,-0.5,nan}"},
  });
  expect_invalid("binary function=power", "{0} {-1}", "divided by zero");
  expect_invalid("binary function=remainder", "{1} {0}", "divided by zero");
  expect_invalid("binary function=modulo", "uint8[]{1} uint8[]{0}", "divided by zero");
}

TEST(ReferenceElementwise, Bits) {
  expect_results({
      {"binary function=and", "int8[2]{12,-1} int8[]{-6}", "int8[2]{8,-6}"},
      {"binary function=or", "uint16[2]{12,256} uint16[]{10}", "uint16[2]{14,266}"},
      {"binary function=xor", "{12,-1} {10}", "{6,-11}"},
      {"binary function=xor", "bool[2,1]{0,1} bool[2]{0,1}", "bool[2,2]{0,1,1,0}"},
      {"binary function=shift_left", "uint8[]{129} uint8[4]{0,1,8,64}", "uint8[4]{129,2,0,0}"},
      {"binary function=shift_right", "uint64[]{12} uint64[3]{2,63,64}", "uint64[3]{3,0,0}"},
  });
}

TEST(ReferenceElementwise, Compare) {
  expect_results_for(Kind::kAny, {
                                     {"compare function=equal", "T[2,1]{0,1} T[2]{0,1}", "bool[2,2]{1,0,0,1}"},
                                     {"compare function=less", "T[2,1]{0,1} T[2]{0,1}", "bool[2,2]{0,1,0,0}"},
                                     {"compare function=less_or_equal", "T[2,1]{0,1} T[2]{0,1}", "bool[2,2]{1,1,0,1}"},
                                 });
  expect_results({
      {"compare function=less_or_equal", "[3]{nan,1,inf} [3]{1,nan,inf}", "bool[3]{0,0,1}"},
      {"compare", "[2]{nan,-0.0} [2]{nan,0}", "bool[2]{0,1}"},
      {"compare", "{9007199254740993} {9007199254740992}", "bool[1]{0}"},
      {"compare function=less", "int8[2]{-1,2} int8[]{1}", "bool[2]{1,0}"},
  });
}

TEST(ReferenceElementwise, Select) {
  expect_results({{"select", "bool[2,1]{1,0} [3] []{9}", "[2,3]{1,2,3,9,9,9}"}});
  expect_results_for(Kind::kAny, {{"select", "bool[3]{1,0,0} T[]{1} T[3]{0,0,1}", "T[3]{1,0,1}"}});
}

}  // namespace
}  // namespace mxflow::test
