// The devices' attention, rotary embedding and cache against the reference, and the reference against their
// decomposition.
#include "compiler/ir/decomposition.h"
#include "dfp-format/graph/verifier.h"
#include "tests/runtime/devices/subjects.h"

namespace mxflow::runtime {
namespace {

class Attending : public SubjectTest {
 protected:
  // `prepare` may change the inputs. The graph has one node.
  void check_all(const std::string& text, const std::string& kernel,
                 const std::function<void(Tensors&)>& prepare = {}) {
    SCOPED_TRACE(text);
    const auto graph = std::move(ir::parse(text)[0]);
    Tensors inputs = test::random_inputs(*graph, random_() % 1000);
    if (prepare) prepare(inputs);
    expected_ = test::run(*graph, inputs);
    EXPECT_TRUE(test::near(run(*graph, inputs, kernels_), expected_, tolerance_));
    EXPECT_EQ(kernels_, std::vector{GetParam().kind && kernel == "split attention" ? "attention" : kernel});
    if (GetParam().name != "portable") return;
    ir::run_pass(ir::decompose_attention, *graph);
    EXPECT_TRUE(test::near(test::run(*graph, inputs), expected_, tolerance_)) << "decomposed";
  }

  int64_t or_one(int64_t size) { return between(0, 2) == 0 ? 1 : size; }
  int64_t head_size() { return one_of<int64_t>({1, 3, 8, 16, 21, 32, 64, 72}); }

  // Like a padding or a causal mask, with some rows that it hides wholly.
  void fill_as_mask(Tensor& bias) {
    const int64_t keys = bias.shape()[3];
    const float hidden = one_of({-kInf, std::numeric_limits<float>::lowest()});
    const int64_t first = between(0, 1) * between(0, keys / 2);
    const int64_t end = between(first, keys);
    const int64_t slope = between(0, 1);
    const std::span<float> all = bias.elements<float>();
    for (int64_t index = 0; index < std::ssize(all); ++index) {
      const int64_t key = index % keys;
      all[index] = key >= first && key < end - slope * (index / keys % bias.shape()[2]) ? 0 : hidden;
    }
  }

  void check_attention(int64_t queries, int64_t members, const std::string& kernel) {
    const int64_t batch = between(1, 2);
    const int64_t groups = between(1, 3);
    const int64_t keys = one_of<int64_t>({1, 5, 16, 33, 97, 130, 270});
    const int64_t size = head_size();
    const bool heads_outer = between(0, 1) == 0;
    const std::string element = one_of({"float32", "float32", "float16", "bfloat16"});
    const auto cache = [&](int64_t width) {
      return element +
             text_of(heads_outer ? Ints{or_one(batch), groups, keys, width} : Ints{or_one(batch), keys, groups, width});
    };
    const std::array<bool, 4> has{between(0, 1) == 0, between(0, 2) == 0, between(0, 2) == 0, between(0, 3) == 0};
    const bool causal = between(0, 1) == 0;
    const Ints bias{or_one(batch), or_one(groups * members), or_one(queries), between(0, 9) == 0 ? 1 : keys};
    const std::string text = format(
        "graph (%q: float32{}, %k: {}, %v: {}, %bias: float32{}, %starts: int64[{}], "
        "%ends: int64[{}], %sinks: float32[{}]) {{ %y = attention(%q, %k, %v, {}, {}, {}, {}) {{scale = {:.2f}, "
        "divides_by_root = {}, soft_cap = {:.1f}, causal = {:d}, window = {}, heads_outer = {:d}, zeroed = {}}} yield "
        "%y }}",
        text_of({batch, queries, groups * members, size}), cache(size), cache(head_size()), text_of(bias), batch, batch,
        groups * members, has[0] ? "%bias" : "_", has[1] ? "%starts" : "_", has[2] ? "%ends" : "_",
        has[3] ? "%sinks" : "_", one_of({0.25, 3.0, -1.0}), between(0, 1), one_of({0.0, 0.0, 2.0}), causal,
        causal ? one_of({0, 0, 1, 40}) : 0, heads_outer, one_of({"none", "blind", "undefined"}));
    check_all(text, kernel, [&](Tensors& inputs) {
      if (between(0, 2) > 0) fill_as_mask(inputs[3]);
      for (int64_t& start : inputs[4].elements<int64_t>()) start = between(-2, keys);
      for (int64_t& end : inputs[5].elements<int64_t>()) end = between(0, keys + 2);
    });
  }

  Tensors expected_;  // Of the last check.
};

INSTANTIATE_TEST_SUITE_P(All, Attending, ::testing::ValuesIn(subjects()),
                         [](const auto& info) { return info.param.name; });

TEST_P(Attending, Tiles) {
  for (int trial = 0; trial < trials(70) && !HasFailure(); ++trial) {
    check_attention(one_of<int64_t>({13, 16, 23, 41, 90}), between(1, 3), "attention");
  }
}

TEST_P(Attending, FewQueries) {
  for (int trial = 0; trial < trials(150) && !HasFailure(); ++trial)
    check_attention(between(1, 3), between(1, 4), "split attention");
}

TEST_P(Attending, ANanOrAnInfinityStaysInItsQuery) {
  for (const auto& [queries, kernel] : {std::pair{3, "split attention"}, {20, "attention"}}) {
    for (const char* zeroed : {"none", "blind", "undefined"}) {
      for (const float special : {kNan, kInf}) {
        check_all(format("graph (%q: float32[1,{0},1,8], %k: float32[1,200,1,8], %bias: float32[1,1,{0},200]) {{ "
                         "%y = attention(%q, %k, %k, %bias) {{zeroed = {1}}} yield %y }}",
                         queries, zeroed),
                  kernel, [&](Tensors& inputs) {
                    inputs[0].elements<float>()[2] = kNan;
                    inputs[2].elements<float>()[between(200, 399)] = special;
                  });
      }
    }
  }
}

TEST_P(Attending, ABiasThatReplacesHidesANan) {
  for (const auto& [queries, kernel] : {std::pair{3, "split attention"}, {21, "attention"}}) {
    for (const int rows : {1, queries}) {
      check_all(
          format("graph (%q: float32[1,{},1,8], %k: float32[1,7,1,8], %v: float32[1,7,1,8], %bias: float32[1,1,{},7]) "
                 "{{ %y = attention(%q, %k, %v, %bias) {{bias_replaces = 1}} yield %y }}",
                 queries, rows),
          kernel, [&](Tensors& inputs) {
            for (const int key : {2, 5}) {
              inputs[1].elements<float>()[8 * key] = key == 2 ? kNan : kInf;
              for (int row = 0; row < rows; ++row) inputs[3].elements<float>()[7 * row + key] = -3e38F;
            }
          });
      EXPECT_TRUE(std::ranges::none_of(expected_[0].elements<float>(), [](float y) { return std::isnan(y); }));
    }
  }
}

TEST_P(Attending, WideHeads) {
  check_all(
      "graph (%q: float32[1,13,2,150], %k: float32[1,70,1,150], %v: float32[1,70,1,261]) { "
      "%y = attention(%q, %k, %v) {divides_by_root = 1} yield %y }",
      "attention");
}

TEST_P(Attending, Rotary) {
  for (int trial = 0; trial < trials(60) && !HasFailure(); ++trial) {
    const Ints outer = several(3, 1, 5);
    const int64_t pairs = head_size();
    const int64_t per_element = between(0, 1);
    const auto shape = [&](int64_t last) {
      return text_of({or_one(outer[0]), or_one(outer[1]), or_one(outer[2]), last});
    };
    check_all(format("graph (%x: float32{0}, %c: float32{1}, %s: float32{1}) {{ "
                     "%y = rotary(%x, %c, %s) {{interleaved = {2}, per_element = {3}}} yield %y }}",
                     shape(2 * pairs + one_of({0, 0, 5})), shape(pairs << per_element), between(0, 1), per_element),
              "rotary");
  }
}

TEST_P(Attending, AppendSteps) {
  for (int trial = 0; trial < trials(20) && !HasFailure(); ++trial) {
    const Ints sizes = several(3, 1, 4);
    check_all(
        format("graph (%past: float32{}, %fresh: float32{}) {{ %y = append_steps(%past, %fresh) yield %y }}",
               text_of({sizes[0], sizes[1], one_of({0, 3, 300}), 32}), text_of({sizes[0], sizes[2], sizes[1], 32})),
        "append steps");
  }
}

TEST_P(Attending, AppendStepsAtEachSequencesOwnStart) {
  const std::string text = R"(graph (%past: float16[2,3,5,6], %fresh: float16[2,2,3,6], %starts: int64[2]) {
    %total = constant int64[] [6] %y = append_steps(%past, %fresh, %starts, %total) yield %y })";
  const auto with_start = [&](int64_t start) {
    check_all(text, "append steps", [&](Tensors& inputs) { inputs[2] = test::ints({2}, {1, start}); });
  };
  with_start(5);
  Tensors inputs = test::random_inputs(*ir::parse(text)[0]);
  inputs[2] = test::ints({2}, {1, 6});
  EXPECT_TRUE(test::fails_with("counts 6 earlier steps", [&] { run(*ir::parse(text)[0], inputs, kernels_); }));
}

}  // namespace
}  // namespace mxflow::runtime
