// The C interface.
#include <mxflow/mxflow.h>

#include <array>
#include <fstream>

#include "models.h"

namespace mxflow::test {
namespace {

class C : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(mxflow_program_load(PROGRAM_PATH, &program_), MXFLOW_OK);
    ASSERT_EQ(mxflow_tensors_create(&outputs_), MXFLOW_OK);
    open(kScale);
  }

  void TearDown() override {
    mxflow_session_free(session_);
    mxflow_tensors_free(outputs_);
    mxflow_program_free(program_);
  }

  void open(size_t model) {
    mxflow_session_free(session_);
    const mxflow_session_options options{.struct_size = sizeof options, .model = model, .streams = 2};
    ASSERT_EQ(mxflow_session_open(program_, &options, &session_), MXFLOW_OK);
  }

  static Floats floats_in(const mxflow_tensors* tensors) {
    mxflow_view view{};
    EXPECT_EQ(mxflow_tensors_get(tensors, 0, &view), MXFLOW_OK);
    return values_of(Tensor(TensorView{static_cast<ElementType>(view.type), {view.shape, view.rank}, view.data}));
  }

  mxflow_program* program_ = nullptr;
  mxflow_session* session_ = nullptr;
  mxflow_tensors* outputs_ = nullptr;
  Shape shape_{1, 2};
  Floats values_{3, 4};
  mxflow_view input_{MXFLOW_FLOAT32, 2, shape_.data(), values_.data()};
};

std::string failure(mxflow_status status, mxflow_status expected = MXFLOW_INVALID) {
  return status == expected ? mxflow_error_message() : "status " + std::to_string(status);
}

TEST_F(C, ListsThePortsOfAProgramInMemory) {
  std::ifstream file(PROGRAM_PATH, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  mxflow_program_free(program_);
  ASSERT_EQ(mxflow_program_load_memory(bytes.data(), bytes.size(), &program_), MXFLOW_OK);
  EXPECT_EQ(mxflow_program_model_count(program_), 3);
  const mxflow_model* model = nullptr;
  ASSERT_EQ(mxflow_program_model(program_, kNetwork, &model), MXFLOW_OK);
  EXPECT_STREQ(mxflow_model_name(model), "network");
  EXPECT_EQ(mxflow_model_input_count(model), 1);
  EXPECT_EQ(mxflow_model_output_count(model), 2);
  mxflow_port port{.struct_size = sizeof port};
  ASSERT_EQ(mxflow_model_output(model, 1, &port), MXFLOW_OK);
  EXPECT_STREQ(port.name, "hidden");
  ASSERT_EQ(mxflow_model_input(mxflow_session_model(session_), 0, &port), MXFLOW_OK);
  EXPECT_EQ(port.type, MXFLOW_FLOAT32);
  EXPECT_EQ(Shape(port.shape, port.shape + port.rank), (Shape{-1, 2}));
  EXPECT_STREQ(port.dimension_names[0], "batch");
  EXPECT_STREQ(mxflow_session_device(session_), "cpu");
}

TEST_F(C, RunsIntoItsOwnMemoryOrTheCallers) {
  ASSERT_EQ(mxflow_session_run(session_, &input_, 1, outputs_, nullptr), MXFLOW_OK);
  EXPECT_EQ(mxflow_tensors_count(outputs_), 1);
  EXPECT_EQ(floats_in(outputs_), (Floats{6, -4}));
  Floats memory(2);
  ASSERT_EQ(mxflow_tensors_borrow(outputs_, 0, memory.data(), 8), MXFLOW_OK);
  ASSERT_EQ(mxflow_session_submit(session_, 1, &input_, 1, outputs_, nullptr), MXFLOW_OK);
  ASSERT_EQ(mxflow_session_wait(session_, 1), MXFLOW_OK);
  EXPECT_EQ(memory, (Floats{6, -4}));
}

TEST_F(C, GivesAStatusAndAMessageForEveryFault) {
  mxflow_program* program = program_;
  EXPECT_PRED2(has, failure(mxflow_program_load("absent.dfp", &program)), "absent.dfp");
  EXPECT_EQ(program, nullptr);
  EXPECT_EQ(failure(mxflow_program_load(nullptr, &program)), "`path` is NULL");
  EXPECT_EQ(failure(mxflow_program_load(PROGRAM_PATH, nullptr)), "`program` is NULL");
  EXPECT_EQ(failure(mxflow_session_run(nullptr, &input_, 1, outputs_, nullptr)), "`session` is NULL");
  EXPECT_EQ(failure(mxflow_session_run(session_, nullptr, 1, outputs_, nullptr)), "input 0: `inputs` is NULL");
  EXPECT_PRED2(has, failure(mxflow_session_run(session_, &input_, 0, outputs_, nullptr)), "takes 1 inputs");
  EXPECT_PRED2(has, failure(mxflow_session_wait(session_, 2)), "no stream 2");
  mxflow_view view{};
  EXPECT_PRED2(has, failure(mxflow_tensors_get(outputs_, 5, &view)), "no tensor 5");
  input_.type = 257;
  EXPECT_EQ(failure(mxflow_session_run(session_, &input_, 1, outputs_, nullptr)), "input 0: 257 is no element type");
  mxflow_session* session = nullptr;
  const mxflow_session_options options{.struct_size = sizeof options, .device = "abacus"};
  EXPECT_PRED2(has, failure(mxflow_session_open(program_, &options, &session), MXFLOW_DEVICE), "abacus");
}

TEST_F(C, TakesStructsFromLaterReleasesButNoSizeThatNoneHad) {
  struct {
    mxflow_session_options known;
    int64_t later;
  } options{};
  mxflow_port port{.struct_size = sizeof(void*)};
  EXPECT_PRED2(has, failure(mxflow_model_input(mxflow_session_model(session_), 0, &port)), "struct_size");

  options.known = {.struct_size = sizeof options};
  mxflow_session_free(session_);
  EXPECT_EQ(mxflow_session_open(program_, &options.known, &session_), MXFLOW_OK);
  mxflow_session* session = nullptr;
  options.later = 1;
  EXPECT_PRED2(has, failure(mxflow_session_open(program_, &options.known, &session), MXFLOW_UNSUPPORTED),
               mxflow_version());
  options.known.struct_size = sizeof(void*);
  EXPECT_PRED2(has, failure(mxflow_session_open(program_, &options.known, &session)), "struct_size");
}

TEST_F(C, TakesTf32FromTheReleasesThatKnowIt) {
  mxflow_session_options options{.struct_size = sizeof options, .device = "cpu", .tf32 = 1};
  for (const bool knows_it : {true, false}) {
    if (!knows_it) options.struct_size = offsetof(mxflow_session_options, tf32);
    mxflow_session_free(session_);
    ASSERT_EQ(mxflow_session_open(program_, &options, &session_), MXFLOW_OK);
    EXPECT_EQ(has(mxflow_session_device_note(session_), "TF32"), knows_it);
  }
}

TEST_F(C, CarriesAState) {
  mxflow_state* state = nullptr;
  EXPECT_PRED2(has, failure(mxflow_state_create(session_, nullptr, 0, &state)), "no input named past*");
  EXPECT_PRED2(has, failure(mxflow_state_create(session_, nullptr, 1, &state)), "`carries` is NULL");
  const mxflow_carry carry{"y", "x"};
  ASSERT_EQ(mxflow_state_create(session_, &carry, 1, &state), MXFLOW_OK);
  mxflow_run_options options{.struct_size = sizeof options, .state = state};
  const mxflow_view left_out{};
  EXPECT_EQ(mxflow_session_run(session_, &input_, 1, outputs_, &options), MXFLOW_OK);
  ASSERT_EQ(mxflow_state_copy(state, &options.state), MXFLOW_OK);
  EXPECT_EQ(mxflow_session_submit(session_, 1, &left_out, 1, outputs_, &options), MXFLOW_OK);
  EXPECT_EQ(mxflow_session_wait(session_, 1), MXFLOW_OK);
  EXPECT_EQ(floats_in(outputs_), Floats());
  EXPECT_EQ(mxflow_state_read(options.state, "x", outputs_, 0), MXFLOW_OK);
  EXPECT_EQ(floats_in(outputs_), (Floats{12, 4}));
  EXPECT_EQ(mxflow_state_read(state, "x", outputs_, 0), MXFLOW_OK);
  EXPECT_EQ(floats_in(outputs_), (Floats{6, -4}));

  int64_t length = 1;
  EXPECT_EQ(mxflow_state_length(state, &length), MXFLOW_OK);
  EXPECT_EQ(length, 0);
  EXPECT_PRED2(has, failure(mxflow_state_truncate(state, 0)), "cannot be cut back");
  EXPECT_EQ(mxflow_state_reset(state), MXFLOW_OK);
  EXPECT_PRED2(has, failure(mxflow_state_read(state, "x", outputs_, 0)), "no frame has set");
  // A program from before the member knows no state.
  options.struct_size = offsetof(mxflow_run_options, state);
  EXPECT_PRED2(has, failure(mxflow_session_run(session_, &left_out, 1, outputs_, &options)), "no element type");
  mxflow_state_free(options.state);
  mxflow_state_free(state);
}

TEST_F(C, CancelsAFrame) {
  open(kCount);
  const int64_t endless = INT64_MAX;
  const std::array<mxflow_view, 2> inputs{
      {{MXFLOW_INT64, 0, nullptr, &endless}, {MXFLOW_FLOAT32, 0, nullptr, values_.data()}}};
  mxflow_canceller* canceller = nullptr;
  ASSERT_EQ(mxflow_canceller_create(&canceller), MXFLOW_OK);
  const mxflow_run_options options{sizeof options, canceller};
  ASSERT_EQ(mxflow_session_submit(session_, 0, inputs.data(), 2, outputs_, &options), MXFLOW_OK);
  mxflow_canceller_cancel(canceller);
  mxflow_canceller_free(canceller);
  EXPECT_EQ(mxflow_session_wait(session_, 0), MXFLOW_CANCELLED);
}

TEST_F(C, StreamsUntilACallbackEndsOrFails) {
  struct State {
    int frames;
    int last_verdict;
    int taken = 0;
    Floats results;
  };
  const auto on_input = [](void* context, mxflow_tensors* inputs) -> int {
    auto& state = *static_cast<State*>(context);
    if (state.taken == state.frames) return MXFLOW_END;
    void* data = nullptr;
    if (mxflow_tensors_resize(inputs, 0, MXFLOW_FLOAT32, Shape{1, 2}.data(), 2, &data) != MXFLOW_OK) return MXFLOW_FAIL;
    std::fill_n(static_cast<float*>(data), 2, state.taken++);
    return MXFLOW_CONTINUE;
  };
  const auto on_output = [](void* context, const mxflow_tensors* outputs) -> int {
    auto& state = *static_cast<State*>(context);
    state.results.push_back(floats_in(outputs)[0]);
    return state.results.size() == 3 ? state.last_verdict : MXFLOW_CONTINUE;
  };
  for (State state : {State{3, MXFLOW_CONTINUE}, State{-1, MXFLOW_END}, State{-1, MXFLOW_FAIL}}) {
    const mxflow_connection_options options{sizeof options, on_input, on_output, &state};
    mxflow_connection* connection = nullptr;
    ASSERT_EQ(mxflow_session_connect(session_, &options, &connection), MXFLOW_OK);
    EXPECT_EQ(mxflow_connection_wait(connection), state.last_verdict == MXFLOW_FAIL ? MXFLOW_CALLBACK : MXFLOW_OK);
    mxflow_connection_free(connection);
    EXPECT_EQ(state.results, (Floats{0, 2, 4}));
  }
}

}  // namespace
}  // namespace mxflow::test
