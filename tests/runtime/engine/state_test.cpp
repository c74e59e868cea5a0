// States, held against the loop that passes outputs back.
#include "mxflow/state.h"

#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <array>
#include <random>

#include "runtime/engine/run/state_tensor.h"
#include "tests/support/devices.h"
#include "tests/support/harness.h"
#include "tests/support/heap/allocations.h"

namespace mxflow::states {
namespace {

using test::fails_with;
using test::floats;
using test::near;
using test::Tensors;

// Its models take (x, control, index, past...) and give (y, present...). An index other than 0 fails the frame late.
constexpr const char* kDecoderStart = R"(graph (%x: float32[?0,?,2,4], %control: int64[?1], %index: int64[1],
    %k "past_key_values.0.key": float32[?2,2,?,4], %v "past_key_values.0.value": float32[?3,?,?,?])
    -> ("y", "present.0.key", "present.0.value") symbols ("batch", "control", "batch", "batch") {
  %zero = constant int64[1] [0]
  %twice = binary(%x, %x))";
constexpr const char* kDecoderEnd = R"(
  %table = constant float32[1] [1.0]
  %one = gather(%table, %index)
  %y = binary(%read, %one) {function = multiply}
  yield %y, %keys, %values
})";

constexpr const char* kInPlace = R"(
  %keys = append_steps(%k, %x)
  %values = append_steps(%v, %twice)
  %read = attention(%x, %keys, %values) {heads_outer = 1, causal = 1})";

// The sequences start where the control says.
constexpr const char* kPadded = R"(
  %keys = append_steps(%k, %x, %control)
  %values = append_steps(%v, %twice, %control)
  %read = attention(%x, %keys, %values) {heads_outer = 1})";

// Something other than attention reads the keys.
constexpr const char* kAlsoRead = R"(
  %keys = append_steps(%k, %x)
  %values = append_steps(%v, %twice)
  %negative = unary(%keys) {function = negate}
  %read = attention(%x, %negative, %values) {heads_outer = 1})";

constexpr const char* kJoined = R"(
  %turned = transpose(%x) {permutation = [0, 2, 1, 3]}
  %keys = concat(%k, %turned) {axis = 2}
  %values = concat(%v, %turned) {axis = -2}
  %read = attention(%twice, %keys, %values) {heads_outer = 1})";

// The control's first number picks: 0 starts afresh, 1 hands the cache through, and any other appends.
constexpr const char* kBranching = R"(
  %first = gather(%control, %zero)
  %unit = constant int64[1] [1]
  %is_zero = compare(%first, %zero)
  %is_one = compare(%first, %unit)
  %read, %keys, %values = if(%is_zero) {
    %a = transpose(%x) {permutation = [0, 2, 1, 3]}
    %b = transpose(%twice) {permutation = [0, 2, 1, 3]}
    yield %x, %a, %b
  } {
    %r, %c, %d = if(%is_one) {
      yield %twice, %k, %v
    } {
      %e = append_steps(%k, %x)
      %f = append_steps(%v, %twice)
      %g = attention(%x, %e, %f) {heads_outer = 1}
      yield %g, %e, %f
    }
    yield %r, %c, %d
  })";

Session open(const std::string& text, const SessionOptions& options = {}) {
  return Session(test::load(*ir::parse(text)[0]), options);
}

Session open_decoder(const char* middle, const SessionOptions& options = {}) {
  return open(std::string(kDecoderStart) + middle + kDecoderEnd, options);
}

Tensor noise(const dfp::Ints& shape, uint32_t seed) { return test::random_tensor(ElementType::kFloat32, shape, seed); }

Tensor read(const State& state, const char* input) {
  Tensor copy;
  state.read(input, copy);
  return copy;
}

// The inputs that follow those given are left to the state.
Tensors run(Session& session, State& state, std::vector<TensorView> inputs) {
  inputs.resize(session.model().inputs.size());
  Tensors outputs;
  session.run(inputs, outputs, {.state = &state});
  return outputs;
}

// A state beside the arrays that it must equal.
class Pair {
 public:
  explicit Pair(Session& session) : session_(session), state_(session) { reset(); }

  int64_t length() const { return arrays_[0].shape()[2]; }

  void step(int64_t steps, const dfp::Ints& control, bool feeds, uint32_t seed) {
    const Tensor x = noise({2, steps, 2, 4}, seed);
    const Tensor controls = test::ints({2}, control);
    const Tensor index = test::ints({1}, {0});
    std::vector inputs{x.view(), controls.view(), index.view(), arrays_[0].view(), arrays_[1].view()};
    Tensors expected;
    session_.run(inputs, expected);
    if (!feeds && !must_feed_) inputs.resize(3);
    const Tensors actual = run(session_, state_, inputs);
    EXPECT_TRUE(near(actual[0], expected[0], 0));
    EXPECT_EQ(actual[1].element_count(), 0);
    arrays_ = {std::move(expected[1]), std::move(expected[2])};
    must_feed_ = false;
    check();
  }

  void fail(int64_t steps, const dfp::Ints& control) {
    if (must_feed_) return;
    const Tensor x = noise({2, steps, 2, 4}, 1);
    const Tensor controls = test::ints({2}, control);
    const Tensor index = test::ints({1}, {5});
    EXPECT_TRUE(fails_with("out of range", [&] { run(session_, state_, {x.view(), controls.view(), index.view()}); }));
    check();
  }

  void truncate(int64_t steps) {
    state_.truncate(steps);
    for (Tensor& array : arrays_) {
      Tensor shorter(ElementType::kFloat32, dfp::Ints{2, 2, steps, 4});
      for (int64_t lane = 0; lane < 4; ++lane) {
        std::ranges::copy(array.elements<float>().subspan(lane * array.shape()[2] * 4, steps * 4),
                          shorter.elements<float>().begin() + lane * steps * 4);
      }
      array = std::move(shorter);
    }
  }

  void reset() {
    state_.reset();
    arrays_ = {floats({2, 2, 0, 4}, {}), floats({2, 2, 0, 4}, {})};
    must_feed_ = true;
  }

  // The original goes on by itself, and is dropped.
  void fork() {
    State original = std::exchange(state_, state_.copy());
    if (must_feed_) return;
    original.truncate(0);
    const Tensor zeros = test::ints({2}, {0, 0});
    run(session_, original, {noise({2, 3, 2, 4}, 9).view(), zeros.view(), test::ints({1}, {0}).view()});
    check();
  }

 private:
  void check() const {
    EXPECT_EQ(state_.length(), length());
    EXPECT_TRUE(near(read(state_, "past_key_values.0.key"), arrays_[0], 0));
    EXPECT_TRUE(near(read(state_, "past_key_values.0.value"), arrays_[1], 0));
  }

  Session& session_;
  State state_;
  std::array<Tensor, 2> arrays_;
  bool must_feed_ = true;
};

TEST(State, EqualsPassingTheArraysBack) {
  for (const char* device : test::all_devices()) {
    for (const char* middle : {kInPlace, kPadded, kAlsoRead, kJoined, kBranching}) {
      SCOPED_TRACE(std::string(device) + middle);
      Session session = open_decoder(middle, {.device = device});
      Pair pair(session);
      std::mt19937 random(7);
      const auto below = [&](int64_t end) { return static_cast<int64_t>(random() % end); };
      for (int turn = 0; turn < 120 && !HasFailure(); ++turn) {
        const int64_t length = pair.length();
        const int64_t steps = turn % 20 == 10 ? 140 : below(4);
        dfp::Ints control{below(8), 0};
        if (middle == kPadded) control = {length, below(3) == 0 ? below(length + 1) : length};
        const int64_t action = below(24);
        if (action == 0) pair.reset();
        if (action == 1 || action == 2) pair.truncate(below(length + 1));
        if (action == 3 || action == 4) pair.fork();
        if (action >= 5 && action < 9) pair.fail(steps + 1, control);
        if (action >= 9 || steps > 4) {
          if (middle == kPadded && action < 3) control = {pair.length(), pair.length()};
          pair.step(steps, control, action == 9, turn);
        }
      }
    }
  }
}

std::vector<const char*> gpus() {
  std::vector all = test::all_devices();
  return {all.begin() + 2, all.end()};
}

// The bytes that the frames of a session's first stream upload, download and copy.
class Traffic {
 public:
  explicit Traffic(Session& session) {
    session.stream(0).observe([this](const LayerRun& run) {
      const std::string& kernel = run.layer.kernel;
      if (kernel == "upload" || kernel == "download" || (kernel == "copy" && run.layer.operators.empty())) {
        bytes_ += static_cast<size_t>(run.layer.bytes);
      }
    });
  }

  size_t take() { return std::exchange(bytes_, 0); }

 private:
  size_t bytes_ = 0;
};

TEST(State, ADecodingStepOnAGpuMovesNoCacheAndOutlivesItsSession) {
  const Tensor prompt = noise({1, 255, 2, 4}, 1);
  const Tensor x = noise({1, 1, 2, 4}, 2);
  const Tensor index = test::ints({1}, {0});
  const Tensor none = floats({1, 2, 0, 4}, {});
  for (const char* device : gpus()) {
    for (const char* middle : {kInPlace, kPadded, kAlsoRead, kJoined, kBranching}) {
      SCOPED_TRACE(std::string(device) + middle);
      const auto decode = [&](const char* on, size_t most_bytes) {
        Session session = open_decoder(middle, {.device = on});
        State state(session);
        run(session, state, {prompt.view(), index.view(), index.view(), none.view(), none.view()});
        Traffic traffic(session);
        for (int64_t length = 255; length < 258; ++length) {
          run(session, state, {x.view(), test::ints({1}, {length}).view(), index.view()});
          EXPECT_LE(traffic.take(), most_bytes);
        }
        return state;
      };
      // The step goes up as it is and doubled, its result comes down, and there are two indices.
      State state = decode(device, 3 * x.bytes().size() + 2 * sizeof(int64_t)).copy();
      State expected = decode("cpu", 0);
      state.truncate(257);
      expected.truncate(257);
      EXPECT_TRUE(near(read(state, "past_key_values.0.value"), read(expected, "past_key_values.0.value"), 0));
    }
  }
}

// The GPU reads what is held and makes the first sum. Only the host touches the second.
TEST(State, StaysOnTheSideThatUsesIt) {
  for (const char* device : gpus()) {
    Session session = open(R"(graph (%x: float32[1,32], %held: float32[32,32], %a: float32[1,32], %b: float32[1,32])
        -> ("first", "second") {
      %product = matmul(%x, %held)
      %first = binary(%product, %a)
      %second = binary(%x, %b)
      yield %first, %second
    })",
                           {.device = device});
    const Tensor x = noise({1, 32}, 1);
    const Tensor held = noise({32, 32}, 2);
    const Tensor zeros = floats({1, 32}, std::vector(32, 0.0));
    Tensors expected;
    session.run({{x.view(), held.view(), zeros.view(), zeros.view()}}, expected);
    State state(session, {{"", "held"}, {"first", "a"}, {"second", "b"}});
    Traffic traffic(session);
    run(session, state, {x.view(), held.view()});
    EXPECT_LT(traffic.take(), held.bytes().size());
    for (int turn = 0; turn < 3; ++turn) {
      run(session, state, {x.view()});
      EXPECT_EQ(traffic.take(), x.bytes().size());
    }
    for (float& value : expected[0].elements<float>()) value *= 4;
    EXPECT_TRUE(near(read(state, "a"), expected[0]));
    EXPECT_TRUE(near(read(state, "held"), held, 0));
  }
}

// There is no room for two such caches.
TEST(State, GrowsInPlaceAlsoInABranch) {
  constexpr int64_t kSteps = 100'000;
  const Tensor cache = noise({1, 2, kSteps, 4}, 1);
  const Tensor x = noise({1, 1, 2, 4}, 2);
  const Tensor index = test::ints({1}, {0});
  const auto decode = [&](const char* middle) {
    Session session = open_decoder(middle, {.limits = {.max_memory = 7 * cache.bytes().size() / 2}});
    State state(session);
    for (int64_t length = kSteps; length < kSteps + 3; ++length) {
      const Tensor control = test::ints({1}, {length});
      std::vector inputs{x.view(), control.view(), index.view()};
      if (length == kSteps) inputs.resize(5, cache.view());
      run(session, state, inputs);
    }
    return state.length();
  };
  for (const char* middle : {kInPlace, kPadded, kBranching}) EXPECT_EQ(decode(middle), kSteps + 3) << middle;
  EXPECT_TRUE(fails_with("out of memory", [&] { decode(kJoined); }));
}

#ifdef __linux__
TEST(State, LeavesSpareRoomUntouched) {
  const runtime::StateTensor dense{std::make_shared<runtime::PlacedTensor>()};
  dense.tensor->tensor() = noise({1, 2, 1024, 1024}, 1);
  const runtime::StateTensor roomy = dense.copy_with_room_for(dense.tensor->shape());
  const std::span<std::byte> bytes = roomy.room.bytes();
  std::vector<unsigned char> pages(bytes.size() / sysconf(_SC_PAGESIZE));
  ASSERT_EQ(mincore(bytes.data(), bytes.size(), pages.data()), 0);
  EXPECT_EQ(bytes.size(), 2 * dense.tensor->bytes().size());
  EXPECT_EQ(std::ranges::count_if(pages, [](unsigned char page) { return page & 1; }), pages.size() / 2);
}
#endif

TEST(State, StartsACacheEmptyWithTheSizesThatTheModelImplies) {
  Session session = open_decoder(kInPlace);
  State state(session);
  EXPECT_TRUE(fails_with("no frame has set", [&] { read(state, "past_key_values.0.value"); }));
  run(session, state, {noise({3, 5, 2, 4}, 1).view(), test::ints({1}, {0}).view(), test::ints({1}, {0}).view()});
  EXPECT_EQ(read(state, "past_key_values.0.value").shape(), (dfp::Ints{3, 2, 5, 4}));
  EXPECT_TRUE(fails_with("cannot keep 6 steps of 'past_key_values.0.key', which has 5", [&] { state.truncate(6); }));
  EXPECT_TRUE(fails_with("cannot keep -1 steps", [&] { state.truncate(-1); }));
}

// Allocations fail one after another, until the frame gets through.
TEST(State, SurvivesRunningOutOfMemory) {
  for (const char* middle : {kInPlace, kJoined, kBranching}) {
    Session session = open_decoder(middle, {.threads = 1});
    State state(session);
    const Tensor x = noise({1, 200, 2, 4}, 1);
    const Tensor control = test::ints({1}, {2});
    const Tensor index = test::ints({1}, {0});
    const Tensor none = floats({1, 2, 0, 4}, {});
    run(session, state, {x.view(), control.view(), index.view(), none.view(), none.view()});
    run(session, state, {x.view(), control.view(), index.view()});
    const Tensor before = read(state, "past_key_values.0.key");
    const std::vector<TensorView> inputs{x.view(), control.view(), index.view(), {}, {}};
    int64_t failures = 0;
    for (Tensors outputs; state.length() == 400; ++failures) {
      ASSERT_TRUE(near(read(state, "past_key_values.0.key"), before, 0));
      test::failure_countdown() = failures + 1;
      try {
        session.run(inputs, outputs, {.state = &state});
      } catch (const Error& error) {
        EXPECT_EQ(error.kind(), ErrorKind::kResource);
      }
      test::failure_countdown() = 0;
    }
    EXPECT_GT(failures, 2);
    EXPECT_EQ(state.length(), 600);
  }
}

constexpr const char* kSum = R"(graph (%x: float32[?0,2], %sum: float32[?1,2]) -> ("before", "total") {
  %total = binary(%x, %sum)
  yield %sum, %total
})";

TEST(State, CarriesARecurrenceOnEveryDeviceAndStream) {
  for (const char* device : test::all_devices()) {
    Session session = open(kSum, {.device = device, .streams = 2});
    const Tensor x = floats({2, 2}, {1, 2, 3, 4});
    const std::vector<TensorView> inputs{x.view(), {}};
    std::array states{State(session, {{"total", "sum"}}), State(session, {{"total", "sum"}})};
    std::array<Tensors, 2> outputs;
    run(session, states[1], inputs);
    for (int turn = 0; turn < 3; ++turn) {
      for (int k = 0; k < 2; ++k) session.stream((turn + k) % 2).submit(inputs, outputs[k], {.state = &states[k]});
      for (int k = 0; k < 2; ++k) session.stream(k).wait();
    }
    EXPECT_TRUE(near(outputs[0][0], floats({2, 2}, {2, 4, 6, 8})));
    EXPECT_TRUE(near(read(states[1], "sum"), floats({2, 2}, {4, 8, 12, 16})));
    EXPECT_TRUE(fails_with("does more to 'sum' than append", [&] { states[0].truncate(0); }));
  }
}

TEST(State, AFrameOfFixedSizesAllocatesNothing) {
  Session session = open(kSum, {.threads = 1});
  const Tensor x = floats({1, 2}, {1, 2});
  const std::vector<TensorView> inputs{x.view(), {}};
  for (const char* output : {"total", "before"}) {
    State state(session, {{output, "sum"}});
    Tensors outputs;
    for (int turn = 0; turn < 3; ++turn) session.run(inputs, outputs, {.state = &state});
    const int64_t before = test::allocations();
    session.run(inputs, outputs, {.state = &state});
    EXPECT_EQ(test::allocations(), before) << output;
  }
}

TEST(State, ACancelledFrameChangesNothingAndABusyStateIsRefused) {
  Session session = open(kSum);
  State state(session, {{"total", "sum"}});
  const Tensor x = floats({1, 2}, {1, 2});
  run(session, state, {x.view()});
  std::stop_source stop;
  session.stream(0).observe([&](const LayerRun& /*run*/) {
    EXPECT_TRUE(fails_with("in use", [&] { state.reset(); }));
    stop.request_stop();
  });
  Tensors outputs;
  const std::vector inputs{x.view(), x.view()};
  EXPECT_THROW(session.run(inputs, outputs, {.stop = stop.get_token(), .state = &state}), Error);
  EXPECT_TRUE(near(read(state, "sum"), x));
}

// The first branch projects the source. The second gives %RESULT for it.
Session open_merged(const std::string& result, uint64_t max_memory = 0, const char* device = "cpu") {
  return open(R"(graph (%source: float32[?,1,?,2], %is_first: bool[], %past: float32[?,1,?,2]) -> ("y", "present") {
  %y, %present = if(%is_first) {
    %projected = binary(%source, %source)
    yield %source, %projected
  } {
    %placeholder = constant float32[0,1,1,2] []
    %emptied = constant float32[1,1,0,2] []
    %read = attention(%source, %past, %past) {heads_outer = 1}
    yield %read, %)" +
                  result + "\n}\nyield %y, %present }",
              {.device = device, .limits = {.max_memory = max_memory}});
}

// There is no room for a cache in each fork.
TEST(State, NeverCopiesACrossAttentionCache) {
  const Tensor source = noise({1, 1, 100'000, 2}, 1);
  const Tensor query = noise({1, 1, 1, 2}, 2);
  const bool yes = true;
  const bool no = false;
  for (const char* result : {"placeholder", "past"}) {
    Session session = open_merged(result, 7 * source.bytes().size() / 2);
    State state(session);
    run(session, state, {source.view(), {ElementType::kBool, {}, &yes}});
    const Tensor cache = read(state, "past");
    Tensors expected;
    session.run({{query.view(), {ElementType::kBool, {}, &no}, cache.view()}}, expected);
    std::vector<State> forks;
    for (int turn = 0; turn < 4; ++turn) {
      State& fork = forks.emplace_back(state.copy());
      fork.truncate(0);
      EXPECT_TRUE(near(run(session, fork, {query.view(), {ElementType::kBool, {}, &no}})[0], expected[0], 0));
    }
    run(session, forks[0], {query.view(), {ElementType::kBool, {}, &yes}});
    run(session, forks[0], {query.view(), {ElementType::kBool, {}, &yes}});
    run(session, forks[1], {query.view(), {ElementType::kBool, {}, &no}, query.view()});
    EXPECT_TRUE(near(read(forks[1], "past"), query, 0));
    EXPECT_TRUE(near(read(forks[2], "past"), cache, 0));
  }
}

TEST(State, KeepsACrossAttentionCacheOnAGpu) {
  const Tensor source = noise({1, 1, 500, 2}, 1);
  const Tensor query = noise({1, 1, 1, 2}, 2);
  const bool yes = true;
  const bool no = false;
  for (const char* device : gpus()) {
    for (const char* result : {"placeholder", "past"}) {
      Session session = open_merged(result, 0, device);
      State state(session);
      run(session, state, {source.view(), {ElementType::kBool, {}, &yes}});
      const Tensor cache = read(state, "past");
      const std::vector<TensorView> fed{query.view(), {ElementType::kBool, {}, &no}, cache.view()};
      Tensors expected;
      open_merged(result).run(fed, expected);
      std::array states{state.copy(), State(session)};
      run(session, states[1], fed);
      run(session, state, {query.view(), {ElementType::kBool, {}, &yes}});
      Traffic traffic(session);
      for (State& each : states) {
        EXPECT_TRUE(near(run(session, each, {fed[0], fed[1]})[0], expected[0]));
        EXPECT_EQ(traffic.take(), 2 * query.bytes().size());
        EXPECT_TRUE(near(read(each, "past"), cache, 0));
      }
    }
  }
}

TEST(State, RefusesTheCachedBranchBeforeThereIsACache) {
  Session session = open_merged("placeholder");
  State state(session);
  const Tensor source = noise({1, 1, 1, 2}, 1);
  const bool is_first = false;
  EXPECT_TRUE(fails_with("no frame has set that",
                         [&] { run(session, state, {source.view(), {ElementType::kBool, {}, &is_first}}); }));
}

TEST(State, DoesNotCutWhatOneBranchRewrites) {
  for (const char* first : {"%a = concat(%past, %x) yield %a", "yield %past"}) {
    Session session =
        open(std::string("graph (%x: float32[1,1,1,1], %c: bool[], %past: float32[?,1,?,1]) -> (\"present\") {"
                         "%present = if(%c) {") +
             first + "} { %b = binary(%past, %x) yield %b } yield %present }");
    EXPECT_TRUE(fails_with("cannot be cut back", [&] { State(session).truncate(0); })) << first;
  }
}

TEST(State, StartsARecurrenceWithTheSizeThatItsNameHas) {
  Session session = open(R"(graph (%x: float32[1,1,?0,1], %past: float32[1,1,?1,1]) -> ("present") symbols ("n", "n") {
    %present = binary(%past, %x)
    yield %present
  })");
  State state(session);
  const Tensor x = floats({1, 1, 3, 1}, {1, 2, 3});
  run(session, state, {x.view()});
  EXPECT_TRUE(near(read(state, "past"), x));
}

TEST(State, HoldsNoPastWhoseOutputHasAnotherName) {
  Session session = open(R"(graph (%past_v: float32[?]) -> ("new_v") { %v = concat(%past_v, %past_v) yield %v })");
  EXPECT_TRUE(fails_with("past*", [&] { State{session}; }));
}

TEST(State, AFrameTooShortToPollStillHeedsItsCaller) {
  Session session = open(kSum);
  State state(session, {{"total", "sum"}});
  const Tensor x = floats({1, 2}, {1, 2});
  run(session, state, {x.view()});
  Tensors outputs;
  const RunOptions options{.poll = [] { invalid("interrupted"); }, .state = &state};
  EXPECT_TRUE(fails_with("interrupted", [&] { session.run({{x.view(), {}}}, outputs, options); }));
  EXPECT_TRUE(near(read(state, "sum"), x));
}

TEST(State, TakesAnEmptiedBufferAsItIs) {
  Session session = open_merged("emptied");
  State state(session);
  const Tensor source = noise({1, 1, 1, 2}, 1);
  for (const bool is_first : {true, false}) run(session, state, {source.view(), {ElementType::kBool, {}, &is_first}});
  EXPECT_EQ(read(state, "past").shape(), (dfp::Ints{1, 1, 0, 2}));
}

TEST(State, StartsAWindowEmptyAndDoesNotCutIt) {
  Session session = open(R"(graph (%x: float32[1,?], %past: float32[?,1]) -> ("present") {
    %turned = transpose(%past)
    %all = concat(%turned, %x) {axis = 1}
    %start = constant int64[1] [-3]
    %end = constant int64[1] [100]
    %axis = constant int64[1] [1]
    %last = slice(%all, %start, %end, %axis)
    %present = transpose(%last)
    yield %present
  })");
  State state(session);
  run(session, state, {floats({1, 2}, {1, 2}).view()});
  EXPECT_TRUE(near(read(state, "past"), floats({2, 1}, {1, 2})));
  run(session, state, {floats({1, 2}, {3, 4}).view()});
  EXPECT_TRUE(near(read(state, "past"), floats({3, 1}, {2, 3, 4})));
  EXPECT_TRUE(fails_with("cannot be cut back", [&] { state.truncate(1); }));
}

TEST(State, NamesWhatIsWrong) {
  constexpr const char* kOdd = R"(graph (%x: float32[1], %list: float32[?], %grid: float32[?,?], %past_cross: int64[])
      -> ("longer", "same") {
    %hidden = unary(%list) {function = negate}
    %longer = concat(%hidden, %x)
    yield %longer, %grid
  })";
  Session session = open(kOdd);
  const auto make = [&](const std::vector<Carry>& carries) { return State(session, carries); };
  EXPECT_TRUE(fails_with("no output 'z'", [&] { make({{"z", "x"}}); }));
  EXPECT_TRUE(fails_with("no input 'z'", [&] { make({{"same", "z"}}); }));
  EXPECT_TRUE(fails_with("and input 'past_cross' takes int64[]", [&] { make({{"longer", "past_cross"}}); }));
  EXPECT_TRUE(fails_with("carried twice", [&] { make({{"same", "grid"}, {"", "grid"}}); }));
  EXPECT_TRUE(fails_with("no input named past*", [] { State(open(kSum)); }));

  const Tensors all = test::random_inputs(*ir::parse(kOdd)[0]);
  const auto run_without = [&](size_t input, State state) {
    std::vector<TensorView> inputs = test::views(all);
    inputs[input] = {};
    run(session, state, inputs);
  };
  EXPECT_TRUE(fails_with("'x' is neither fed nor carried", [&] { run_without(0, State(session)); }));
  EXPECT_TRUE(fails_with("holds input 'past_cross', which must be fed", [&] { run_without(3, State(session)); }));
  EXPECT_TRUE(
      fails_with("cannot tell the first shape of input 'grid'", [&] { run_without(2, make({{"same", "grid"}})); }));
  EXPECT_TRUE(
      fails_with("zeros of shape [1], but it came back as [2]", [&] { run_without(1, make({{"longer", "list"}})); }));
  EXPECT_TRUE(fails_with("another session", [&] { run_without(3, State(open(kOdd))); }));
}

}  // namespace
}  // namespace mxflow::states
