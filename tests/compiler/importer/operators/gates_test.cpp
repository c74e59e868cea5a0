// Importing the fused gates of language models. The values are ONNX Runtime's.
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

TEST(ImportGates, Values) {
  check({
      {17, "com.microsoft.GatedAdd", "", {"[2,2] 1 2 3 4", "[2,2] 1 2 3 4", "[2,1] 0.5 -1"}, {"[2,2] 1.5 3 0 0"}},
      {17, "com.microsoft.ScaledSiLU", "alpha=2.0", {"[2] 1 -2"}, {"[2] 1.76159 -0.0719448"}},
      {17, "com.microsoft.ScaledSiLU", "alpha=2.0", {"[2] 1 -2", "[] 0.5"}, {"[2] 0.31123 -0.268941"}},
      {17,
       "com.microsoft.GatedRMSNorm",
       "activation=silu",
       {"[1,4] 1 2 3 4", "[2] 1 2", "[1,4] 1 -1 2 0.5"},
       {"[1,4] 0.462361 -0.680373 1.49476 0.704232"}},
      {17,
       "com.microsoft.GatedRMSNorm",
       "activation=sigmoid",
       {"[1,4] 1 2 3 4", "[2] 1 2", "[1,4] 1 -1 2 0.5"},
       {"[1,4] 0.462361 0.680373 0.747381 1.40846"}},
      {17,
       "com.microsoft.LinearAttentionGate",
       "",
       {"[1,2,2] 0.5 0 0.5 2", "[2] 1 0", "[2] -1 -2", "[1,2,2] -1 1.5 1 -2"},
       {"[1,2,2] -1.70141 -1.38629 -1.70141 -4.25386", "[1,2,2] 0.268941 0.817574 0.731059 0.119203"}},
  });
}

}  // namespace
}  // namespace mxflow::test
