// RNN, GRU and LSTM. The values that are not worked out here come from ONNX Runtime.
#include "tests/compiler/importer/late_refusal.h"

namespace mxflow::test {
namespace {

// Three steps of two sequences with one feature, and a hidden size of 2.
constexpr const char* kX = "[3,2,1] -0.1 0 0.5 0.9 -0.9 -0.7";
constexpr const char* kBatchFirstX = "[2,3,1] 0.6 0.9 -0.5 -0.4 0.7 -0.1";
constexpr const char* kState = "[1,2,2] -0.4 0.6 -0.5 -0.2";
constexpr const char* kTwoStates = "[2,2,2] 0.3 0.1 -0.8 -0.9 0.7 0.5 0.6 0.1";
constexpr const char* kTwoMemories = "[2,2,2] 0.6 -0.3 -0.1 0.5 -0.7 -0.4 -0.7 -0.1";
constexpr const char* kRnnW = "[1,2,1] 0.9 -0.7";
constexpr const char* kRnnR = "[1,2,2] -0.2 -0.2 0.8 -0.6";
constexpr const char* kRnnB = "[1,4] 0 -0.5 -0.9 0.5";
constexpr const char* kGruW = "[1,6,1] -0.8 -0.4 0 0 -0.7 0.9";
constexpr const char* kGruR = "[1,6,2] 0.5 0.9 -0.8 0.4 -0.4 0.1 0.8 -0.4 0.4 -0.6 -0.3 0.9";
constexpr const char* kGruB = "[1,12] -0.1 0 -0.4 -0.7 -0.1 0.2 -0.1 0.5 -0.3 0.2 0.5 0.8";
constexpr const char* kLstmW = "[1,8,1] -0.1 -0.9 0.4 0.1 0.7 -0.1 -0.3 -0.8";
constexpr const char* kLstmR = "[1,8,2] -0.1 0.3 0.5 0.7 -0.5 0.2 0.6 -0.5 -0.3 0.6 0.2 0 0.3 0 0.9 0.5";
constexpr const char* kLstmB = "[1,16] -0.8 -0.7 0.1 0.6 -0.8 0.3 0.5 0.5 0.7 -0.6 0.1 0.6 -0.3 -0.6 0 -0.8";
constexpr const char* kPeepholes = "[1,6] -0.5 0.7 0.3 0.7 0.6 0.7";
constexpr const char* kTwoRnnW = "[2,2,1] -0.4 -0.1 0.2 -0.4";
constexpr const char* kTwoRnnR = "[2,2,2] 0.8 -0.9 0.6 0.3 -0.5 0.4 -0.2 0.6";
constexpr const char* kTwoRnnB = "[2,4] 0.9 -0.4 -0.1 -0.5 0.4 0.3 0.7 0.6";
constexpr const char* kTwoGruW = "[2,6,1] 0.9 0.9 0.8 -0.7 -0.9 0 -0.3 0.7 0.6 -0.1 0.1 0.2";
constexpr const char* kTwoGruR =
    "[2,6,2] 0.7 -0.9 0 0.3 -0.1 0.8 0.9 0.6 -0.1 0.7 -0.8 0.3 -0.4 -0.5 0.3 0.5 0.7 -0.5 0.7 0.6 -0.4 -0.8 0.5 0.6";
constexpr const char* kTwoGruB =
    "[2,12] -0.1 -0.6 -0.7 -0.2 0.5 -0.3 -0.9 0.4 0.5 -0.6 0.1 -0.2 0 -0.9 0.3 -0.5 0.1 -0.1 0.2 -0.7 -0.3 0.3 0.5 "
    "-0.2";
constexpr const char* kTwoLstmW = "[2,8,1] -0.9 0.4 0 0.3 -0.6 -0.1 0.7 0.7 -0.3 0.3 -0.8 0.6 -0.4 -0.3 0.9 0.1";
constexpr const char* kTwoLstmR =
    "[2,8,2] 0.7 -0.6 0.5 0.9 -0.8 -0.5 -0.7 -0.5 -0.4 -0.8 0.8 -0.5 0.8 0.5 -0.6 0.4 0.5 -0.7 -0.7 -0.2 -0.8 -0.2 0 "
    "0.3 0.1 -0.1 -0.5 0.2 -0.1 0.6 0.4 0.4";
constexpr const char* kTwoLstmB =
    "[2,16] 0.1 -0.3 -0.4 -0.1 0.1 -0.3 -0.7 -0.7 -0.9 -0.6 -0.2 -0.4 -0.6 -0.4 0.4 -0.4 0.8 0.1 -0.7 0.9 0.7 0.5 -0.7 "
    "0.6 0.4 0.5 0.4 0.2 -0.3 0.8 0.9 0.4";
constexpr const char* kTwoPeepholes = "[2,6] -0.3 0 0.1 -0.8 -0.8 0 0.1 -0.5 -0.4 -0.7 0.8 0";

TEST(ImportRecurrent, Rnn) {
  check({
      {6,
       "RNN",
       "output_sequence=0 hidden_size=2",
       {kX, kRnnW, kRnnR},
       {"", "[1,2,2] -0.66871 0.84258 -0.573221 0.87651"}},
      {7,
       "RNN",
       "direction=reverse clip=0.5",
       {kX, kRnnW, kRnnR, kRnnB, "", kState},
       {"[3,1,2,2] -0.462117 0.0797153 -0.462117 0.241259 -0.334232 -0.462117 -0.0389502 -0.462117 -0.462117 "
        "-0.0499585 -0.462117 0.206967",
        "[1,2,2] -0.462117 0.0797153 -0.462117 0.241259"}},
  });
}

TEST(ImportRecurrent, Gru) {
  check({
      {7, "GRU", "", {kX, kGruW, kGruR, kGruB, "", kState}, {"", "[1,2,2] 0.107532 0.662546 0.111069 0.489829"}},
      {14,
       "GRU",
       "linear_before_reset=1",
       {kX, kGruW, kGruR, kGruB, "", kState},
       {"", "[1,2,2] -0.0987287 0.462513 -0.102533 0.270212"}},
      {22,
       "GRU",
       "linear_before_reset=1 clip=0.25",
       {kX, kGruW, kGruR},
       {"", "[1,2,2] 0.0380833 -0.0408746 0.0298265 -0.0298265"}},
  });
}

TEST(ImportRecurrent, Lstm) {
  check({
      {7,
       "LSTM",
       "",
       {kX, kLstmW, kLstmR, kLstmB},
       {"[3,1,2,2] 0.122946 -0.038102 0.118795 -0.0478854 0.13691 -0.0819035 0.1206 -0.0850554 0.151747 0.100362 "
        "0.149549 0.0455693",
        "[1,2,2] 0.151747 0.100362 0.149549 0.0455693", "[1,2,2] 0.360428 0.130339 0.336752 0.0587596"}},
      {14,
       "LSTM",
       "",
       {kX, kLstmW, kLstmR, kLstmB, "", "", kState, kPeepholes},
       {"", "[1,2,2] 0.158303 0.165443 0.15001 0.0308135", "[1,2,2] 0.350537 0.212205 0.318941 0.0395021"}},
      {22,
       "LSTM",
       "input_forget=1 clip=0.5",
       {kX, kLstmW, kLstmR, kLstmB, "", kState, kState},
       {"", "[1,2,2] 0.136493 0.109137 0.108704 -0.0990626", "[1,2,2] 0.315295 0.177162 0.237267 -0.160511"}},
  });
}

// Each direction has its own weights and states, and the reverse one starts at each sequence's own end.
TEST(ImportRecurrent, BothDirectionsWithStatesAndLengths) {
  check({
      {14,
       "RNN",
       "direction=bidirectional",
       {kX, kTwoRnnW, kTwoRnnR, kTwoRnnB, "int32[2] 2 3", kTwoStates},
       {"[3,2,2,2] 0.757362 -0.591519 0.748704 -0.928858 0.747648 0.834079 0.742605 0.820537 0.940024 -0.586975 "
        "0.954039 -0.674762 0.781806 0.696258 0.86194 0.718079 0 0 0.985232 -0.430088 0 0 0.604368 0.807569",
        "[2,2,2] 0.940024 -0.586975 0.985232 -0.430088 0.747648 0.834079 0.742605 0.820537"}},
      {14,
       "RNN",
       "direction=bidirectional layout=1 hidden_size=2",
       {kBatchFirstX, kTwoRnnW, kTwoRnnR, kTwoRnnB, "int32[2] 0 2", kTwoStates},
       {"[2,3,2,2] 0 0 0 0 0 0 0 0 0 0 0 0 0.789461 -0.282135 0.689319 0.837927 0.886533 -0.523365 0.753066 0.507977 0 "
        "0 0 0",
        "[2,2,2] 0 0 0 0 0.886533 -0.523365 0.689319 0.837927"}},
      {14,
       "GRU",
       "direction=bidirectional",
       {kX, kTwoGruW, kTwoGruR, kTwoGruB, "int32[2] 2 3", kTwoStates},
       {"[3,2,2,2] 0.52291 -0.257372 0.0847617 -0.546326 0.37736 -0.0321752 0.493181 -0.142919 0.301823 -0.42347 "
        "-0.060003 -0.531614 0.401547 0.298889 0.522907 -0.0608991 0 0 0.602114 -0.504687 0 0 0.482749 -0.205399",
        "[2,2,2] 0.301823 -0.42347 0.602114 -0.504687 0.37736 -0.0321752 0.493181 -0.142919"}},
      {14,
       "GRU",
       "linear_before_reset=1 direction=bidirectional layout=1 hidden_size=2",
       {kBatchFirstX, kTwoGruW, kTwoGruR, kTwoGruB, "int32[2] 0 2", kTwoStates},
       {"[2,3,2,2] 0 0 0 0 0 0 0 0 0 0 0 0 0.75896 -0.150847 0.303366 -0.0948989 0.361968 -0.302405 0.419417 0.119557 "
        "0 0 0 0",
        "[2,2,2] 0 0 0 0 0.361968 -0.302405 0.303366 -0.0948989"}},
      {14,
       "LSTM",
       "direction=bidirectional",
       {kX, kTwoLstmW, kTwoLstmR, kTwoLstmB, "int32[2] 2 3", kTwoStates, kTwoMemories, kTwoPeepholes},
       {"[3,2,2,2] 0.0355945 -0.14615 -0.200825 0.0392371 0.11955 0.38216 0.156981 0.492957 0.0143135 -0.164475 "
        "-0.0315711 -0.0471215 0.0416378 0.196861 0.0745424 0.508133 0 0 -0.12352 -0.090507 0 0 -0.314034 0.202154",
        "[2,2,2] 0.0143135 -0.164475 -0.12352 -0.090507 0.11955 0.38216 0.156981 0.492957",
        "[2,2,2] 0.0391793 -0.346289 -0.36059 -0.240152 0.310549 0.671366 0.498458 1.07887"}},
      {14,
       "LSTM",
       "direction=bidirectional layout=1 hidden_size=2",
       {kBatchFirstX, kTwoLstmW, kTwoLstmR, kTwoLstmB, "int32[2] 0 2", kTwoStates, kTwoMemories, kTwoPeepholes},
       {"[2,3,2,2] 0 0 0 0 0 0 0 0 0 0 0 0 -0.0332478 -0.147539 0.0838013 0.398613 -0.0152741 -0.183958 0.0435766 "
        "0.331654 0 0 0 0",
        "[2,2,2] 0 0 0 0 -0.0152741 -0.183958 0.0838013 0.398613",
        "[2,2,2] 0 0 0 0 -0.0405721 -0.365948 0.183656 0.805166"}},
  });
}

TEST(ImportRecurrent, EmptyInputs) {
  check({
      {14,
       "LSTM",
       "",
       {"[0,2,1]", kLstmW, kLstmR, kLstmB, "", kState},
       {"[0,1,2,2]", "[1,2,2] 0 0 0 0", "[1,2,2] 0 0 0 0"}},
      {14,
       "GRU",
       "direction=bidirectional",
       {"[3,0,1]", kTwoGruW, kTwoGruR, kTwoGruB, "int32[0]"},
       {"[3,2,0,2]", "[2,0,2]"}},
      {14, "RNN", "", {"[1,1,0]", "[1,1,0]", "[1,1,1] 0", "[1,2] 0.25 0.25"}, {"[1,1,1,1] 0.462117"}},
  });
}

// The projection is 90000, which float16 cannot hold, and the state's share takes all of it away.
TEST(ImportRecurrent, HalfFloatsDoNotOverflow) {
  check({{22,
          "RNN",
          "",
          {"float16[1,1,1] 300", "float16[1,1,1] 300", "float16[1,1,1] -300", "", "", "float16[1,1,1] 300"},
          {"float16[1,1,1,1] 0"}}});
}

// A layer of hidden size 1 whose gates all see x itself. It runs one step of two sequences, with x = -2 and x = 3.
Tensors last_states(const std::string& op, int gates, int directions, const std::string& names,
                    const std::string& more) {
  std::string ones = fmt::format("[{},{},1]", directions, gates);
  for (int index = 0; index < gates * directions; ++index) ones += " 1";
  return OnnxModel(14)
      .input("x", "[1,2,1]")
      .constant("w", ones)
      .node(fmt::format(",h = {}(x, w, w) direction={} {}", op, directions == 1 ? "forward" : "bidirectional", more),
            "attribute { name: 'activations' type: STRINGS strings: [" + names + "] }")
      .output("h")
      .run_optimised({"[1,2,1] -2 3"});
}

TEST(ImportRecurrent, ActivationsAndTheirDefaults) {
  for (const auto& [names, expected] : std::initializer_list<std::pair<const char*, const char*>>{
           {"'Sigmoid', 'tanh'", "[2,2,1] 0.119203 0.952574 -0.964028 0.995055"},
           {"'Relu', 'Affine'", "[2,2,1] 0 3 -2 3"},
           {"'LeakyRelu', 'ThresholdedRelu'", "[2,2,1] -0.02 3 0 3"},
           {"'HardSigmoid', 'Elu'", "[2,2,1] 0.1 1 -0.864665 3"},
           {"'Softsign', 'Softplus'", "[2,2,1] -0.666667 0.75 0.126928 3.048587"},
       }) {
    EXPECT_TRUE(near(last_states("RNN", 1, 2, names, ""), tensors({expected}))) << names;
  }
  EXPECT_TRUE(near(last_states("RNN", 1, 1, "'Relu', 'Tanh'", ""), tensors({"[1,2,1] 0 3"})));
}

TEST(ImportRecurrent, ParametersGoToTheActivationsThatTakeThem) {
  // Forward, (1 - relu(x)) * leaky(x). In reverse, (1 - (2x + 10)) * (x < 4 ? 0 : x).
  EXPECT_TRUE(near(last_states("GRU", 3, 2, "'Relu', 'LeakyRelu', 'Affine', 'ThresholdedRelu'",
                               "activation_alpha=[0.5,2.0,4.0] activation_beta=[10.0]"),
                   tensors({"[2,2,1] -1 -6 0 0"})));
  // With g = x + 1, it is g * (2 * (g * 3x) + 5).
  EXPECT_TRUE(near(last_states("LSTM", 4, 1, "'Affine', 'Affine', 'Affine'",
                               "activation_alpha=[1.0,3.0,2.0] activation_beta=[1.0,0.0,5.0]"),
                   tensors({"[1,2,1] -17 308"})));
  EXPECT_TRUE(fails_with("has no value for ScaledTanh", [] { last_states("RNN", 1, 1, "'ScaledTanh'", ""); }));
  EXPECT_TRUE(fails_with("no activation 'Gelu'", [] { last_states("RNN", 1, 1, "'Gelu'", ""); }));
  EXPECT_TRUE(fails_with("needs 4 activations, not 2", [] { last_states("GRU", 3, 2, "'Tanh', 'Tanh'", ""); }));
}

// The result is that of an LSTM with the dequantised weights.
TEST(ImportRecurrent, DynamicQuantizeLstm) {
  check({
      {14,
       "com.microsoft.DynamicQuantizeLSTM",
       "direction=bidirectional hidden_size=1",
       {kX, "uint8[2,1,4] 13 8 15 11 14 10 9 12", "int8[2,1,4] 8 0 -2 4 6 -4 10 2", "", "", "", "", "",
        "[2,4] 0.1 0.2 0.1 0.3 0.2 0.1 0.3 0.1", "uint8[2,4] 10 10 10 10 11 11 11 11", "[2] 0.1 0.05", "int8[2] 0 0"},
       {"", "[2,2,1] -0.0490649 -0.0131048 0.0012614 0.0119714"}},
  });
}

TEST(ImportRecurrent, Refusals) {
  expect_refusal({14, "RNN", "direction=sideways", {kX, kRnnW, kRnnR, kRnnB}, {"y"}}, "attribute 'direction'");
  expect_refusal({14, "RNN", "", {kX, kTwoRnnW, kTwoRnnR, kTwoRnnB}, {"y"}},
                 "W is float32[2,2,1], but must have the shape [1,2,?]");
  expect_refusal({14, "GRU", "hidden_size=1", {kX, kGruW, kGruR, kGruB}, {"y"}}, "W is float32[1,6,1]");
  expect_refusal({14, "GRU", "", {kX, kGruW, kGruR, kRnnB}, {"y"}}, "B is float32[1,4]");
  expect_refusal({14, "RNN", "", {kX, kRnnW, kRnnR, kRnnB, "", "[1,1,2] 0 0"}, {"y"}}, "the initial state");
  expect_refusal({14, "RNN", "", {kX, kRnnW, kRnnR, kRnnB, "int32[1] 1"}, {"y"}}, "the sequence lengths");
  expect_refusal({14, "RNN", "", {"[1,1] 0", kRnnW, kRnnR, kRnnB}, {"y"}}, "X is float32[1,1]");
  expect_refusal({14, "RNN", "", {"float64[1,1,1] 0", kRnnW, kRnnR, kRnnB}, {"y"}}, "one element type");
  expect_refusal({14, "RNN", "clip=-1.0", {kX, kRnnW, kRnnR, kRnnB}, {"y"}}, "clip must be positive");
  expect_refusal({13, "RNN", "layout=1", {kX, kRnnW, kRnnR, kRnnB}, {"y"}}, "no attribute 'layout'");
  expect_late_refusal({14, "RNN", "", {kX, kRnnW, kRnnR, kRnnB, "int32[2] 1 4"}, {"y"}});
  expect_late_refusal({14, "RNN", "", {kX, kRnnW, kRnnR, kRnnB, "", kTwoStates}, {"y"}});
  expect_late_refusal({14, "RNN", "", {kX, kRnnW, kRnnR, "[1,3] 0 0 0"}, {"y"}});
  expect_late_refusal({14, "RNN", "hidden_size=1", {kX, kRnnW, kRnnR, kRnnB}, {"y"}});
}

}  // namespace
}  // namespace mxflow::test
